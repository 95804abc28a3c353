//! Deletes the rows that the comments and the write bucket no longer need.

use std::time::Duration;

use crate::context::Context;
use crate::{bucket, comments};

const EVERY: Duration = Duration::from_hours(1);

pub(crate) async fn work(cx: Context) {
    let rounds = async {
        loop {
            let tidied = async {
                comments::forget_old(&cx.pool).await?;
                bucket::forget_old(&cx.pool).await
            };
            if let Err(error) = tidied.await {
                tracing::warn!(%error, "cannot delete old rows");
            }
            tokio::time::sleep(EVERY).await;
        }
    };
    cx.shutdown.run_until_cancelled(rounds).await;
}
