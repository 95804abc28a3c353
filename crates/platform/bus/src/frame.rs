//! The payload of every NATS message.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use prost::Message;
use tonic::{Code, Status};

/// The most body bytes in one frame. tonic puts its messages back together.
pub(crate) const CHUNK: usize = 64 * 1024;
/// The most body bytes that may be sent and not yet read, in each direction of a call.
pub(crate) const WINDOW: u64 = 512 * 1024;

/// Head, data and end may share a frame. One with none of them is a heartbeat.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Frame {
    /// Counts from zero in each direction, since NATS may drop a message.
    #[prost(uint64, tag = "1")]
    pub(crate) sequence: u64,
    #[prost(message, optional, tag = "2")]
    pub(crate) head: Option<Metadata>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) data: Bytes,
    /// The body is complete, and these are its trailers.
    #[prost(message, optional, tag = "4")]
    pub(crate) end: Option<Metadata>,
    /// How many body bytes the sender has read in all, which is the other side's credit.
    #[prost(uint64, tag = "5")]
    pub(crate) read: u64,
    /// The sender has given up on the call.
    #[prost(message, optional, tag = "6")]
    pub(crate) reset: Option<Reset>,
}

impl Frame {
    pub(crate) fn parse(payload: Bytes) -> Result<Self, Status> {
        Self::decode(payload).map_err(|_| violation("a frame that cannot be decoded"))
    }

    pub(crate) fn reset(status: &Status) -> Self {
        let reset = Reset { code: status.code().into(), message: status.message().to_owned() };
        Self { reset: Some(reset), ..Self::default() }
    }

    pub(crate) fn payload(&self) -> Bytes {
        self.encode_to_vec().into()
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Reset {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl From<Reset> for Status {
    fn from(reset: Reset) -> Self {
        match Code::from(reset.code) {
            Code::Ok => violation("a reset that claims success"),
            code => Self::new(code, reset.message),
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metadata {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

impl From<&HeaderMap> for Metadata {
    fn from(headers: &HeaderMap) -> Self {
        let entries = headers
            .iter()
            .map(|(name, value)| Entry { name: name.to_string(), value: value.as_bytes().into() });
        Self { entries: entries.collect() }
    }
}

impl TryFrom<Metadata> for HeaderMap {
    type Error = Status;

    fn try_from(metadata: Metadata) -> Result<Self, Status> {
        // Far below the size at which merging or growing a `HeaderMap` panics.
        const MOST_ENTRIES: usize = 1024;
        if metadata.entries.len() > MOST_ENTRIES {
            return Err(violation("too many metadata entries"));
        }
        let entries = metadata.entries.into_iter().map(|Entry { name, value }| {
            let entry = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            entry.ok_or_else(|| violation("metadata that HTTP does not allow"))
        });
        entries.collect()
    }
}

pub(crate) fn violation(what: &str) -> Status {
    Status::internal(format!("the bus protocol was broken by {what}"))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn repeated_and_non_ascii_metadata_survives(
            entries in vec(("[a-c]{1,2}", vec(128..=255_u8, 0..8)), 0..12),
        ) {
            let headers: HeaderMap = entries
                .into_iter()
                .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.try_into().unwrap()))
                .collect();
            let sent = Frame { head: Some((&headers).into()), ..Frame::default() };
            let head = Frame::parse(sent.payload()).unwrap().head.unwrap();
            prop_assert_eq!(HeaderMap::try_from(head).unwrap(), headers);
        }
    }

    #[test]
    fn bad_metadata_is_an_error() {
        let accepts = |name: &str, value: &str, count| {
            let entries = vec![Entry { name: name.into(), value: value.into() }; count];
            HeaderMap::try_from(Metadata { entries }).is_ok()
        };
        assert!(accepts("a", "b", 1024));
        assert!(!accepts("a", "b", 1025));
        assert!(!accepts("a b", "c", 1));
        assert!(!accepts("a", "b\r\nc", 1));
    }

    #[test]
    fn a_reset_is_never_a_success() {
        let reset = Frame::reset(&Status::ok("")).reset.unwrap();
        assert_eq!(Status::from(reset).code(), Code::Internal);
    }
}
