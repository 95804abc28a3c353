//! The signed 13 kB webhook that floods are made of.

use airlock_config::{Role, Secret};
use airlock_simulator::github;
use anyhow::{Context as _, Result};
use bytes::Bytes;
use hmac::{Hmac, KeyInit as _, Mac as _};
use secrecy::{ExposeSecret as _, SecretString};
use sha2::Sha256;

use crate::prose::prose;
use crate::rig::Rig;

const BYTES: usize = 13_000;
/// How much of the padding is unique. GitHub's sample comments of this size are mostly URLs, and
/// LZ4 packs them into 2.7 to 3 kB. This one must not be easier.
const FRESH_BYTES: usize = 1_000;

/// A comment that asks for nothing, in a served repository: gate reads it, and records its decision.
#[derive(Clone)]
pub(crate) struct Delivery {
    pub(crate) body: Bytes,
    pub(crate) signature: String,
    pub(crate) secret: SecretString,
}

impl Delivery {
    pub(crate) const EVENT: &str = "issue_comment";

    pub(crate) async fn new(rig: &Rig) -> Result<Self> {
        let passer_by = rig.repo.add_user("bob", github::Role::Read);
        let issue = rig.repo.silently().open_issue(&passer_by, "A question", "");
        let comment = issue.comment(&passer_by, "I see this too.");
        rig.github.deliveries().await;
        let mut payload = rig.delivery_of(&comment).context("GitHub sent no webhook")?.payload();
        let lacking = BYTES.saturating_sub(payload.to_string().len());
        payload["issue"]["body"] =
            prose(0, FRESH_BYTES).chars().cycle().take(lacking).collect::<String>().into();

        let body = Bytes::from(payload.to_string());
        let secret = rig.stack.config().secrets(Role::Ingest).read(Secret::Webhook)?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes())?;
        let digest = hex::encode(mac.chain_update(&body).finalize().into_bytes());
        Ok(Self { body, signature: format!("sha256={digest}"), secret })
    }
}
