//! Reads a team's policy from the wire.

use super::wire::{self, AutoExecution, SandboxEnforcement};
use crate::permissions::CommandCap;
use crate::settings::domains::Domains;
use crate::settings::team::{Origin, Team};

impl From<wire::TeamReply> for Team {
    fn from(reply: wire::TeamReply) -> Self {
        Self {
            models: reply.allowed_model_uids,
            default_model: reply.default_model_uid,
            mcp_off: !reply.allow_mcp_servers,
            mcp_servers: reply
                .allowed_mcp_servers
                .into_iter()
                .map(|server| server.server_id)
                .collect(),
            mcp_registry: reply.enforce_mcp_registry,
            web_search_off: !reply.cascade_web_search_enabled,
            allow: reply.permission_allow,
            ask: reply.permission_ask,
            deny: reply.permission_deny,
            sandbox_required: reply.sandbox_enforcement_mode == SandboxEnforcement::Required as i32,
            domains: Domains {
                allowed_domains: reply.sandbox_allowed_domains,
                denied_domains: reply.sandbox_denied_domains,
                ..Domains::default()
            },
            // A level that we do not know gets the strictest reading.
            command_cap: match AutoExecution::try_from(reply.max_cascade_auto_execution_level) {
                Ok(AutoExecution::Unspecified | AutoExecution::Any) => CommandCap::Any,
                Ok(AutoExecution::Safe) => CommandCap::Safe,
                Ok(AutoExecution::Listed) => CommandCap::Listed,
                Err(_) => CommandCap::Nothing,
            },
            hooks: reply.cascade_hooks_json,
            unenforced: Vec::new(),
            origin: Origin::Administrator,
        }
    }
}
