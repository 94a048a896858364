//! A file at one moment, and the reading and writing of it on disk.

use std::fs;
use std::path::Path;

use super::buffers::Source;
use super::{Error, WriteLock};
use crate::base::disk;
use crate::permissions::ResolvedPath;

/// A larger file can be read a page at a time, and not edited.
const MAX_FILE: u64 = 128 << 20;

/// A file at one moment.
pub struct Snapshot {
    pub place: ResolvedPath,
    pub mode: Option<u32>,
    pub(super) disk: Option<Vec<u8>>,
    pub(super) source: Source,
}

impl Snapshot {
    /// What the user sees in the file, unsaved text included. `None` if there is no file.
    pub fn content(&self) -> Option<&[u8]> {
        self.source.unsaved.as_deref().or(self.disk.as_deref())
    }
}

/// The bytes of a regular file, or `None` if nothing is there.
pub(super) fn load(path: &Path) -> Result<Option<(Vec<u8>, fs::Metadata)>, Error> {
    match fs::metadata(path) {
        Err(error) if disk::is_absent(&error) => Ok(None),
        Err(error) => Err(error.into()),
        Ok(meta) if meta.is_dir() => Err(Error::Folder),
        // Opening a pipe would block.
        Ok(meta) if !meta.is_file() => Err(Error::Special),
        Ok(meta) if meta.len() > MAX_FILE => Err(Error::TooLarge),
        Ok(meta) => Ok(Some((fs::read(path)?, meta))),
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    Ok(load(path)?.map(|(bytes, _)| bytes))
}

/// Writes `new`, or deletes the file, unless the disk no longer holds what `old` found there.
pub(super) fn store(lock: &WriteLock, old: &Snapshot, new: Option<&[u8]>) -> Result<(), Error> {
    let path = &old.place.real;
    match (old.disk.as_deref(), new) {
        (expected, Some(new)) => {
            lock.with_staging(path, |staging| disk::replace(path, expected, new, staging))?
        }
        (Some(expected), None) => disk::remove(path, expected)?,
        (None, None) => return Ok(()),
    }
    // A deleted file that comes back gets the mode that it had.
    if old.disk.is_none()
        && let Some(mode) = old.mode
    {
        disk::set_mode(path, mode)?;
    }
    Ok(())
}
