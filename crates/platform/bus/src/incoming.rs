//! The bounded buffer between a call's frames and the body that tonic reads.

use std::{
    mem,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
};

use bytes::{Bytes, BytesMut};
use futures::task::AtomicWaker;
use http::HeaderMap;
use tokio::sync::Notify;
use tonic::{Code, Status};

use crate::frame::{WINDOW, violation};

pub(crate) fn buffer() -> (Incoming, IncomingBody) {
    let shared = Arc::<Shared>::default();
    (Incoming(Arc::clone(&shared)), IncomingBody(shared))
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    reader: AtomicWaker,
    on_read: Notify,
}

#[derive(Default)]
struct State {
    unread: BytesMut,
    read: u64,
    end: Option<Result<HeaderMap, Status>>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The writing end. Dropping it before the body's end fails the body.
pub(crate) struct Incoming(Arc<Shared>);

impl Incoming {
    /// Adds data and the end together, so that a reader sees a small body whole.
    pub(crate) fn push(&self, data: &[u8], end: Option<HeaderMap>) -> Result<(), Status> {
        let mut state = self.0.state();
        if state.end.is_some() {
            return Err(violation("data after the end of a body"));
        }
        if (state.unread.len() + data.len()) as u64 > WINDOW {
            return Err(violation("more data than there was credit for"));
        }
        state.unread.extend_from_slice(data);
        state.end = end.map(Ok);
        self.0.reader.wake();
        Ok(())
    }

    /// Fails the body, unless all of it has already arrived.
    pub(crate) fn fail(&self, status: &Status) {
        self.0.state().end.get_or_insert_with(|| {
            // tonic takes `Cancelled` in a request for a clean end, so that half an upload would
            // pass for a whole one.
            let code = if status.code() == Code::Cancelled { Code::Aborted } else { status.code() };
            Err(Status::new(code, status.message()))
        });
        self.0.reader.wake();
    }

    /// How many bytes the reader has taken in all.
    pub(crate) fn read(&self) -> u64 {
        self.0.state().read
    }

    pub(crate) async fn wait_until_read(&self, total: u64) {
        while self.read() < total {
            self.0.on_read.notified().await;
        }
    }
}

impl Drop for Incoming {
    fn drop(&mut self) {
        self.fail(&Status::aborted("the call ended before this stream did"));
    }
}

pub(crate) struct IncomingBody(Arc<Shared>);

impl http_body::Body for IncomingBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Status>>> {
        self.0.reader.register(cx.waker());
        let mut state = self.0.state();
        if !state.unread.is_empty() {
            let data = mem::take(&mut state.unread).freeze();
            state.read += data.len() as u64;
            self.0.on_read.notify_one();
            return Poll::Ready(Some(Ok(http_body::Frame::data(data))));
        }
        Poll::Ready(match &mut state.end {
            None => return Poll::Pending,
            Some(Ok(trailers)) if trailers.is_empty() => None,
            Some(Ok(trailers)) => Some(Ok(http_body::Frame::trailers(mem::take(trailers)))),
            Some(Err(status)) => Some(Err(status.clone())),
        })
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_sender_may_fill_the_window_and_no_more() {
        let (incoming, mut body) = buffer();
        incoming.push(&vec![0; WINDOW as usize], None).unwrap();
        assert!(incoming.push(&[0], None).is_err());
        body.frame().await.unwrap().unwrap();
        assert_eq!(incoming.read(), WINDOW);
        incoming.push(&[0], Some(HeaderMap::new())).unwrap();
        assert!(incoming.push(&[0], None).is_err(), "the body has ended");
    }

    #[tokio::test]
    async fn only_a_body_that_was_ended_ends_cleanly() {
        for end in [None, Some(HeaderMap::new())] {
            let (incoming, body) = buffer();
            incoming.push(b"some", end.clone()).unwrap();
            drop(incoming);
            assert_eq!(body.collect().await.is_ok(), end.is_some());
        }
    }
}
