//! The hourly limit of each installation, and the answers of both kinds of limit.

use std::collections::BTreeMap;

use airlock_domain::InstallationId;
use chrono::TimeDelta;

use crate::github::Time;
use crate::github::http::Reply;

const USUAL_LIMIT: u32 = 5000;

#[derive(Debug)]
pub(crate) struct RateLimits {
    pub per_hour: u32,
    windows: BTreeMap<InstallationId, Window>,
}

#[derive(Debug, Clone, Copy)]
struct Window {
    used: u32,
    reset: Time,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self { per_hour: USUAL_LIMIT, windows: BTreeMap::new() }
    }
}

impl RateLimits {
    fn window(&self, installation: InstallationId, now: Time) -> Window {
        let current = self.windows.get(&installation).filter(|window| window.reset > now);
        current.copied().unwrap_or(Window { used: 0, reset: now + TimeDelta::hours(1) })
    }

    pub(super) fn refusal(&self, installation: InstallationId, now: Time) -> Option<Reply> {
        let window = self.window(installation, now);
        (window.used >= self.per_hour).then(|| exceeded(self.per_hour, window))
    }

    /// Counts the request, unless it was answered with a 304, and reports what is left.
    pub(super) fn charge(
        &mut self,
        installation: InstallationId,
        now: Time,
        reply: Reply,
    ) -> Reply {
        let mut window = self.window(installation, now);
        window.used += u32::from(reply.status != 304);
        self.windows.insert(installation, window);
        with_headers(reply, self.per_hour, window)
    }
}

fn with_headers(reply: Reply, limit: u32, window: Window) -> Reply {
    reply
        .header("x-ratelimit-limit", limit)
        .header("x-ratelimit-remaining", limit.saturating_sub(window.used))
        .header("x-ratelimit-used", window.used)
        .header("x-ratelimit-reset", window.reset.timestamp())
        .header("x-ratelimit-resource", "core")
}

fn exceeded(limit: u32, window: Window) -> Reply {
    with_headers(Reply::error(403, "API rate limit exceeded for installation."), limit, window)
}

pub(crate) fn primary_limit(now: Time, reset_in: u32) -> Reply {
    let reset = now + TimeDelta::seconds(reset_in.into());
    exceeded(USUAL_LIMIT, Window { used: USUAL_LIMIT, reset })
}

pub(crate) fn secondary_limit(retry_after: Option<u32>) -> Reply {
    let message = "You have exceeded a secondary rate limit. \
        Please wait a few minutes before you try again.";
    let reply = Reply::error(403, message);
    match retry_after {
        Some(seconds) => reply.header("retry-after", seconds),
        None => reply,
    }
}
