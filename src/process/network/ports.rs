//! Which ports answer on a localhost.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::path::Path;

use super::address::LOOPBACKS;
use super::syscalls;

const LISTENING: &str = "0A";
const LISTENING_STATES: u32 = 1 << 10;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// The sizes of `nlmsghdr`, of that with an `inet_diag_req_v2`, and of the kernel's largest batch of answers.
const HEADER: usize = 16;
const REQUEST: usize = HEADER + 56;
const MAX_BATCH: usize = 32 << 10;

pub fn listening_here() -> BTreeSet<u16> {
    listening(
        syscalls::socket(libc::AF_NETLINK).ok(),
        Path::new("/proc/self"),
    )
}

/// The ports of one network, given a netlink socket in it and the `/proc` folder of one of its processes. The tables
/// there take milliseconds to read, so they serve only where the kernel has no other way.
pub fn listening(netlink: Option<OwnedFd>, process: &Path) -> BTreeSet<u16> {
    netlink
        .and_then(|socket| from_netlink(socket.into()))
        .unwrap_or_else(|| from_tables(process))
}

fn from_netlink(mut socket: File) -> Option<BTreeSet<u16>> {
    let (mut ports, mut batch) = (BTreeSet::new(), vec![0; MAX_BATCH]);
    for (family, address_size) in [(libc::AF_INET, 4), (libc::AF_INET6, 16)] {
        socket.write_all(&request(family)).ok()?;
        'answers: loop {
            let count = socket.read(&mut batch).ok().filter(|count| *count > 0)?;
            let mut rest = &batch[..count];
            while !rest.is_empty() {
                let length = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
                let body = rest.get(HEADER..length)?;
                match u16::from_ne_bytes([rest[4], rest[5]]) {
                    SOCK_DIAG_BY_FAMILY => {
                        // In an `inet_diag_msg`, the local port is at 4 and the local address at 8.
                        if is_on_localhost(body.get(8..8 + address_size)?) {
                            ports.insert(u16::from_be_bytes([body[4], body[5]]));
                        }
                    }
                    kind if i32::from(kind) == libc::NLMSG_DONE && body.starts_with(&[0; 4]) => {
                        break 'answers;
                    }
                    _ => return None,
                }
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
    Some(ports)
}

fn request(family: i32) -> [u8; REQUEST] {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let mut request = [0; REQUEST];
    request[..4].copy_from_slice(&(REQUEST as u32).to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&flags.to_ne_bytes());
    request[HEADER] = family as u8;
    request[HEADER + 1] = libc::IPPROTO_TCP as u8;
    request[HEADER + 4..HEADER + 8].copy_from_slice(&LISTENING_STATES.to_ne_bytes());
    request
}

fn from_tables(process: &Path) -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for (table, counts) in [("net/tcp", "net/sockstat"), ("net/tcp6", "net/sockstat6")] {
        // Reading a table walks the connections of the whole machine, even if it is empty.
        let counts = fs::read_to_string(process.join(counts)).unwrap_or_default();
        let count = counts.lines().find(|line| line.starts_with("TCP"));
        if count.and_then(|line| line.split(' ').nth(2)) == Some("0") {
            continue;
        }
        let Ok(table) = File::open(process.join(table)) else {
            continue;
        };
        for line in BufReader::new(table).lines().skip(1).map_while(Result::ok) {
            let mut fields = line.split_whitespace();
            // Those that listen come first.
            let (Some(local), Some(LISTENING)) = (fields.nth(1), fields.nth(1)) else {
                break;
            };
            ports.extend(port_on_localhost(local));
        }
    }
    ports
}

/// The address is in hexadecimal words of 32 bits, each in the machine's byte order.
fn port_on_localhost(local: &str) -> Option<u16> {
    let (address, port) = local.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    if cfg!(target_endian = "little") {
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    }
    u16::from_str_radix(port, 16)
        .ok()
        .filter(|_| is_on_localhost(&bytes))
}

fn is_on_localhost(address: &[u8]) -> bool {
    <[u8; 4]>::try_from(address)
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(address).map(IpAddr::from))
        .map(|address| address.to_canonical())
        .is_ok_and(|address| address.is_unspecified() || LOOPBACKS.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_ports_of_localhost() -> std::io::Result<()> {
        for address in ["127.0.0.1:0", "[::1]:0"] {
            let Ok(server) = std::net::TcpListener::bind(address) else {
                continue;
            };
            let port = server.local_addr()?.port();
            assert!(listening_here().contains(&port));
            assert!(from_tables(Path::new("/proc/self")).contains(&port));
        }
        Ok(())
    }
}
