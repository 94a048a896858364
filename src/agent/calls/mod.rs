//! The one way that a call takes: prepare, authorize, before, run, after, record.

mod authorize;
mod hooks;
mod linked_files;
mod pipeline;
mod prepare;
mod verdict;

pub use pipeline::{CallPipeline, FinishedCall};
pub use verdict::verdict_on_command;
