//! The runner's side.

use std::io;
use std::time::Duration;

use airlock_domain::Digest;
use bytes::Bytes;
use futures::{FutureExt as _, StreamExt as _};
use serde::de::DeserializeOwned;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::io::StreamReader;

use super::EngineProxy;
use super::layers::LOAD_TIMEOUT;
use super::wire::{self, Envelope, Offer, Refusal, Request, Runtime, Started};
use crate::layers::BUFFER_BYTES;
use crate::process::{Expected, Process, Stderr};
use crate::{Error, Layer, Spec};

/// The first start of an image makes a layer on it.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub(crate) struct Client {
    address: String,
    token: String,
    pub(crate) runtime: Runtime,
}

impl Client {
    /// The host and port, if this value of `sandbox.docker_host` names a proxy.
    pub(crate) fn address(docker_host: Option<&str>) -> Option<&str> {
        docker_host?.strip_prefix(EngineProxy::SCHEME)
    }

    pub(crate) async fn connect(address: &str, token: String) -> Result<Self, Error> {
        let client = Self { address: address.to_owned(), token, runtime: Runtime::default() };
        Ok(Self { runtime: client.request(Request::Runtime).await?.0, ..client })
    }

    pub(crate) async fn image_id(&self, spec: &Spec) -> Option<String> {
        self.request(Request::ImageId(spec.into())).await.ok()?.0
    }

    pub(crate) async fn unload(&self, id: &Digest) {
        if let Err(error) = self.request::<()>(Request::Unload(id.clone())).await {
            tracing::warn!(%error, "could not remove a layer");
        }
    }

    /// Sends the layer unless the proxy has it. It is kept at least while the connection is open.
    async fn load(&self, spec: &Spec, layer: &Layer) -> Result<TcpStream, Error> {
        let offer = Offer { name: layer.id().clone(), bytes: layer.bytes(), spec: spec.into() };
        let (is_wanted, mut stream): (bool, _) = self.request(Request::Load(offer)).await?;
        if !is_wanted {
            return Ok(stream);
        }
        let exchange = async {
            let mut tar = BufReader::with_capacity(BUFFER_BYTES, layer.tar().await?);
            tokio::io::copy_buf(&mut tar, &mut stream).await?;
            Ok((wire::receive::<Result<(), Refusal>>(&mut stream).await?, stream))
        };
        Ok(self.outcome(LOAD_TIMEOUT, exchange).await?.1)
    }

    pub(crate) async fn launch(&self, spec: &Spec) -> Result<Process, Error> {
        let mut held = Vec::new();
        for layer in spec.layers.values() {
            held.push(self.load(spec, layer).await?);
        }
        let (Started { handle, environment, seccomp }, stream) =
            self.request(Request::Start(spec.into())).await?;
        let (output, input) = stream.into_split();
        let stderr = Stderr::default();
        let complaints = stderr.clone();
        let stdout = FramedRead::new(output, LengthDelimitedCodec::new()).map(move |frame| {
            let frame = frame?.freeze();
            if frame.first() == Some(&wire::STDOUT) {
                return Ok::<_, io::Error>(frame.slice(1..));
            }
            complaints.push(frame.get(1..).unwrap_or_default());
            Ok(Bytes::new())
        });
        let client = self.clone();
        // If this fails, the proxy still ends the sandbox when its connection closes.
        let destroy = async move {
            if let Err(error) = client.request::<()>(Request::Stop(handle)).await {
                tracing::warn!(%error, "could not remove a sandbox");
            }
        };
        Ok(Process {
            stdin: Box::pin(input),
            stdout: Box::pin(StreamReader::new(stdout)),
            stderr,
            expected: Expected { environment, seccomp, isolation: None },
            destroy: destroy.boxed(),
        })
    }

    async fn request<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<(T, TcpStream), Error> {
        let exchange = async {
            let mut stream = TcpStream::connect(&self.address).await?;
            stream.set_nodelay(true)?;
            wire::send(&mut stream, &Envelope { token: self.token.clone(), request }).await?;
            io::Result::Ok((wire::receive::<Result<T, Refusal>>(&mut stream).await?, stream))
        };
        self.outcome(REQUEST_TIMEOUT, exchange).await
    }

    async fn outcome<T>(
        &self,
        time_limit: Duration,
        exchange: impl Future<Output = io::Result<(Result<T, Refusal>, TcpStream)>>,
    ) -> Result<(T, TcpStream), Error> {
        match timeout(time_limit, exchange).await.unwrap_or_else(|late| Err(late.into())) {
            Ok((Ok(answer), stream)) => Ok((answer, stream)),
            Ok((Err(Refusal { problem, remedy }), _)) => Err(Error::Unusable { problem, remedy }),
            Err(error) => Err(Error::unusable(
                format!("cannot reach the engine's proxy at {}: {error}", self.address),
                "Check that `airlock engine-proxy` is running, and read its log.",
            )),
        }
    }
}
