//! The host's end of the protocol.

use std::pin::Pin;

use airlock_toolbox::{Frame, FrameError, Header, MAX_CHUNK_BYTES, Request, Response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::Tunnel;

pub(crate) struct Channel {
    pub(crate) stdin: Pin<Box<dyn AsyncWrite + Send>>,
    pub(crate) stdout: Pin<Box<dyn AsyncRead + Send>>,
}

/// The bulk data of one exchange.
pub(crate) enum Data<'a> {
    None,
    Send(&'a mut (dyn AsyncRead + Send + Unpin)),
    /// Keeps chunks until `into` holds more than `max`, and discards the rest.
    Receive {
        into: &'a mut Vec<u8>,
        max: usize,
    },
    /// Writes chunks to a file. More than `room` bytes end the exchange.
    Store {
        into: &'a mut tokio::fs::File,
        room: u64,
    },
    /// Passes chunks both ways. In any other exchange, a packet is a breach of the protocol.
    Relay(&'a mut Tunnel),
}

impl Channel {
    pub(crate) async fn exchange(
        &mut self,
        request: &[u8],
        mut data: Data<'_>,
    ) -> Result<Response, String> {
        write(&mut self.stdin, request).await.map_err(describe)?;
        if let Data::Relay(tunnel) = &mut data {
            tunnel.relay(self).await?;
        }
        if let Data::Send(source) = &mut data {
            let mut buffer = vec![0; MAX_CHUNK_BYTES];
            loop {
                let read = source.read(&mut buffer).await;
                let length = read.map_err(|error| format!("the data for it broke off: {error}"))?;
                let frame: Frame<Request> =
                    if length == 0 { Frame::End } else { Frame::Chunk(buffer[..length].to_vec()) };
                send(&mut self.stdin, &frame).await?;
                if length == 0 {
                    break;
                }
            }
        }
        loop {
            match (receive(&mut self.stdout).await?, &mut data) {
                (Frame::Message(response), _) => return Ok(response),
                (Frame::Chunk(chunk), Data::Receive { into, max }) => {
                    if into.len() <= *max {
                        into.extend(chunk);
                    }
                }
                (Frame::Chunk(chunk), Data::Store { into, room }) => {
                    *room = room.checked_sub(chunk.len() as u64).ok_or("its layer is too large")?;
                    let stored = into.write_all(&chunk).await;
                    stored.map_err(|error| format!("its layer cannot be stored: {error}"))?;
                }
                _ => return Err("it sent data that was not asked for".to_owned()),
            }
        }
    }
}

pub(crate) async fn send(
    stdin: &mut (impl AsyncWrite + Unpin),
    frame: &Frame<Request>,
) -> Result<(), String> {
    write(stdin, &frame.encode().map_err(describe)?).await.map_err(describe)
}

async fn write(stdin: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> Result<(), FrameError> {
    stdin.write_all(frame).await?;
    Ok(stdin.flush().await?)
}

pub(crate) async fn receive(
    stdout: &mut (impl AsyncRead + Unpin),
) -> Result<Frame<Response>, String> {
    let read = async {
        let mut header = [0; Header::BYTES];
        stdout.read_exact(&mut header).await?;
        let header = Header::parse(header)?;
        let mut payload = vec![0; header.length()];
        stdout.read_exact(&mut payload).await?;
        header.decode(payload)
    };
    read.await.map_err(describe)
}

fn describe(error: FrameError) -> String {
    match error {
        FrameError::Io(_) => "it exited".to_owned(),
        // The parser's message would quote the sandbox.
        FrameError::Json(_) => "it sent a malformed message".to_owned(),
        other => format!("it broke the protocol: {other}"),
    }
}
