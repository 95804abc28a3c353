//! A seal is an Ed25519 signature that covers a batch of records by signing the last one's hash.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair as _, UnparsedPublicKey};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret as _, SecretString};
use serde::{Deserialize, Serialize};

use crate::Head;
use crate::keys::{self, KeyError};

const PUBLIC: &str = "ed25519";
const SECRET: &str = "ed25519-secret";

/// The private key with which gate signs seals.
pub struct SigningKey {
    pair: Ed25519KeyPair,
    signer: Signer,
}

impl SigningKey {
    pub fn generate() -> Result<SecretString, KeyError> {
        keys::generate(SECRET)
    }

    pub fn parse(text: &SecretString) -> Result<Self, KeyError> {
        let seed = keys::decode(SECRET, text.expose_secret())?;
        let pair =
            Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| KeyError::Form(SECRET))?;
        let public = pair.public_key().as_ref().try_into().map_err(|_| KeyError::Form(SECRET))?;
        Ok(Self { pair, signer: Signer(public) })
    }

    pub fn signer(&self) -> Signer {
        self.signer
    }

    /// Signs the records from number `first` to `head`.
    pub fn seal(&self, first: u64, head: Head) -> Seal {
        let signature = STANDARD.encode(self.pair.sign(signed_text(first, &head).as_bytes()));
        Seal { first, head, key: self.signer, signature }
    }
}

/// The public half of a [`SigningKey`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signer([u8; 32]);

impl FromStr for Signer {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        keys::decode(PUBLIC, text).map(Self)
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&keys::encode(PUBLIC, &self.0))
    }
}

keys::serde_as_text!(Signer);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    /// The number of the batch's first record.
    pub first: u64,
    pub head: Head,
    pub key: Signer,
    /// In base64.
    pub signature: String,
}

impl Seal {
    pub(crate) fn has_valid_signature(&self) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.key.0);
        let signed_text = signed_text(self.first, &self.head);
        let signature = STANDARD.decode(&self.signature);
        signature.is_ok_and(|signature| key.verify(signed_text.as_bytes(), &signature).is_ok())
    }
}

fn signed_text(first: u64, head: &Head) -> String {
    format!("airlock-audit-1 seal {first} {head}")
}
