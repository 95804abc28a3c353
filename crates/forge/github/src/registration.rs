//! Setting the App up: its registration, its webhook, and the ids behind names.

use airlock_domain::RepoId;
use airlock_forge::{Account, Result, optional};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::http::{Request, Transport, segment};
use crate::{App, AppInfo, Installation, Settings, wire};

/// A new App, with the secrets that GitHub shows only this once.
#[derive(Deserialize)]
pub struct Registered {
    #[serde(flatten)]
    pub app: AppInfo,
    pub pem: SecretString,
    pub webhook_secret: Option<SecretString>,
}

/// Ends the manifest flow. There is no App yet, so its id and key in `settings` are not used.
pub async fn register(settings: &Settings, code: &str) -> Result<Registered> {
    settings.check()?;
    let request = Request::post(format!("app-manifests/{}/conversions", segment(code)));
    Transport::new(settings, None)?.send_once(&request, None).await?.accepted()?.json()
}

/// Where GitHub sends the App's events.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Webhook {
    pub url: String,
    /// GitHub shows it masked.
    secret: Option<String>,
    /// A number or a text.
    insecure_ssl: serde_json::Value,
}

impl Webhook {
    pub fn is_signed(&self) -> bool {
        self.secret.as_ref().is_some_and(|secret| !secret.is_empty())
    }

    pub fn verifies_tls(&self) -> bool {
        self.insecure_ssl != "1" && self.insecure_ssl != 1
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct FoundRepo {
    #[serde(deserialize_with = "wire::repo_id")]
    pub id: RepoId,
    pub full_name: String,
}

impl App {
    /// `None` if the App has no webhook.
    pub async fn webhook(&self) -> Result<Option<Webhook>> {
        let reply = optional(self.send_as_app(&Request::get("app/hook/config")).await)?;
        let webhook = reply.map(|reply| reply.json::<Webhook>()).transpose()?;
        Ok(webhook.filter(|webhook| !webhook.url.is_empty()))
    }

    /// `None` if nobody has this login. The lookup takes a token, which is minted for `via`.
    pub async fn find_account(&self, via: RepoId, login: &str) -> Result<Option<Account>> {
        optional(self.client(via).account_at(format!("users/{}", segment(login))).await)
    }

    /// `None` if there is no such repository, or the App is not installed on it.
    pub async fn find_repo(&self, owner: &str, name: &str) -> Result<Option<FoundRepo>> {
        #[derive(Deserialize)]
        struct Minted {
            token: SecretString,
            repositories: Vec<FoundRepo>,
        }

        let path = format!("repos/{}/{}/installation", segment(owner), segment(name));
        let Some(reply) = optional(self.send_as_app(&Request::get(path)).await)? else {
            return Ok(None);
        };
        // A private repository's id shows only to a token, and in the answer that mints one.
        let path = format!("app/installations/{}/access_tokens", reply.json::<Installation>()?.id);
        let scope = json!({"repositories": [name], "permissions": {"metadata": "read"}});
        let minted: Minted = self.send_as_app(&Request::post(path).json(scope)).await?.json()?;
        // Should this fail, a token that reads only metadata lapses within the hour.
        _ = self
            .0
            .http
            .send_once(&Request::delete("installation/token"), Some(&minted.token))
            .await;
        Ok(minted.repositories.into_iter().next())
    }
}
