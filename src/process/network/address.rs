//! Where a command wants to connect, and what kind of place that is.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

pub const LOOPBACKS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// A scheme, a host and a port, in one spelling, so that a rule cannot be dodged by another.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination(Url);

impl Destination {
    pub(super) fn of(url: &Url) -> Option<Self> {
        let host = match url.host()? {
            Host::Domain(name) => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
                if name.len() > 254 || !name.chars().all(is_plain) {
                    return None;
                }
                name.trim_end_matches('.').to_owned()
            }
            Host::Ipv4(address) => address.to_string(),
            Host::Ipv6(address) => spelled(address.into()),
        };
        Self::new(url.scheme(), &host, url.port_or_known_default()?)
    }

    fn new(scheme: &str, host: &str, port: u16) -> Option<Self> {
        Url::parse(&format!("{scheme}://{host}:{port}/"))
            .ok()
            .map(Self)
    }

    #[cfg(target_os = "linux")]
    pub(super) fn service(port: u16) -> Option<Self> {
        Self::new("http", "localhost", port)
    }

    pub(super) fn at(&self, address: IpAddr) -> Option<Self> {
        Self::new(self.0.scheme(), &spelled(address), self.port())
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(super) fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or_default()
    }

    /// `None` for a name.
    pub(super) fn address(&self) -> Option<IpAddr> {
        self.host().trim_matches(['[', ']']).parse().ok()
    }

    pub fn is_localhost(&self) -> bool {
        match self.address() {
            Some(address) => address.is_loopback() || address.is_unspecified(),
            None => self.host().rsplit('.').next() == Some("localhost"),
        }
    }
}

/// What one answer of the user's covers: a host, or one port of this machine.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_localhost() {
            write!(f, "localhost:{}", self.port())
        } else {
            f.write_str(self.host())
        }
    }
}

fn spelled(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    }
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved = matches!(
                address.octets(),
                [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]
            );
            !(is_reserved
                || address.is_loopback()
                || address.is_private()
                || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // These two ranges wrap an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_and_private_addresses_are_not_public() {
        let public = |text: &str| text.parse().is_ok_and(is_public);
        let others = "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 ::1 :: fd00::1 \
                      fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        assert_eq!(others.split(' ').find(|text| public(text)), None);
        assert!(public("203.0.113.7") && public("2001:db8::1"));
    }

    #[test]
    fn a_destination_has_one_spelling() {
        let name = |text| Some(Destination::of(&Url::parse(text).ok()?)?.to_string());
        assert_eq!(name("http://u@A.Example./x").as_deref(), Some("a.example"));
        assert_eq!(name("http://0x7f.1:81").as_deref(), Some("localhost:81"));
        assert_eq!(name("http://[::ffff:a00:1]").as_deref(), Some("10.0.0.1"));
        assert_eq!(name("http://*.example"), None);
    }
}
