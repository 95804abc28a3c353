//! Whether GitHub's events reach Airlock.

use airlock_config::{Config, Intake};
use airlock_forge::{Delivery, DeliveryLog as _};
use airlock_github::{App, AppInfo};
use airlock_github_events::EVENTS;
use airlock_proto::doctor::WEBHOOK;
use airlock_proto::v1::DoctorLine as Line;
use chrono::{TimeDelta, Utc};

use crate::error::Result;

/// How long github.com keeps its log of deliveries.
const KEPT: TimeDelta = TimeDelta::days(3);

pub(super) async fn check(app: &App, info: &AppInfo, config: &Config) -> Result<Line> {
    if config.github.intake == Intake::Poll {
        return Ok(Line::pass(WEBHOOK, "None is needed: publisher polls."));
    }
    let fail = |detail: &str, remedy: &str| Ok(Line::fail(WEBHOOK, detail, remedy));
    let Some(webhook) = app.webhook().await? else {
        let remedy = "In the App's settings, set its URL to ingest's /webhook. With no public \
                      address, set `github.intake = \"poll\"`.";
        return fail("The App has no webhook.", remedy);
    };
    if !webhook.is_signed() {
        return fail(
            "The webhook has no secret, so ingest refuses every delivery.",
            "Paste ingest's webhook.secret into the App's settings.",
        );
    }
    if !webhook.verifies_tls() {
        return fail(
            "GitHub does not verify the webhook's certificate.",
            "Turn on SSL verification in the App's settings.",
        );
    }
    let mut missing = EVENTS.to_vec();
    missing.retain(|event| !info.events.iter().any(|subscribed| subscribed == event));
    if !missing.is_empty() {
        return fail(
            &format!("The App does not get these events: {}.", missing.join(", ")),
            "Subscribe to them under \"Permissions & events\" in the App's settings.",
        );
    }
    Ok(judge(app.deliveries(Utc::now() - KEPT).await?.first()))
}

fn judge(latest: Option<&Delivery>) -> Line {
    let Some(latest) = latest else {
        let what = "Comment on an issue, then check again.";
        return Line::confirm(WEBHOOK, "GitHub has sent nothing in three days.", what);
    };
    let (code, at) = (latest.status_code, latest.delivered_at);
    let remedy = match code {
        _ if latest.succeeded() => {
            return Line::pass(WEBHOOK, format!("The latest delivery arrived, at {at}."));
        }
        401 | 403 => "Paste ingest's webhook.secret into the App's settings.",
        404 | 405 => "End the webhook's URL in /webhook.",
        _ => "Check that the webhook's URL leads to ingest, and that ingest is up.",
    };
    let answer = if code == 0 { "no answer".to_owned() } else { format!("status {code}") };
    Line::fail(WEBHOOK, format!("The latest delivery, at {at}, got {answer}."), remedy)
}
