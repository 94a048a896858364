//! What a shell command would run and touch, as far as its text tells.

mod aliases;
mod arguments;
mod budget;
mod command_kind;
mod git;
mod git_writes;
pub(super) mod kinds;
mod offer;
pub(super) mod programs;
mod read_only;
mod readers;
mod script;
mod variables;
mod walk;
mod words;
pub(super) mod wrappers;

pub use command_kind::CommandKind;
pub use programs::Part;
pub use read_only::GitSelection;
pub use script::{Script, Syntax};
