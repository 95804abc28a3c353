//! Naming the people and rules behind a proposal.

use airlock_domain::Person;
use airlock_grant::Grant;
use airlock_markdown::code_span;

/// `None` if what is on record could not be a login, and so could be markup.
pub(super) fn login(person: &Person) -> Option<&str> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    Some(person.login.as_str()).filter(|login| !login.is_empty() && login.bytes().all(plain))
}

/// Notifies the person.
pub(super) fn mention(person: &Person) -> String {
    login(person).map_or_else(|| format!("user {}", person.id), |login| format!("@{login}"))
}

pub(super) fn who_asked(grant: &Grant) -> String {
    let rules: Vec<_> = grant.rules.iter().map(|rule| code_span(rule)).collect();
    match rules.is_empty() {
        true => format!("Requested by {}", mention(&grant.requester)),
        false => format!("Started by the rule {}", rules.join(" and ")),
    }
}
