//! Samples every span except long polls, heartbeats and their children.

use opentelemetry::trace::{Link, SpanKind, TraceId};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{Sampler, SamplingResult, ShouldSample};

const IDLE: [&str; 4] = [
    "airlock.v1.GateService/Claim",
    "airlock.v1.GateService/Wake",
    "airlock.v1.GateService/Watch",
    "heartbeat",
];

#[derive(Debug, Clone)]
pub(super) struct SkipIdleCalls;

impl ShouldSample for SkipIdleCalls {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        let sampler = if IDLE.contains(&name) {
            Sampler::AlwaysOff
        } else {
            Sampler::ParentBased(Box::new(Sampler::AlwaysOn))
        };
        sampler.should_sample(parent, trace, name, kind, attributes, links)
    }
}
