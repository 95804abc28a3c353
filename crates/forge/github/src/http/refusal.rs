//! What a refusal means. GitHub's wording is matched by short phrases, with a fallback.

use airlock_domain::text;
use airlock_forge::Error;
use serde_json::Value;

use super::Reply;
use crate::NAME;

const MAX_MESSAGE_BYTES: usize = 500;

pub(super) fn explain(reply: &Reply) -> Error {
    let call = reply.call.clone();
    let body = serde_json::from_slice(&reply.body).unwrap_or_default();
    let message = message_of(&body).unwrap_or_else(|| format!("status {}", reply.status));
    let lower = message.to_lowercase();
    let says = |phrase: &str| lower.contains(phrase);
    match reply.status.as_u16() {
        401 => Error::Unauthorized { forge: NAME, reason: message },
        403 if says("upgrade to github") => Error::PlanLacksFeature,
        403 if says("installation") && says("suspended") => Error::Suspended,
        403 if says("not accessible by integration") => Error::MissingPermission {
            needed: reply.header("x-accepted-github-permissions").map_or_else(
                || format!("for {call}"),
                |needed| needed.replace(',', " and").replace(';', " or"),
            ),
        },
        // A transferred issue answers 301 and a deleted one 410, as does a retired API version.
        301 | 404 => Error::NotFound { forge: NAME, call },
        410 if !says("version") => Error::NotFound { forge: NAME, call },
        422 if says("a pull request already exists") => Error::PullRequestExists,
        422 if says("no commits between") => Error::NothingToMerge,
        422 if says("draft pull requests are not supported") => Error::DraftsUnsupported,
        422 if says("body is too long") => Error::BodyTooLong { forge: NAME },
        422 if let Some(field) = invalid_branch(&body) => Error::InvalidBranch { field },
        status => Error::Refused { forge: NAME, call, status: Some(status), message },
    }
}

/// Whether a 403 says that it is a rate limit.
pub(super) fn mentions_rate_limit(reply: &Reply) -> bool {
    let body = String::from_utf8_lossy(&reply.body).to_lowercase();
    body.contains("rate limit") || body.contains("abuse detection")
}

/// The top-level message and those of `errors`, which holds objects or strings.
fn message_of(body: &Value) -> Option<String> {
    let details = errors(body).filter_map(|error| {
        let said = error.as_str().or(error["message"].as_str()).map(str::to_owned);
        said.or_else(|| {
            Some(format!("{} is {}", error["field"].as_str()?, error["code"].as_str()?))
        })
    });
    let parts: Vec<_> =
        body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
    (!parts.is_empty()).then(|| text::head(&parts.join(": "), MAX_MESSAGE_BYTES).to_owned())
}

fn invalid_branch(body: &Value) -> Option<String> {
    errors(body)
        .filter(|error| error["resource"] == "PullRequest" && error["code"] == "invalid")
        .find_map(|error| error["field"].as_str().filter(|field| matches!(*field, "head" | "base")))
        .map(str::to_owned)
}

fn errors(body: &Value) -> impl Iterator<Item = &Value> {
    body["errors"].as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use airlock_domain::ErrorCode;
    use serde_json::json;

    use super::*;

    fn check(status: u16, body: Value) -> Error {
        explain(&Reply::sample(status, &[], &body.to_string()))
    }

    fn invalid(error: Value) -> Error {
        check(422, json!({"message": "Validation Failed", "errors": [error]}))
    }

    #[test]
    fn each_422_has_its_own_meaning() {
        let exists = json!({"code": "custom", "message": "A pull request already exists for o:b."});
        assert_eq!(invalid(exists), Error::PullRequestExists);
        assert_eq!(invalid(json!("No commits between main and b")), Error::NothingToMerge);
        assert_eq!(
            invalid(json!({"message": "Body is too long (maximum)"})),
            Error::BodyTooLong { forge: NAME }
        );
        assert_eq!(
            invalid(json!({"resource": "PullRequest", "field": "base", "code": "invalid"})),
            Error::InvalidBranch { field: "base".into() }
        );
        let drafts =
            json!({"message": "Draft pull requests are not supported in this repository."});
        assert_eq!(check(422, drafts), Error::DraftsUnsupported);
        assert_eq!(
            invalid(json!({"resource": "PullRequest", "field": "title", "code": "invalid"}))
                .to_string(),
            "GitHub refused GET /sample: Validation Failed: title is invalid"
        );
    }

    #[test]
    fn each_403_has_its_own_meaning() {
        let code = |message: &str| check(403, json!({"message": message})).code();
        assert_eq!(code("Upgrade to GitHub Pro or make this public"), ErrorCode::PlanLacksFeature);
        assert_eq!(code("This installation has been suspended"), ErrorCode::InstallationSuspended);
        assert_eq!(code("Repository was archived so is read-only."), ErrorCode::GithubRefused);
    }

    #[test]
    fn a_missing_permission_is_named() {
        let reply = Reply::sample(
            403,
            &[("x-accepted-github-permissions", "issues=write, contents=read; checks=read")],
            r#"{"message": "Resource not accessible by integration"}"#,
        );
        let needed = "issues=write and contents=read or checks=read".to_owned();
        assert_eq!(explain(&reply), Error::MissingPermission { needed });
    }

    #[test]
    fn a_retired_version_is_not_a_deleted_issue() {
        let code = |message: &str| check(410, json!({"message": message})).code();
        assert_eq!(code("This issue was deleted"), ErrorCode::GithubNotFound);
        assert_eq!(code("This API version is no longer supported"), ErrorCode::GithubRefused);
    }

    #[test]
    fn a_page_that_is_not_json_is_not_repeated() {
        let error = explain(&Reply::sample(400, &[], "<html>proxy</html>"));
        assert_eq!(error.to_string(), "GitHub refused GET /sample: status 400 Bad Request");
    }
}
