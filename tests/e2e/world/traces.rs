//! An OTLP receiver that keeps every span that the services send it.

use std::net::Ipv4Addr;

use airlock_demo::Plan;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

/// Services send spans every few seconds and as they stop, so all are here after a shutdown.
pub(crate) struct Traces {
    received: watch::Receiver<Vec<ResourceSpans>>,
    _server: JoinSet<Result<(), tonic::transport::Error>>,
}

impl Traces {
    /// Starts listening, and points the services of `plan` here.
    pub(crate) async fn collect(plan: &mut Plan) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let settings = toml::toml! { telemetry = { otlp_url = url } };
        airlock_local::settings::merge(&mut plan.settings, settings);

        let (sender, received) = watch::channel(Vec::new());
        let service = TraceServiceServer::new(Receiver(sender));
        let mut server = JoinSet::new();
        server.spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        Self { received, _server: server }
    }

    /// Each span so far, with the name of its service, such as `airlock-gate`.
    pub(crate) fn spans(&self) -> Vec<(String, Span)> {
        let mut all = Vec::new();
        for batch in self.received.borrow().iter() {
            let spans = batch.scope_spans.iter().flat_map(|scope| &scope.spans);
            all.extend(spans.map(|span| (service_of(batch), span.clone())));
        }
        all
    }
}

fn service_of(batch: &ResourceSpans) -> String {
    let mut attributes = batch.resource.iter().flat_map(|resource| &resource.attributes);
    let name = attributes.find(|attribute| attribute.key == "service.name");
    match name.and_then(|name| name.value.clone()?.value) {
        Some(Value::StringValue(name)) => name,
        other => panic!("spans came from a service named {other:?}"),
    }
}

struct Receiver(watch::Sender<Vec<ResourceSpans>>);

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.send_modify(|all| all.extend(request.into_inner().resource_spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
