//! What a worker says of its run's environment.

use airlock_domain::text;
use airlock_proto::v1;
use airlock_proto::v1::record_request::Environment as Reported;
use airlock_run::{Environment, Run};

const MAX_LINES: usize = 20;
const MAX_NAME_BYTES: usize = 100;
const MAX_PROBLEM_BYTES: usize = 1_000;

pub(super) fn note(run: &mut Run, request: &v1::RecordRequest) {
    match &request.environment {
        Some(Reported::Ready(ready)) => run.use_environment(Environment {
            digest: ready.digest.parse().ok(),
            built: ready.built,
            toolchains: bounded(&ready.toolchains, MAX_NAME_BYTES),
            problems: bounded(&ready.problems, MAX_PROBLEM_BYTES),
        }),
        // A run that calls the model is not waiting, whatever it says.
        _ if request.before_model_call => run.stop_waiting_for_environment(),
        Some(Reported::Building(step)) => {
            run.wait_for_environment(text::head(step, MAX_NAME_BYTES).to_owned());
        }
        None => {}
    }
}

fn bounded(lines: &[String], max_bytes: usize) -> Vec<String> {
    lines.iter().take(MAX_LINES).map(|line| text::head(line, max_bytes).to_owned()).collect()
}
