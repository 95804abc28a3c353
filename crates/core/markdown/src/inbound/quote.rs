//! Marks text as data for a model.

use sha2::{Digest, Sha256};

use crate::invisible;

const LONGEST_LABEL: usize = 200;

/// `text` between `<untrusted-ID label="…">` and `</untrusted-ID>`, each on a line of its own.
///
/// The ID is a digest of the text, so the text cannot contain it, and tags that imitate the
/// delimiter are escaped. Invisible characters go. Pass Markdown through [`super::sanitize`] first.
pub fn quote(label: &str, text: &str) -> String {
    let text = invisible::strip(text);
    let text = regex!(r"(?i)<([\s/]*untrusted)").replace_all(&text, "&lt;$1");
    let label: String = invisible::strip(label)
        .chars()
        .map(|c| if c.is_whitespace() || matches!(c, '"' | '<' | '>') { ' ' } else { c })
        .take(LONGEST_LABEL)
        .collect();
    let id = hex::encode(&Sha256::digest(text.as_bytes())[..12]);
    format!("<untrusted-{id} label=\"{label}\">\n{text}\n</untrusted-{id}>")
}
