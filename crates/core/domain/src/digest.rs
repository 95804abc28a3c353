use sha2::{Digest as _, Sha256};

use crate::{checked_string, is_lower_hex};

checked_string!(
    /// A SHA-256 digest in lower-case hexadecimal.
    Digest,
    "a SHA-256 digest (64 hexadecimal digits)",
    |text| text.len() == 64 && is_lower_hex(text)
);

impl Digest {
    /// The length of [`Digest::code`]. At 64 bits, other content with the same code is out of reach
    /// for the life of an approval.
    pub const CODE_LEN: usize = 16;

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// Digests several fields. Each carries its length, so bytes cannot move between neighbours.
    pub fn of_fields<F: AsRef<[u8]>>(fields: impl IntoIterator<Item = F>) -> Self {
        let mut hash = Sha256::new();
        for field in fields {
            let field = field.as_ref();
            hash.update((field.len() as u64).to_be_bytes());
            hash.update(field);
        }
        Self(hex::encode(hash.finalize()))
    }

    /// The short form that a person types to approve the digested content.
    pub fn code(&self) -> &str {
        &self.0[..Self::CODE_LEN]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_boundaries_matter() {
        assert_ne!(Digest::of_fields(["ab", "c"]), Digest::of_fields(["a", "bc"]));
        assert_eq!(Digest::of_fields(["ab", "c"]), Digest::of_fields(["ab", "c"]));
    }

    #[test]
    fn matches_the_published_vector() {
        assert_eq!(Digest::of("abc").code(), "ba7816bf8f01cfea");
    }
}
