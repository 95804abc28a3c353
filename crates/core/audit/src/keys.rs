//! Keys as text. Each kind has its own prefix, so that none can be mistaken for another.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use secrecy::SecretString;

/// Never quotes the input, which may be a private key that was pasted by mistake.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("expected `{0}:` and 32 bytes in base64, as `airlock audit keygen` writes it")]
    Form(&'static str),
    #[error("nothing can be encrypted to this key: make one with `airlock audit keygen`")]
    Unusable,
    #[error("the system gave no random bytes")]
    Random,
}

pub(crate) fn encode(kind: &str, bytes: &[u8]) -> String {
    format!("{kind}:{}", STANDARD.encode(bytes))
}

pub(crate) fn decode(kind: &'static str, text: &str) -> Result<[u8; 32], KeyError> {
    let encoded = text.trim().strip_prefix(kind).and_then(|rest| rest.strip_prefix(':'));
    let bytes = encoded.and_then(|encoded| STANDARD.decode(encoded).ok());
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or(KeyError::Form(kind))
}

pub(crate) fn generate(kind: &str) -> Result<SecretString, KeyError> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| KeyError::Random)?;
    Ok(encode(kind, &bytes).into())
}

/// Reads and writes a public key as the text of its `FromStr` and `Display`.
macro_rules! serde_as_text {
    ($key:ty) => {
        impl serde::Serialize for $key {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $key {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
