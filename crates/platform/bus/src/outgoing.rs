//! Cuts a head and a body into frames.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::{Bytes, BytesMut};
use http::HeaderMap;
use http_body::Body as _;
use tonic::{Status, body::Body};

use crate::frame::{CHUNK, Frame, Metadata};

/// What one side has yet to send. The default has nothing.
#[derive(Default)]
pub(crate) struct Outgoing {
    head: Option<Metadata>,
    body: Option<Body>,
    /// Taken from the body, and waiting for room.
    held: Bytes,
}

impl Outgoing {
    pub(crate) fn new(head: &HeaderMap, body: Body) -> Self {
        Self { head: Some(head.into()), body: Some(body), held: Bytes::new() }
    }

    /// Gathers whatever is ready into one frame, and never waits for more to fill it. Pending
    /// for lack of `credit` registers no waker: poll again when there is more.
    pub(crate) fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
        credit: u64,
    ) -> Poll<Result<Frame, Status>> {
        let room = credit.min(CHUNK as u64) as usize;
        let mut data = BytesMut::new();
        let mut end = None;
        loop {
            data.extend_from_slice(&self.held.split_to(self.held.len().min(room - data.len())));
            let Some(body) = self.body.as_mut().filter(|_| self.held.is_empty()) else { break };
            let Poll::Ready(next) = Pin::new(body).poll_frame(cx) else { break };
            match next.transpose()?.map(http_body::Frame::into_data) {
                Some(Ok(bytes)) => self.held = bytes,
                last => {
                    let trailers = last.and_then(|frame| frame.err()?.into_trailers().ok());
                    end = Some(Metadata::from(&trailers.unwrap_or_default()));
                    self.body = None;
                }
            }
        }
        if self.head.is_none() && data.is_empty() && end.is_none() {
            return Poll::Pending;
        }
        Poll::Ready(Ok(Frame {
            head: self.head.take(),
            data: data.freeze(),
            end,
            ..Frame::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use http_body_util::StreamBody;
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn frames_keep_to_their_credit_and_add_up_to_the_body(
            sizes in vec(prop_oneof![0..3_usize, CHUNK - 1..=CHUNK + 1, 0..3 * CHUNK], 0..6),
            credits in vec(prop_oneof![0..3_u64, 0..2 * CHUNK as u64], 0..8),
        ) {
            let whole: Bytes = (0..sizes.iter().sum()).map(|at: usize| (at % 251) as u8).collect();
            let mut rest = whole.clone();
            let pieces = sizes
                .into_iter()
                .map(move |size| Ok::<_, Status>(http_body::Frame::data(rest.split_to(size))));
            let body = Body::new(StreamBody::new(futures::stream::iter(pieces)));
            let mut outgoing = Outgoing::new(&HeaderMap::new(), body);

            let mut frames = Vec::new();
            for credit in credits.into_iter().chain([u64::MAX; 20]) {
                let next = outgoing.poll_frame(&mut Context::from_waker(Waker::noop()), credit);
                if let Poll::Ready(frame) = next {
                    let frame = Frame::parse(frame.unwrap().payload()).unwrap();
                    prop_assert!(frame.data.len() as u64 <= credit.min(CHUNK as u64));
                    frames.push(frame);
                }
            }
            for (at, frame) in frames.iter().enumerate() {
                prop_assert_eq!(frame.head.is_some(), at == 0);
                prop_assert_eq!(frame.end.is_some(), at == frames.len() - 1);
            }
            let joined = frames.iter().map(|frame| &frame.data[..]).collect::<Vec<_>>().concat();
            prop_assert!(joined == whole);
        }
    }
}
