//! GitHub's own reasons to refuse a push, which it words alike to git and in its API.

use airlock_forge::{Error, Violation};
use airlock_git::summarize;

use crate::NAME;

pub(crate) fn explain(output: &str) -> Option<Error> {
    let lower = output.to_lowercase();
    let has = |phrase: &str| lower.contains(phrase);
    // GitHub ran out of time while it looked for changed workflows.
    if has("unable to determine if workflow can be") {
        let (call, cause) = ("git push".to_owned(), summarize(output));
        return Some(Error::Unavailable { forge: NAME, call, cause });
    }
    if has("refusing to allow a github app") {
        return Some(Error::WorkflowRefusal);
    }
    if !(has("gh013:") || has("gh006:") || has("rule violations") || has("protected branch")) {
        return None;
    }
    let violation = if has("cannot contain secrets") || has("secret detected") {
        Violation::Secrets
    } else if has("verified signatures") || has("must be signed") {
        Violation::Signatures
    } else {
        Violation::Other
    };
    Some(Error::RuleViolation { forge: NAME, violation, detail: summarize(output) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rule_violations_are_told_apart() {
        let violation = |output| match explain(output) {
            Some(Error::RuleViolation { violation, .. }) => violation,
            other => panic!("{other:?}"),
        };
        let secret = "GH013: Repository rule violations\n- Push cannot contain secrets";
        assert_eq!(violation(secret), Violation::Secrets);
        let unsigned = "GH006: failed\nCommits must have verified signatures.";
        assert_eq!(violation(unsigned), Violation::Signatures);
        let other = "GH013: Repository rule violations\n- Cannot create ref";
        assert_eq!(violation(other), Violation::Other);
        assert_eq!(explain("! [remote rejected] (novel reason)"), None);
    }

    #[test]
    fn a_workflow_check_that_timed_out_is_transient() {
        let timed_out = "! [remote rejected] (Unable to determine if workflow can be created or \
                         updated due to timeout; `workflows` scope may be required.)";
        assert!(explain(timed_out).unwrap().is_transient());
        let refused = "! [remote rejected] (refusing to allow a GitHub App to create or update)";
        assert_eq!(explain(refused), Some(Error::WorkflowRefusal));
    }
}
