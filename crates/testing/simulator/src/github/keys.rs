//! The App's private keys, and the verification of its JWTs.

use std::sync::OnceLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::state::App;
use super::{Error, Result, Time};

/// The bytes that PKCS#8 puts before the PKCS#1 form of a 2048-bit RSA key.
const PKCS8_HEADER: usize = 26;
const MAX_LIFETIME_SECONDS: i64 = 600;

pub(crate) const UNDECODABLE: &str = "A JSON web token could not be decoded";
const BAD_ISSUER: &str = "'Issuer' claim ('iss') must be the App's id or client id";
const BAD_IAT: &str = "'Issued at' claim ('iat') must be an Integer representing the time that \
    the assertion was issued";
const EXPIRED: &str = "'Expiration time' claim ('exp') must be a numeric value representing the \
    future time at which the assertion expires";
const TOO_LONG: &str = "'Expiration time' claim ('exp') is too far in the future";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AppKey {
    pem: String,
    public: Vec<u8>,
}

impl AppKey {
    /// The private key as GitHub hands it out: PKCS#1 PEM.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    pub(crate) fn generate() -> Result<Self> {
        let pair = KeyPair::generate(KeySize::Rsa2048).map_err(|_| Error::Key)?;
        let pkcs8 = pair.as_der().map_err(|_| Error::Key)?;
        let pkcs1 = pkcs8.as_ref().get(PKCS8_HEADER..).ok_or(Error::Key)?;
        let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        let pem = pem::encode_config(&pem::Pem::new("RSA PRIVATE KEY", pkcs1), unix);
        Ok(Self { pem, public: pair.public_key().as_ref().to_vec() })
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let pkcs1 = pem::parse(text).map_err(|_| Error::Key)?;
        let pair = KeyPair::from_der(pkcs1.contents()).map_err(|_| Error::Key)?;
        Ok(Self { pem: text.to_owned(), public: pair.public_key().as_ref().to_vec() })
    }

    /// Generating is slow, so the simulators of one process all start with the same key.
    pub(crate) fn first() -> Result<Self> {
        static KEY: OnceLock<Option<AppKey>> = OnceLock::new();
        KEY.get_or_init(|| Self::generate().ok()).clone().ok_or(Error::Key)
    }

    fn signed(&self, message: &str, signature: &[u8]) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public);
        key.verify(message.as_bytes(), signature).is_ok()
    }
}

/// Accepts the App's JWT, or gives the message of the 401.
pub(crate) fn verify_jwt(jwt: &str, app: &App, now: Time) -> Result<(), &'static str> {
    let claims = signed_claims(jwt, &app.keys).ok_or(UNDECODABLE)?;
    let issuer = &claims["iss"];
    if *issuer != app.id && *issuer != app.id.to_string().as_str() && *issuer != app.client_id {
        return Err(BAD_ISSUER);
    }
    let now = now.timestamp();
    claims["iat"].as_i64().filter(|issued| *issued <= now).ok_or(BAD_IAT)?;
    let expires = claims["exp"].as_i64().filter(|expires| *expires > now).ok_or(EXPIRED)?;
    if expires > now + MAX_LIFETIME_SECONDS { Err(TOO_LONG) } else { Ok(()) }
}

fn signed_claims(jwt: &str, keys: &[AppKey]) -> Option<Value> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let json = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (message, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = message.split_once('.')?;
    let signature = decode(signature)?;
    let genuine = keys.iter().any(|key| key.signed(message, &signature));
    if genuine && json(header)?["alg"] == "RS256" { json(claims) } else { None }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system provides random bytes");
    bytes
}
