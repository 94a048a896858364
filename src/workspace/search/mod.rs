//! Searching file names and contents in process, on all cores, with the same result each time.

mod names;
mod scanner;
mod walk;

pub use names::Names;
pub use walk::Scope;
