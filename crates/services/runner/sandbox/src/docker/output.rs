//! What a container writes.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use bollard::container::LogOutput;
use bytes::Bytes;
use futures::StreamExt as _;
use futures::stream::{self, BoxStream};
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;

use super::EngineError;
use crate::process::Stderr;

type Stdout = BoxStream<'static, io::Result<Bytes>>;

pub(super) struct Output(Arc<Mutex<Option<Stdout>>>);

impl Output {
    pub(super) fn new(
        both: BoxStream<'static, Result<LogOutput, EngineError>>,
        stderr: Stderr,
    ) -> Self {
        let stdout = both.map(move |item| match item.map_err(io::Error::other)? {
            LogOutput::StdOut { message } => Ok(message),
            other => {
                stderr.push(&other.into_bytes());
                Ok(Bytes::new())
            }
        });
        Self(Arc::new(Mutex::new(Some(stdout.boxed()))))
    }

    pub(super) fn stdout(&self) -> impl AsyncRead + Send + use<> {
        let shared = Arc::clone(&self.0);
        StreamReader::new(stream::poll_fn(move |context| {
            let mut stdout = shared.lock().unwrap_or_else(PoisonError::into_inner);
            stdout.as_mut().map_or(Poll::Ready(None), |stdout| stdout.poll_next_unpin(context))
        }))
    }

    /// The engine does not finish removing a container while some of its output is unread.
    pub(super) async fn discard_during(self, removal: impl Future<Output = ()>) {
        let rest = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let discarding = async move {
            let mut rest = stream::iter(rest).flatten();
            while let Some(Ok(_)) = rest.next().await {}
            std::future::pending().await
        };
        tokio::select! {
            () = removal => {}
            () = discarding => {}
        }
    }
}
