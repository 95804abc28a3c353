//! A token that GitHub has just issued is refused until it has replicated to all of its servers.

use std::sync::atomic::Ordering;
use std::time::Duration;

use airlock_forge::{Error, Purpose, Result};

use super::Token;
use crate::http::Request;
use crate::{App, NAME};

/// How long GitHub may answer 401, 403 or 404 to a new token.
const REPLICATION_TIME: Duration = Duration::from_secs(15);
const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
/// For a token that has worked, in case one server is behind the others.
const FEW_RETRIES: u32 = 3;

/// Whether to retry after an error that replication lag may have caused.
#[derive(Debug, PartialEq, Eq)]
enum Retry {
    Never,
    FewTimes,
    WhileTokenIsNew,
    /// Many things are rightly not found. That is believed once the token can see the repository.
    UntilRepositoryIsSeen,
}

fn retry_after(error: &Error, has_worked: bool) -> Retry {
    match error {
        // Git has servers of its own, and is only ever sent to a repository that exists.
        Error::NotFound { call, .. } | Error::Refused { call, status: Some(403), .. }
            if call.starts_with("git ") =>
        {
            Retry::WhileTokenIsNew
        }
        Error::Unauthorized { .. }
        | Error::MissingPermission { .. }
        | Error::Refused { status: Some(403), .. } => match has_worked {
            true => Retry::FewTimes,
            false => Retry::WhileTokenIsNew,
        },
        Error::NotFound { .. } if !has_worked => Retry::UntilRepositoryIsSeen,
        _ => Retry::Never,
    }
}

impl App {
    /// Runs `attempt`, and again while its refusal may only mean that `token` is new.
    pub(crate) async fn despite_token_lag<T, F>(
        &self,
        token: &Token,
        attempt: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (mut backoff, mut retries) = (FIRST_BACKOFF, 0);
        loop {
            let has_worked = token.has_worked.load(Ordering::Relaxed);
            let is_new = token.minted.elapsed() < REPLICATION_TIME && token.lasts(backoff);
            let error = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match retry_after(&error, has_worked) {
                Retry::WhileTokenIsNew if is_new => {}
                Retry::FewTimes if is_new && retries < FEW_RETRIES => {}
                Retry::UntilRepositoryIsSeen if is_new => self.probe_repository(token).await?,
                Retry::UntilRepositoryIsSeen if retries > 0 => {
                    let cause = "it still cannot see the repository".to_owned();
                    return Err(Error::Unavailable {
                        forge: NAME,
                        call: "a new token".to_owned(),
                        cause,
                    });
                }
                _ => return Err(error),
            }
            tokio::time::sleep(backoff).await;
            (backoff, retries) = ((backoff * 3).min(LONGEST_BACKOFF), retries + 1);
        }
    }

    /// If this succeeds, the token has worked.
    async fn probe_repository(&self, token: &Token) -> Result<()> {
        let request = Request::get(format!("repositories/{}", token.repo));
        match self.send_with(token, &request).await {
            Err(error) if error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }
}

impl Token {
    /// Callers skip CI that the App has no permission to read. This token was minted with the
    /// permission, so a refusal is a transient fault, and must not look like the operator's choice.
    pub(super) fn explain(&self, error: Error) -> Error {
        match (error, self.purpose) {
            (Error::MissingPermission { needed }, Purpose::ReadChecks | Purpose::ReadStatuses) => {
                let cause = format!("it refused a token that has the permission {needed}");
                Error::Unavailable { forge: NAME, call: "reading CI".to_owned(), cause }
            }
            (error, _) => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_new_token_could_cause_is_retried() {
        let retries =
            |error: Error| [false, true].map(|has_worked| retry_after(&error, has_worked));
        let missing = |call: &str| Error::NotFound { forge: NAME, call: call.into() };
        let refused = |status| Error::Refused {
            forge: NAME,
            call: "POST /x".into(),
            status: Some(status),
            message: String::new(),
        };
        assert_eq!(retries(missing("git push")), [Retry::WhileTokenIsNew, Retry::WhileTokenIsNew]);
        assert_eq!(retries(missing("GET /x")), [Retry::UntilRepositoryIsSeen, Retry::Never]);
        assert_eq!(retries(refused(403)), [Retry::WhileTokenIsNew, Retry::FewTimes]);
        for genuine in [refused(422), Error::PlanLacksFeature, Error::WorkflowRefusal] {
            assert_eq!(retries(genuine), [Retry::Never, Retry::Never]);
        }
    }
}
