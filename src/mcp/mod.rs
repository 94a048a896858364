//! A session's MCP servers: which ones run, and the tools that they offer under names that every model takes.

mod server;
mod tool;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
pub use server::Server;
use tokio_util::task::TaskTracker;
pub use tool::{CallError, McpTool};

use crate::base::text::{self, Digest};
use crate::cascade;

use crate::settings::project::ServerSpec;
use crate::settings::team::Team;

const MAX_NAME: usize = 64;

#[derive(Default)]
pub struct Servers {
    servers: Mutex<Vec<Arc<Server>>>,
    tasks: TaskTracker,
}

impl Servers {
    /// Makes the running servers those of `specs`. Of two with one name, the later wins.
    pub fn sync<'a>(&self, specs: impl Iterator<Item = &'a ServerSpec>, team: &Team, cwd: &Path) {
        let by_name: std::collections::BTreeMap<_, _> =
            specs.map(|spec| (&spec.name, spec)).collect();
        let mut servers = self.servers.lock();
        let mut old = std::mem::take(&mut *servers);
        for spec in by_name.into_values() {
            let allowed = team.allows_server(&spec.name);
            let kept = old
                .extract_if(.., |server| {
                    server.spec == *spec && server.allowed == allowed
                })
                .next();
            servers.push(match kept {
                Some(server) => server.reconnect(cwd, &self.tasks).unwrap_or(server),
                None => Server::start(spec.clone(), allowed, cwd, &self.tasks),
            });
        }
        old.iter().for_each(|server| server.stop());
    }

    pub fn all(&self) -> Vec<Arc<Server>> {
        self.servers.lock().clone()
    }

    /// `false` if there is no such server.
    pub fn restart(&self, name: &str, cwd: &Path) -> bool {
        let mut servers = self.servers.lock();
        let Some(server) = servers
            .iter_mut()
            .find(|server| server.spec.name.eq_ignore_ascii_case(name))
        else {
            return false;
        };
        server.stop();
        *server = Server::start(server.spec.clone(), server.allowed, cwd, &self.tasks);
        true
    }

    /// Gives servers that have just started a few seconds to come up.
    pub async fn settle(&self) {
        for server in self.all() {
            server.settle().await;
        }
    }

    /// In a fixed order, since the list is part of the cached prefix.
    pub fn mcp_tools(&self) -> Vec<McpTool> {
        let (mut mcp_tools, mut taken) = (Vec::new(), std::collections::HashSet::new());
        for server in self.all() {
            for tool in server.tools() {
                let full = format!("mcp__{}__{}", server.spec.name, tool.name);
                let mut name = cascade::tool_name(&full);
                if full.len() > MAX_NAME || taken.contains(&name) {
                    name = format!(
                        "{}_{}",
                        text::head(&name, MAX_NAME - 9),
                        text::head(Digest::of(&full).as_str(), 8)
                    );
                }
                if taken.insert(name.clone()) {
                    mcp_tools.push(McpTool {
                        name,
                        server: server.clone(),
                        tool,
                    });
                }
            }
        }
        mcp_tools
    }

    pub async fn close(&self) {
        self.servers
            .lock()
            .drain(..)
            .for_each(|server| server.stop());
        self.tasks.close();
        self.tasks.wait().await;
    }
}
