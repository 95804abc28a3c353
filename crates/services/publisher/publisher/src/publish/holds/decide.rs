//! Carries out a decision on a held proposal, once it is known who made it.

use airlock_domain::{ErrorCode, Person, RepoId, TaskId, UserId, text};
use airlock_policy::order::Ruling;
use airlock_proto::v1::outcome::{self, Rejection};
use airlock_proto::{Fault, v1};
use airlock_store::audit::{self, Entry};
use airlock_store::column;
use serde_json::json;
use sqlx::PgConnection;

use super::hold::{Waiting, after};
use crate::context::Context;
use crate::error::Result;
use crate::publish::proposals;
use crate::publish::words::decision::{self, Answer};

const MAX_WHY_BYTES: usize = 4000;
/// Stands for the operator, who has no account.
const NO_ACCOUNT: UserId = UserId::github(0);

pub(super) enum Decider {
    /// A permitted person, in a comment in this repository.
    Person(Person, RepoId),
    Operator(String),
}

pub(crate) async fn decide_proposal(
    cx: &Context,
    request: v1::DecideProposalRequest,
) -> Result<v1::DecideProposalResponse> {
    let v1::DecideProposalRequest { by, code, approve, why } = request;
    let ruling = Ruling { code: code.trim().to_ascii_lowercase(), approve, why };
    let mut tx = cx.pool.begin().await?;
    let task = decide(cx, &mut tx, Decider::Operator(by), &ruling).await?.map_err(|answer| {
        let message = answer.sentence();
        match answer {
            Answer::UnknownCode => Fault::not_found(ErrorCode::UnknownCode, message),
            _ => Fault::refused(answer.code().parse().unwrap_or(ErrorCode::Refused), message),
        }
    })?;
    tx.commit().await?;
    Ok(v1::DecideProposalResponse { task_id: task.to_string() })
}

/// The task whose proposal was decided, or why none was.
pub(super) async fn decide(
    cx: &Context,
    tx: &mut PgConnection,
    decider: Decider,
    ruling: &Ruling,
) -> Result<Result<TaskId, Answer>> {
    #[derive(sqlx::FromRow)]
    struct Row {
        #[sqlx(flatten)]
        waiting: Waiting,
        digest: String,
        expired: bool,
        cancelled: bool,
    }

    let (who, person, repo) = match decider {
        Decider::Person(person, repo) => (audit::person(&person), person, Some(repo)),
        Decider::Operator(name) => {
            let login = audit::operator(&name);
            (login.clone(), Person { id: NO_ACCOUNT, login }, None)
        }
    };
    let row = sqlx::query_as(
        "select p.grant_claims, p.state, p.code, p.card, p.digest, p.due_at <= now() as expired,
                r.cancelled
         from proposals p join runs r on r.id = p.run_id
         where p.code = $1 and ($2::text is null or p.repository_id = $2)
         for update of p",
    );
    let row = row.bind(column::text(&ruling.code)).bind(repo).fetch_optional(&mut *tx).await?;
    let Some(Row { waiting, digest, expired, cancelled }) = row else {
        return Ok(Err(Answer::UnknownCode));
    };
    if waiting.state != "held" || cancelled {
        return Ok(Err(Answer::NoLongerHeld));
    }
    if expired {
        return Ok(Err(Answer::Expired));
    }

    let grant = waiting.grant();
    let why = text::head(ruling.why.trim(), MAX_WHY_BYTES);
    let ending = decision::decided(ruling.approve, &person.login);
    let verdict = if ruling.approve { "approved" } else { "rejected" };
    let entry =
        Entry::new(&who, "decide-proposal", verdict).details(json!({"digest": digest, "why": why}));
    cx.audit.write(&mut *tx, entry.run(&grant.task, grant.run)).await?;
    if ruling.approve {
        sqlx::query(
            "update proposals
             set state = 'ready', due_at = now(), approved_by = $2, approved_until = $3
             where run_id = $1",
        )
        .bind(grant.run.0)
        .bind(column::text(&person.login))
        .bind(after(cx.configured(grant.thread.repo)?.policy().approval_expiry))
        .execute(&mut *tx)
        .await?;
        waiting.close_card(tx, &ending).await?;
        let approved = outcome::State::Approved(outcome::Approved { by: person.login });
        proposals::tell_gate(tx, grant.run, approved).await?;
    } else {
        let mut dropped = proposals::dropped("rejected", ending);
        dropped.rejection = Some(Rejection { by: Some(person.into()), why: why.to_owned() });
        waiting.abandon(cx, tx, &who, dropped).await?;
    }
    Ok(Ok(grant.task.clone()))
}
