use airlock_audit::{DetailsKey, Event, KeyError, Recipient, Signer, SigningKey};
use secrecy::ExposeSecret as _;

use crate::{event, signing_key};

fn details_key() -> DetailsKey {
    DetailsKey::parse(&DetailsKey::generate().unwrap()).unwrap()
}

#[test]
fn details_open_with_one_key_on_one_event() {
    let (key, event) = (details_key(), event("ada"));
    let encrypted = key.recipient().encrypt(&event, b"private").unwrap();
    assert_eq!(key.decrypt(&event, &encrypted).unwrap(), b"private");
    assert_ne!(key.recipient().encrypt(&event, b"private").unwrap(), encrypted);
    assert_eq!(details_key().decrypt(&event, &encrypted), None);
    for other in [
        Event { writer: "airlock_publisher".into(), ..event.clone() },
        Event { outcome: "rejected".into(), ..event.clone() },
        Event { run: Some(1), ..event.clone() },
    ] {
        assert_eq!(key.decrypt(&other, &encrypted), None);
    }
    for length in 0..encrypted.len() {
        assert_eq!(key.decrypt(&event, &encrypted[..length]), None);
    }
}

#[test]
fn no_key_passes_for_another_kind() {
    let (recipient, signer) = (details_key().recipient(), signing_key().signer());
    assert_eq!(recipient.to_string().parse(), Ok(recipient.clone()));
    assert_eq!(signer.to_string().parse(), Ok(signer));
    assert!(signer.to_string().parse::<Recipient>().is_err());
    assert!(recipient.to_string().parse::<Signer>().is_err());

    let secret = DetailsKey::generate().unwrap();
    assert!(SigningKey::parse(&secret).is_err());
    assert_eq!(secret.expose_secret().parse::<Recipient>(), Err(KeyError::Form("x25519")));
    let zeros = format!("x25519:{}=", "A".repeat(43));
    assert_eq!(zeros.parse::<Recipient>(), Err(KeyError::Unusable));
}
