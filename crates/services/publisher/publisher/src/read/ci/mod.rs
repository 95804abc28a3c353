//! Reads how CI came out on Airlock's own pull requests.

mod current;
mod log;
mod outcome;
mod watch;

use airlock_domain::Thread;
use airlock_forge::State;
use airlock_proto::v1::read_ci_response::Failure;
use airlock_proto::{required, v1};

use self::outcome::Failed;
pub(crate) use self::outcome::{Outcome, Results};
pub(crate) use self::watch::tell_gate;
use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;

/// A matrix that fails everywhere says the same thing many times.
const MAX_FAILURES: usize = 4;

/// Gate calls this on every CI event, so it also triggers the check whether a draft is ready.
pub(crate) async fn read(cx: &Context, request: v1::ReadCiRequest) -> Result<v1::ReadCiResponse> {
    let thread = Thread::try_from(required(request.thread, "thread")?)?;
    let repo = cx.configured(thread.repo)?;
    watch::check_now(cx, thread).await?;
    let nothing = Ok(v1::ReadCiResponse::default());
    if !repo.policy().ci.follow_up {
        return nothing;
    }
    let pull = repo.forge.pull(thread.number).await?;
    if pull.state != State::Open || pull.task.is_none() {
        return nothing;
    }
    let Outcome::Failed(failed) = Outcome::read(&repo, &pull.head.commit).await? else {
        return nothing;
    };
    let mut failures = Vec::new();
    for failed in failed.into_iter().take(MAX_FAILURES) {
        failures.push(Failure { log_tail: log_of(&repo, &failed).await?, name: failed.name });
    }
    Ok(v1::ReadCiResponse {
        commit: pull.head.commit.to_string(),
        failures,
        title: pull.title,
        body: pull.body,
        repository_name: repo.name().to_owned(),
    })
}

/// Falls back on the check's own report if the job's log is gone or cannot be read.
async fn log_of(repo: &ConfiguredRepo, failed: &Failed) -> Result<String> {
    let log = match failed.job {
        Some(job) => match repo.forge.job_log(job, log::READ_BYTES).await {
            Err(error) if error.is_transient() => return Err(error.into()),
            log => log.ok().flatten(),
        },
        None => None,
    };
    Ok(log::tail(&String::from_utf8_lossy(log.as_deref().unwrap_or(failed.report.as_bytes()))))
}
