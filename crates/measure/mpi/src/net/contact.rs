//! What an agent needs to find the coordinator, and for the two to authenticate each other.

use std::io;
use std::net::IpAddr;

use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;

/// The variable that holds the contact. It is not an argument, because other users can read a
/// command line.
pub const CONTACT_VARIABLE: &str = "EAVES_MPIRUN";

pub const TOKEN_BYTES: usize = 32;

#[derive(Debug, PartialEq)]
pub struct Contact {
    pub version: String,
    /// The token that the coordinator sends.
    pub greeting: String,
    /// The token with which an agent answers.
    pub answer: String,
    pub port: u16,
    pub addresses: Vec<String>,
}

impl Contact {
    pub fn new(port: u16, addresses: Vec<String>) -> io::Result<Self> {
        let token = || {
            let mut bytes = [0; TOKEN_BYTES / 2];
            getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
            io::Result::Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
        };
        Ok(Self {
            version: super::message::VERSION.into(),
            greeting: token()?,
            answer: token()?,
            port,
            addresses,
        })
    }

    pub fn text(&self) -> String {
        let Self { version, greeting, answer, port, addresses } = self;
        format!("{version}+{greeting}+{answer}+{port}+{}", addresses.join("+"))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('+').map(str::to_owned);
        let (version, greeting, answer) = (parts.next()?, parts.next()?, parts.next()?);
        Some(Self {
            version,
            greeting,
            answer,
            port: parts.next()?.parse().ok()?,
            addresses: parts.collect(),
        })
    }
}

/// The addresses of this host's interfaces that are up. Link-local IPv6 addresses are left out,
/// because other hosts cannot use them.
pub fn own_addresses(with_ipv6: bool) -> io::Result<Vec<String>> {
    let up = getifaddrs()?.filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP));
    let addresses = up.filter_map(|interface| {
        let address = interface.address?;
        let six = || {
            address
                .as_sockaddr_in6()
                .map(|six| six.ip())
                .filter(|ip| with_ipv6 && !ip.is_unicast_link_local())
        };
        address.as_sockaddr_in().map(|four| IpAddr::V4(four.ip())).or_else(|| six().map(IpAddr::V6))
    });
    let others: Vec<String> = addresses
        .filter(|address| !address.is_loopback())
        .map(|address| address.to_string())
        .collect();
    Ok(if others.is_empty() { vec!["127.0.0.1".into()] } else { others })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn the_contact_survives_the_environment(port: u16, addresses in prop::collection::vec(any::<IpAddr>(), 1..4)) {
            let contact = Contact::new(port, addresses.iter().map(IpAddr::to_string).collect()).unwrap();
            prop_assert_ne!(&contact.greeting, &contact.answer);
            prop_assert_eq!(Contact::parse(&contact.text()), Some(contact));
        }
    }
}
