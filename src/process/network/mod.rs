//! The network of a session's sandboxed commands: a proxy that asks about each host, and one localhost.
//!
//! On Linux the commands share a network namespace with no way out. The agent holds sockets inside it, and carries
//! each connection itself, so whatever stops working lets nothing through.

mod address;
mod gate;
mod link;
mod listener;
#[cfg(target_os = "linux")]
mod mirror;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(target_os = "linux")]
mod ports;
mod proxy;
mod request;
mod side;
#[cfg(target_os = "linux")]
mod syscalls;
mod upstream;

use std::sync::Arc;

use tokio::sync::Mutex;

pub use address::Destination;
pub use gate::{Gate, Inquiry, Purpose, Ruling};
pub use link::Link;

/// Costs nothing until a command needs it.
#[derive(Default)]
pub struct Network {
    pub gate: Arc<Gate>,
    link: Mutex<Option<Arc<Link>>>,
}

impl Network {
    /// If this process was started to hold a session's network, does that job and exits.
    pub fn become_holder_if_asked() {
        #[cfg(target_os = "linux")]
        if std::env::args_os()
            .nth(1)
            .is_some_and(|argument| argument == namespace::ARGUMENT)
        {
            std::process::exit(i32::from(namespace::hold().is_err()));
        }
    }

    /// The network for a command that is about to start. Without one it must run with none, and the model is told.
    pub async fn link(&self) -> Option<Arc<Link>> {
        let mut current = self.link.lock().await;
        if let Some(link) = &*current {
            if link.mirror_ports().await.is_ok() {
                return Some(link.clone());
            }
            link.close();
            self.gate.note(
                "The sandbox's network had stopped and was started again. Restart any job that needs it".into(),
            );
        }
        *current = Link::open(self.gate.clone())
            .await
            .inspect_err(|error| {
                self.gate.note(format!(
                    "The sandbox has no network, since it could not be started: {error}"
                ))
            })
            .ok()
            .map(Arc::new);
        current.clone()
    }

    /// Makes every server that listens by now reachable from the other side.
    pub async fn catch_up(&self) {
        if let Some(link) = &*self.link.lock().await {
            let _ = link.mirror_ports().await;
        }
    }

    pub async fn close(&self) {
        if let Some(link) = self.link.lock().await.take() {
            link.close();
        }
    }
}
