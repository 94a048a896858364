//! A running network, and how a command joins it.

use std::io;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use super::listener;
use super::proxy::Proxy;
use super::side::Side;
#[cfg(target_os = "linux")]
use super::{mirror::Mirrors, namespace::Namespace};

/// The later ones outrank a proxy in a tool's own settings, which could not be reached.
const PROXY_VARIABLES: [&str; 11] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
];
const DIRECT_VARIABLES: [&str; 3] = ["no_proxy", "NO_PROXY", "npm_config_noproxy"];
/// How often a running command's new servers, and the user's, are looked for.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

pub struct Link {
    proxy_url: String,
    closed: CancellationToken,
    #[cfg(target_os = "linux")]
    namespace: Arc<Namespace>,
    #[cfg(target_os = "linux")]
    mirrors: tokio::sync::Mutex<Mirrors>,
}

impl Link {
    pub(super) async fn open(gate: Arc<Gate>) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let namespace = Arc::new(Namespace::create().await?);
        #[cfg(target_os = "linux")]
        let (side, login) = (Side::Sandbox(namespace.clone()), None::<String>);
        // With no namespace, every program on the machine can reach the port.
        #[cfg(not(target_os = "linux"))]
        let (side, login) = (
            Side::Machine,
            Some(format!("sandbox:{}", uuid::Uuid::new_v4().simple())),
        );

        let socket = side.listen((Ipv4Addr::LOCALHOST, 0).into()).await?;
        let (address, closed) = (socket.local_addr()?, CancellationToken::new());
        let link = Self {
            proxy_url: match &login {
                Some(login) => format!("http://{login}@{address}"),
                None => format!("http://{address}"),
            },
            #[cfg(target_os = "linux")]
            mirrors: Mirrors::new(
                namespace.clone(),
                gate.clone(),
                address.port(),
                closed.clone(),
            )
            .into(),
            #[cfg(target_os = "linux")]
            namespace,
            closed: closed.clone(),
        };
        let proxy = Arc::new(Proxy::new(gate, side, login.as_deref()));
        listener::serve(socket, closed.clone(), closed, move |client| {
            proxy.clone().serve(client)
        });
        link.mirror_ports().await?;
        Ok(link)
    }

    /// Has `command`, which starts the sandbox, run on this network.
    pub fn admit(&self, command: &mut Command) {
        command
            .envs(PROXY_VARIABLES.map(|name| (name, &self.proxy_url)))
            .envs(DIRECT_VARIABLES.map(|name| (name, "localhost,127.0.0.1,::1,0.0.0.0")));
        #[cfg(target_os = "linux")]
        self.namespace.admit(command);
    }

    /// Keeps the two localhosts alike until a command has `ended`.
    pub fn follow(self: Arc<Self>, ended: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(async move {
            let mut ended = pin!(ended);
            while timeout(LOOK_INTERVAL, &mut ended).await.is_err() {
                if self.mirror_ports().await.is_err() {
                    return;
                }
            }
            self.release_ports().await;
        });
    }

    /// Fails if the network has stopped.
    pub(super) async fn mirror_ports(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.mirrors.lock().await.update().await?;
        Ok(())
    }

    /// Gives the machine back the ports of servers that have ended.
    async fn release_ports(&self) {
        #[cfg(target_os = "linux")]
        self.mirrors.lock().await.release().await;
    }

    pub(super) fn close(&self) {
        self.closed.cancel();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
