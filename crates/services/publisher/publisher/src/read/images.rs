//! Fetches the images in a run's briefing. Which they are is in the run's row, where gate froze it,
//! so the caller can name none.

use airlock_domain::ImageFormat;
use airlock_forge::Error;
use airlock_grant::Action;
use airlock_proto::v1::{self, read_images_response::Image};
use airlock_store::tables::runs;

use crate::context::Context;
use crate::error::Result;
use crate::guards::grants;

const MAX_IMAGES: usize = 8;
/// Under the 5 MB in Base64 that Anthropic takes.
const MAX_IMAGE_BYTES: usize = 3_500 << 10;
/// Fits in one message on the bus and, in Base64, in a request of 20 MB.
const MAX_TOTAL_BYTES: usize = 12 << 20;

pub(crate) async fn read(
    cx: &Context,
    request: v1::ReadImagesRequest,
) -> Result<v1::ReadImagesResponse> {
    let (grant, repo) = grants::verify(cx, &request.grant, Action::ReadImages)?;
    grants::require_lease(cx, &grant).await?;
    let (mut images, mut shown, mut room) = (Vec::new(), 0, MAX_TOTAL_BYTES);
    // The request comes last in a briefing, and its images matter most.
    for image in runs::images(&cx.pool, grant.run).await?.into_iter().rev() {
        let content = match shown {
            MAX_IMAGES.. => Err("there are too many images"),
            _ => {
                let max_bytes = MAX_IMAGE_BYTES.min(room);
                judge(repo.forge.attachment(grant.thread.number, &image, max_bytes).await)?
            }
        };
        let address = image.address;
        images.push(match content {
            Ok(content) => {
                (shown, room) = (shown + 1, room.saturating_sub(content.len()));
                Image { address, content: content.into(), problem: String::new() }
            }
            Err(problem) => Image { address, problem: problem.to_owned(), ..Image::default() },
        });
    }
    images.reverse();
    Ok(v1::ReadImagesResponse { images })
}

/// The image, or why it is not shown. Only a fault that may pass is an error.
fn judge(fetched: Result<Option<Vec<u8>>, Error>) -> Result<Result<Vec<u8>, &'static str>, Error> {
    Ok(match fetched {
        Ok(Some(content)) if ImageFormat::of(&content).is_some() => Ok(content),
        Ok(Some(_)) => Err("it is not a PNG, JPEG, GIF or WebP file"),
        Ok(None) => Err("it is not an upload on this thread, and no other host is asked"),
        Err(Error::TooLarge { .. }) => Err("it is too large"),
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => {
            tracing::info!(code = %error.code(), "cannot fetch an image");
            Err("it could not be fetched")
        }
    })
}
