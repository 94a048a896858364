//! What the running turn is doing to files, noted before it is done. The file is left behind only by a kill.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::mirror::Mirror;
use super::schema;
use crate::base::disk;
use crate::base::stored_path::StoredPath;
use crate::base::text::Digest;
use crate::conversation::transcript::Change;

/// The workspace as it was before the calls that are running.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    /// Each folder, and its listing in the store of contents.
    pub roots: Vec<(StoredPath, Digest)>,
    pub git_folders: Vec<StoredPath>,
    pub scanned: SystemTime,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Changes(Vec<schema::Change>),
    /// `None` once nothing runs.
    Baseline(Option<Baseline>),
}

pub struct KilledTurn {
    /// The transcript may hold some of them too.
    pub changes: Vec<Change>,
    pub baseline: Option<Baseline>,
    pub last_alive: SystemTime,
}

/// Every method but `exists` is for whoever holds the session's file, and may wait for the disk.
pub struct TurnLog {
    path: PathBuf,
    file: Mutex<Option<File>>,
}

impl TurnLog {
    pub fn new(session_folder: &Path) -> Self {
        Self {
            path: session_folder.join("turn.log"),
            file: Mutex::default(),
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn add_changes(&self, changes: &[Change]) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.append(&Line::Changes(changes.iter().map(Mirror::of).collect()))
    }

    pub fn set_baseline(&self, baseline: Option<Baseline>) -> io::Result<()> {
        self.append(&Line::Baseline(baseline))
    }

    /// Shows that the turn still lives, so that what changes after a kill can be told from its work.
    pub fn touch(&self) {
        if let Some(file) = &*self.file.lock() {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    /// To be called once the transcript holds all that is noted here.
    pub fn remove(&self) {
        *self.file.lock() = None;
        let _ = fs::remove_file(&self.path);
    }

    pub fn read(&self) -> Option<KilledTurn> {
        let last_alive = self.path.metadata().and_then(|meta| meta.modified()).ok()?;
        let mut turn = KilledTurn {
            changes: Vec::new(),
            baseline: None,
            last_alive,
        };
        for line in fs::read(&self.path).ok()?.split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Line::Changes(changes)) => turn
                    .changes
                    .extend(changes.into_iter().map(Mirror::into_runtime)),
                Ok(Line::Baseline(baseline)) => turn.baseline = baseline,
                // The kill cut it short, so what it announces was never begun.
                Err(_) => {}
            }
        }
        Some(turn)
    }

    fn append(&self, line: &Line) -> io::Result<()> {
        let mut slot = self.file.lock();
        let file = match &mut *slot {
            Some(file) => file,
            None => slot.insert(disk::private().append(true).open(&self.path)?),
        };
        let mut bytes = vec![b'\n'];
        serde_json::to_writer(&mut bytes, line)?;
        file.write_all(&bytes)
    }
}
