//! One localhost: a port that listens on one side of the sandbox is made to listen on the other.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::address::{Destination, LOOPBACKS};
use super::gate::{Gate, Purpose};
use super::namespace::Namespace;
use super::side::Side;
use super::{listener, ports};
use crate::base::disk;

/// In each direction.
const MAX_PORTS: usize = 100;

pub struct Mirrors {
    namespace: Arc<Namespace>,
    proxy_port: u16,
    /// The commands' servers, for the user.
    outward: Direction,
    /// The user's services, for the commands.
    inward: Direction,
}

struct Direction {
    clients: Side,
    servers: Side,
    gate: Arc<Gate>,
    open: BTreeMap<u16, DropGuard>,
    closed: CancellationToken,
}

impl Mirrors {
    pub fn new(
        namespace: Arc<Namespace>,
        gate: Arc<Gate>,
        proxy_port: u16,
        closed: CancellationToken,
    ) -> Self {
        let sandbox = Side::Sandbox(namespace.clone());
        let direction = |clients, servers| Direction {
            clients,
            servers,
            gate: gate.clone(),
            open: BTreeMap::new(),
            closed: closed.clone(),
        };
        Self {
            namespace,
            proxy_port,
            outward: direction(Side::Machine, sandbox.clone()),
            inward: direction(sandbox, Side::Machine),
        }
    }

    pub async fn update(&mut self) -> io::Result<()> {
        let namespace = self.namespace.clone();
        let (mut inside, mut outside) = disk::blocking(move || {
            io::Result::Ok((namespace.listening_ports()?, ports::listening_here()))
        })
        .await?;
        inside.retain(|port| !self.inward.open.contains_key(port));
        outside.retain(|port| !self.outward.open.contains_key(port));

        // A port that both sides use stays apart, so that a command cannot stand in for a service of the user's.
        let mut servers = &inside - &outside;
        servers.remove(&self.proxy_port);
        self.outward.mirror(servers).await;
        self.inward.mirror(&outside - &inside).await;
        Ok(())
    }

    pub async fn release(&mut self) {
        if !self.outward.open.is_empty() {
            let _ = self.update().await;
        }
    }
}

impl Direction {
    async fn mirror(&mut self, ports: BTreeSet<u16>) {
        let before = self.open.len();
        self.open.retain(|port, _| ports.contains(port));
        if self.open.len() < before {
            // Lets the listeners close, or the next look would take them for servers.
            tokio::task::yield_now().await;
        }
        for port in ports {
            if self.open.len() < MAX_PORTS && !self.open.contains_key(&port) {
                self.listen(port).await;
            }
        }
    }

    async fn listen(&mut self, port: u16) {
        let mut sockets = Vec::new();
        for address in LOOPBACKS {
            match self.clients.listen((address, port).into()).await {
                Ok(socket) => sockets.push(socket),
                // The machine may have no IPv6.
                Err(error) if address.is_ipv6() && error.kind() != io::ErrorKind::AddrInUse => {}
                Err(_) => return,
            }
        }
        let unlisted = CancellationToken::new();
        for socket in sockets {
            let (servers, gate) = (self.servers.clone(), self.gate.clone());
            listener::serve(
                socket,
                unlisted.clone(),
                self.closed.clone(),
                move |client| pass_on(client, port, servers.clone(), gate.clone()),
            );
        }
        self.open.insert(port, unlisted.drop_guard());
    }
}

async fn pass_on(mut client: TcpStream, port: u16, servers: Side, gate: Arc<Gate>) {
    if let Side::Machine = servers {
        let Some(service) = Destination::service(port) else {
            return;
        };
        if let Err(why) = gate.rule(&service, Purpose::Named).await {
            gate.report(&service, &why);
            return;
        }
    }
    if let Ok(mut server) = servers.connect_to_localhost(port).await {
        listener::carry(&mut client, &mut server).await;
    }
}
