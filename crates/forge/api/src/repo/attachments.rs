use airlock_domain::ImageRef;
use async_trait::async_trait;

use crate::Result;

/// The files that people upload to the forge with what they write.
#[async_trait]
pub trait Attachments: Send + Sync {
    /// The content of an image in a post on `thread`. `None` unless the post shows it and the forge
    /// itself keeps it: no other host is ever asked. One over `max_bytes` is
    /// [`TooLarge`](crate::Error::TooLarge).
    async fn attachment(
        &self,
        thread: u64,
        image: &ImageRef,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>>;
}
