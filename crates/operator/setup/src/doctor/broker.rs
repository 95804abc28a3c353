//! Whether broker runs. It is optional, so its absence fails only a configuration that needs it.

use airlock_command::deployment::Deployment;
use airlock_command::problems::{ADD_BROKER, is_absent};
use airlock_config::Role;
use airlock_proto::Fault;
use airlock_proto::v1::HealthResponse;
use airlock_runtime::health;

use super::Line;
use super::services::SERVICE;

/// `None` without the bus, which fails a line of its own.
pub(super) async fn check(deployment: &Deployment) -> Option<Line> {
    let answer = health::ask(deployment.bus().await.ok()?, Role::Broker).await;
    Some(judge(answer, !deployment.config.registries.is_empty()).about(Role::Broker.name()))
}

fn judge(answer: Result<HealthResponse, Fault>, has_registries: bool) -> Line {
    match answer {
        Ok(_) => Line::pass(SERVICE, "It answers."),
        Err(fault) if !is_absent(&fault) => {
            Line::fail(SERVICE, fault.message(), "Read its log, and start it again.")
        }
        Err(_) if has_registries => {
            Line::fail(SERVICE, "It is not running, so `[[registries]]` has no effect.", ADD_BROKER)
        }
        Err(_) => Line::confirm(
            SERVICE,
            "It is not running, so tasks get no toolchain or dependency that their image lacks.",
            ADD_BROKER,
        ),
    }
}

#[cfg(test)]
mod tests {
    use tonic::Status;

    use super::*;
    use crate::doctor_lines::has_failed;

    #[test]
    fn an_absent_broker_fails_only_where_it_is_needed() {
        let fails = |status: Status, needed| has_failed(&judge(Err(status.into()), needed));
        assert!(!fails(Status::unavailable(""), false) && fails(Status::unavailable(""), true));
        // An access list from before broker.
        assert!(!fails(Status::permission_denied(""), false));
        assert!(fails(Status::deadline_exceeded(""), false));
    }
}
