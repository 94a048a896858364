//! Reads a team's policy from the wire.

use super::wire;
use crate::permissions::CommandCap;
use crate::settings::team::{Origin, Team};

const SANDBOX_REQUIRED: i32 = 2;

impl From<wire::TeamReply> for Team {
    fn from(reply: wire::TeamReply) -> Self {
        let has_domains =
            !reply.sandbox_allowed_domains.is_empty() || !reply.sandbox_denied_domains.is_empty();
        let unenforced = [
            (
                !matches!(reply.cascade_hooks_json.trim(), "" | "{}"),
                "its hooks",
            ),
            (
                has_domains,
                "its sandbox domain lists (the sandbox has no network at all)",
            ),
        ];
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
            sandbox_required: reply.sandbox_enforcement_mode == SANDBOX_REQUIRED,
            // The numbers are names, not a scale. One that we do not know gets the strictest reading.
            command_cap: match reply.max_cascade_auto_execution_level {
                0 | 3 => CommandCap::Any,
                2 => CommandCap::Safe,
                1 => CommandCap::Listed,
                _ => CommandCap::Nothing,
            },
            unenforced: unenforced
                .into_iter()
                .filter(|(set, _)| *set)
                .map(|(_, part)| part.to_owned())
                .collect(),
            origin: Origin::Administrator,
        }
    }
}
