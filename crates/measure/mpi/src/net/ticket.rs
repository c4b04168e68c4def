//! What a rank needs to find its head, and to be believed.

use std::io;
use std::net::IpAddr;

use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;

/// A variable, because other users can read a command line.
pub const TICKET: &str = "EAVES_MPIRUN";

pub const WORD_BYTES: usize = 32;

#[derive(Debug, PartialEq)]
pub struct Ticket {
    pub version: String,
    pub greeting: String,
    pub answer: String,
    pub port: u16,
    pub addresses: Vec<String>,
}

impl Ticket {
    pub fn new(port: u16, addresses: Vec<String>) -> io::Result<Self> {
        let word = || {
            let mut bytes = [0; WORD_BYTES / 2];
            getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
            io::Result::Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
        };
        Ok(Self {
            version: super::VERSION.into(),
            greeting: word()?,
            answer: word()?,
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

/// Those of this host's interfaces that are up. A link-local IPv6 address means nothing elsewhere.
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
        fn a_ticket_survives_the_environment(port: u16, addresses in prop::collection::vec(any::<IpAddr>(), 1..4)) {
            let ticket = Ticket::new(port, addresses.iter().map(IpAddr::to_string).collect()).unwrap();
            prop_assert_ne!(&ticket.greeting, &ticket.answer);
            prop_assert_eq!(Ticket::parse(&ticket.text()), Some(ticket));
        }
    }
}
