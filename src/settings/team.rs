//! The administrator's policy, which the client enforces.

use serde::{Deserialize, Serialize};

use super::domains::Domains;
use crate::permissions::CommandCap;

/// How older versions noted the MCP registry in their copy of a policy.
const UNENFORCED_REGISTRY: &str = "its MCP registry";

/// Whose plan it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    #[default]
    Unknown,
    Team,
    SingleUser {
        web_search: bool,
    },
}

/// Where the limits of a [`Team`] come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Administrator,
    /// The server gives a single user a policy too, though there is no team.
    OwnPlan,
    /// The policy could not be fetched, and strict limits stand in for it.
    Unknown,
}

/// The default restricts nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Team {
    /// Empty means all.
    pub models: Vec<String>,
    pub default_model: String,
    pub mcp_off: bool,
    /// Empty means all, unless there is a registry.
    pub mcp_servers: Vec<String>,
    /// Servers must be in the team's registry. Its contents cannot be had, so only `mcp_servers` run.
    pub mcp_registry: bool,
    pub web_search_off: bool,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub sandbox_required: bool,
    pub domains: Domains,
    /// As JSON, in Windsurf's format.
    pub hooks: String,
    pub command_cap: CommandCap,
    /// What the version that cached this copy did not enforce, and so did not keep.
    pub unenforced: Vec<String>,
    #[serde(skip)]
    pub origin: Origin,
}

impl Team {
    /// The policy that binds, given the last one that was fetched.
    pub fn in_force(fetched: Option<&Self>, membership: Membership) -> Self {
        let mut team = match (fetched, membership) {
            (Some(team), _) => team.clone(),
            (None, Membership::SingleUser { .. }) => Self::default(),
            (None, Membership::Team | Membership::Unknown) => return Self::unknown(),
        };
        if let Membership::SingleUser { web_search } = membership {
            team.origin = Origin::OwnPlan;
            team.web_search_off &= !web_search;
        }
        if let Some(index) = team
            .unenforced
            .iter()
            .position(|part| part == UNENFORCED_REGISTRY)
        {
            team.unenforced.remove(index);
            team.mcp_registry = true;
        }
        team
    }

    /// A policy can forbid any server and any tool, so no server starts and every call asks.
    fn unknown() -> Self {
        Self {
            mcp_off: true,
            ask: vec!["*".into()],
            command_cap: CommandCap::Nothing,
            origin: Origin::Unknown,
            ..Self::default()
        }
    }

    pub fn allows_server(&self, name: &str) -> bool {
        let allows_all = self.mcp_servers.is_empty() && !self.mcp_registry;
        !self.mcp_off
            && (allows_all
                || self
                    .mcp_servers
                    .iter()
                    .any(|id| id.eq_ignore_ascii_case(name)))
    }

    /// What the policy takes away, in a sentence. Servers that it stops are reported where they would start, and
    /// models once the roster is known.
    pub fn summary(&self) -> Option<String> {
        let heading = match self.origin {
            Origin::Administrator => "Your team's policy",
            Origin::OwnPlan => "Your plan's limits",
            Origin::Unknown => {
                let notice = "Your team's policy could not be fetched. Until it is, every tool call asks first and no \
                    MCP server starts. The next message tries again.";
                return Some(notice.into());
            }
        };
        let unenforced = format!(
            "cascade-acp does not enforce {}",
            self.unenforced.join(" or ")
        );
        let parts = [
            (self.web_search_off, "web search is off"),
            (
                self.mcp_registry && !self.mcp_off,
                "only the MCP servers that it lists by name run",
            ),
            (
                !self.deny.is_empty() || !self.ask.is_empty(),
                "its permission rules apply",
            ),
            (!matches!(self.hooks.trim(), "" | "{}"), "its hooks run"),
            (self.sandbox_required, "commands must run in the sandbox"),
            (
                self.domains != Domains::default(),
                "its domain lists bind sandboxed commands",
            ),
            (
                self.command_cap != CommandCap::Any,
                "unasked commands are limited",
            ),
            (!self.unenforced.is_empty(), &unenforced),
        ];
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|(set, _)| *set)
            .map(|(_, part)| part)
            .collect();
        if parts.is_empty() {
            return None;
        }
        Some(format!("{heading}: {}.", parts.join("; ")))
    }
}
