//! The proxy: tunnels and plain HTTP, to the hosts that the gate allows.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use super::address::{Destination, is_public};
use super::gate::{Gate, Purpose};
use super::listener::carry;
use super::request::{Plain, Request, read_head};
use super::side::Side;
use super::upstream::{Upstream, basic};
use crate::base::http::CONNECT_TIMEOUT;

/// Behind a proxy there may be no name service at all.
const LOOKUP_BEHIND_PROXY: Duration = Duration::from_secs(1);
/// The head start of each of a host's addresses over the next.
const STAGGER: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
const MAX_UNRESOLVED: usize = 1000;
/// How long the rest of a refused request is read. Closing on unread bytes would destroy the answer.
const LINGER: Duration = Duration::from_secs(1);

pub struct Proxy {
    gate: Arc<Gate>,
    /// Where the commands' own localhost is.
    side: Side,
    authorization: Option<String>,
    /// Names that only the user's proxy can resolve.
    unresolved: Mutex<HashSet<String>>,
}

enum Failure {
    /// Clients take this for final, and do not try again.
    Refused(String),
    Broken(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

impl Proxy {
    pub fn new(gate: Arc<Gate>, side: Side, login: Option<&str>) -> Self {
        Self {
            gate,
            side,
            authorization: login.map(|login| basic(login.as_bytes())),
            unresolved: Mutex::default(),
        }
    }

    pub async fn serve(self: Arc<Self>, client: TcpStream) {
        let _ = self.answer(BufReader::new(client)).await;
    }

    async fn answer(&self, mut client: BufReader<TcpStream>) -> io::Result<()> {
        let head = timeout(CONNECT_TIMEOUT, read_head(&mut client)).await??;
        let Some(request) = Request::parse(&head) else {
            let why = "The sandbox's proxy takes only CONNECT and http:// requests";
            return turn_away(client, "400 Bad Request", why).await;
        };
        if self.authorization.is_some() && self.authorization != request.authorization {
            let status =
                "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"sandbox\"";
            return turn_away(client, status, "This proxy serves one sandbox").await;
        }

        let (status, why) = match (self.reach(&request).await, &request.plain) {
            (Ok(server), Some(plain)) => return exchange(plain, client, server).await,
            (Ok(mut server), None) => {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                server.write_all(client.buffer()).await?;
                carry(client.get_mut(), &mut server).await;
                return Ok(());
            }
            (Err(Failure::Refused(why)), _) => ("403 Forbidden", why),
            (Err(Failure::Broken(error)), _) => ("502 Bad Gateway", error.to_string()),
        };
        let why = self.gate.report(&request.destination, &why);
        turn_away(client, status, &why).await
    }

    /// Connects if that is allowed, and sends the head of a plain request.
    async fn reach(&self, request: &Request) -> Result<TcpStream, Failure> {
        let destination = &request.destination;
        let mut proxy_headers = None;
        let mut server = if destination.is_localhost() {
            // Just what the command would reach without a proxy, and guarded in the same way.
            self.side.connect_to_localhost(destination.port()).await?
        } else {
            // Before the lookup, since a name can itself carry data out.
            let ruling = self.gate.rule(destination, Purpose::Named).await;
            ruling.map_err(Failure::Refused)?;
            match Upstream::for_reaching(destination)? {
                Some(upstream) => {
                    self.vet(destination, &self.resolve_if_possible(destination).await)
                        .await?;
                    proxy_headers = Some(upstream.headers());
                    match request.plain {
                        Some(_) => in_time(upstream.connect()).await?,
                        None => in_time(upstream.tunnel(destination)).await?,
                    }
                }
                None => {
                    // Resolved once, so that what is vetted is what is used.
                    let addresses = in_time(resolve(destination)).await?;
                    self.vet(destination, &addresses).await?;
                    in_time(connect_to_any(&addresses)).await?
                }
            }
        };
        if let Some(plain) = &request.plain {
            let head = plain.head(destination, proxy_headers.as_deref());
            server.write_all(head.as_bytes()).await?;
        }
        Ok(server)
    }

    async fn resolve_if_possible(&self, destination: &Destination) -> Vec<SocketAddr> {
        let host = destination.host();
        // No name server has the names under these two.
        let is_reserved = host.ends_with(".example") || host.ends_with(".invalid");
        if is_reserved || self.unresolved.lock().contains(host) {
            return Vec::new();
        }
        if let Ok(Ok(addresses)) = timeout(LOOKUP_BEHIND_PROXY, resolve(destination)).await {
            return addresses;
        }
        let mut unresolved = self.unresolved.lock();
        if unresolved.len() < MAX_UNRESOLVED {
            unresolved.insert(host.to_owned());
        }
        Vec::new()
    }

    /// Allowing a name does not allow a private address that its owner points it at.
    async fn vet(&self, named: &Destination, addresses: &[SocketAddr]) -> Result<(), Failure> {
        if named.address().is_some() {
            return Ok(());
        }
        let private = addresses.iter().filter(|found| !is_public(found.ip()));
        for address in private.map(SocketAddr::ip) {
            let Some(place) = named.at(address).filter(|place| !place.is_localhost()) else {
                return Err(Failure::Refused("the name leads to this machine".into()));
            };
            if self.gate.rule(&place, Purpose::Resolved).await.is_err() {
                return Err(Failure::Refused(format!(
                    "the name leads to a private address, which the user can allow with the rule Fetch(domain:{})",
                    globset::escape(place.host())
                )));
            }
        }
        Ok(())
    }
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(CONNECT_TIMEOUT, work).await?
}

async fn resolve(destination: &Destination) -> io::Result<Vec<SocketAddr>> {
    let target = format!("{}:{}", destination.host(), destination.port());
    Ok(lookup_host(target).await?.take(MAX_ADDRESSES).collect())
}

async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    if addresses.is_empty() {
        return Err(io::Error::other("the name has no address"));
    }
    let mut attempts = Vec::new();
    for (place, &address) in (0..).zip(addresses) {
        attempts.push(Box::pin(async move {
            tokio::time::sleep(STAGGER * place).await;
            TcpStream::connect(address).await
        }));
    }
    Ok(futures::future::select_ok(attempts).await?.0)
}

/// Sends the body while the answer comes, since a server may answer first.
async fn exchange(
    plain: &Plain,
    mut client: BufReader<TcpStream>,
    mut server: TcpStream,
) -> io::Result<()> {
    let early = client.buffer().to_vec();
    let (from_client, mut to_client) = client.get_mut().split();
    let mut from_client = BufReader::new(tokio::io::AsyncReadExt::chain(&early[..], from_client));
    let (from_server, mut to_server) = server.split();
    let send = async {
        if plain
            .pass_body(&mut from_client, &mut to_server)
            .await
            .is_ok()
        {
            let _ = tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await;
        }
        // The client has gone, and a server that is not told may keep the connection.
        let _ = to_server.shutdown().await;
        std::future::pending().await
    };
    let receive = async {
        let mut from_server = BufReader::new(from_server);
        loop {
            let mut head = read_head(&mut from_server).await?;
            let code = head.first().and_then(|status| status.split(' ').nth(1));
            let is_final = !code.is_some_and(|code| code.starts_with('1'));
            if is_final {
                // The client must not send another request here, whatever the server offers.
                head.retain(|line| {
                    let name = line.split(':').next().unwrap_or_default().to_lowercase();
                    !["connection", "proxy-connection", "keep-alive"].contains(&name.as_str())
                });
                head.push("Connection: close".into());
            }
            let head = head.join("\r\n") + "\r\n\r\n";
            to_client.write_all(head.as_bytes()).await?;
            if is_final {
                return tokio::io::copy(&mut from_server, &mut to_client)
                    .await
                    .map(drop);
            }
        }
    };
    tokio::select! {
        ended = send => ended,
        ended = receive => ended,
    }
}

async fn turn_away(mut client: BufReader<TcpStream>, status: &str, why: &str) -> io::Result<()> {
    let answer = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n{why}.\n",
        why.len() + 2
    );
    client.write_all(answer.as_bytes()).await?;
    client.shutdown().await?;
    timeout(LINGER, tokio::io::copy(&mut client, &mut tokio::io::sink())).await??;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_reaches_a_private_address_only_by_a_rule_for_that_address() {
        let proxy = Proxy::new(Arc::default(), Side::Machine, None);
        proxy.gate.leave_rules(|_, place| match place.host() {
            "10.0.0.2" => Err(String::new()),
            _ => Ok(()),
        });
        let url = "https://a.example".parse().expect("a URL");
        let named = Destination::of(&url).expect("a host");
        for (last, passes) in [
            ([203, 0, 113, 8], true),
            ([10, 0, 0, 1], true),
            ([10, 0, 0, 2], false),
            ([127, 0, 0, 1], false),
        ] {
            let addresses = [[203, 0, 113, 7], last].map(|address| (address, 443).into());
            assert_eq!(proxy.vet(&named, &addresses).await.is_ok(), passes);
        }
    }
}
