//! Which queue a delivery waits in until gate reads it. That decides its turn and nothing else.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// For a payload that names no repository.
const COMMON: i64 = 0;

#[derive(Deserialize)]
struct Payload {
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    id: i64,
}

/// Each repository has its own. It fails only for what is not JSON.
pub(crate) fn of(json: &[u8]) -> serde_json::Result<i64> {
    let named = serde_json::from_slice(json).map(|Payload { repository }| repository.id);
    named.or_else(|_| serde_json::from_slice(json).map(|IgnoredAny| COMMON))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_json_has_a_queue_and_nothing_else_does() {
        assert_eq!(of(br#"{"issue": {"id": 1}, "repository": {"id": 7, "x": []}}"#).unwrap(), 7);
        for unnamed in ["{}", "7", r#"{"repository": null}"#, r#"{"repository": {"id": "7"}}"#] {
            assert_eq!(of(unnamed.as_bytes()).unwrap(), COMMON, "{unnamed}");
        }
        for broken in ["", r#"{"repository": {"id": 7}"#, r#"{"repository": {"id": 7}} x"#] {
            assert!(of(broken.as_bytes()).is_err(), "{broken}");
        }
    }
}
