//! Sessions on disk: one folder each, with the transcript as JSON Lines.

mod contents;
mod format;
mod log;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::{fmt, str::FromStr};

pub use contents::{ContentError, Contents};
pub use format::Header;
use jiff::Timestamp;
pub use log::{Freshness, Log};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const TRANSCRIPT: &str = "transcript.jsonl";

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

/// Always a UUID, so an id from outside can never name another path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub Uuid);

impl SessionId {
    pub fn mint() -> Self {
        Self(Uuid::now_v7())
    }

    pub fn folder(self, sessions: &Path) -> PathBuf {
        sessions.join(self.to_string())
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|_| Error::Missing)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub struct Listing {
    pub id: SessionId,
    pub header: Header,
    pub updated: Timestamp,
}

/// A place in the list of sessions.
pub type Cursor = (Timestamp, SessionId);

/// Up to `count` sessions after `cursor`, newest first. Only first lines are read, and only as many as it takes.
pub fn list(
    sessions: &Path,
    cwd: Option<&Path>,
    cursor: Option<Cursor>,
    count: usize,
) -> Vec<Listing> {
    let dated = |entry: fs::DirEntry| -> Option<Cursor> {
        let modified = fs::metadata(entry.path().join(TRANSCRIPT))
            .ok()?
            .modified()
            .ok()?;
        Some((
            modified.try_into().ok()?,
            entry.file_name().to_str()?.parse().ok()?,
        ))
    };
    let mut all: Vec<_> = fs::read_dir(sessions)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(dated)
        .collect();
    all.sort_unstable();
    let describe = |(updated, id): Cursor| {
        let mut line = Vec::new();
        let file = File::open(id.folder(sessions).join(TRANSCRIPT)).ok()?;
        BufReader::with_capacity(1024, file)
            .read_until(b'\n', &mut line)
            .ok()?;
        Some(Listing {
            id,
            header: serde_json::from_slice(&line).ok()?,
            updated,
        })
    };
    let page = all
        .into_iter()
        .rev()
        .filter(|place| cursor.is_none_or(|cursor| *place < cursor))
        .filter_map(describe);
    page.filter(|listing| cwd.is_none_or(|cwd| listing.header.cwd == cwd))
        .take(count)
        .collect()
}

pub fn delete(sessions: &Path, id: SessionId) -> Result<(), Error> {
    let folder = id.folder(sessions);
    if !folder.exists() {
        return Ok(());
    }
    // Windows cannot remove a folder while a file in it is open, so the lock is only tried.
    drop(log::lock(&folder)?);
    Ok(fs::remove_dir_all(folder)?)
}
