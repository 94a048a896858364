//! An empty folder that stands where a sandboxed command may make nothing: bubblewrap can only guard what exists.
//!
//! Removing one would lift the guard of every command that uses it, also in other processes. So each user holds a
//! shared lock on it, and whoever is last removes it. The sticky bit tells it from a folder of the user's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::permissions::sensitive::CONTROL_NAMES;

pub struct Placeholder {
    path: PathBuf,
    lock: File,
}

impl Placeholder {
    pub const MODE: u32 = 0o1755;

    /// `None` if something else is there.
    pub(super) fn at(path: &Path) -> Option<Self> {
        // The last user of an earlier one may remove it between our look and our lock.
        for _ in 0..3 {
            if fs::create_dir(path).is_ok() && disk::set_mode(path, Self::MODE).is_err() {
                continue;
            }
            if let Some(held) = Self::existing(path)
                && held.lock.lock_shared().is_ok()
                && path.exists()
            {
                return Some(held);
            }
        }
        None
    }

    fn existing(path: &Path) -> Option<Self> {
        let meta = fs::symlink_metadata(path).ok()?;
        if !meta.is_dir() || disk::mode_of(&meta) != Some(Self::MODE) {
            return None;
        }
        Some(Self {
            path: path.to_owned(),
            lock: File::open(path).ok()?,
        })
    }

    /// Removes those that a killed agent left behind in the workspace at `root`.
    pub fn sweep(root: &Path) {
        for name in CONTROL_NAMES {
            drop(Self::existing(&root.join(name)));
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        if self.lock.try_lock().is_ok() {
            // This fails, as it should, if the user has put something there meanwhile.
            let _ = fs::remove_dir(&self.path);
        }
        let _ = self.lock.unlock();
    }
}
