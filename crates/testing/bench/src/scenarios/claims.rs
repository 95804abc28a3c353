//! Gate's `Claim`, in a new database and in one with a million finished runs, tasks and deliveries.

use std::time::{Duration, Instant};

use airlock_config::Role;
use airlock_proto::v1::ClaimRequest;
use airlock_runtime::clients::{self, within};
use anyhow::{Result, ensure};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};
use toml::toml;

use crate::findings::Findings;
use crate::machine;
use crate::rig::{Rig, small_repo};
use crate::samples::{Samples, millis};

const CLAIMS: i64 = 40;
const CLAIMABLE: &str =
    "select count(*) from runs where state = 'queued' and base_commit is not null";

pub(super) async fn measure() -> Result<Findings> {
    // The benchmark takes agent-loop's place, and renews no lease.
    Rig::with(small_repo("widgets"), toml! { gate = { lease = "10m" } }, async |rig| {
        rig.stack.service(Role::AgentLoop).stop().await;
        let (empty, admitted_empty) = claim(rig).await?;
        add_history(rig).await?;
        let (full, admitted_full) = claim(rig).await?;
        let figures = json!({
            "finished_rows": 1_000_000, "empty_ms": empty, "full_ms": full,
            "admission_empty_ms": admitted_empty, "admission_full_ms": admitted_full,
        });
        let fast = full.median() <= 2.0 * empty.median();
        let admission = format!("{admitted_empty:.0} and {admitted_full:.0} ms");
        Ok(Findings::new(figures)
            .target(
                "with no and a million finished rows",
                format!("{empty} and {full}"),
                "2x at most",
                fast,
            )
            .note("to admit and queue 40 requests", admission))
    })
    .await
}

/// The time of each claim, and how long it took to make all the runs ready for one.
async fn claim(rig: &Rig) -> Result<(Samples, f64)> {
    let asked = Instant::now();
    for _ in 0..CLAIMS {
        rig.request(&rig.repo);
    }
    rig.until("runs to claim", async || Ok(rig.count(CLAIMABLE).await? == CLAIMS)).await?;
    let admitted = millis(asked.elapsed());
    machine::wait_until_idle().await?;

    let mut gate = clients::gate(&rig.stack.bus_as(Role::AgentLoop).await?);
    let mut times = Vec::new();
    for _ in 0..CLAIMS {
        let request = within(Duration::from_secs(30), ClaimRequest { worker: "bench".to_owned() });
        let started = Instant::now();
        ensure!(gate.claim(request).await?.into_inner().assignment.is_some(), "gate gave no run");
        times.push(millis(started.elapsed()));
    }
    machine::wait_until_idle().await?;
    Ok((Samples::new(times)?, admitted))
}

/// All in the served repository, and analysed, as autovacuum would have done over the months.
async fn add_history(rig: &Rig) -> Result<()> {
    let (repo, url) = (rig.repo.id(), rig.stack.postgres.admin_url("airlock"));
    let load = async |table: &str, columns: &str, values: &str| {
        let mut admin = PgConnection::connect(&url).await?;
        // As a replica, it does not look up each run's task.
        let statements = format!(
            "set session_replication_role = replica;
             insert into {table} (repository_id, thread, {columns})
             select {repo}, 1000 + n, {values} from generate_series(1000001, 2000000) n;
             analyze {table}"
        );
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut admin).await.map(|_| admin)
    };
    let (mut admin, ..) = tokio::try_join!(
        load(
            "runs",
            "task_id, cause, requester_id, requester_login, briefing, state, stop_reason, proposal, ended_at",
            "n::text, 'comment', 1, 'alice', '', 'ended', 'submitted', 'published', now()",
        ),
        load(
            "tasks",
            "id, repository_name, title, requester_id, requester_login",
            "n::text, '', '', 1, 'alice'"
        ),
        load(
            "deliveries",
            "guid, event, body, state, verdict",
            "n::text, 'issues', '', 'done', 'accepted'"
        ),
    )?;
    sqlx::raw_sql("checkpoint").execute(&mut admin).await?;
    machine::wait_until_idle().await
}
