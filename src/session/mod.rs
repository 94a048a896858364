//! Open sessions: their turns, their options and their slash commands.

mod command_list;
mod commands;
mod dispatch;
mod error;
mod expansion;
mod input;
mod kept_prompts;
mod manager;
mod mcp_servers;
mod open_session;
mod options;
mod project_setup;
mod recovery;
mod signed_out;
pub mod steps;
#[cfg(test)]
mod tests;
mod turn;
mod turn_slot;

pub use error::Error;
pub use input::{Input, Part};
pub use manager::SessionManager;
pub use open_session::{Session, SessionOptions};

pub use crate::agent::{OpenFiles, Stop};
pub use command_list::shadowed as shadowed_commands;
pub use project_setup::NeedsTrust;
