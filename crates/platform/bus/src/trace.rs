//! Carries trace context in a request's metadata, through the global propagator.

use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::{
    global::get_text_map_propagator,
    propagation::{Extractor, Injector},
};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::subject::Address;

pub(crate) fn inject_current(headers: &mut HeaderMap) {
    let context = Span::current().context();
    get_text_map_propagator(|format| format.inject_context(&context, &mut Carrier(&mut *headers)));
}

pub(crate) fn server_span(address: &Address, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!(
        parent: None,
        "rpc",
        otel.name = address.rpc(),
        otel.kind = "server",
        caller = address.caller,
    );
    // This fails only when traces are not being collected.
    _ = span.set_parent(get_text_map_propagator(|format| format.extract(&Carrier(headers))));
    span
}

struct Carrier<H>(H);

impl Injector for Carrier<&mut HeaderMap> {
    fn set(&mut self, key: &str, value: String) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(key), HeaderValue::try_from(value)) {
            self.0.insert(name, value);
        }
    }
}

impl Extractor for Carrier<&HeaderMap> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(HeaderName::as_str).collect()
    }
}
