//! The server's side: taking calls from a queue group, and answering each.

use std::{collections::HashMap, sync::Arc};

use async_nats::{Message, Subscriber};
use futures::{StreamExt, stream::SelectAll};
use http::{HeaderMap, Request};
use tokio::{sync::Semaphore, task::JoinHandle, time::timeout};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};
use tonic::{Status, service::Routes};
use tower::ServiceExt;
use tracing::Instrument;

use crate::{
    Bus, Error,
    deadline::Deadline,
    frame::{Frame, violation},
    incoming::{self, IncomingBody},
    link::{Event, Link, Side},
    outgoing::Outgoing,
    subject::{self, ANY, Address},
    trace,
};

/// Services that are being served. Dropping this does not stop them: the shutdown token does.
#[derive(Debug)]
pub struct Serving(JoinHandle<()>);

impl Serving {
    /// Waits for the shutdown, and then for the calls in progress. Those that outlast
    /// [`Limits::drain`](crate::Limits::drain) fail as `Unavailable`.
    pub async fn drained(self) {
        if let Err(error) = self.0.await {
            tracing::error!(%error, "the bus server failed");
        }
    }
}

impl Bus {
    /// Serves `services`, which are full gRPC names such as a generated `SERVICE_NAME`, until
    /// `shutdown`. Returns once NATS has the subscriptions.
    ///
    /// When a call is cancelled, times out or loses its caller, the handler's future and response
    /// stream are dropped, and a request stream that has not ended yields an error.
    pub async fn serve(
        &self,
        routes: Routes,
        services: &[&str],
        shutdown: CancellationToken,
    ) -> Result<Serving, Error> {
        let mut queues = SelectAll::new();
        for &service in services {
            let queue = self.join_queue(subject::service(service)?).await;
            queues.push(queue.map_err(|status| Error::Serve {
                service: service.to_owned(),
                reason: status.message().to_owned(),
            })?);
        }
        let server = Server {
            bus: self.clone(),
            routes: routes.prepare(),
            places: HashMap::new(),
            calls: TaskTracker::new(),
            give_up: CancellationToken::new(),
        };
        Ok(Serving(tokio::spawn(server.run(queues, shutdown))))
    }

    async fn join_queue(&self, service: &str) -> Result<Subscriber, Status> {
        let calls = Address::pattern(ANY, service, ANY).open();
        let queue =
            self.while_connected(self.client.queue_subscribe(calls, subject::QUEUE.into())).await?;

        // NATS acknowledges nothing, but it works in order: an echo proves the subscription.
        let id = subject::random_id();
        let ready = subject::ready(&id, service);
        let mut failures = self.watch_failures(&id);
        let mut echo = self.subscribe(ready.clone()).await?;
        self.publish(ready.clone(), ready, &Frame::default()).await?;
        tokio::select! {
            status = failures.next() => Err(status),
            echo = timeout(self.limits.silence, echo.next()) => match echo {
                Ok(Some(_)) => Ok(queue),
                _ => Err(Status::unavailable("NATS did not confirm the subscription")),
            },
        }
    }
}

struct Server {
    bus: Bus,
    routes: Routes,
    /// By caller. The access list bounds how many there are.
    places: HashMap<String, Arc<Semaphore>>,
    calls: TaskTracker,
    give_up: CancellationToken,
}

impl Server {
    async fn run(mut self, mut queues: SelectAll<Subscriber>, shutdown: CancellationToken) {
        while let Some(Some(message)) = shutdown.run_until_cancelled(queues.next()).await {
            self.admit(message).await;
        }
        let limit = self.bus.limits.drain;
        let drain = async {
            for queue in queues.iter_mut() {
                _ = queue.drain().await;
            }
            // Calls that NATS had already given to this replica will go to no other.
            while self.bus.is_connected()
                && let Some(message) = queues.next().await
            {
                self.admit(message).await;
            }
            self.calls.close();
            self.calls.wait().await;
        };
        _ = timeout(limit, drain).await;
        self.give_up.cancel();
        self.calls.close();
        self.calls.wait().await;
        // The process may exit next, and the last frames must leave first.
        _ = self.bus.while_connected(self.bus.client.flush()).await;
    }

    async fn admit(&mut self, message: Message) {
        let Some(address) = Address::from_open(&message.subject) else {
            tracing::warn!(subject = ?message.subject, "dropped a call with a malformed subject");
            return;
        };
        let most = self.bus.limits.calls_per_caller.min(Semaphore::MAX_PERMITS);
        let places = self.places.entry(address.caller.clone());
        let place = Arc::clone(places.or_insert_with(|| Semaphore::new(most).into()))
            .try_acquire_owned()
            .map_err(|_| Status::resource_exhausted("this caller has too many calls in progress"));
        match place.and_then(|place| Ok((place, Frame::parse(message.payload)?))) {
            Ok((place, first)) => {
                let (routes, give_up) = (self.routes.clone(), self.give_up.clone());
                let call = Call { bus: self.bus.clone(), routes, give_up, address };
                self.calls.spawn(async move {
                    call.answer(first).await;
                    drop(place);
                });
            }
            Err(status) => {
                _ = self.bus.publish(address.down(), address.up(), &Frame::reset(&status)).await;
            }
        }
    }
}

struct Call {
    bus: Bus,
    routes: Routes,
    give_up: CancellationToken,
    address: Address,
}

impl Call {
    async fn answer(self, first: Frame) {
        let (incoming, body) = incoming::buffer();
        let link = Link::listen(self.bus.clone(), Side::Server, self.address.clone(), incoming);
        // Without a connection, there is no way to tell the caller.
        let Ok(mut link) = link.await else { return };
        let outcome = async {
            let more_to_come = first.end.is_none();
            let headers = link.accept(first)?.ok_or_else(|| violation("a call with no head"))?;
            if more_to_come {
                // The caller holds the rest back until it hears from us.
                link.send(Frame::default()).await?;
            }
            let span = trace::server_span(&self.address, &headers);
            self.exchange(&mut link, headers, body).instrument(span).await
        };
        if let Err(status) = outcome.await {
            tracing::debug!(rpc = self.address.rpc(), %status, "a call broke off");
            link.abandon(&status).await;
        }
    }

    /// Runs until the whole response has been sent.
    async fn exchange(
        &self,
        link: &mut Link,
        headers: HeaderMap,
        body: IncomingBody,
    ) -> Result<(), Status> {
        let mut deadline = Deadline::start(&headers, &self.bus.limits)?;
        let mut request = Request::post(format!("/{}", self.address.rpc()))
            .body(body)
            .map_err(|_| violation("a name that is no path"))?;
        *request.headers_mut() = headers;
        // In a task of its own, a handler that panics or hogs its thread does not stop heartbeats.
        let handler = self.routes.clone().oneshot(request).in_current_span();
        let mut handler = AbortOnDropHandle::new(tokio::spawn(handler));
        let mut response_began = false;
        loop {
            tokio::select! {
                biased;
                () = self.give_up.cancelled() => {
                    return Err(Status::unavailable("the server is shutting down"));
                }
                status = deadline.passed(response_began) => return Err(status),
                response = &mut handler, if !response_began => {
                    let Ok(response) = response.map_err(|_| Status::internal("the handler panicked"))?;
                    let (response, body) = response.into_parts();
                    link.outgoing = Outgoing::new(&response.headers, body);
                    response_began = true;
                }
                event = link.next() => match event? {
                    Event::Received(frame) => _ = link.accept(frame)?,
                    Event::Due(frame) if frame.end.is_some() => return link.send(frame).await,
                    Event::Due(frame) => link.send(frame).await?,
                },
            }
        }
    }
}
