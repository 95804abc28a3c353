//! News of CI on one of our pull requests. It is only a cue: all that counts is what publisher then
//! finds on GitHub.

use airlock_domain::CommitId;
use airlock_policy::act::Act;
use airlock_policy::briefing::{self, Author};
use airlock_policy::event::Verdict;
use airlock_proto::{Fault, parse, v1};
use airlock_run::{Kind, Origin};
use airlock_runtime::clients::within;
use airlock_store::tables::runs::{NewRun, is_dismissed};
use airlock_store::tables::tasks;

use super::case::Case;
use super::lanes::Next;
use super::request::{self, Capped};
use crate::context::{PUBLISHER_LIMIT, Result};
use crate::{follow_up, runs};

/// People's requests on the thread wait behind this one, so it is not tried for long.
const ATTEMPTS: i32 = 5;

pub(super) async fn follow_up(mut case: Case<'_>) -> Result<Next> {
    let (gate, thread) = (case.gate, case.event.thread);
    let Some(task) = case.event.topic.task.clone() else {
        return case.finish_alone(Verdict::Ignored, "no-task").await;
    };
    let question = within(PUBLISHER_LIMIT, v1::ReadChecksRequest { thread: Some(thread.into()) });
    let found = match gate.publisher.clone().read_checks(question).await.map_err(Fault::from) {
        Err(fault) if case.delivery.attempts >= ATTEMPTS => {
            return Err(Fault::refused(fault.code(), fault.message()).into());
        }
        found => found?.into_inner(),
    };
    if found.failures.is_empty() || !case.policy.ci.follow_up {
        return case.finish_alone(Verdict::Ignored, "checks").await;
    }
    let commit: CommitId = parse(&found.commit)?;
    let requester = tasks::requester(&gate.pool, &task).await?;
    (case.event.topic.title, case.event.topic.body) = (found.title, found.body);
    let sources = request::read(&case, &requester, &found.repository_name, Author::Airlock).await?;
    let failures: Vec<_> = found.failures.iter().map(|it| (&*it.name, &*it.log_tail)).collect();
    let briefing = &briefing::after_failed_ci(&sources, case.policy, &failures);

    let mut tx = case.begin().await?;
    if is_dismissed(&mut tx, &task).await? {
        return case.finish(tx, Verdict::Ignored, "stopped").await;
    } else if !case.use_up(&mut tx, &Act::failed_ci(thread.number, &commit)).await? {
        return case.duplicate(tx).await;
    } else if !follow_up::has_room(&mut tx, &task, case.policy).await? {
        return Capped::follow_ups(&case).refuse(&case, tx).await;
    }
    let (origin, kind) = (Origin::FailedCi, &Kind::CiFix { failed_commit: commit });
    let (task, requester) = (&task, &requester);
    let run = NewRun { task, thread, requester, origin, kind, briefing };
    runs::enqueue(gate, &mut tx, run).await?;
    case.finish(tx, Verdict::Accepted, origin.name()).await
}
