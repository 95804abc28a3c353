//! The formats of credentials, and the search for them.

use std::{cmp::Reverse, ops::Range, sync::LazyLock};

use regex::bytes::{Regex, RegexBuilder};

use crate::placeholder;

/// A credential in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// A stable name for the format, such as `github-token`.
    pub kind: &'static str,
    /// Where it is, in bytes.
    pub range: Range<usize>,
}

const URL_PASSWORD: &str = "url-password";

/// Where a pattern has a group, the group is the credential and the rest is context. A prefix that
/// is distinctive needs no word boundary, so it is found after `\n` in a JSON string too.
const PATTERNS: &[(&str, &str)] = &[
    ("github-token", r"gh[pour]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59,}"),
    ("github-token", r"ghs_(?:[0-9]+_[A-Za-z0-9._-]{35,}[A-Za-z0-9_-]|[A-Za-z0-9]{36,})"),
    ("gitlab-token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("anthropic-key", r"sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{40,}"),
    ("openai-key", r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{60,}|\bsk-[A-Za-z0-9]{48,}"),
    ("hugging-face-token", r"\bhf_[A-Za-z]{34}\b"),
    ("aws-access-key", r"\b(?:AKIA|ASIA)[A-Z2-7]{16}\b"),
    ("aws-secret-key", r#"(?i)secret_?access_?key["']? *[=:] *["']?([A-Za-z0-9/+]{40,})"#),
    ("google-key", r"\bAIza[A-Za-z0-9_-]{35,}|GOCSPX-[A-Za-z0-9_-]{28,}"),
    ("google-key", r"ya29\.[A-Za-z0-9_-]{50,}"),
    ("slack-token", r"(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{20,}"),
    ("slack-webhook", r"hooks\.slack\.com/services/(T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,})"),
    ("stripe-key", r"[sr]k_live_[A-Za-z0-9]{24,}|whsec_[A-Za-z0-9]{32,}"),
    ("npm-token", r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-token", r"pypi-AgE[A-Za-z0-9_-]{50,}"),
    ("crates-token", r"\bcio[A-Za-z0-9]{32}\b"),
    ("nkey-seed", r"\bS[ACNOUX][A-P][A-Z2-7]{55}\b"),
    ("jwt", r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}"),
    // The body may be indented, quoted, commented out, in a diff or in a string, and cut short.
    (
        "private-key",
        r#"(?x) -----BEGIN\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?-----
           (?: [\s"'>\#*+,-] | \\[rn]? | (?:Proc-Type|DEK-Info|Version|Comment):[\ -~]* )*
           [A-Za-z0-9+/]{40,}=*
           (?: (?:[\s"'>\#*+,-] | \\[rn]?)+ [A-Za-z0-9+/=]{16,} )*
           (?: [A-Za-z0-9+/=\s"'>\#*,\\-]{0,80}? -----END\ [A-Z0-9\ ]*-----)?"#,
    ),
    // A caller that reads line by line never sees the header and the body together.
    ("private-key", r"\A\s*(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)\s*\z"),
    (URL_PASSWORD, r"://[A-Za-z0-9._~%+-]*:([!-~&&[^/@?\x22'`<>\\]]{8,})@[A-Za-z0-9\[]"),
];

static RULES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile = |pattern| RegexBuilder::new(pattern).unicode(false).build();
    PATTERNS
        .iter()
        .map(|&(kind, pattern)| (kind, compile(pattern).expect("the patterns are constants")))
        .collect()
});

/// The credentials in `text`, in order and without overlaps. Placeholders are left out.
pub fn find(text: &str) -> impl Iterator<Item = Found> + use<> {
    let mut found: Vec<Found> =
        RULES.iter().flat_map(|(kind, pattern)| matches(kind, pattern, text)).collect();
    found.sort_by_key(|found| (found.range.start, Reverse(found.range.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    found.into_iter()
}

fn matches(kind: &'static str, pattern: &Regex, text: &str) -> impl Iterator<Item = Found> {
    let is_placeholder = match kind {
        URL_PASSWORD => placeholder::is_password,
        _ => placeholder::is_token,
    };
    pattern.captures_iter(text.as_bytes()).filter_map(move |groups| {
        let range = groups.get(1).or(groups.get(0))?.range();
        (!is_placeholder(text.get(range.clone())?)).then_some(Found { kind, range })
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Tokens are put together at run time, so that scanners find none in this file.
    pub(crate) fn token(prefix: &str, length: usize) -> String {
        from_alphabet(prefix, "aB3dE5gH7jK9mN2pQ4sT6vW8yZ", length)
    }

    fn from_alphabet(prefix: &str, alphabet: &str, length: usize) -> String {
        prefix.chars().chain(alphabet.chars().cycle().take(length)).collect()
    }

    fn jwt() -> String {
        [token("eyJ", 30), token("eyJ", 120), token("-_", 340)].join(".")
    }

    fn pem_line(edge: &str) -> String {
        format!("-----{edge} RSA PRIVATE KEY-----")
    }

    fn found(text: &str) -> Vec<(&'static str, &str)> {
        find(text).map(|found| (found.kind, &text[found.range])).collect()
    }

    #[test]
    fn each_format_is_found_whole_and_its_prefix_alone_is_not() {
        for (kind, secret) in [
            ("github-token", token("ghp_", 36)),
            ("github-token", token("ghs_", 36)),
            ("github-token", format!("ghs_4711_{}", jwt())),
            ("github-token", token("github_pat_", 22) + &token("_", 59)),
            ("gitlab-token", token("glpat-", 20)),
            ("anthropic-key", token("sk-ant-api03-", 95)),
            ("openai-key", token("sk-proj-", 120)),
            ("openai-key", token("sk-", 48)),
            ("hugging-face-token", from_alphabet("hf_", "aBcDeFg", 34)),
            ("aws-access-key", from_alphabet("AKIA", "Q2W3E4R5", 16)),
            ("google-key", token("AIza", 35)),
            ("slack-token", token("xoxb-4711-", 40)),
            ("stripe-key", token("sk_live_", 24)),
            ("npm-token", token("npm_", 36)),
            ("pypi-token", token("pypi-AgE", 90)),
            ("crates-token", token("cio", 32)),
            ("nkey-seed", from_alphabet("SUA", "Q2W3E4R5", 55)),
            ("jwt", jwt()),
        ] {
            assert_eq!(found(&format!("é鍵{secret}. Next")), [(kind, secret.as_str())]);
            assert_eq!(found(&secret[..16]), []);
        }
    }

    #[test]
    fn context_is_not_part_of_the_credential() {
        let secret = token("", 40);
        for (kind, text) in [
            ("aws-secret-key", format!("AWS_SECRET_ACCESS_KEY = \"{secret}\"")),
            ("url-password", format!("postgres://app:{secret}@db/app")),
            ("url-password", format!("redis://:{secret}@cache")),
        ] {
            assert_eq!(found(&text), [(kind, secret.as_str())]);
        }
        let path = token("T1/B2/", 24);
        let hook = format!("https://hooks.slack.com/services/{path}");
        assert_eq!(found(&hook), [("slack-webhook", path.as_str())]);
    }

    #[test]
    fn a_private_key_is_found_however_its_lines_are_joined() {
        let lines =
            [pem_line("BEGIN"), token("", 64), token("", 64), token("", 6), pem_line("END")];
        for joint in ["\n", "\r\n", "\\n", "\n    ", "\n+", "\n-", "\n> ", " "] {
            let key = lines.join(joint);
            assert_eq!(found(&format!("a {key} b")), [("private-key", key.as_str())]);
        }
        let cut_short = lines[..3].join("\n");
        assert_eq!(found(&cut_short), [("private-key", cut_short.as_str())]);
        assert_eq!(found(&lines[0]), [("private-key", lines[0].as_str())]);
    }

    #[test]
    fn placeholders_and_look_alikes_pass() {
        for text in [
            &from_alphabet("ghp_", "x", 36),
            &format!("{}IOSFODNN7EXAMPLE", "AKIA"),
            &format!("if pem.starts_with(\"{}\") {{", pem_line("BEGIN")),
            &format!("{}\n...\n{}", pem_line("BEGIN"), pem_line("END")),
            &token("task-", 48),
            &token("sk_test_", 24),
            "fn highs_and_lows_are_reported_for_every_single_day_of_the_year()",
            "postgres://postgres:postgres@localhost/app",
            "https://user:${DB_PW1}@host https://u:MyPassword1@host https://u:API_KEY_HERE@host",
            "https://host:8443/users/someone@host",
            "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        ] {
            assert_eq!(found(text), [], "{text}");
        }
    }
}
