//! The HTTP proxy that a fetch sandbox talks to.

use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt as _;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt as _, DuplexStream, copy_bidirectional_with_sizes};
use tokio::sync::mpsc;

use super::address::{Name, Refusal};
use super::hello::{self, Hello};
use super::network::{Failure, Stream};
use super::registry;
use super::reply::{self, Reply};
use super::session::Session;

const BUFFER_BYTES: usize = 64 << 10;

/// The host and the port of one or more registries.
#[derive(Clone)]
struct Origin {
    host: String,
    port: u16,
    is_secure: bool,
}

/// What a connection is for, once its `CONNECT` has been accepted.
enum Target {
    Registry(Origin),
    Host(Name, Box<dyn Stream>),
}

/// Serves one connection. `listener` says who accepted it in the sandbox.
pub(super) async fn serve(session: Arc<Session>, client: DuplexStream, listener: usize) {
    if let Some(place) = listener.checked_sub(1) {
        let origin = session.on_loopback().nth(place).and_then(|it| Origin::of(&it.settings.url));
        let Some(origin) = origin else { return };
        return serve_registry(session, origin, Box::new(client)).await;
    }
    let (accept, mut accepted) = mpsc::channel(1);
    let shared = Arc::clone(&session);
    let service = service_fn(move |request| {
        answer(Arc::clone(&shared), request, accept.clone()).map(Ok::<_, Infallible>).boxed()
    });
    _ = http1::Builder::new().serve_connection(TokioIo::new(client), service).with_upgrades().await;

    let Ok((upgrade, target)) = accepted.try_recv() else { return };
    let Ok(client) = upgrade.await.map(TokioIo::new) else { return };
    match target {
        Target::Registry(origin) => serve_registry(session, origin, Box::new(client)).await,
        Target::Host(name, server) => pass_through(&session, &name, Box::new(client), server).await,
    }
}

impl Origin {
    fn of(url: &url::Url) -> Option<Self> {
        let (host, port) = (url.host_str()?.to_owned(), url.port_or_known_default()?);
        Some(Self { host, port, is_secure: url.scheme() == "https" })
    }
}

async fn answer(
    session: Arc<Session>,
    request: Request<Incoming>,
    accept: mpsc::Sender<(OnUpgrade, Target)>,
) -> Reply {
    let uri = request.uri();
    let usual_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    let (host, port) =
        (uri.host().unwrap_or("A host").to_owned(), uri.port_u16().unwrap_or(usual_port));
    let registry = session.registries.iter().find(|registry| registry.is_at(&host, port));
    let origin = registry.and_then(|registry| Origin::of(&registry.settings.url));
    let target = match (request.method() == Method::CONNECT, origin) {
        (false, Some(origin)) => return read_registry(session, origin, request).await,
        (false, None) => Err(Refusal::NotHttps.into()),
        (true, Some(origin)) => Ok(Target::Registry(origin)),
        (true, None) => connect(&session, &host, port).await,
    };
    match target {
        Ok(target) => {
            _ = accept.try_send((hyper::upgrade::on(request), target));
            reply::text(StatusCode::OK, String::new())
        }
        Err(failure) => session.fail(&host, &failure).await,
    }
}

async fn connect(session: &Session, host: &str, port: u16) -> Result<Target, Failure> {
    let name = session.network.rule.name(host, port)?;
    session.record(name.as_str())?;
    let server = session.network.connect(&name).await?;
    Ok(Target::Host(name, server))
}

async fn pass_through(
    session: &Session,
    name: &Name,
    mut client: Box<dyn Stream>,
    mut server: Box<dyn Stream>,
) {
    match hello::read(&mut client, name).await {
        Hello::Matches(bytes) => {
            if server.write_all(&bytes).await.is_ok() && server.flush().await.is_ok() {
                let (client, server) = (&mut client, &mut server);
                _ = copy_bidirectional_with_sizes(client, server, BUFFER_BYTES, BUFFER_BYTES).await;
            }
        }
        Hello::Differs => {
            let why = "the connection did not start as TLS for that name".to_owned();
            session.fail(name.as_str(), &Failure::Refused(why)).await;
        }
        Hello::Missing => {}
    }
}

async fn serve_registry(session: Arc<Session>, origin: Origin, mut client: Box<dyn Stream>) {
    if origin.is_secure {
        let Ok(acceptor) = session.authority.acceptor(&origin.host) else { return };
        let Ok(secured) = acceptor.accept(client).await else { return };
        client = Box::new(secured);
    }
    let service = service_fn(move |request| {
        read_registry(Arc::clone(&session), origin.clone(), request)
            .map(Ok::<_, Infallible>)
            .boxed()
    });
    _ = http1::Builder::new().serve_connection(TokioIo::new(client), service).await;
}

async fn read_registry(session: Arc<Session>, origin: Origin, request: Request<Incoming>) -> Reply {
    let (Origin { host, port, .. }, (request, _)) = (origin, request.into_parts());
    let of_host = session.registries.iter().filter(|registry| registry.is_at(&host, port));
    let read = registry::choose(of_host, &request.method, &request.uri);
    let read = match read.and_then(|read| session.record(&host).map(|()| read)) {
        Ok(read) => read,
        Err(failure) => return session.fail(&host, &failure).await,
    };
    let registry = read.registry;
    let response = match read.send(&request.headers).await {
        Ok(response) => response,
        Err(failure) => return session.fail(&host, &failure).await,
    };
    let (name, status) = (&registry.settings.name, response.status());
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        let remedy = "check its `credential` and `scheme`";
        session.report(format!("The registry {name} answered {status}: {remedy}.")).await;
    } else if status.is_server_error() {
        session.report(format!("The registry {name} answered {status}.")).await;
    }
    reply::from_registry(response, registry.credential())
}
