//! What holds for any input. Property tests and the targets in `fuzz/` both check it.

use bytes::Bytes;
use http::HeaderMap;
use tonic::{Code, Status};

use crate::frame::{Frame, Metadata};
use crate::subject::Address;

/// A payload is refused or survives a round trip, and a reset is never a success.
pub fn frame(payload: &[u8]) {
    let frame = match Frame::parse(Bytes::copy_from_slice(payload)) {
        Ok(frame) => frame,
        Err(status) => return assert_eq!(status.code(), Code::Internal),
    };
    assert_eq!(Frame::parse(frame.payload()).ok().as_ref(), Some(&frame));
    for headers in [frame.head, frame.end].into_iter().flatten().flat_map(HeaderMap::try_from) {
        assert_eq!(HeaderMap::try_from(Metadata::from(&headers)).ok(), Some(headers));
    }
    assert_ne!(frame.reset.map(|reset| Status::from(reset).code()), Some(Code::Ok));
}

/// A subject that opens a call has one spelling, and leads to no pattern.
pub fn subject(subject: &str) {
    let Some(address) = Address::from_open(subject) else { return };
    assert_eq!(address.open(), subject);
    for derived in [address.up(), address.down()] {
        assert!(!derived.contains(['*', '>', ' ', '\t', '\r', '\n']) && !derived.contains(".."));
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn holds_for_any_payload(payload in proptest::collection::vec(0..64_u8, 0..24)) {
        frame(&payload);
    }

    #[test]
    fn holds_for_any_subject(
        text in r"rpc\.open\.[a-z*]{1,3}\.[0-9a-f]{31,32}(\.[a-zA-Z*> é.]{1,3}){1,4}",
    ) {
        subject(&text);
    }
}
