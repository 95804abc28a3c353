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

use crate::seats::{Seat, Seats};
use crate::webhook::ANSWER_WITHIN;

/// This also ends an idle connection.
const HEADERS_WITHIN: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 64 << 10;

/// Serves until `shutdown`, then answers the requests that have begun.
pub(crate) async fn run(mut listener: TcpListener, router: Router, shutdown: CancellationToken) {
    let (seats, connections) = (Seats::default(), TaskTracker::new());
    // axum's `accept` waits out errors such as a lack of file descriptors.
    while let Some((stream, _)) =
        shutdown.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        connections.spawn(converse(stream, seats.take(), router.clone(), shutdown.clone()));
    }
    drop(listener);
    connections.close();
    _ = tokio::time::timeout(ANSWER_WITHIN, connections.wait()).await;
}

async fn converse(stream: TcpStream, seat: Seat, router: Router, shutdown: CancellationToken) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|request: Request<Incoming>| async {
        let response = router.clone().oneshot(request).await;
        if response.as_ref().is_ok_and(|response| response.status() == StatusCode::ACCEPTED) {
            seat.renew();
        }
        response
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADERS_WITHIN)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    tokio::pin!(connection);
    tokio::select! {
        _ = &mut connection => {}
        () = seat.lost.cancelled() => {}
        () = shutdown.cancelled() => {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}
