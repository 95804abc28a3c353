//! The state in the shapes of GitHub's API description, for answers and webhooks alike.

mod accounts;
mod commits;
mod issues;
mod pulls;

use serde_json::Value;

/// The fields of both objects. The second wins where they share one.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// An object with a `<name>_url` field for each name and path.
fn urls(base: &str, paths: &[(&str, &str)]) -> Value {
    paths.iter().map(|(name, path)| (format!("{name}_url"), format!("{base}{path}"))).collect()
}

/// A positive id that is always the same for a name.
pub(crate) fn id_for(name: &str) -> i64 {
    name.bytes().fold(7, |id, byte| (id * 31 + i64::from(byte)) % 1_000_000_007) + 1
}

/// Text as one segment of a URL's path.
pub(crate) fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
