//! Who may serve and call what, written as the `authorization` block of a nats-server file.

use std::collections::{BTreeSet, HashSet};

use nkeys::{KeyPair, KeyPairType};
use secrecy::SecretString;

use crate::subject::{self, ANY, Address, InvalidName};

/// A new nkey. The public half goes in the access list, and the seed to its owner alone.
#[derive(Clone, Debug)]
pub struct Key {
    pub public: String,
    pub seed: SecretString,
}

impl Key {
    pub fn generate() -> Result<Self, Error> {
        let pair = KeyPair::new_user();
        let seed = pair.seed().map_err(|error| Error::Generate(error.to_string()))?;
        Ok(Self { public: pair.public_key(), seed: seed.into() })
    }
}

/// One user of the bus, and all that it may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    name: String,
    public_key: String,
    serves: BTreeSet<String>,
    calls: BTreeSet<(String, String)>,
}

impl Identity {
    /// An identity that may connect, and nothing more.
    pub fn new(name: impl Into<String>, public_key: impl Into<String>) -> Self {
        let (name, public_key) = (name.into(), public_key.into());
        Self { name, public_key, serves: BTreeSet::new(), calls: BTreeSet::new() }
    }

    /// `service` is a full gRPC name, such as `package.v1.Service`.
    pub fn serves(mut self, service: &str) -> Self {
        self.serves.insert(service.to_owned());
        self
    }

    /// Methods are named as in the `.proto` file, such as `GetThing`.
    pub fn calls(mut self, service: &str, methods: impl IntoIterator<Item: Into<String>>) -> Self {
        self.calls.extend(methods.into_iter().map(|method| (service.to_owned(), method.into())));
        self
    }

    fn check(&self) -> Result<(), Error> {
        subject::token(&self.name)?;
        for service in &self.serves {
            subject::service(service)?;
        }
        for (service, method) in &self.calls {
            subject::service(service)?;
            subject::token(method)?;
        }
        let is_user_key = KeyPair::from_public_key(&self.public_key).is_ok_and(|key| {
            key.key_pair_type() == KeyPairType::User && key.public_key() == self.public_key
        });
        if is_user_key { Ok(()) } else { Err(Error::PublicKey(self.name.clone())) }
    }

    /// The subjects that it may publish to, and those that it may subscribe to.
    fn subjects(&self, everyone: &[Self]) -> [BTreeSet<String>; 2] {
        let [mut publish, mut subscribe] = [BTreeSet::new(), BTreeSet::new()];
        for (service, method) in &self.calls {
            let calls = Address::pattern(&self.name, service, method);
            publish.extend([calls.open(), calls.up()]);
            subscribe.insert(calls.down());
        }
        for service in &self.serves {
            let calls = Address::pattern(ANY, service, ANY);
            publish.insert(subject::ready(ANY, service));
            subscribe.extend([subject::ready(ANY, service), calls.open(), calls.up()]);
            let callers = everyone
                .iter()
                .filter(|other| other.calls.iter().any(|(called, _)| called == service));
            publish.extend(callers.map(|other| Address::pattern(&other.name, service, ANY).down()));
        }
        [publish, subscribe]
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the access list is empty, which NATS would take as open to everyone")]
    Empty,
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error("the key of {0} is not a public user nkey, which is 56 characters and begins with U")]
    PublicKey(String),
    #[error("{identity} has the same {what} as another identity: give each its own")]
    Shared { identity: String, what: &'static str },
    #[error("cannot generate an nkey: {0}")]
    Generate(String),
}

/// The `authorization` block that allows these identities what they list, and nothing else.
pub fn render(identities: &[Identity]) -> Result<String, Error> {
    check(identities)?;
    let mut block = String::from("authorization {\n  users = [\n");
    for identity in identities {
        let Identity { name, public_key, .. } = identity;
        let [publish, subscribe] = identity.subjects(identities).map(|subjects| rule(&subjects));
        block += &format!("    # {name}\n    {{\n      nkey: \"{public_key}\"\n");
        block += &format!("      permissions: {{\n        publish: {publish}\n");
        block += &format!("        subscribe: {subscribe}\n      }}\n    }}\n");
    }
    Ok(block + "  ]\n}\n")
}

fn rule(subjects: &BTreeSet<String>) -> String {
    if subjects.is_empty() {
        // NATS takes an empty allow list as no restriction at all.
        return r#"{ deny: [">"] }"#.to_owned();
    }
    let lines: String =
        subjects.iter().map(|subject| format!("          \"{subject}\"\n")).collect();
    format!("{{ allow: [\n{lines}        ] }}")
}

fn check(identities: &[Identity]) -> Result<(), Error> {
    if identities.is_empty() {
        return Err(Error::Empty);
    }
    // Two identities that served one service could read each other's calls.
    let mut taken = HashSet::new();
    for identity in identities {
        identity.check()?;
        let services = identity.serves.iter().map(|service| ("service", service));
        for (what, value) in
            services.chain([("name", &identity.name), ("key", &identity.public_key)])
        {
            if !taken.insert((what, value)) {
                return Err(Error::Shared { identity: identity.name.clone(), what });
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn identity(name: &str) -> Identity {
        Identity::new(name, Key::generate().unwrap().public)
    }

    #[test]
    fn lists_that_would_grant_too_much_are_refused() {
        let till = || identity("till").serves("shop.Till");
        let twin = till();
        for list in [
            vec![],
            vec![identity("*")],
            vec![identity("a.b")],
            vec![identity("a\n}")],
            vec![identity("a").serves("shop.>")],
            vec![identity("a").calls("shop.Till", ["*"])],
            vec![identity("a"), identity("a")],
            vec![till(), identity("b").serves("shop.Till")],
            vec![Identity::new("b", &twin.public_key), twin],
            vec![Identity::new("a", KeyPair::new_account().public_key())],
        ] {
            assert!(render(&list).is_err(), "{list:?}");
        }
        assert!(render(&[till(), identity("b").calls("shop.Till", ["Pay"])]).is_ok());
    }

    #[test]
    fn a_seed_given_as_a_public_key_is_refused_and_not_repeated() {
        let seed = Key::generate().unwrap().seed;
        let error = render(&[Identity::new("a", seed.expose_secret())]).unwrap_err();
        assert!(!format!("{error} {error:?}").contains(seed.expose_secret()));
    }
}
