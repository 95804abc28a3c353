//! The service under test, which reports what happens to its handlers.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use airlock_bus_probe::{Note, probe_server};
use futures::{StreamExt, stream::BoxStream};
use opentelemetry::trace::{TraceContextExt, TraceId};
use tokio::sync::mpsc;
use tonic::{Code, Request, Response, Status, Streaming, service::Routes};
use tracing_opentelemetry::OpenTelemetrySpanExt;

#[derive(Debug, PartialEq)]
pub(crate) enum Seen {
    Started,
    Dropped,
    UploadEnded(Result<u64, Code>),
    Trace(TraceId),
}

#[derive(Clone)]
pub(crate) struct Probe {
    replica: u64,
    seen: mpsc::UnboundedSender<Seen>,
    pub(crate) downloaded_bytes: Arc<AtomicU64>,
}

struct ReportsDrop(mpsc::UnboundedSender<Seen>);

impl Drop for ReportsDrop {
    fn drop(&mut self) {
        _ = self.0.send(Seen::Dropped);
    }
}

impl Probe {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Seen>) {
        let (seen, events) = mpsc::unbounded_channel();
        (Self { replica: 0, seen, downloaded_bytes: Arc::default() }, events)
    }

    pub(crate) fn replica(&self, replica: u64) -> Self {
        Self { replica, ..self.clone() }
    }

    pub(crate) fn routes(&self) -> Routes {
        Routes::new(probe_server::ProbeServer::new(self.clone()))
    }

    fn watch(&self) -> ReportsDrop {
        _ = self.seen.send(Seen::Started);
        ReportsDrop(self.seen.clone())
    }
}

type Answer<T = Note> = Result<Response<T>, Status>;
type Notes = BoxStream<'static, Result<Note, Status>>;

#[tonic::async_trait]
impl probe_server::Probe for Probe {
    type DownloadStream = Notes;
    type ChatStream = Notes;

    async fn echo(&self, request: Request<Note>) -> Answer {
        let trace = tracing::Span::current().context().span().span_context().trace_id();
        if trace != TraceId::INVALID {
            _ = self.seen.send(Seen::Trace(trace));
        }
        let (metadata, _, note) = request.into_parts();
        let mut response = Response::new(Note { data: note.data, number: self.replica });
        *response.metadata_mut() = metadata;
        Ok(response)
    }

    async fn fail(&self, request: Request<Note>) -> Answer {
        let (metadata, _, note) = request.into_parts();
        Err(Status::with_details_and_metadata(Code::NotFound, "naïve\n100%", note.data, metadata))
    }

    async fn hang(&self, _: Request<Note>) -> Answer {
        let _watch = self.watch();
        std::future::pending().await
    }

    async fn panic(&self, _: Request<Note>) -> Answer {
        panic!("as the test asked");
    }

    async fn upload(&self, request: Request<Streaming<Note>>) -> Answer {
        let (mut notes, seen) = (request.into_inner(), self.seen.clone());
        _ = seen.send(Seen::Started);
        // A task outlives the handler, and so sees how the stream ends.
        let total = tokio::spawn(async move {
            let mut total = 0;
            let end = loop {
                match notes.message().await {
                    Ok(Some(note)) => total += note.data.len() as u64,
                    end => break end.map(|_| total),
                }
            };
            _ = seen.send(Seen::UploadEnded(end.clone().map_err(|status| status.code())));
            end
        });
        Ok(Response::new(Note { number: total.await.unwrap()?, ..Note::default() }))
    }

    async fn download(&self, request: Request<Note>) -> Answer<Notes> {
        let (note, bytes) = (request.into_inner(), Arc::clone(&self.downloaded_bytes));
        let copies = futures::stream::iter(0..note.number).map(move |number| {
            bytes.fetch_add(note.data.len() as u64, Ordering::SeqCst);
            Ok(Note { number, ..note.clone() })
        });
        Ok(Response::new(copies.boxed()))
    }

    async fn chat(&self, request: Request<Streaming<Note>>) -> Answer<Notes> {
        let watch = self.watch();
        let replies = request.into_inner().map(move |note| {
            let _held_by_the_stream = &watch;
            let note = note?;
            if note.data.is_empty() { Err(Status::data_loss("empty note")) } else { Ok(note) }
        });
        Ok(Response::new(replies.boxed()))
    }
}
