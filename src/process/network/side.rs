//! Makes sockets on either side of the sandbox.

use std::io;
use std::net::SocketAddr;
#[cfg(target_os = "linux")]
use std::sync::Arc;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::address::LOOPBACKS;
#[cfg(target_os = "linux")]
use super::namespace::Namespace;

const BACKLOG: u32 = 1024;

/// Whose localhost a socket belongs to.
#[derive(Clone)]
pub enum Side {
    Machine,
    #[cfg(target_os = "linux")]
    Sandbox(Arc<Namespace>),
}

impl Side {
    async fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        match self {
            Self::Machine if address.is_ipv4() => TcpSocket::new_v4(),
            Self::Machine => TcpSocket::new_v6(),
            #[cfg(target_os = "linux")]
            Self::Sandbox(namespace) => namespace.clone().socket(address).await,
        }
    }

    pub async fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address).await?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    }

    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.socket(address).await?.connect(address).await
    }

    pub async fn connect_to_localhost(&self, port: u16) -> io::Result<TcpStream> {
        let [first, second] = LOOPBACKS.map(|address| SocketAddr::new(address, port));
        match self.connect(first).await {
            Ok(stream) => Ok(stream),
            Err(error) => self.connect(second).await.or(Err(error)),
        }
    }
}
