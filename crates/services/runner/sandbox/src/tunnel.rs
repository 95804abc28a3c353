//! The host's part of a tunnel: it passes packets between a fetch sandbox and broker, and keeps what
//! broker says went wrong.

use std::mem;

use airlock_domain::text;
use airlock_proto::Fault;
use airlock_proto::v1::packet::{Empty, Kind as WireKind};
use airlock_proto::v1::tunnel_response::{Kind as Event, Opened};
use airlock_proto::v1::{self, TunnelRequest, TunnelResponse, tunnel_request};
use airlock_toolbox::Frame;
use airlock_toolbox::tunnel::{Kind, Packet};
use bytes::Bytes;
use futures::TryStreamExt as _;
use futures::stream::BoxStream;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use crate::channel::{self, Channel};

const MAX_FAILURES: usize = 5;
const MAX_FAILURE_BYTES: usize = 400;

/// One open call to broker. Dropping it ends the call.
pub struct Tunnel {
    pub(crate) opened: Opened,
    requests: mpsc::Sender<TunnelRequest>,
    inbox: Inbox,
}

struct Inbox {
    /// The lock only makes it `Sync`.
    responses: Mutex<BoxStream<'static, Result<TunnelResponse, Fault>>>,
    failures: Vec<String>,
    ended: CancellationToken,
}

impl Tunnel {
    /// Waits for broker's first answer.
    pub async fn open(
        requests: mpsc::Sender<TunnelRequest>,
        mut responses: BoxStream<'static, Result<TunnelResponse, Fault>>,
    ) -> Result<Self, Fault> {
        let Some(Event::Opened(opened)) = responses.try_next().await?.and_then(|it| it.kind) else {
            return Err(Fault::invalid("Broker did not open the tunnel."));
        };
        let (responses, ended) = (Mutex::new(responses), CancellationToken::new());
        Ok(Self { opened, requests, inbox: Inbox { responses, failures: Vec::new(), ended } })
    }

    pub(crate) fn is_connected(&self) -> bool {
        !self.inbox.ended.is_cancelled()
    }

    pub(crate) fn take_failures(&mut self) -> Vec<String> {
        mem::take(&mut self.inbox.failures)
    }

    /// Until the toolbox says that its command is over.
    pub(crate) async fn relay(&mut self, channel: &mut Channel) -> Result<(), String> {
        let (Self { requests, inbox, .. }, Channel { stdin, stdout }) = (self, channel);
        let (over, ended) = (CancellationToken::new(), inbox.ended.clone());
        let outward = async {
            loop {
                let chunk = match channel::receive(stdout).await? {
                    Frame::Chunk(chunk) => chunk,
                    Frame::End => break,
                    Frame::Message(_) => return Err("it answered amid its packets".to_owned()),
                };
                let packet = Packet::decode(&chunk).ok_or("it sent a malformed packet")?;
                let kind = Some(tunnel_request::Kind::Packet(to_wire(packet)));
                ended.run_until_cancelled(requests.send(TunnelRequest { kind })).await;
            }
            over.cancel();
            Ok(())
        };
        let inward = async {
            while let Some(Some(packet)) = over.run_until_cancelled(inbox.next()).await {
                if let Some(packet) = from_wire(&packet) {
                    channel::send(stdin, &Frame::Chunk(packet.encode())).await?;
                }
            }
            channel::send(stdin, &Frame::End).await
        };
        tokio::try_join!(outward, inward).map(drop)
    }
}

impl Inbox {
    /// `None` once the tunnel has ended. Dropping the future loses nothing.
    async fn next(&mut self) -> Option<v1::Packet> {
        while !self.ended.is_cancelled() {
            match self.responses.get_mut().try_next().await.map(|it| it.and_then(|it| it.kind)) {
                Ok(Some(Event::Packet(packet))) => return Some(packet),
                Ok(Some(Event::Failure(why))) if self.failures.len() < MAX_FAILURES => {
                    self.note(&why)
                }
                Ok(Some(Event::Failure(_))) => {}
                Ok(Some(Event::Opened(_)) | None) => self.end("Broker closed it."),
                Err(fault) => self.end(fault.message()),
            }
        }
        None
    }

    fn end(&mut self, why: &str) {
        self.note(&format!("The tunnel to broker ended: {why}"));
        self.ended.cancel();
    }

    fn note(&mut self, sentence: &str) {
        let sentence = text::head(sentence, MAX_FAILURE_BYTES).replace(char::is_control, " ");
        if !self.failures.contains(&sentence) {
            self.failures.push(sentence);
        }
    }
}

fn to_wire(Packet { connection, kind }: Packet<'_>) -> v1::Packet {
    let kind = match kind {
        Kind::Open(listener) => WireKind::Open(listener),
        Kind::Data(data) => WireKind::Data(Bytes::copy_from_slice(data)),
        Kind::Credit(bytes) => WireKind::Credit(bytes),
        Kind::End => WireKind::End(Empty {}),
        Kind::Close => WireKind::Close(Empty {}),
    };
    v1::Packet { connection, kind: Some(kind) }
}

/// `None` for what only a sandbox may send.
fn from_wire(packet: &v1::Packet) -> Option<Packet<'_>> {
    let kind = match packet.kind.as_ref()? {
        WireKind::Data(data) => Kind::Data(data),
        WireKind::Credit(bytes) => Kind::Credit(*bytes),
        WireKind::End(_) => Kind::End,
        WireKind::Open(_) | WireKind::Close(_) => return None,
    };
    Some(Packet { connection: packet.connection, kind })
}
