//! Webhooks: the delivery log is the queue, and one task sends it in order, never retrying.

use std::time::Duration;

use airlock_domain::RepoId;
use aws_lc_rs::hmac;
use bytes::Bytes;
use serde_json::{Value, json};

use super::json::merged;
use super::state::Shared;
use super::{Access, Delivery, Result, State, User, keys};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub(crate) struct Hook {
    pub url: String,
    pub secret: String,
}

impl State {
    /// Tells the App of an event in a repository, if its installation covers that repository.
    pub(crate) fn announce(&mut self, repo: RepoId, event: &str, sender: &User, payload: Value) {
        let needs = match event {
            "issues" | "issue_comment" => "issues",
            "push" => "contents",
            "check_suite" => "checks",
            "repository" => "metadata",
            _ => "pull_requests",
        };
        let Some(installation) = self.installation_for(repo) else { return };
        if installation.suspended.is_some() || !installation.permissions.allows(needs, Access::Read)
        {
            return;
        }
        let context = json!({
            "repository": self.repo_json(repo),
            "installation": {"id": installation.id, "node_id": format!("I_{}", installation.id)},
        });
        self.send(event, sender, merged(payload, context));
    }

    pub(crate) fn send(&mut self, event: &str, sender: &User, payload: Value) {
        if !self.overrides.silent {
            let payload = merged(payload, json!({"sender": self.user_json(sender)}));
            self.enqueue(event, payload.to_string().into());
        }
    }

    /// Gives the id of the delivery, unless no webhook is set.
    pub(crate) fn enqueue(&mut self, event: &str, body: Bytes) -> Option<i64> {
        self.hook.as_ref()?;
        let digits = hex::encode(keys::random::<16>());
        let guid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-");
        let (id, at, event) = (self.next_id(), self.now(), event.to_owned());
        self.deliveries.push(Delivery {
            id,
            guid,
            event,
            body,
            redelivery: false,
            at,
            status: None,
        });
        Some(id)
    }

    pub(crate) fn redeliver(&mut self, id: i64) -> Option<i64> {
        let first = self.deliveries.iter().find(|delivery| delivery.id == id)?.clone();
        let (id, at) = (self.next_id(), self.now());
        self.deliveries.push(Delivery { id, at, redelivery: true, status: None, ..first });
        Some(id)
    }

    pub(crate) fn delivery_headers(&self, delivery: &Delivery) -> Vec<(&'static str, String)> {
        let mut headers = vec![
            ("Accept", "*/*".to_owned()),
            ("Content-Type", "application/json".to_owned()),
            ("User-Agent", "GitHub-Hookshot/simulated".to_owned()),
            ("X-GitHub-Delivery", delivery.guid.clone()),
            ("X-GitHub-Event", delivery.event.clone()),
            ("X-GitHub-Hook-ID", "1".to_owned()),
            ("X-GitHub-Hook-Installation-Target-ID", self.app.id.to_string()),
            ("X-GitHub-Hook-Installation-Target-Type", "integration".to_owned()),
        ];
        if let Some(hook) = self.hook.as_ref().filter(|hook| !hook.secret.is_empty()) {
            headers.push(("X-Hub-Signature-256", signature(&hook.secret, &delivery.body)));
        }
        headers
    }
}

fn signature(secret: &str, body: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    format!("sha256={}", hex::encode(hmac::sign(&key, body)))
}

pub(crate) fn client() -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder().no_proxy().timeout(ANSWER_WITHIN);
    let builder = builder.redirect(reqwest::redirect::Policy::none()).pool_max_idle_per_host(0);
    // Receivers are on loopback, so the machine needs no certificate store.
    Ok(builder.tls_certs_only([]).build()?)
}

pub(crate) async fn send_forever(shared: Shared, client: reqwest::Client) {
    for index in 0.. {
        let next = |state: &State| {
            let (delivery, hook) = (state.deliveries.get(index)?, state.hook.as_ref()?);
            let request = client.post(&hook.url).body(delivery.body.clone());
            let headers = state.delivery_headers(delivery).into_iter();
            Some(headers.fold(request, |request, (name, value)| request.header(name, value)))
        };
        let answer = shared.until(next).await.send().await;
        let status = answer.map_or(0, |answer| answer.status().as_u16());
        shared.change(|state| state.deliveries[index].status = Some(status));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn signs_as_in_the_published_example() {
        assert_eq!(
            super::signature("It's a Secret to Everybody", b"Hello, World!"),
            "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
        );
    }
}
