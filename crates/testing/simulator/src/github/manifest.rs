//! Registering the App from a manifest.

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::json;

use super::http::{Answer, Reply};
use super::json::merged;
use super::webhooks::Hook;
use super::{Error, Permissions, Result, State, Time, keys};

const CODE_LIFETIME: TimeDelta = TimeDelta::hours(1);

/// What a program asks for when it sends a person to GitHub's "create an App" page.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: Option<String>,
    pub url: String,
    pub description: Option<String>,
    pub redirect_url: Option<String>,
    hook_attributes: Option<HookAttributes>,
    #[serde(default)]
    pub public: bool,
    #[serde(default)]
    pub default_events: Vec<String>,
    #[serde(default)]
    pub default_permissions: Permissions,
}

#[derive(Debug, Clone, Deserialize)]
struct HookAttributes {
    url: String,
}

/// A manifest that a person has confirmed.
#[derive(Debug)]
pub(crate) struct Pending {
    code: String,
    manifest: Manifest,
    since: Time,
}

impl State {
    pub(crate) fn confirm_manifest(&mut self, manifest: Manifest) -> Result<String> {
        if !manifest.default_events.is_empty() && manifest.hook_attributes.is_none() {
            return Err(Error::Refused("a manifest with events needs a hook URL".to_owned()));
        }
        let code = hex::encode(keys::random::<20>());
        self.manifest = Some(Pending { code: code.clone(), manifest, since: self.now() });
        Ok(code)
    }

    pub(crate) fn convert_manifest(&mut self, code: &str) -> Answer {
        let oldest = self.now() - CODE_LIFETIME;
        let pending = self.manifest.take_if(|it| it.code == code && it.since > oldest);
        let Pending { manifest, .. } = pending.ok_or_else(Reply::not_found)?;
        let secret = || hex::encode(keys::random::<20>());
        self.hook = manifest.hook_attributes.map(|hook| Hook { url: hook.url, secret: secret() });
        let registered = json!({
            "client_id": self.app.client_id, "client_secret": secret(),
            "pem": self.app.keys[0].pem(),
            "webhook_secret": self.hook.as_ref().map(|hook| &hook.secret),
            "permissions": manifest.default_permissions, "events": manifest.default_events,
        });
        Reply::created(merged(self.app_json(self.app.id, &self.app.slug), registered))
    }
}
