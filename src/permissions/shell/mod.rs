//! What a shell command would run and touch, as far as its text tells.

mod arguments;
mod budget;
pub(super) mod programs;
mod read_only;
mod script;

pub use programs::Part;
pub use read_only::{CommandKind, GitSelection};
pub use script::{Script, Syntax};
