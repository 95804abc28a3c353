//! The proxy's side, which holds the engine's socket and takes a runner to be hostile.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use airlock_config::Config;
use airlock_domain::Digest;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Client;
use super::admission::Profiles;
use super::layers::ProxyLayers;
use super::wire::{self, Envelope, Offer, Refusal, Request, RequestedSpec, Runtime, Started};
use crate::loosening::Loosening;
use crate::process::Process;
use crate::{Backend, Error, Spec};

const MAX_CONNECTIONS: usize = 900;
/// For a request to arrive. A sandbox also outlives its deadline by this, so that the runner's
/// clock runs out first and can name the cause.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct EngineProxy {
    /// Called for each request, so that the proxy is never behind a runner.
    config: Box<dyn Fn() -> Option<Config> + Send + Sync>,
    token: Digest,
    /// Labels this process's containers.
    name: String,
    profiles: Mutex<Profiles>,
    backend: Mutex<Option<Backend>>,
    sandboxes: Mutex<HashMap<String, Hosted>>,
    loading: Mutex<()>,
}

#[derive(Clone)]
struct Hosted {
    kill_signal: CancellationToken,
    gone: CancellationToken,
}

impl EngineProxy {
    /// A runner uses a proxy when `sandbox.docker_host` is this, a host and a port.
    pub const SCHEME: &str = "proxy://";
    /// Where a runner finds the token.
    pub const TOKEN_VARIABLE: &str = "AIRLOCK_PROXY_TOKEN";

