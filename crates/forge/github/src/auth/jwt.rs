use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use airlock_forge::{Error, Result};
use chrono::Utc;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::SecretString;
use serde_json::json;

use crate::http::{Meter, Reply, Request, Transport};
use crate::{Settings, lock};

// GitHub rejects an `iat` in its future and an `exp` over ten minutes ahead. A minute's margin at
// each end allows for clock skew.
const BACKDATE_SECONDS: i64 = 60;
const LIFETIME_SECONDS: i64 = 540;
const MAX_KEY_BYTES: u64 = 64 << 10;

/// Makes calls as the App itself.
pub(crate) struct Signer {
    app_id: u64,
    key_file: PathBuf,
    /// The key to fall back on while the file is half written, or holds one that GitHub rejects.
    last_good: Mutex<EncodingKey>,
    /// Seconds by which GitHub's clock is ahead of ours.
    clock_offset: AtomicI64,
}

impl Signer {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            app_id: settings.app_id,
            key_file: settings.key_file.clone(),
            last_good: Mutex::new(read_key(&settings.key_file)?),
            clock_offset: AtomicI64::new(0),
        })
    }

    /// Sends `request` with the key that is in the file now. Such calls are rare enough to read the
    /// file each time.
    pub(crate) async fn send(&self, http: &Transport, request: &Request) -> Result<Reply> {
        let last_good = lock(&self.last_good).clone();
        match read_key(&self.key_file) {
            Ok(key) if key.as_bytes() == last_good.as_bytes() => {}
            Ok(key) => match self.send_with(&key, http, request).await {
                Err(Error::Unauthorized { reason: why, .. }) => {
                    tracing::warn!(why, "GitHub rejects the new App key; using the previous one");
                }
                Ok(reply) => {
                    tracing::info!("The new App key is in use");
                    *lock(&self.last_good) = key;
                    return Ok(reply);
                }
                failed => return failed,
            },
            Err(error) => tracing::warn!(%error, "Using the previous App key"),
        }
        self.send_with(&last_good, http, request).await
    }

    async fn send_with(
        &self,
        key: &EncodingKey,
        http: &Transport,
        request: &Request,
    ) -> Result<Reply> {
        let reply = http.send(request, &self.sign(key)?, Meter::App).await?;
        let offset = (reply.date() - Utc::now()).num_seconds();
        match reply.accepted() {
            Err(Error::Unauthorized { reason: why, .. })
                if why.contains("('exp')") || why.contains("('iat')") =>
            {
                tracing::warn!(
                    offset,
                    "This machine's clock differs from GitHub's; allowing for it"
                );
                self.clock_offset.store(offset, Ordering::Relaxed);
                http.send(request, &self.sign(key)?, Meter::App).await?.accepted()
            }
            outcome => outcome,
        }
    }

    fn sign(&self, key: &EncodingKey) -> Result<SecretString> {
        let now = Utc::now().timestamp() + self.clock_offset.load(Ordering::Relaxed);
        let claims = json!({
            "iss": self.app_id.to_string(),
            "iat": now - BACKDATE_SECONDS,
            "exp": now + LIFETIME_SECONDS,
        });
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key);
        jwt.map(SecretString::from).map_err(|error| Error::local("sign as the App", error))
    }
}

fn read_key(path: &Path) -> Result<EncodingKey> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::Settings(format!("The App's key file {} is unusable: {cause}", path.display()))
    };
    let mut pem = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_KEY_BYTES).read_to_end(&mut pem))
        .map_err(|error| unusable(&error))?;
    // Parsing alone would let a public key through.
    let can_sign = |key: &EncodingKey| {
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &json!({}), key).is_ok()
    };
    EncodingKey::from_rsa_pem(&pem).ok().filter(can_sign).ok_or_else(|| {
        unusable(&"it must hold the whole RSA private key from the App's settings page, as PEM")
    })
}
