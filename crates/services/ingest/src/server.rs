//! The accept loop, which has the limits that `axum::serve` lacks.

use std::time::Duration;

use axum::Router;
use axum::http::{Request, StatusCode};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt as _;

use crate::connections::{ConnectionLimit, Slot};
use crate::webhook::RESPONSE_TIMEOUT;

/// This also ends an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 64 << 10;

/// Serves until `shutdown`, then answers the requests that have begun.
pub(crate) async fn run(mut listener: TcpListener, router: Router, shutdown: CancellationToken) {
    let (limit, connections) = (ConnectionLimit::default(), TaskTracker::new());
    // axum's `accept` waits out errors such as a lack of file descriptors.
    while let Some((stream, _)) =
        shutdown.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        connections.spawn(serve(stream, limit.admit(), router.clone(), shutdown.clone()));
    }
    drop(listener);
    connections.close();
    _ = tokio::time::timeout(RESPONSE_TIMEOUT, connections.wait()).await;
}

async fn serve(stream: TcpStream, slot: Slot, router: Router, shutdown: CancellationToken) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|request: Request<Incoming>| async {
        let response = router.clone().oneshot(request).await;
        if response.as_ref().is_ok_and(|response| response.status() == StatusCode::ACCEPTED) {
            slot.note_delivery();
        }
        response
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    tokio::pin!(connection);
    tokio::select! {
        _ = &mut connection => {}
        () = slot.evicted.cancelled() => {}
        () = shutdown.cancelled() => {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}
