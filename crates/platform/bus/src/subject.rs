//! Every subject that the bus uses.
//!
//! | Subject | Carries |
//! |---|---|
//! | `rpc.open.<caller>.<id>.<service>.<method>` | a call's first frame, to any one replica |
//! | `rpc.up.<caller>.<id>.<service>` | the caller's later frames |
//! | `rpc.down.<caller>.<id>.<service>` | the server's frames |
//! | `rpc.ready.<id>.<service>` | a server's message to itself, once it has subscribed |
//!
//! A service's name has dots, but no pattern ends in `>`, so one service never matches another.

pub(crate) const ANY: &str = "*";
pub(crate) const QUEUE: &str = "servers";
const LONGEST_NAME: usize = 200;
const ID_DIGITS: usize = 32;

/// A name that cannot be part of a subject.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} cannot be a name on the bus: use ASCII letters, digits, `-` and `_`")]
pub struct InvalidName(String);

/// Checks the name of an identity or a method.
pub(crate) fn token(name: &str) -> Result<&str, InvalidName> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let valid = plain && (1..=LONGEST_NAME).contains(&name.len());
    if valid { Ok(name) } else { Err(InvalidName(name.to_owned())) }
}

/// Checks a service's full name, such as `package.v1.Service`.
pub(crate) fn service(name: &str) -> Result<&str, InvalidName> {
    let valid = name.len() <= LONGEST_NAME && name.split('.').all(|part| token(part).is_ok());
    if valid { Ok(name) } else { Err(InvalidName(name.to_owned())) }
}

pub(crate) fn random_id() -> String {
    format!("{:0ID_DIGITS$x}", rand::random::<u128>())
}

pub(crate) fn ready(id: &str, service: &str) -> String {
    format!("rpc.ready.{id}.{service}")
}

/// The parts of one call's subjects or, where some are [`ANY`], of a pattern.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    pub(crate) caller: String,
    pub(crate) id: String,
    pub(crate) service: String,
    pub(crate) method: String,
}

impl Address {
    pub(crate) fn pattern(caller: &str, service: &str, method: &str) -> Self {
        let [caller, id, service, method] = [caller, ANY, service, method].map(str::to_owned);
        Self { caller, id, service, method }
    }

    /// A new call to a gRPC path, `/<service>/<method>`.
    pub(crate) fn new_call(caller: &str, path: &str) -> Result<Self, InvalidName> {
        let parts = path.strip_prefix('/').and_then(|path| path.split_once('/'));
        let (name, method) = parts.ok_or_else(|| InvalidName(path.to_owned()))?;
        Ok(Self { id: random_id(), ..Self::pattern(caller, service(name)?, token(method)?) })
    }

    /// NATS lets a publisher put a wildcard in a subject, so every part is checked.
    pub(crate) fn from_open(subject: &str) -> Option<Self> {
        let (caller, rest) = subject.strip_prefix("rpc.open.")?.split_once('.')?;
        let (id, rest) = rest.split_once('.')?;
        let (name, method) = rest.rsplit_once('.')?;
        let parts = Self::pattern(token(caller).ok()?, service(name).ok()?, token(method).ok()?);
        let is_id = id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self { id: id.to_owned(), ..parts })
    }

    pub(crate) fn open(&self) -> String {
        format!("rpc.open.{}.{}.{}.{}", self.caller, self.id, self.service, self.method)
    }

    pub(crate) fn up(&self) -> String {
        format!("rpc.up.{}.{}.{}", self.caller, self.id, self.service)
    }

    pub(crate) fn down(&self) -> String {
        format!("rpc.down.{}.{}.{}", self.caller, self.id, self.service)
    }

    /// `<service>/<method>`.
    pub(crate) fn rpc(&self) -> String {
        format!("{}/{}", self.service, self.method)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_derive_the_same_address() {
        let call = Address::new_call("agent-loop", "/shop.v1.Till/Pay").unwrap();
        assert_eq!(Address::from_open(&call.open()), Some(call));
    }

    #[test]
    fn a_wildcard_is_no_part_of_a_call() {
        let call = Address::new_call("gate", "/shop.Till/Pay").unwrap();
        for part in ["gate", &call.id, "Till", "Pay"] {
            for wildcard in ["*", ">"] {
                assert_eq!(Address::from_open(&call.open().replace(part, wildcard)), None);
            }
        }
        for path in ["/shop.*/Pay", "/shop.Till/Pay.More", "/shop..Till/Pay", "/a b/Pay", "/Pay"] {
            assert!(Address::new_call("gate", path).is_err(), "{path}");
        }
    }
}
