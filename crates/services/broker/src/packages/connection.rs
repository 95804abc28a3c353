//! One connection of a tunnel, as a byte stream. Each side sends only what the other has given it
//! credit for, so a slow reader holds up no other connection.

use std::mem;

use airlock_proto::v1::Packet;
use airlock_proto::v1::packet::{Empty, Kind};
use airlock_proto::v1::tunnel_response::Kind as Event;
use airlock_proto::{Fault, MAX_PACKET_BYTES};
use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _, DuplexStream};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;

/// How much the sandbox may have sent that has not been read. It sends little but requests.
const WINDOW: usize = 64 << 10;

/// Dropping it ends all the work for it.
pub(super) struct Connection {
    state: watch::Sender<State>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    inbox: Vec<u8>,
    has_ended: bool,
    may_receive: usize,
    may_send: usize,
}

struct Pump {
    number: u32,
    state: watch::Sender<State>,
    events: mpsc::Sender<Event>,
}

impl Connection {
    pub(super) fn open<Served: Future<Output = ()> + Send + 'static>(
        number: u32,
        events: mpsc::Sender<Event>,
        serve: impl FnOnce(DuplexStream) -> Served,
    ) -> Self {
        let state = watch::Sender::new(State::default());
        let (near, far) = tokio::io::duplex(2 * MAX_PACKET_BYTES);
        let (pump, served) = (Pump { number, state: state.clone(), events }, serve(far));
        let task = async move {
            let (reader, writer) = tokio::io::split(near);
            tokio::join!(served, pump.inbound(writer), pump.outbound(reader));
        };
        Self { state, _task: AbortOnDropHandle::new(tokio::spawn(task.in_current_span())) }
    }

    pub(super) fn receive(&self, data: &[u8]) -> Result<(), Fault> {
        let fits = self.state.send_if_modified(|state| {
            let Some(left) = state.may_receive.checked_sub(data.len()) else { return false };
            state.may_receive = left;
            state.inbox.extend_from_slice(data);
            true
        });
        if fits { Ok(()) } else { Err(Fault::invalid("The sandbox sent data without credit.")) }
    }

    pub(super) fn credit(&self, bytes: u32) {
        self.state
            .send_modify(|state| state.may_send = state.may_send.saturating_add(bytes as usize));
    }

    pub(super) fn end(&self) {
        self.state.send_modify(|state| state.has_ended = true);
    }
}

impl Pump {
    async fn inbound(&self, mut writer: impl AsyncWrite + Unpin) {
        let (mut changes, mut room) = (self.state.subscribe(), WINDOW);
        while room > 0 {
            self.state.send_modify(|state| state.may_receive += room);
            self.send(Kind::Credit(room as u32)).await;
            _ = changes.wait_for(|state| !state.inbox.is_empty() || state.has_ended).await;
            let mut data = Vec::new();
            self.state.send_modify(|state| data = mem::take(&mut state.inbox));
            // If nobody reads any more, the rest is dropped.
            _ = writer.write_all(&data).await;
            room = data.len();
        }
        _ = writer.shutdown().await;
    }

    async fn outbound(&self, mut reader: impl AsyncRead + Unpin) {
        let mut changes = self.state.subscribe();
        loop {
            _ = changes.wait_for(|state| state.may_send > 0).await;
            let room = self.state.borrow().may_send.min(MAX_PACKET_BYTES);
            let mut data = BytesMut::with_capacity(room);
            let Ok(length @ 1..) = (&mut reader).take(room as u64).read_buf(&mut data).await else {
                return self.send(Kind::End(Empty {})).await;
            };
            self.state.send_modify(|state| state.may_send -= length);
            self.send(Kind::Data(data.freeze())).await;
        }
    }

    async fn send(&self, kind: Kind) {
        _ = self
            .events
            .send(Event::Packet(Packet { connection: self.number, kind: Some(kind) }))
            .await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn next(events: &mut mpsc::Receiver<Event>) -> Kind {
        let Some(Event::Packet(packet)) = events.recv().await else { panic!("not a packet") };
        packet.kind.unwrap()
    }

    #[tokio::test]
    async fn neither_side_sends_more_than_its_credit() {
        let (sender, mut events) = mpsc::channel(1);
        let connection = Connection::open(1, sender, async |mut stream: DuplexStream| {
            stream.write_all(b"hello").await.unwrap();
        });
        assert_eq!(next(&mut events).await, Kind::Credit(WINDOW as u32));
        connection.credit(2);
        assert_eq!(next(&mut events).await, Kind::Data("he".into()));
        connection.credit(100);
        assert_eq!(next(&mut events).await, Kind::Data("llo".into()));
        assert_eq!(next(&mut events).await, Kind::End(Empty {}));
        assert!(connection.receive(&[0; WINDOW]).is_ok() && connection.receive(&[0]).is_err());
    }
}
