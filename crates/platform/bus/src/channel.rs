//! The caller's side of a call.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::{Status, body::Body};
use tracing::Instrument;

use crate::{
    Bus,
    deadline::Deadline,
    incoming::{self, IncomingBody},
    link::{Event, Link, Side},
    outgoing::Outgoing,
    subject::Address,
    trace,
};

/// The transport under a generated client. It reaches every service on the bus.
///
/// A request's timeout covers the whole call, streams included. Dropping a call's future or its
/// response stream cancels it.
#[derive(Clone, Debug)]
pub struct Channel {
    bus: Bus,
}

impl Channel {
    pub(crate) fn new(bus: Bus) -> Self {
        Self { bus }
    }
}

impl tower::Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        trace::inject_current(request.headers_mut());
        Box::pin(call(self.bus.clone(), request))
    }
}

async fn call(bus: Bus, request: Request<Body>) -> Result<Response<Body>, Status> {
    let (request, body) = request.into_parts();
    let address = Address::new_call(bus.identity(), request.uri.path())
        .map_err(|error| Status::invalid_argument(error.to_string()))?;
    let deadline = Deadline::start(&request.headers, &bus.limits)?;
    let place = Arc::clone(&bus.outgoing_calls)
        .try_acquire_owned()
        .map_err(|_| Status::resource_exhausted("too many outgoing calls are in progress"))?;

    let (incoming, response_body) = incoming::buffer();
    let mut link = Link::listen(bus, Side::Caller, address, incoming).await?;
    link.outgoing = Outgoing::new(&request.headers, body);

    let cancelled = CancellationToken::new();
    let body = ResponseBody { body: response_body, _cancel: cancelled.clone().drop_guard() };
    let (head_sender, head) = oneshot::channel();
    let task = async move {
        let mut head = Some(head_sender);
        let outcome = exchange(&mut link, deadline, &cancelled, &mut head).await;
        if let Err(status) = outcome {
            if let Some(head) = head {
                _ = head.send(Err(status.clone()));
            }
            link.abandon(&status).await;
        }
        drop(place);
    };
    tokio::spawn(task.in_current_span());

    let headers = head.await.map_err(|_| Status::internal("the request stream panicked"))??;
    let mut response = Response::new(Body::new(body));
    *response.headers_mut() = headers;
    Ok(response)
}

/// Runs until the whole response has arrived. `head` is taken when the response begins.
async fn exchange(
    link: &mut Link,
    mut deadline: Deadline,
    cancelled: &CancellationToken,
    head: &mut Option<oneshot::Sender<Result<HeaderMap, Status>>>,
) -> Result<(), Status> {
    loop {
        let event = tokio::select! {
            biased;
            () = cancelled.cancelled() => Err(Status::cancelled("the caller cancelled the call")),
            status = deadline.passed(head.is_none()) => Err(status),
            event = link.next() => event,
        };
        match event? {
            Event::Due(frame) => link.send(frame).await?,
            Event::Received(frame) => {
                let is_last = frame.end.is_some();
                if let Some(headers) = link.accept(frame)?
                    && let Some(head) = head.take()
                {
                    _ = head.send(Ok(headers));
                }
                if is_last {
                    return Ok(());
                }
            }
        }
    }
}

struct ResponseBody {
    body: IncomingBody,
    _cancel: DropGuard,
}

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Status>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }
}
