//! What travels to and from an attached container.

use std::io;
use std::pin::Pin;

use airlock_toolbox::pod::OutputCipher;
use bytes::BytesMut;
use futures::StreamExt as _;
use kube::api::AttachedProcess;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt as _, BufReader};
use tokio_util::io::{ReaderStream, StreamReader};
use tokio_util::task::AbortOnDropHandle;

use crate::layers;
use crate::process::Stderr;
use crate::{Error, Layers};

pub(super) const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Streams {
    pub(super) stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub(super) stdout: Pin<Box<dyn AsyncRead + Send>>,
    pub(super) stderr: Stderr,
    /// Dropping it hangs up.
    pub(super) connection: AbortOnDropHandle<()>,
}

/// Sends the tars to a pod's init container, and returns when that has ended. Whether it has
/// unpacked them all shows in the pod's status.
pub(super) async fn send_layers(mut attached: AttachedProcess, all: &Layers) -> Result<(), Error> {
    let (Some(mut input), Some(mut output)) = (attached.stdin(), attached.stdout()) else {
        return Err(Error::Lost("its streams were not attached".to_owned()));
    };
    let sending = async {
        for layer in all.values() {
            let mut tar = BufReader::with_capacity(layers::BUFFER_BYTES, layer.tar().await?);
            // A write fails only if the container has ended.
            _ = tokio::io::copy_buf(&mut tar, &mut input).await;
        }
        // Closing stdin could end the connection before all has arrived.
        std::future::pending::<io::Result<()>>().await
    };
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        failed = sending => failed.map_err(|error| Error::Lost(format!("cannot read a layer: {error}"))),
        _ = tokio::io::copy(&mut output, &mut nowhere) => Ok(()),
    }
}

pub(super) async fn streams(mut attached: AttachedProcess) -> Result<Streams, Error> {
    let (Some(mut input), Some(output), Some(complaints)) =
        (attached.stdin(), attached.stdout(), attached.stderr())
    else {
        return Err(Error::Lost("its streams were not attached".to_owned()));
    };
    // Writes to kube's own pipe wait for ever once the connection is gone. Writes to this one fail.
    let (mut stdin, mut outgoing) = tokio::io::duplex(BUFFER_BYTES);
    let key: [u8; OutputCipher::KEY_BYTES] = rand::random();
    stdin.write_all(&key).await.map_err(|error| Error::Lost(error.to_string()))?;

    let stderr = Stderr::default();
    let kept = stderr.clone();
    let connection = tokio::spawn(async move {
        let until_hung_up = ReaderStream::new(complaints).for_each(|bytes| {
            kept.push(&bytes.unwrap_or_default());
            std::future::ready(())
        });
        tokio::select! {
            _ = tokio::io::copy(&mut outgoing, &mut input) => {}
            () = until_hung_up => {}
        }
        drop(attached);
    });

    let mut cipher = OutputCipher::new(key);
    let stdout = ReaderStream::with_capacity(output, BUFFER_BYTES).map(move |bytes| {
        let mut bytes = BytesMut::from(bytes?);
        cipher.apply(&mut bytes)?;
        Ok::<_, io::Error>(bytes)
    });
    Ok(Streams {
        stdin: Box::pin(stdin),
        stdout: Box::pin(StreamReader::new(stdout)),
        stderr,
        connection: AbortOnDropHandle::new(connection),
    })
}
