//! The one guard on a model's text in comments. It runs just before each write, since an edit
//! triggers workflows too, and those may have changed since the text was queued.

use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;
use crate::guards::exposure::{comment_is_risky, reply_is_risky};

/// How often reading the workflows may fail transiently before the model's text is left out.
const ATTEMPTS: u32 = 4;

/// Text that a model wrote, in whole or in part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Guarded {
    pub(crate) text: String,
    /// What to post where that would be unsafe. It has nothing of the model's.
    pub(crate) fallback: String,
}

impl Guarded {
    pub(crate) fn under(&self, heading: &str) -> Self {
        let with_heading = |body| format!("{heading}\n\n{body}");
        Self { text: with_heading(&self.text), fallback: with_heading(&self.fallback) }
    }
}

/// Where text goes. Each triggers workflows of its own.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Conversation,
    ReviewThread { pull: u64 },
}

/// Whether a model's text must stay out, after `attempts` failures to send it.
pub(crate) async fn must_withhold(
    cx: &Context,
    repo: &ConfiguredRepo,
    place: Place,
    attempts: u32,
) -> Result<bool> {
    let risky = match place {
        Place::Conversation => comment_is_risky(cx, repo).await,
        Place::ReviewThread { pull } => reply_is_risky(cx, repo, pull).await,
    };
    match risky {
        Err(error) if error.retry_at().is_some() => Err(error),
        Err(error) if error.fault().is_retryable() && attempts < ATTEMPTS => Err(error),
        Err(error) => {
            tracing::warn!(%error, "cannot tell what a comment starts, so it has no model text");
            Ok(true)
        }
        risky => risky,
    }
}
