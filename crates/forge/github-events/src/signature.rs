//! GitHub's HMAC over the raw bytes of a body. The headers are not signed.

use hmac::{Hmac, KeyInit as _, Mac as _};
use sha2::Sha256;

pub struct Signature([u8; 32]);

impl Signature {
    /// Reads the value of the [signature header](crate::SIGNATURE_HEADER).
    pub fn parse(header: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(header.strip_prefix("sha256=")?, &mut bytes).ok()?;
        Some(Self(bytes))
    }

    /// Compares in constant time.
    pub fn matches(&self, secret: &[u8], body: &[u8]) -> bool {
        Hmac::<Sha256>::new_from_slice(secret)
            .is_ok_and(|mac| mac.chain_update(body).verify_slice(&self.0).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the example in GitHub's documentation.
    const DIGEST: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    #[test]
    fn a_signature_binds_the_secret_and_the_body() {
        let signature = Signature::parse(&format!("sha256={DIGEST}")).unwrap();
        assert!(signature.matches(b"It's a Secret to Everybody", b"Hello, World!"));
        assert!(!signature.matches(b"It's a Secret to Everybody", b"Hello, World?"));
        assert!(!signature.matches(b"Another secret", b"Hello, World!"));
    }

    #[test]
    fn only_a_whole_sha256_digest_is_a_signature() {
        for header in [DIGEST.to_owned(), format!("sha1={DIGEST}"), "sha256=7571".to_owned()] {
            assert!(Signature::parse(&header).is_none(), "{header}");
        }
    }
}
