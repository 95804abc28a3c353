//! How a link on GitHub points to a comment.

use airlock_domain::Subject;

/// The comment that a link names after its `#`, which is given in lower case.
pub fn comment_at_anchor(anchor: &str) -> Option<Subject> {
    if let Some(id) = anchor.strip_prefix("issuecomment-") {
        return id.parse().ok().map(Subject::Comment);
    }
    let id = anchor.trim_start_matches("discussion_").strip_prefix('r')?;
    id.parse().ok().map(Subject::ReviewComment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_anchor_of_a_comment_names_one() {
        assert_eq!(comment_at_anchor("issuecomment-5"), Some(Subject::Comment(5)));
        assert_eq!(comment_at_anchor("discussion_r6"), Some(Subject::ReviewComment(6)));
        assert_eq!(comment_at_anchor("r6"), Some(Subject::ReviewComment(6)));
        for other in ["", "readme", "issuecomment-", "issue-5", "pullrequestreview-5"] {
            assert_eq!(comment_at_anchor(other), None, "{other}");
        }
    }
}
