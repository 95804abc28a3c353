//! Restoring the recorded database, and describing it when a test fails.

use std::path::Path;
use std::process::{Command, Stdio};

use airlock_local::Stack;

use crate::recording::Recording;

/// Replaces the stack's new database with the recorded one, whose schema is the release's.
pub(crate) async fn restore(stack: &Stack, recording: &Recording) {
    succeed(psql(stack, "postgres").args(["--command", "drop database airlock with (force)"]));
    airlock_store::provision(stack.config(), &stack.postgres.admin_url("postgres")).await.unwrap();
    succeed(psql(stack, "airlock").arg("--file").arg(recording.path("database.sql")));

    let shift = format!("shift={} seconds", recording.shift.num_seconds());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("upgrade/shift.sql");
    succeed(psql(stack, "airlock").args(["--set", &shift, "--file"]).arg(script));
}

/// The start of each row that holds work. It names few columns, so that it fits any schema.
pub(crate) fn describe(stack: &Stack) -> String {
    let mut psql = psql(stack, "airlock");
    psql.args(["--no-align", "--tuples-only"]);
    for (table, condition) in [
        ("deliveries", "state <> 'done' or verdict = 'rejected'"),
        ("runs", "true"),
        ("proposals", "true"),
        ("reports", "true"),
        ("comments", "due_at is not null"),
    ] {
        psql.arg("--command").arg(format!(
            "select '{table}: ' || (
                select string_agg(key || '=' || left(value, 160), ' ')
                from json_each_text(to_json(whole))
            ) from {table} whole where {condition}"
        ));
    }
    psql.output().map_or_else(
        |error| error.to_string(),
        |output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

fn psql(stack: &Stack, database: &str) -> Command {
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--quiet", "--set", "ON_ERROR_STOP=1", "--dbname"]);
    psql.arg(stack.postgres.admin_url(database)).stdin(Stdio::null());
    psql
}

#[track_caller]
fn succeed(psql: &mut Command) {
    let output = psql.output().expect("cannot run psql, which comes with Postgres");
    assert!(output.status.success(), "psql: {}", String::from_utf8_lossy(&output.stderr));
}
