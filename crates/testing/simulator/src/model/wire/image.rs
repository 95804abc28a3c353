//! Reads an image as strictly as the providers do.

use airlock_domain::ImageFormat;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::require;
use crate::model::history::Item;

const MAX_BASE64_BYTES: usize = 5 << 20;

pub(super) fn read(media_type: &str, base64: &str) -> Result<Item, String> {
    require(base64.len() <= MAX_BASE64_BYTES, "an image must not exceed 5 MB")?;
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "an image must be valid Base64")?;
    let actual = ImageFormat::of(&bytes).map(ImageFormat::media_type);
    require(actual == Some(media_type), "the image does not match its media type")?;
    Ok(Item::Image(bytes))
}

/// A real provider would fetch any other address itself, which Airlock must never ask for.
pub(super) fn read_data_url(url: &str) -> Result<Item, String> {
    let parts = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, base64) = parts.ok_or("an image must be a data URL")?;
    read(media_type, base64)
}
