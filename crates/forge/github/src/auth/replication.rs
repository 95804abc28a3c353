//! A token that GitHub has just issued is refused until all of its servers have heard of it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Token;
use crate::http::Request;
use crate::{App, Error, Purpose, Result};

/// How long GitHub may answer 401, 403 or 404 to a new token.
const REPLICATION_TIME: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// For a token that has worked, in case one server is behind the others.
const FEW_RETRIES: u32 = 3;

/// What to make of an error that a new token has met.
#[derive(Debug, PartialEq, Eq)]
enum Doubt {
    None,
    /// Try again a few times.
    Slight,
    /// Try again for as long as the token is new.
    Strong,
    /// Many things are rightly not found. Believe it once the token can see the repository.
    UntilRepositoryIsSeen,
}

fn doubt(error: &Error, has_worked: bool) -> Doubt {
    match error {
        // Git has servers of its own, and is only ever sent to a repository that exists.
        Error::NotFound { call } | Error::Refused { call, status: Some(403), .. }
            if call.starts_with("git ") =>
        {
            Doubt::Strong
        }
        Error::Unauthorized(_)
        | Error::MissingPermission { .. }
        | Error::Refused { status: Some(403), .. } => match has_worked {
            true => Doubt::Slight,
            false => Doubt::Strong,
        },
        Error::NotFound { .. } if !has_worked => Doubt::UntilRepositoryIsSeen,
        _ => Doubt::None,
    }
}

impl App {
    /// Runs `attempt`, and again while its refusal may only mean that `token` is new.
    pub(crate) async fn once_known<T, F>(&self, token: &Token, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (mut pause, mut retries) = (FIRST_PAUSE, 0);
        loop {
            let has_worked = token.has_worked.load(Ordering::Relaxed);
            let is_new = token.minted.elapsed() < REPLICATION_TIME && token.lasts(pause);
            let error = match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match doubt(&error, has_worked) {
                Doubt::Strong if is_new => {}
                Doubt::Slight if is_new && retries < FEW_RETRIES => {}
                Doubt::UntilRepositoryIsSeen if is_new => self.look_at_repository(token).await?,
                Doubt::UntilRepositoryIsSeen if retries > 0 => {
                    let cause = "it still cannot see the repository".to_owned();
                    return Err(Error::Unavailable { call: "a new token".to_owned(), cause });
                }
                _ => return Err(error),
            }
            tokio::time::sleep(pause).await;
            (pause, retries) = ((pause * 3).min(LONGEST_PAUSE), retries + 1);
        }
    }

    /// If this succeeds, the token has worked.
    async fn look_at_repository(&self, token: &Token) -> Result<()> {
        let request = Request::get(format!("repositories/{}", token.minted_for.0));
        match self.send_with(token, &request).await {
            Err(error) if error.is_passing() => Err(error),
            _ => Ok(()),
        }
    }
}

impl Token {
    /// Callers take a missing permission to read CI for a choice of the operator's, and go without.
    /// A token that was minted with that permission shows that it is no such thing.
    pub(super) fn explain(&self, error: Error) -> Error {
        match (error, self.minted_for.1) {
            (Error::MissingPermission { needed }, Purpose::ReadChecks | Purpose::ReadStatuses) => {
                let cause = format!("it refused a token that has the permission {needed}");
                Error::Unavailable { call: "reading CI".to_owned(), cause }
            }
            (error, _) => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_new_token_could_cause_is_doubted() {
        let doubts = |error: Error| [false, true].map(|has_worked| doubt(&error, has_worked));
        let missing = |call: &str| Error::NotFound { call: call.into() };
        let refused = |status| Error::Refused {
            call: "POST /x".into(),
            status: Some(status),
            message: String::new(),
        };
        assert_eq!(doubts(missing("git push")), [Doubt::Strong, Doubt::Strong]);
        assert_eq!(doubts(missing("GET /x")), [Doubt::UntilRepositoryIsSeen, Doubt::None]);
        assert_eq!(doubts(refused(403)), [Doubt::Strong, Doubt::Slight]);
        for honest in [refused(422), Error::PlanLacksFeature, Error::WorkflowRefusal] {
            assert_eq!(doubts(honest), [Doubt::None, Doubt::None]);
        }
    }
}
