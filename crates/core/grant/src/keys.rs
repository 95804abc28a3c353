use std::fmt;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair as _};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jsonwebtoken::{DecodingKey, EncodingKey};
use secrecy::{ExposeSecret as _, SecretString};
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the grant key is not an Ed25519 private key in PKCS#8 PEM form")]
    Private,
    #[error("expected an Ed25519 public key: 32 bytes in base64, 44 characters")]
    Public,
}

/// The Ed25519 key with which gate signs grants.
#[derive(Clone)]
pub struct SigningKey {
    encoding: EncodingKey,
    public: PublicKey,
}

impl SigningKey {
    pub fn generate_pem() -> Result<SecretString, KeyError> {
        let der = Ed25519KeyPair::generate()
            .and_then(|pair| pair.to_pkcs8v1())
            .map_err(|_| KeyError::Private)?;
        Ok(pem::encode(&pem::Pem::new("PRIVATE KEY", der.as_ref())).into())
    }

    pub fn from_pem(text: &SecretString) -> Result<Self, KeyError> {
        let pem = pem::parse(text.expose_secret()).map_err(|_| KeyError::Private)?;
        let pair = Ed25519KeyPair::from_pkcs8(pem.contents()).map_err(|_| KeyError::Private)?;
        let public = pair.public_key().as_ref().try_into().map_err(|_| KeyError::Private)?;
        Ok(Self { encoding: EncodingKey::from_ed_der(pem.contents()), public: PublicKey(public) })
    }

    pub fn public_key(&self) -> PublicKey {
        self.public
    }

    pub(crate) fn encoding(&self) -> &EncodingKey {
        &self.encoding
    }
}

/// The public half of a [`SigningKey`], as listed in `grants.public_keys`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    pub(crate) fn decoding(&self) -> DecodingKey {
        DecodingKey::from_ed_der(&self.0)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        let bytes = STANDARD.decode(text).map_err(|_| KeyError::Public)?;
        bytes.try_into().map(Self).map_err(|_| KeyError::Public)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&STANDARD.encode(self.0))
    }
}
