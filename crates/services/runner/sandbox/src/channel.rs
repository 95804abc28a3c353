//! The host's end of the protocol.

use std::pin::Pin;

use airlock_toolbox::{Frame, FrameError, Header, MAX_CHUNK_BYTES, Request, Response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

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
}

impl Channel {
    pub(crate) async fn exchange(
        &mut self,
        request: &[u8],
        mut data: Data<'_>,
    ) -> Result<Response, String> {
        self.send(request).await.map_err(describe)?;
        if let Data::Send(source) = &mut data {
            let mut buffer = vec![0; MAX_CHUNK_BYTES];
            loop {
                let read = source.read(&mut buffer).await;
                let length = read.map_err(|error| format!("the data for it broke off: {error}"))?;
                let frame: Frame<Request> =
                    if length == 0 { Frame::End } else { Frame::Chunk(buffer[..length].to_vec()) };
                self.send(&frame.encode().map_err(describe)?).await.map_err(describe)?;
                if length == 0 {
                    break;
                }
            }
        }
        loop {
            match (self.receive().await.map_err(describe)?, &mut data) {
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

    async fn send(&mut self, frame: &[u8]) -> Result<(), FrameError> {
        self.stdin.write_all(frame).await?;
        Ok(self.stdin.flush().await?)
    }

    async fn receive(&mut self) -> Result<Frame<Response>, FrameError> {
        let mut header = [0; Header::BYTES];
        self.stdout.read_exact(&mut header).await?;
        let header = Header::parse(header)?;
        let mut payload = vec![0; header.length()];
        self.stdout.read_exact(&mut payload).await?;
        header.decode(payload)
    }
}

fn describe(error: FrameError) -> String {
    match error {
        FrameError::Io(_) => "it exited".to_owned(),
        // The parser's message would quote the sandbox.
        FrameError::Json(_) => "it sent a malformed message".to_owned(),
        other => format!("it broke the protocol: {other}"),
    }
}
