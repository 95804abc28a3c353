//! Framing: one byte for the kind, four for the length (big-endian), then the payload.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub const MAX_MESSAGE_BYTES: usize = 4 * 1024 * 1024;
pub const MAX_CHUNK_BYTES: usize = 64 * 1024;

const MESSAGE: u8 = b'M';
const CHUNK: u8 = b'C';
const END: u8 = b'E';

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame<M> {
    /// A request or a response, as JSON.
    Message(M),
    /// Raw bytes of a pack or a bundle. Never empty, so that a cap on bytes also caps frames.
    Chunk(Vec<u8>),
    /// Follows the last chunk of a request.
    End,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("unknown kind of frame {0:#04x}")]
    Kind(u8),
    #[error("a frame of {length} bytes, where {min} to {max} are allowed")]
    Length { length: usize, min: usize, max: usize },
    #[error("malformed message: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The start of a frame, of a known kind and a length within that kind's cap.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    kind: u8,
    length: usize,
}

impl Header {
    pub const BYTES: usize = 5;

    pub fn parse([kind, length @ ..]: [u8; Self::BYTES]) -> Result<Self, FrameError> {
        Self::new(kind, u32::from_be_bytes(length) as usize)
    }

    fn new(kind: u8, length: usize) -> Result<Self, FrameError> {
        let (min, max) = match kind {
            MESSAGE => (1, MAX_MESSAGE_BYTES),
            CHUNK => (1, MAX_CHUNK_BYTES),
            END => (0, 0),
            _ => return Err(FrameError::Kind(kind)),
        };
        if !(min..=max).contains(&length) {
            return Err(FrameError::Length { length, min, max });
        }
        Ok(Self { kind, length })
    }

    /// How many bytes of payload follow.
    pub fn length(self) -> usize {
        self.length
    }

    /// The frame that this header makes with its payload.
    pub fn decode<M: DeserializeOwned>(self, payload: Vec<u8>) -> Result<Frame<M>, FrameError> {
        Ok(match self.kind {
            MESSAGE => Frame::Message(serde_json::from_slice(&payload)?),
            CHUNK => Frame::Chunk(payload),
            _ => Frame::End,
        })
    }
}

impl<M: Serialize> Frame<M> {
    pub fn encode(&self) -> Result<Vec<u8>, FrameError> {
        let (kind, payload): (_, &[u8]) = match self {
            Self::Message(message) => (MESSAGE, &serde_json::to_vec(message)?),
            Self::Chunk(bytes) => (CHUNK, bytes),
            Self::End => (END, &[]),
        };
        let length = Header::new(kind, payload.len())?.length as u32;
        Ok([&[kind], &length.to_be_bytes()[..], payload].concat())
    }
}

impl<M: DeserializeOwned> Frame<M> {
    pub fn read(reader: &mut impl Read) -> Result<Self, FrameError> {
        let mut header = [0; Header::BYTES];
        reader.read_exact(&mut header)?;
        let header = Header::parse(header)?;
        let mut payload = vec![0; header.length];
        reader.read_exact(&mut payload)?;
        header.decode(payload)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::{Request, Response, Tool};

    fn frame() -> impl Strategy<Value = Frame<Request>> {
        let write = |(path, content)| {
            Frame::Message(Request::Tool(Tool::Write(crate::arguments::Write { path, content })))
        };
        prop_oneof![
            any::<(String, String)>().prop_map(write),
            vec(any::<u8>(), 1..200).prop_map(Frame::Chunk),
            Just(Frame::End),
        ]
    }

    proptest! {
        #[test]
        fn frames_come_back_in_order(frames in vec(frame(), 0..8)) {
            let wire: Vec<u8> = frames.iter().flat_map(|frame| frame.encode().unwrap()).collect();
            let mut rest = &wire[..];
            for frame in frames {
                prop_assert_eq!(Frame::read(&mut rest).unwrap(), frame);
            }
            prop_assert!(rest.is_empty());
        }

        #[test]
        fn a_cut_frame_is_an_error(frame in frame(), cut in any::<prop::sample::Index>()) {
            let wire = frame.encode().unwrap();
            prop_assert!(Frame::<Request>::read(&mut &wire[..cut.index(wire.len())]).is_err());
        }

        #[test]
        fn noise_is_refused_or_read_to_its_stated_length(
            kind in prop_oneof![Just(MESSAGE), Just(CHUNK), Just(END), any::<u8>()],
            length in prop_oneof![0u32..40, any::<u32>()],
            noise in vec(any::<u8>(), 0..40),
        ) {
            let wire = [&[kind], &length.to_be_bytes()[..], &noise].concat();
            let mut rest = &wire[..];
            if Frame::<Response>::read(&mut rest).is_ok() {
                prop_assert_eq!(noise.len() - rest.len(), length as usize);
            }
        }
    }

    #[test]
    fn lengths_are_judged_before_any_payload_is_read() {
        let allowed = |kind, length: usize| {
            let [a, b, c, d] = (length as u32).to_be_bytes();
            Header::parse([kind, a, b, c, d]).is_ok()
        };
        for (kind, max) in [(MESSAGE, MAX_MESSAGE_BYTES), (CHUNK, MAX_CHUNK_BYTES), (END, 0)] {
            assert!(allowed(kind, max) && !allowed(kind, max + 1));
        }
        assert!(allowed(CHUNK, 1) && !allowed(CHUNK, 0));
    }
}
