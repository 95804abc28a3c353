//! The connections of a fetch sandbox, on the toolbox's stream.
//!
//! During a [`Request::Fetch`](crate::Request::Fetch), and at no other time, chunks go both ways at
//! once, each holding one [`Packet`]. The toolbox sends [`Frame::End`](crate::Frame::End) when the
//! command is over, and responds once the host has sent it too. A host that sends it first cuts the
//! command off from the network.

/// A part of one TCP connection. The toolbox numbers the connections, and opens and closes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Packet<'a> {
    pub connection: u32,
    pub kind: Kind<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind<'a> {
    /// With the place, in the request, of the listener that accepted it.
    Open(u32),
    Data(&'a [u8]),
    /// The peer may send this many more bytes of data. It starts with none.
    Credit(u32),
    /// The sender has no more data.
    End,
    /// The toolbox has forgotten the connection.
    Close,
}

impl<'a> Packet<'a> {
    pub fn encode(self) -> Vec<u8> {
        let (tag, rest): (u8, &[u8]) = match self.kind {
            Kind::Open(listener) => (b'O', &listener.to_be_bytes()),
            Kind::Data(data) => (b'D', data),
            Kind::Credit(bytes) => (b'W', &bytes.to_be_bytes()),
            Kind::End => (b'E', &[]),
            Kind::Close => (b'C', &[]),
        };
        [&self.connection.to_be_bytes()[..], &[tag], rest].concat()
    }

    pub fn decode(chunk: &'a [u8]) -> Option<Self> {
        let (connection, rest) = chunk.split_first_chunk()?;
        let number = |bytes: &[u8]| bytes.try_into().ok().map(u32::from_be_bytes);
        let kind = match rest.split_first()? {
            (b'O', listener) => Kind::Open(number(listener)?),
            (b'D', data @ [_, ..]) => Kind::Data(data),
            (b'W', bytes) => Kind::Credit(number(bytes)?),
            (b'E', []) => Kind::End,
            (b'C', []) => Kind::Close,
            _ => return None,
        };
        Some(Self { connection: u32::from_be_bytes(*connection), kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_comes_back_whole_and_a_misshapen_one_is_refused() {
        for kind in [Kind::Open(1), Kind::Data(b"x"), Kind::Credit(1 << 20), Kind::End, Kind::Close]
        {
            let packet = Packet { connection: 70_000, kind };
            let bytes = packet.encode();
            assert_eq!(Packet::decode(&bytes), Some(packet));
            assert_eq!(Packet::decode(&bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(Packet::decode(b"\0\0\0\x01Ex"), None);
    }
}
