use std::path::Path;

use airlock_config::{Role, Secret};
use airlock_local::{Options, Stack};
use hmac::{Hmac, KeyInit as _, Mac as _};
use reqwest::RequestBuilder;

/// The secret of the example in GitHub's documentation.
pub(crate) const SECRET: &str = "It's a Secret to Everybody";

pub(crate) struct Harness {
    pub(crate) stack: Stack,
    client: reqwest::Client,
    _folder: tempfile::TempDir,
}

impl Harness {
    pub(crate) async fn start() -> Self {
        airlock_runtime::prepare_process().unwrap();
        let folder = airlock_local::scratch_folder().unwrap();
        let options = Options {
            programs: Path::new(env!("CARGO_BIN_EXE_airlock-ingest")).parent().map(Into::into),
            cluster_cache: Some(env!("CARGO_TARGET_TMPDIR").into()),
            ..Options::default()
        };
        let mut stack = Stack::prepare(folder.path(), options, toml::Table::new()).await.unwrap();
        stack.config().secrets(Role::Ingest).write(Secret::Webhook, &SECRET.into()).unwrap();
        stack.start(&[Role::Ingest]).await.unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { stack, client, _folder: folder }
    }

    /// A good delivery, but for `changed` headers. An empty value leaves the header out.
    pub(crate) fn request(
        &self,
        guid: &str,
        body: &str,
        changed: &[(&str, &str)],
    ) -> RequestBuilder {
        let signature = sign(SECRET, body);
        let usual = [
            ("content-type", "application/json"),
            ("x-github-delivery", guid),
            ("x-github-event", "issue_comment"),
            ("x-hub-signature-256", &signature),
        ];
        let kept = usual.iter().filter(|(name, _)| changed.iter().all(|(other, _)| other != name));
        let request = self.client.post(self.stack.webhook_url().unwrap()).body(body.to_owned());
        kept.chain(changed)
            .filter(|(_, value)| !value.is_empty())
            .fold(request, |request, (name, value)| request.header(*name, *value))
    }

    pub(crate) async fn post(&self, guid: &str, body: &str, changed: &[(&str, &str)]) -> u16 {
        self.request(guid, body, changed).send().await.unwrap().status().as_u16()
    }

    /// Each delivery's GUID and body.
    pub(crate) async fn stored(&self) -> Vec<(String, String)> {
        let rows =
            sqlx::query_as("select guid, convert_from(body, 'UTF8') from deliveries order by id");
        rows.fetch_all(self.stack.pool()).await.unwrap()
    }
}

pub(crate) fn sign(secret: &str, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}
