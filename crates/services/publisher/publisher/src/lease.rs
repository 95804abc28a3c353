//! Keeps a row's lease for as long as its work takes, so that the lease can be short.

use std::time::Duration;

/// Runs `work`, renewing its lease of `length` on the way. Gives `None`, with the work cut off, if
/// `renew` finds that the lease has passed to someone else.
pub(crate) async fn holding<T, Renewal>(
    length: Duration,
    renew: impl Fn() -> Renewal,
    work: impl Future<Output = T>,
) -> Option<T>
where
    Renewal: Future<Output = sqlx::Result<bool>>,
{
    let lost = async {
        loop {
            tokio::time::sleep(length / 3).await;
            match renew().await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => tracing::warn!(%error, "cannot renew a lease"),
            }
        }
    };
    tokio::select! {
        done = work => Some(done),
        () = lost => None,
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::sync::Semaphore;

    use super::*;

    const LENGTH: Duration = Duration::from_millis(3);

    #[tokio::test]
    async fn work_outlasts_renewals_and_ends_with_a_lost_lease() {
        let renewals = Semaphore::new(0);
        let renew = || {
            renewals.add_permits(1);
            ready(Ok(true))
        };
        assert!(holding(LENGTH, renew, renewals.acquire_many(3)).await.is_some());
        assert_eq!(holding(LENGTH, || ready(Ok(false)), pending::<()>()).await, None);
    }
}
