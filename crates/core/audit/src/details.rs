//! A record's details are encrypted to the operator with HPKE (RFC 9180), and bound to the
//! record's unencrypted fields, so that they cannot be moved to another record.

use std::fmt;
use std::str::FromStr;

use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as X25519;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable as _};
use secrecy::{ExposeSecret as _, SecretString};

use crate::Event;
use crate::keys::{self, KeyError};

const PUBLIC: &str = "x25519";
const SECRET: &str = "x25519-secret";
const INFO: &[u8] = b"airlock-audit-1 details";
const ENCAPSULATED_KEY_BYTES: usize = 32;

/// The operator's private key, which decrypts details.
pub struct DetailsKey(<X25519 as Kem>::PrivateKey);

impl DetailsKey {
    pub fn generate() -> Result<SecretString, KeyError> {
        keys::generate(SECRET)
    }

    pub fn parse(text: &SecretString) -> Result<Self, KeyError> {
        let bytes = keys::decode(SECRET, text.expose_secret())?;
        Deserializable::from_bytes(&bytes).map(Self).map_err(|_| KeyError::Form(SECRET))
    }

    pub fn recipient(&self) -> Recipient {
        Recipient(X25519::sk_to_pk(&self.0))
    }

    /// `None` unless `encrypted` was made for this key and this event.
    pub fn decrypt(&self, event: &Event, encrypted: &[u8]) -> Option<Vec<u8>> {
        let (encapsulated, ciphertext) = encrypted.split_at_checked(ENCAPSULATED_KEY_BYTES)?;
        hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, X25519>(
            &OpModeR::Base,
            &self.0,
            &Deserializable::from_bytes(encapsulated).ok()?,
            INFO,
            ciphertext,
            event.digest().as_str().as_bytes(),
        )
        .ok()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot encrypt the details of an audit record: {0}")]
pub struct EncryptError(hpke::HpkeError);

/// The public half of a [`DetailsKey`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recipient(<X25519 as Kem>::PublicKey);

impl Recipient {
    pub fn encrypt(&self, event: &Event, details: &[u8]) -> Result<Vec<u8>, EncryptError> {
        self.encrypt_bound_to(event.digest().as_str().as_bytes(), details)
    }

    fn encrypt_bound_to(&self, context: &[u8], details: &[u8]) -> Result<Vec<u8>, EncryptError> {
        let sealed = hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, X25519>(
            &OpModeS::Base,
            &self.0,
            INFO,
            details,
            context,
        );
        let (encapsulated, ciphertext) = sealed.map_err(EncryptError)?;
        Ok([&encapsulated.to_bytes()[..], &ciphertext].concat())
    }
}

impl FromStr for Recipient {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let key = Deserializable::from_bytes(&keys::decode(PUBLIC, text)?);
        let recipient = Self(key.map_err(|_| KeyError::Form(PUBLIC))?);
        // A low-order point, such as all zeros, would fail every audit write, and so every action.
        recipient.encrypt_bound_to(&[], &[]).map_err(|_| KeyError::Unusable)?;
        Ok(recipient)
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&keys::encode(PUBLIC, &self.0.to_bytes()))
    }
}

keys::serde_as_text!(Recipient);
