//! Images in a conversation. Only their digests are stored, so a checkpoint stays small.

use std::sync::Arc;

use airlock_domain::{Digest, ImageFormat};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{Conversation, Entry};

/// About what providers count for a screenshot, once they have scaled it.
const TOKENS: u64 = 1_600;

/// What the model reads in place of an image that is not sent.
pub(crate) const UNSEEN: &str = "[This image cannot be shown to you. Go by the text, and say in \
                                 your reply or summary that you could not see it.]";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    digest: Digest,
    #[serde(skip)]
    pub(crate) content: Option<Content>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Content {
    pub(crate) media_type: &'static str,
    pub(crate) base64: Arc<str>,
}

impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.media_type)
    }
}

impl Content {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

impl Image {
    /// `None` unless the bytes are in a format that providers take.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let media_type = ImageFormat::of(bytes)?.media_type();
        let content = Content { media_type, base64: BASE64_STANDARD.encode(bytes).into() };
        Some(Self { digest: Digest::of(bytes), content: Some(content) })
    }
}

impl Conversation {
    /// Adds `caption` and the image, unless the conversation has that image already.
    pub fn show(&mut self, caption: impl Into<String>, image: &Image) {
        if self.images().all(|known| known.digest != image.digest) {
            self.say(caption);
            self.tokens = self.tokens.saturating_add(TOKENS);
            self.entries.push(Entry::Image(image.clone()));
        }
    }

    /// Sends the conversation's images that are among `available`, and a sentence for each other.
    /// One that was restored sends none until this is called.
    pub fn send_images<'a>(&mut self, available: impl Iterator<Item = &'a Image> + Clone) {
        for entry in &mut self.entries {
            if let Entry::Image(image) = entry {
                let same = available.clone().find(|other| other.digest == image.digest);
                image.content = same.and_then(|same| same.content.clone());
            }
        }
    }

    pub fn sends_images(&self) -> bool {
        self.images().any(|image| image.content.is_some())
    }

    fn images(&self) -> impl Iterator<Item = &Image> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Image(image) => Some(image),
            _ => None,
        })
    }
}
