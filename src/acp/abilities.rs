//! What an editor can do.

use agent_client_protocol::v1::schema as acp;

/// What the client advertised. Nothing else is ever sent to it.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub read_buffers: bool,
    pub write_buffers: bool,
    pub terminal_output: bool,
    pub terminal_sign_in: bool,
    pub notices: bool,
    pub compaction: bool,
    pub forms: bool,
}

impl Abilities {
    pub fn of(client: &acp::ClientCapabilities) -> Self {
        Self {
            read_buffers: client.fs.read_text_file,
            write_buffers: client.fs.write_text_file,
            terminal_output: client
                .meta
                .as_ref()
                .and_then(|meta| meta.get("terminal_output"))
                .is_some_and(|value| *value == true),
            terminal_sign_in: client.auth.terminal,
            notices: client
                .session
                .as_ref()
                .is_some_and(|session| session.notices.is_some()),
            compaction: client
                .session
                .as_ref()
                .is_some_and(|session| session.compaction.is_some()),
            forms: client
                .elicitation
                .as_ref()
                .is_some_and(|elicitation| elicitation.form.is_some()),
        }
    }
}
