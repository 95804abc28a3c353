//! Where a fetch sandbox may connect. The name is judged, then resolved once, and then each of its
//! addresses is judged. Private ranges pass, since company mirrors are there.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use airlock_config::HostPattern;
use url::Host;

pub(super) const HTTPS_PORT: u16 = 443;
const MAX_NAME_BYTES: usize = 253;

/// The services that clouds offer to their machines outside the link-local ranges: those of
/// Alibaba, Azure and Oracle.
const METADATA_V4: [Ipv4Addr; 3] = [
    Ipv4Addr::new(100, 100, 100, 200),
    Ipv4Addr::new(168, 63, 129, 16),
    Ipv4Addr::new(192, 0, 0, 192),
];
/// The first 32 bits of the same for AWS, Google, Oracle and Akamai.
const METADATA_V6: [[u16; 2]; 4] =
    [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1], [0xfd00, 0xa9fe]];

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("only HTTPS on port 443 is allowed, but for a registry in `[[registries]]`")]
    NotHttps,
    #[error("only a host's name is allowed, but for a registry in `[[registries]]`")]
    NotAName,
    #[error("it is not in `broker.hosts`")]
    NotListed,
    #[error("it leads to a loopback, link-local, metadata or other special address")]
    SpecialAddress,
    #[error(
        "one of Airlock's own servers is there; if a registry is too, list it in `[[registries]]`"
    )]
    OwnServer,
}

#[derive(Debug, Default)]
pub(super) struct Rule {
    pub(super) hosts: Option<Vec<HostPattern>>,
    pub(super) own_names: Vec<String>,
    pub(super) own_addresses: Vec<IpAddr>,
}

/// A name that may be resolved: in lower case, with no dot at its end. Only [`Rule::name`] builds one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Name(String);

/// Addresses that may be connected to. Only [`Rule::addresses`] builds them.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Addresses(Vec<SocketAddr>);

impl Name {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Addresses {
    pub(super) fn as_slice(&self) -> &[SocketAddr] {
        &self.0
    }
}

impl Rule {
    pub(super) fn name(&self, host: &str, port: u16) -> Result<Name, Refusal> {
        // The parser knows all the ways to write an address, such as `0x7f.1`.
        let Ok(Host::Domain(name)) = Host::parse(host.strip_suffix('.').unwrap_or(host)) else {
            return Err(Refusal::NotAName);
        };
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        if name.len() > MAX_NAME_BYTES || !name.split('.').all(is_label) {
            Err(Refusal::NotAName)
        } else if port != HTTPS_PORT {
            Err(Refusal::NotHttps)
        } else if name.rsplit('.').next() == Some("localhost") {
            Err(Refusal::SpecialAddress)
        } else if self.own_names.contains(&name) {
            Err(Refusal::OwnServer)
        } else if self.hosts.as_ref().is_some_and(|all| !all.iter().any(|it| it.matches(&name))) {
            Err(Refusal::NotListed)
        } else {
            Ok(Name(name))
        }
    }

    /// One forbidden address refuses them all: no honest name has such a mixture.
    pub(super) fn addresses(&self, resolved: &[IpAddr]) -> Result<Addresses, Refusal> {
        for address in resolved.iter().flat_map(|&address| forms(address)) {
            if is_special(address) {
                return Err(Refusal::SpecialAddress);
            } else if self.own_addresses.iter().any(|own| own.to_canonical() == address) {
                return Err(Refusal::OwnServer);
            }
        }
        Ok(Addresses(resolved.iter().map(|&address| (address, HTTPS_PORT).into()).collect()))
    }
}

/// An address, and the IPv4 address that a translator would take it for.
fn forms(address: IpAddr) -> impl Iterator<Item = IpAddr> {
    let inner = match address {
        IpAddr::V4(_) => None,
        IpAddr::V6(address) => embedded(address).map(IpAddr::V4),
    };
    inner.into_iter().chain([address])
}

fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let bytes = address.octets();
    let at = |places: [usize; 4]| Some(Ipv4Addr::from(places.map(|place| bytes[place])));
    match address.segments() {
        // NAT64 for local use, with a prefix of 48, 56 or 64 bits. The address skips the ninth
        // byte, and zeros follow it.
        [0x64, 0xff9b, 1, ..] if bytes[11..] == [0; 5] => at([6, 7, 9, 10]),
        [0x64, 0xff9b, 1, ..] if bytes[12..] == [0; 4] => at([7, 9, 10, 11]),
        [0x64, 0xff9b, 1, ..] if bytes[9] != 0 => at([9, 10, 11, 12]),
        // NAT64 with 96 bits, and the compatible, mapped and translated forms.
        [0x64, 0xff9b, ..] | [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0, 0, 0, 0, 0xffff, 0, ..] => {
            at([12, 13, 14, 15])
        }
        // 6to4.
        [0x2002, ..] => at([2, 3, 4, 5]),
        _ => None,
    }
}

fn is_special(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // "This network", and multicast with all above it.
            matches!(address.octets(), [0 | 224.., ..])
                || address.is_loopback()
                || address.is_link_local()
                || METADATA_V4.contains(&address)
        }
        IpAddr::V6(address) => {
            let [first, second, ..] = address.segments();
            let is_teredo = [first, second] == [0x2001, 0];
            address.is_unspecified()
                || address.is_loopback()
                || address.is_multicast()
                || address.is_unicast_link_local()
                || is_teredo
                || METADATA_V6.contains(&[first, second])
        }
    }
}

#[cfg(test)]
mod tests;
