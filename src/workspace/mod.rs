//! File access for the tools: reading, editing and searching, on disk and in the editor's buffers.

mod buffers;
pub mod checkpoints;
mod commit;
mod conventions;
mod diff;
pub mod edit;
mod editor;
pub mod encoding;
mod error;
mod files;
mod locks;
pub mod near_miss;
mod new_guarded;
pub mod notebook;
mod overview;
pub mod page;
pub mod patch;
pub mod pdf;
mod repository;
mod revert;
mod review;
mod rewind;
pub mod search;
mod snapshot;
pub mod summary;

pub use commit::{Committed, Landing};
pub use diff::{changed_part, diff};
pub use error::Error;
pub use files::Workspace;
pub use locks::WriteLock;
pub use new_guarded::{NewGuarded, SetAside};
pub use overview::Overview;
pub use revert::{Reverted, by_path, revert};
pub use review::changes_to_review;
pub use rewind::{NotReverted, rewind};
pub use snapshot::{Snapshot, read};