    /// It connects to the engine only once a runner asks for something.
    pub fn new(
        config: impl Fn() -> Option<Config> + Send + Sync + 'static,
        token: &str,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: Box::new(config),
            token: Digest::of(token),
            name: format!("proxy-{:016x}", rand::random::<u64>()),
            profiles: Mutex::default(),
            backend: Mutex::default(),
            sandboxes: Mutex::default(),
            loading: Mutex::default(),
        })
    }

    /// Returns after `until`, once its sandboxes are gone.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, until: impl Future) {
        let shutdown = CancellationToken::new();
        let (places, connections) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), TaskTracker::new());
        let accepting = async {
            while let Ok(place) = Arc::clone(&places).acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of descriptors, most likely, until a connection ends.
                    sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let (proxy, kill_signal) = (Arc::clone(&self), shutdown.child_token());
                connections.spawn(async move {
                    // An error here means that the runner has gone.
                    _ = proxy.answer(stream, kill_signal).await;
                    drop(place);
                });
            }
        };
        tokio::select! {
            () = accepting => {}
            _ = until => {}
        }
        shutdown.cancel();
        connections.close();
        connections.wait().await;
    }

    async fn answer(
        &self,
        mut stream: TcpStream,
        kill_signal: CancellationToken,
    ) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let request = match timeout(TIMEOUT, wire::receive(&mut stream)).await? {
            Ok(Envelope { token, request }) if Digest::of(&token) == self.token => request,
            Ok(_) => {
                let remedy = format!("Give both sides the same {}.", Self::TOKEN_VARIABLE);
                return refuse(&mut stream, Error::unusable("the token is wrong", remedy)).await;
            }
            Err(error) => {
                let problem = format!("the engine's proxy cannot read the request: {error}");
                let remedy = "Run the proxy and the runner from the same release.";
                return refuse(&mut stream, Error::unusable(problem, remedy)).await;
            }
        };
        match request {
            Request::Runtime => reply(&mut stream, self.runtime().await).await,
            Request::ImageId(requested) => {
                reply(&mut stream, self.image_id(&requested).await).await
            }
            Request::Start(requested) => self.host(stream, &requested, kill_signal).await,
            Request::Stop(handle) => {
                let hosted = self.sandboxes.lock().await.get(&handle).cloned();
                if let Some(Hosted { kill_signal, gone }) = hosted {
                    kill_signal.cancel();
                    gone.cancelled().await;
                }
                reply(&mut stream, Ok(())).await
            }
            Request::Load(offer) => {
                kill_signal.run_until_cancelled(self.load(stream, &offer)).await.unwrap_or(Ok(()))
            }
            Request::Unload(name) => reply(&mut stream, self.unload(name).await).await,
        }
    }

    async fn load(&self, mut stream: TcpStream, offer: &Offer) -> io::Result<()> {
        let admitted = async {
            let (backend, spec) = self.admit(&offer.spec).await?;
            self.profiles.lock().await.admit_tar(offer.bytes)?;
            Ok((self.layers(backend)?, spec))
        };
        match admitted.await {
            Ok((layers, spec)) => layers.take(&mut stream, offer, &spec, &self.loading).await,
            Err(error) => refuse(&mut stream, error).await,
        }
    }

    async fn unload(&self, name: Digest) -> Result<(), Error> {
        self.layers(self.backend(false).await?)?.forget(name).await;
        Ok(())
    }

    fn layers(&self, backend: Backend) -> Result<ProxyLayers, Error> {
        ProxyLayers::open(&self.config()?, backend)
    }

    /// A runner asks this as it starts: the time to take up an edited `[sandbox]`, and to clear
    /// what has expired.
    async fn runtime(&self) -> Result<Runtime, Error> {
        let backend = self.backend(true).await?;
        backend.remove_leftovers(&format!("{}-expired", self.name)).await?;
        Ok(Runtime {
            name: backend.to_string(),
            is_gvisor: backend.is_gvisor(),
            is_bubblewrap: backend.is_bubblewrap(),
            has_watchdog: backend.has_watchdog(),
        })
    }

    async fn image_id(&self, requested: &RequestedSpec) -> Result<Option<String>, Error> {
        let (backend, spec) = self.admit(requested).await?;
        Ok(backend.image_id(&spec).await)
    }

    /// Starts a sandbox, which lives no longer than the connection.
    async fn host(
        &self,
        mut stream: TcpStream,
        requested: &RequestedSpec,
        kill_signal: CancellationToken,
    ) -> io::Result<()> {
        let launch = async {
            let (backend, mut spec) = self.admit(requested).await?;
            if !requested.layers.is_empty() {
                spec.layers = self.layers(backend.clone())?.named(&requested.layers).await?;
                spec.validate()?;
            }
            backend.launch(&spec, &Loosening::None).await
        };
        let Process { mut stdin, stdout, stderr, expected, destroy } = match launch.await {
            Ok(process) => process,
            Err(error) => return refuse(&mut stream, error).await,
        };
        let handle = format!("{:032x}", rand::random::<u128>());
        let hosted = Hosted { kill_signal, gone: CancellationToken::new() };
        self.sandboxes.lock().await.insert(handle.clone(), hosted.clone());

        let (environment, seccomp) = (expected.environment, expected.seccomp);
        let started = Started { handle: handle.clone(), environment, seccomp };
        let relay = async {
            reply(&mut stream, Ok(started)).await?;
            let (mut input, mut output) = stream.split();
            let runner_left = async {
                // A sandbox that takes no more input may still have output to give.
                if tokio::io::copy(&mut input, &mut stdin).await.is_err() {
                    _ = tokio::io::copy(&mut input, &mut tokio::io::sink()).await;
                }
            };
            tokio::select! {
                () = runner_left => Err(io::Error::from(io::ErrorKind::BrokenPipe)),
                ended = forward(stdout, &mut output) => ended,
            }
        };
        let ended = hosted
            .kill_signal
            .run_until_cancelled(timeout(requested.deadline + TIMEOUT, relay))
            .await;
        destroy.await;
        self.sandboxes.lock().await.remove(&handle);
        hosted.gone.cancel();
        // It ended by itself, and only now is its stderr complete.
        if let Some(Ok(Ok(()))) = ended {
            let last_words = [&[wire::STDERR][..], stderr.text().as_bytes()].concat();
            timeout(TIMEOUT, wire::send_frame(&mut stream, &[&last_words])).await??;
        }
        Ok(())
    }

    async fn admit(&self, requested: &RequestedSpec) -> Result<(Backend, Spec), Error> {
        let backend = self.backend(false).await?;
        Ok((backend, self.profiles.lock().await.admit(requested)?))
    }

    fn config(&self) -> Result<Config, Error> {
        (self.config)().ok_or_else(|| {
            Error::unusable("the engine's proxy has no valid configuration", "Mend airlock.toml.")
        })
    }

    /// Also reads the configuration's profiles.
    async fn backend(&self, afresh: bool) -> Result<Backend, Error> {
        let config = self.config()?;
        self.profiles.lock().await.learn(&config, &self.name);
        let mut backend = self.backend.lock().await;
        if let Some(backend) = backend.as_ref().filter(|_| !afresh) {
            return Ok(backend.clone());
        }
        let settings = &config.sandbox;
        if settings.backend == airlock_config::Backend::Kubernetes
            || Client::address(settings.docker_host.as_deref()).is_some()
        {
            return Err(Error::unusable(
                "the proxy's own `[sandbox]` names neither a Docker engine nor bubblewrap",
                "Name the proxy to the runner alone, in AIRLOCK_SANDBOX__DOCKER_HOST.",
            ));
        }
        Ok(backend.insert(Backend::configured(settings).await?).clone())
    }
}

async fn forward(
    mut stdout: impl AsyncRead + Unpin,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stdout.read(&mut buffer).await {
        wire::send_frame(output, &[&[wire::STDOUT], &buffer[..length]]).await?;
    }
    Ok(())
}

pub(super) async fn reply(
    stream: &mut TcpStream,
    answer: Result<impl Serialize, Error>,
) -> io::Result<()> {
    timeout(TIMEOUT, wire::send(stream, &answer.map_err(Refusal::from))).await?
}

pub(super) async fn refuse(stream: &mut TcpStream, error: Error) -> io::Result<()> {
    reply(stream, Err::<(), _>(error)).await
}
