//! Lets one writer at a time work on a file, among all sessions, subagents and processes of this user.
//!
//! Paths share a fixed set of lock files. The holder also notes in its lock file which temporary file it is about to
//! make in the user's folder, so that the next holder can remove what a kill left there.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::disk;
use crate::base::stored_path::StoredPath;
use crate::base::text::Digest;

/// Longer than any holder waits for an editor.
const MAX_WAIT: Duration = Duration::from_secs(90);
/// A large patch holds them all, and macOS lets a process open 256 files.
const LOCK_FILES: u8 = 64;
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug, thiserror::Error)]
#[error("another session has been changing it for over a minute")]
pub struct Busy;

/// Held from reading some files until they are written.
pub struct WriteLock(BTreeMap<String, LockFile>);

struct LockFile(File);

/// Letter case is dropped, since two spellings may be one file.
fn lock_name(path: &Path) -> String {
    let digest = Digest::of(path.to_string_lossy().to_lowercase());
    (u8::from_str_radix(&digest.as_str()[..2], 16).unwrap_or(0) % LOCK_FILES).to_string()
}

impl WriteLock {
    pub async fn acquire(folder: &Path, paths: &[&Path]) -> Result<Self, Busy> {
        // Everybody takes them in one order, so that no two wait for each other.
        let mut names: Vec<_> = paths.iter().map(|path| lock_name(path)).collect();
        names.sort_unstable();

        let (mut held, started) = (BTreeMap::new(), Instant::now());
        for name in names {
            let path = folder.join(&name);
            let Entry::Vacant(slot) = held.entry(name) else {
                continue;
            };
            loop {
                match LockFile::try_take(&path) {
                    Ok(lock) => _ = slot.insert(lock),
                    Err(TryLockError::WouldBlock) if started.elapsed() > MAX_WAIT => {
                        return Err(Busy);
                    }
                    Err(TryLockError::WouldBlock) => {
                        tokio::time::sleep(PAUSE).await;
                        continue;
                    }
                    // Edits must work on a home folder without room. Each write still checks what it replaces.
                    Err(TryLockError::Error(error)) => {
                        tracing::warn!(%error, "a write goes on without its lock")
                    }
                }
                break;
            }
        }
        Ok(Self(held))
    }

    /// Runs `write` with a name for a temporary file beside `path`, which is noted for as long as it runs.
    pub fn with_staging<T>(&self, path: &Path, write: impl FnOnce(&Path) -> T) -> T {
        let (staging, lock) = (disk::staging_path(path), self.0.get(&lock_name(path)));
        // A note that cannot be written costs at most one stray file.
        let _ = lock.map(|lock| lock.note(&staging));
        let written = write(&staging);
        let _ = lock.map(|lock| lock.0.set_len(0));
        written
    }

    /// Removes the temporary files of writers that were killed.
    pub fn sweep(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.metadata().is_ok_and(|meta| meta.len() > 0) {
                let _ = LockFile::try_take(&entry.path());
            }
        }
    }
}

impl LockFile {
    fn try_take(path: &Path) -> Result<Self, TryLockError> {
        let open = || disk::private().read(true).open(path);
        let file = open()
            .or_else(|_| {
                disk::create_private_dir(path.parent().unwrap_or(path)).and_then(|()| open())
            })
            .map_err(TryLockError::Error)?;
        file.try_lock()?;

        let mut note = Vec::new();
        if (&file)
            .read_to_end(&mut note)
            .is_ok_and(|length| length > 0)
        {
            if let Ok(StoredPath(left_behind)) = serde_json::from_slice(&note) {
                let _ = fs::remove_file(left_behind);
            }
            let _ = file.set_len(0);
        }
        Ok(Self(file))
    }

    fn note(&self, staging: &Path) -> io::Result<()> {
        let mut file = &self.0;
        file.rewind()?;
        file.write_all(&serde_json::to_vec(&StoredPath(PathBuf::from(staging)))?)
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}
