//! Rows of `proposals`: storing one, and the changes of state that several parts share.

use airlock_domain::RunId;
use airlock_grant::Grant;
use airlock_proto::v1;
use airlock_proto::v1::outcome::{Dropped, State};
use airlock_runtime::telemetry;
use airlock_store::audit::Entry;
use airlock_store::{Signal, column};
use prost::Message;
use serde_json::json;
use sqlx::{PgConnection, PgExecutor};

use crate::context::Context;
use crate::error::Result;
use crate::guards::grants::Claims;
use crate::publish::examine::Accepted;

pub(crate) fn decode<T: Message + Default>(stored: &[u8]) -> sqlx::Result<T> {
    T::decode(stored).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// The epoch in which the run's proposal was submitted, and the answer that it got.
pub(crate) async fn submitted(
    db: impl PgExecutor<'_>,
    run: RunId,
) -> sqlx::Result<Option<(i64, v1::Judgement)>> {
    #[derive(sqlx::FromRow)]
    struct Row {
        #[sqlx(try_from = "Vec<u8>")]
        grant_claims: Claims,
        judgement: Vec<u8>,
    }
    let find = sqlx::query_as("select grant_claims, judgement from proposals where run_id = $1");
    let row: Option<Row> = find.bind(run.0).fetch_optional(db).await?;
    row.map(|row| Ok((row.grant_claims.0.epoch, decode(&row.judgement)?))).transpose()
}

/// False if the run has a proposal already, or the grant's lease is over.
pub(crate) async fn insert(
    tx: &mut PgConnection,
    grant: &Grant,
    submission: &v1::SubmitRequest,
    judgement: &v1::Judgement,
    change: &Accepted,
) -> sqlx::Result<bool> {
    let inserted = sqlx::query(
        "insert into proposals (run_id, task_id, repository_id, grant_claims, submission, judgement,
                                title, summary, diff, traceparent, replies)
         select id, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12 from runs
         where id = $1 and epoch = $2 and state = 'running' and not cancelled
         on conflict do nothing",
    )
    .bind(grant.run.0)
    .bind(grant.epoch)
    .bind(grant.task.as_str())
    .bind(grant.thread.repo)
    .bind(json!(grant).to_string().into_bytes())
    .bind(submission.encode_to_vec())
    .bind(judgement.encode_to_vec())
    .bind(column::text(change.text.title().as_str()))
    .bind(column::text(change.text.plain_summary().as_str()))
    .bind(change.diff.bytes())
    .bind(telemetry::traceparent())
    .bind(sqlx::types::Json(change.text.written_replies()))
    .execute(&mut *tx)
    .await?;
    Signal::Outbox.send(tx).await?;
    Ok(inserted.rows_affected() == 1)
}

/// Stores what gate is to be told, under a new version unless it is what was stored last.
pub(crate) async fn tell_gate(tx: &mut PgConnection, run: RunId, state: State) -> sqlx::Result<()> {
    sqlx::query(
        "update proposals set outcome = $2, version = version + 1
         where run_id = $1 and outcome is distinct from $2",
    )
    .bind(run.0)
    .bind(v1::Outcome { state: Some(state) }.encode_to_vec())
    .execute(&mut *tx)
    .await?;
    Signal::Outbox.send(tx).await
}

/// Ends a proposal whose row the caller has locked.
pub(crate) async fn abandon(
    cx: &Context,
    tx: &mut PgConnection,
    grant: &Grant,
    by: &str,
    mut dropped: Dropped,
) -> Result<()> {
    let was_pushed: bool = sqlx::query_scalar(
        "update proposals set state = 'dropped', counted_on = null where run_id = $1
         returning exists (select from pushes where run_id = $1)",
    )
    .bind(grant.run.0)
    .fetch_one(&mut *tx)
    .await?;
    if was_pushed {
        dropped.message += " Its commit had been pushed already.";
    }
    let details = json!({"message": dropped.message});
    let entry = Entry::new(by, "drop-proposal", &dropped.reason).details(details);
    cx.audit.write(&mut *tx, entry.run(&grant.task, grant.run)).await?;
    Ok(tell_gate(tx, grant.run, State::Dropped(dropped)).await?)
}

pub(crate) fn dropped(reason: &str, message: impl Into<String>) -> Dropped {
    Dropped { reason: reason.to_owned(), message: message.into(), rejection: None }
}
