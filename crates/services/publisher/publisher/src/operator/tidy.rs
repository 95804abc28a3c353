//! Retention: deletes what publisher no longer needs.

use std::time::Duration;

use airlock_store::tables::{comments, writes};
use sqlx::PgPool;

use crate::context::Context;

const EVERY: Duration = Duration::from_hours(1);

pub(crate) async fn work(cx: Context) {
    let rounds = async {
        loop {
            let tidied = async {
                comments::delete_old(&cx.pool).await?;
                writes::delete_old(&cx.pool).await?;
                empty_old_proposals(&cx.pool).await
            };
            if let Err(error) = tidied.await {
                tracing::warn!(%error, "cannot delete old rows");
            }
            if let Err(error) = cx.mirror.tidy(cx.config.get().sandbox.source_cache.bytes).await {
                tracing::warn!(%error, "cannot tidy the mirror");
            }
            tokio::time::sleep(EVERY).await;
        }
    };
    cx.shutdown.run_until_cancelled(rounds).await;
}

/// Drops the change and all text of each finished proposal. The row stays, with its grant and its
/// commit: it keeps the run from being submitted again, and tells a purge which commits are ours.
async fn empty_old_proposals(pool: &PgPool) -> sqlx::Result<()> {
    let empty = sqlx::query(
        "update proposals
         set submission = '', judgement = '', title = '', summary = '', diff = '', reasons = '{}',
             card = '', pull_title = '', pull_body = '', replies = '[]', outcome = null
         where created_at < now() - interval '30 days' and submission <> ''
             and state in ('published', 'dropped') and version = settled_version",
    );
    empty.execute(pool).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    const ROWS: &str = "
        insert into proposals (run_id, state, created_at, version, task_id, repository_id,
            grant_claims, submission, judgement, title, summary, diff, attempted_commit)
        select run, state, now() - make_interval(days => age), version, '7-abc', 5,
            'grant', 'bundle', 'pass', 'Title', 'Summary', 'diff', 'commit'
        from (values (1, 'published', 31, 0), (2, 'dropped', 31, 0), (3, 'published', 29, 0),
            (4, 'held', 31, 0), (5, 'ready', 31, 0), (6, 'published', 31, 1))
            as cases (run, state, age, version);
        insert into comments (repository_id, thread, key, version, body, traceparent, due_at, changed_at)
        values (5, 7, 'old', 1, '', '', null, now() - interval '31 days'),
            (5, 7, 'recent', 1, '', '', null, now() - interval '29 days')";

    #[tokio::test]
    async fn only_what_is_old_and_finished_with_is_forgotten() {
        let (_server, pool) = testing::database().await;
        sqlx::raw_sql(ROWS).execute(&pool).await.unwrap();
        empty_old_proposals(&pool).await.unwrap();
        comments::delete_old(&pool).await.unwrap();

        let emptied = sqlx::query_scalar::<_, i64>(
            "select run_id from proposals where submission || diff = '' and title || summary = ''
                 and grant_claims = 'grant' and attempted_commit = 'commit' order by run_id",
        );
        assert_eq!(emptied.fetch_all(&pool).await.unwrap(), [1, 2]);
        let kept = sqlx::query_scalar::<_, String>("select key from comments");
        assert_eq!(kept.fetch_all(&pool).await.unwrap(), ["recent"]);
    }
}
