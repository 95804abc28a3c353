//! The life of one tunnel: its connections, and the limits on their number, bytes and time.

use std::collections::HashMap;
use std::sync::Arc;

use airlock_config::Config;
use airlock_domain::{ErrorCode, RepoId};
use airlock_proto::v1::packet::Kind;
use airlock_proto::v1::tunnel_response::Kind as Event;
use airlock_proto::v1::{Packet, TunnelRequest, TunnelResponse, tunnel_request};
use airlock_proto::{Fault, required};
use airlock_runtime::metrics::FETCH_BYTES;
use futures::stream::BoxStream;
use futures::{FutureExt as _, TryStreamExt as _};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::connection::Connection;
use super::session::Session;
use super::{QUEUE, Responses, proxy};

/// At once. The toolbox keeps to this, and lets further ones wait.
const MAX_CONNECTIONS: usize = 128;
/// Far more than the requests of any install.
const MAX_UPLOAD_BYTES: u64 = 256 << 20;

type Requests = BoxStream<'static, Result<TunnelRequest, Fault>>;

/// Returns when the requests end, or with the reason why the tunnel was ended.
pub(crate) async fn tunnel(
    config: Arc<Config>,
    repo: Option<RepoId>,
    requests: Requests,
    responses: Responses,
) -> Result<(), Fault> {
    let (sender, events) = mpsc::channel(QUEUE);
    let (session, opened) = Session::open(&config, repo, sender).await?;
    _ = responses.send(Ok(TunnelResponse { kind: Some(Event::Opened(opened)) })).await;
    // Receiving never waits for sending, or both ends could wait for each other.
    tokio::select! {
        ending = receive(Arc::new(session), requests) => ending,
        ending = send(events, &responses, config.broker.fetch_size.bytes) => ending,
        () = sleep(config.broker.fetch_time) => Err(over("took longer than `broker.fetch_time`")),
    }
}

async fn receive(session: Arc<Session>, mut requests: Requests) -> Result<(), Fault> {
    let (mut connections, mut received) = (HashMap::<u32, Connection>::new(), 0);
    while let Some(request) = requests.try_next().await? {
        let Some(tunnel_request::Kind::Packet(Packet { connection: number, kind })) = request.kind
        else {
            return Err(Fault::invalid("An open tunnel takes only packets."));
        };
        match (required(kind, "kind")?, connections.get(&number)) {
            (Kind::Open(listener), None) if connections.len() < MAX_CONNECTIONS => {
                let serve =
                    |stream| proxy::serve(session.clone(), stream, listener as usize).boxed();
                connections.insert(number, Connection::open(number, session.events.clone(), serve));
            }
            (Kind::Open(_), None) => return Err(over("opened too many connections at once")),
            (Kind::Data(data), Some(connection)) => {
                FETCH_BYTES.add(["up"], data.len() as f64);
                received += data.len() as u64;
                if received > MAX_UPLOAD_BYTES {
                    return Err(over("sent more than any install needs to"));
                }
                connection.receive(&data)?;
            }
            (Kind::Credit(bytes), Some(connection)) => connection.credit(bytes),
            (Kind::End(_), Some(connection)) => connection.end(),
            (Kind::Close(_), Some(_)) => drop(connections.remove(&number)),
            _ => return Err(Fault::invalid("The sandbox mixed up its connections.")),
        }
    }
    Ok(())
}

async fn send(
    mut events: mpsc::Receiver<Event>,
    responses: &Responses,
    mut bytes_left: u64,
) -> Result<(), Fault> {
    while let Some(event) = events.recv().await {
        if let Event::Packet(Packet { kind: Some(Kind::Data(data)), .. }) = &event {
            FETCH_BYTES.add(["down"], data.len() as f64);
            let left = bytes_left.checked_sub(data.len() as u64);
            bytes_left = left.ok_or_else(|| over("downloaded more than `broker.fetch_size`"))?;
        }
        _ = responses.send(Ok(TunnelResponse { kind: Some(event) })).await;
    }
    Ok(())
}

fn over(what: &str) -> Fault {
    Fault::refused(ErrorCode::FetchLimit, format!("The fetch sandbox {what}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packages::in_process;

    /// How a tunnel ends whose sandbox opens `count` connections and asks for nothing that exists.
    async fn ending(settings: &str, count: u32) -> Option<String> {
        let config = Config::parse(settings, "/srv/airlock.toml".as_ref()).unwrap();
        let (requests, mut responses) = in_process(Arc::new(config), None);
        let send = async |connection, kind| {
            let packet = tunnel_request::Kind::Packet(Packet { connection, kind: Some(kind) });
            _ = requests.send(TunnelRequest { kind: Some(packet) }).await;
        };
        for number in 1..=count {
            send(number, Kind::Open(0)).await;
        }
        send(count, Kind::Credit(1000)).await;
        let mut has_asked = false;
        loop {
            let event = match responses.try_next().await {
                Ok(response) => response.unwrap().kind,
                Err(fault) => return Some(fault.message().to_owned()),
            };
            let Some(Event::Packet(Packet { connection, kind })) = event else { continue };
            if matches!(kind, Some(Kind::End(_))) {
                return None;
            } else if connection == count && !std::mem::replace(&mut has_asked, true) {
                send(count, Kind::Data("GET / HTTP/1.0\r\n\r\n".into())).await;
            }
        }
    }

    #[tokio::test]
    async fn a_tunnel_ends_at_each_of_its_limits() {
        assert_eq!(ending("broker.fetch_size = '1kB'", 128).await, None);
        assert!(ending("", 129).await.unwrap().contains("too many connections"));
        assert!(ending("broker.fetch_size = '9B'", 1).await.unwrap().contains("fetch_size"));

        let config = Config::parse("broker.fetch_time = '0s'", "/srv/airlock.toml".as_ref());
        let (_idle, responses) = in_process(Arc::new(config.unwrap()), None);
        let fault = responses.try_collect::<Vec<_>>().await.unwrap_err();
        assert!(fault.message().contains("fetch_time"), "{fault}");
    }
}
