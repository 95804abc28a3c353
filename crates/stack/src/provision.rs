//! Making the secrets that Airlock can make for itself. The App's key and the model's come from
//! elsewhere.

use std::path::Path;

use airlock_audit::{DetailsKey, Recipient, Signer};
use airlock_bus::access::{self, Key};
use airlock_config::{Role, Secret, Secrets};
use airlock_grant::{PublicKey, SigningKey};
use anyhow::{Context as _, Result};
use secrecy::{ExposeSecret as _, SecretString};

/// The public side of a folder of secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provisioned {
    /// For `grants.public_keys`.
    pub grant_key: PublicKey,
    pub audit: AuditKeys,
    /// The `authorization` block of nats-server's configuration.
    pub nats_access: String,
}

/// For the `[audit]` table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditKeys {
    pub encrypt_to: Recipient,
    pub signer: Signer,
}

/// Creates what is missing under `root`, and changes nothing that is there.
pub fn secrets(root: &Path) -> Result<Provisioned> {
    let mut identities = Vec::new();
    for role in Role::ALL {
        let secrets = Secrets::new(root, role);
        let seed = ensure(&secrets, Secret::NatsSeed, || Ok(Key::generate()?.seed))?;
        let pair = nkeys::KeyPair::from_seed(seed.expose_secret())
            .with_context(|| damaged(&secrets, Secret::NatsSeed))?;
        identities.push(airlock_service::access::identity(role, &pair.public_key()));
        if role.database_user().is_some() {
            ensure(&secrets, Secret::PostgresPassword, password)?;
        }
    }
    ensure(&Secrets::new(root, Role::Ingest), Secret::Webhook, password)?;
    let gate = Secrets::new(root, Role::Gate);
    let pem = ensure(&gate, Secret::GrantKey, || Ok(SigningKey::generate_pem()?))?;
    let key = SigningKey::from_pem(&pem).with_context(|| damaged(&gate, Secret::GrantKey))?;
    Ok(Provisioned {
        grant_key: key.public_key(),
        audit: audit_keys(root)?,
        nats_access: access::render(&identities)?,
    })
}

/// The part of [`secrets`] that the audit log needs.
pub fn audit_keys(root: &Path) -> Result<AuditKeys> {
    let (operator, secret) = (Secrets::new(root, Role::Operator), Secret::AuditDetailsKey);
    let text = ensure(&operator, secret, || Ok(DetailsKey::generate()?))?;
    let details = DetailsKey::parse(&text).with_context(|| damaged(&operator, secret))?;

    let (gate, secret) = (Secrets::new(root, Role::Gate), Secret::AuditSigningKey);
    let text = ensure(&gate, secret, || Ok(airlock_audit::SigningKey::generate()?))?;
    let signing =
        airlock_audit::SigningKey::parse(&text).with_context(|| damaged(&gate, secret))?;
    Ok(AuditKeys { encrypt_to: details.recipient(), signer: signing.signer() })
}

fn ensure(
    secrets: &Secrets,
    secret: Secret,
    generate: impl FnOnce() -> Result<SecretString>,
) -> Result<SecretString> {
    if secrets.read_optional(secret)?.is_none() {
        secrets.write(secret, &generate()?)?;
    }
    Ok(secrets.read(secret)?)
}

fn password() -> Result<SecretString> {
    Ok(hex::encode(rand::random::<[u8; 32]>()).into())
}

fn damaged(secrets: &Secrets, secret: Secret) -> String {
    format!(
        "{} is damaged: restore it, or remove it to get a new one",
        secrets.path(secret).display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_run_fills_gaps_and_overwrites_nothing() {
        let root = tempfile::tempdir().unwrap();
        let (ingest, gate) =
            (Secrets::new(root.path(), Role::Ingest), Secrets::new(root.path(), Role::Gate));
        ingest.write(Secret::Webhook, &"chosen".into()).unwrap();
        let first = secrets(root.path()).unwrap();
        std::fs::remove_file(gate.path(Secret::PostgresPassword)).unwrap();
        assert_eq!(secrets(root.path()).unwrap(), first);
        assert_eq!(ingest.read(Secret::Webhook).unwrap().expose_secret(), "chosen");
        assert!(gate.read(Secret::PostgresPassword).is_ok());
        assert!(
            !Secrets::new(root.path(), Role::AgentLoop).path(Secret::PostgresPassword).exists()
        );

        gate.write(Secret::GrantKey, &"half a key".into()).unwrap();
        assert!(secrets(root.path()).unwrap_err().to_string().contains("grant.pem is damaged"));
    }
}
