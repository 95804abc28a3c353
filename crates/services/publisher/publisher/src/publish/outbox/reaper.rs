//! Drops the proposals that can no longer be published: their run was stopped, or their hold expired.

use airlock_domain::ErrorCode;

use crate::context::{Context, PUBLISHER};
use crate::error::Result;
use crate::publish::holds::Waiting;
use crate::publish::proposals;

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    waiting: Waiting,
    cancelled: bool,
}

pub(super) async fn take(cx: &Context) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let mut tx = cx.pool.begin().await?;
    let row = sqlx::query_as(
        "select p.grant_claims, p.state, p.code, p.card, r.cancelled
         from proposals p join runs r on r.id = p.run_id
         where p.state in ('held', 'ready')
             and (r.cancelled or (p.state = 'held' and p.due_at <= now()))
         limit 1 for update of p skip locked",
    );
    let Some(Row { waiting, cancelled }) = row.fetch_optional(&mut *tx).await? else {
        return Ok(None);
    };
    let cx = cx.clone();
    Ok(Some(async move {
        let dropped = if cancelled {
            proposals::dropped(ErrorCode::Stopped.as_str(), "The run was stopped.")
        } else {
            let bot = &cx.config.get().github.bot;
            let message = format!("Nobody decided in time. `@{bot} retry` starts a new run.");
            proposals::dropped("expired", message)
        };
        waiting.abandon(&cx, &mut tx, PUBLISHER, dropped).await?;
        Ok(tx.commit().await?)
    }))
}
