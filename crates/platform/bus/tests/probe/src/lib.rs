//! Generated code for the bus's conformance suite. It is a crate of its own so that building the
//! bus needs no protobuf compiler.

tonic::include_proto!("probe.v1");
