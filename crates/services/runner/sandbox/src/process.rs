//! What a back end hands over: a confined process, as a byte stream and a way to destroy it.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::kubernetes::Isolation;

const MAX_STDERR_BYTES: usize = 2048;

pub(crate) struct Process {
    pub(crate) stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub(crate) stdout: Pin<Box<dyn AsyncRead + Send>>,
    pub(crate) stderr: Stderr,
    pub(crate) expected: Expected,
    /// Does nothing until it is awaited.
    pub(crate) destroy: BoxFuture<'static, ()>,
}

/// The part of a contained sandbox's facts that depends on its back end.
pub(crate) struct Expected {
    /// `None` for a pod, whose image the runner never sees. Its record is judged instead.
    pub(crate) environment: Option<BTreeSet<String>>,
    pub(crate) seccomp: bool,
    /// A pod has a network interface, and is not contained until this has been established.
    pub(crate) isolation: Option<Isolation>,
}

/// The start of what the back end and the toolbox wrote to stderr.
#[derive(Clone, Default)]
pub(crate) struct Stderr(Arc<Mutex<Vec<u8>>>);

impl Stderr {
    pub(crate) fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let room = MAX_STDERR_BYTES - kept.len();
        kept.extend(bytes.iter().take(room));
    }

    pub(crate) fn text(&self) -> String {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&kept).trim().replace(char::is_control, " ")
    }
}
