//! A long history of finished work, to show that queries do not slow down with it.

use airlock_domain::RepoId;
use sqlx::{Connection as _, PgConnection};

/// Adds `count` finished deliveries, tasks and runs, and analyses them as autovacuum would have
/// done over the months. `admin_url` is a superuser's.
pub async fn add(admin_url: &str, repo: RepoId, count: i32) -> sqlx::Result<()> {
    let connect = || PgConnection::connect(admin_url);
    let (mut first, mut second, mut third) = tokio::try_join!(connect(), connect(), connect())?;
    tokio::try_join!(
        add_runs(&mut first, repo, count),
        add_tasks(&mut second, repo, count),
        add_deliveries(&mut third, repo, count),
    )?;
    sqlx::query!("checkpoint").execute(&mut first).await.map(drop)
}

async fn add_runs(db: &mut PgConnection, repo: RepoId, count: i32) -> sqlx::Result<()> {
    // This setting turns off foreign key checks, so another connection can load the tasks meanwhile.
    sqlx::query!("set session_replication_role = replica").execute(&mut *db).await?;
    sqlx::query!(
        "insert into runs (repository_id, thread, task_id, cause, requester_id, requester_login,
                           briefing, state, stop_reason, proposal, ended_at)
         select $1, 1000 + n, n::text, 'mention', 'github:1', 'alice',
                '', 'ended', 'submitted', 'published', now()
         from generate_series(1000001, 1000000 + $2) n",
        repo as _,
        count,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!("analyze runs").execute(db).await.map(drop)
}

async fn add_tasks(db: &mut PgConnection, repo: RepoId, count: i32) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into tasks (repository_id, thread, id, repository_name, title,
                            requester_id, requester_login)
         select $1, 1000 + n, n::text, '', '', 'github:1', 'alice'
         from generate_series(1000001, 1000000 + $2) n",
        repo as _,
        count,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!("analyze tasks").execute(db).await.map(drop)
}

async fn add_deliveries(db: &mut PgConnection, repo: RepoId, count: i32) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into deliveries (repository_id, thread, guid, event, body, state, verdict)
         select $1, 1000 + n, n::text, 'issues', '', 'done', 'accepted'
         from generate_series(1000001, 1000000 + $2) n",
        repo as _,
        count,
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!("analyze deliveries").execute(db).await.map(drop)
}
