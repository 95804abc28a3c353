//! The repository at a grant's base commit, for a sandbox that has no network.

use std::num::NonZeroU32;

use airlock_grant::Action;
use airlock_proto::v1;
use airlock_proto::v1::source_response::{Header, Part};
use futures::stream::{self, BoxStream, StreamExt as _};
use tonic::Status;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::{grants, standing};

/// Generations of history: enough for `git log` to show how the project words its commits.
pub(crate) const HISTORY_DEPTH: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// The pack is made as the stream is read, so a slow reader holds git back.
pub(crate) async fn source(
    cx: &Context,
    request: v1::SourceRequest,
) -> Result<BoxStream<'static, Result<v1::SourceResponse, Status>>> {
    let (grant, repo) = grants::verify(cx, &request.grant, Action::Source)?;
    grants::require_lease(cx, &grant).await?;
    tokio::try_join!(grants::narrow(&repo, &grant), standing::require_own_base(&repo, &grant))?;

    let (shallow, chunks) = if request.cached {
        (Vec::new(), stream::empty().boxed())
    } else {
        let pack = cx.mirror.pack(&repo.github, &grant.base_commit, HISTORY_DEPTH).await?;
        (pack.shallow.iter().map(ToString::to_string).collect(), pack.chunks)
    };
    let header = stream::iter([Ok(Part::Header(Header { shallow }))]);
    let parts = header.chain(chunks.map(|chunk| chunk.map(Part::Pack)));
    let responses = parts.map(|part| match part {
        Ok(part) => Ok(v1::SourceResponse { part: Some(part) }),
        Err(error) => Err(Error::from(error).into()),
    });
    Ok(responses.boxed())
}
