//! Why a session cannot be read or saved.

use std::io;
use std::path::PathBuf;

use super::ContentError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There is no session with this id.")]
    Missing,
    #[error(
        "This session is in the middle of a turn in another window. Let it finish, or stop it there."
    )]
    Busy,
    #[error(
        "This session is in format {0}, which is newer than this release. Upgrade cascade-acp to open it."
    )]
    Newer(u32),
    #[error(
        "This session has an entry, \"{0}\", that is newer than this release. Upgrade cascade-acp to open it."
    )]
    NewerEntry(String),
    #[error("{} is damaged at line {line} ({cause}). It was left as it is.", .path.display())]
    Damaged {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    #[error("The session's file cannot be used: {0}")]
    Io(#[from] io::Error),
    #[error("The session's files cannot be kept for /undo: {0}")]
    Contents(#[from] ContentError),
}
