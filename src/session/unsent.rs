//! A copy on disk of the prompts that wait for a sign-in. Zed ends the agent after its own sign-in and opens a new
//! thread, which takes them from here.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::input::{Input, Part};
use crate::base::text::Digest;
use crate::base::{disk, secrets};
use crate::conversation::store::SessionId;

/// A thread that opens later than this is about something else.
const MAX_AGE: Duration = Duration::from_secs(15 * 60);
/// How long a copy, or the mark that it was taken, waits for its own session.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// One session's copy, beside those of other sessions in the same working folder.
pub struct Unsent(PathBuf);

impl Unsent {
    pub fn of(data: &Path, cwd: &Path, session: SessionId) -> Self {
        let folder = Digest::of(cwd.as_os_str().as_encoded_bytes());
        Self(
            data.join("unsent")
                .join(folder.as_str())
                .join(format!("{session}.json")),
        )
    }

    /// Without the copy, the session itself still has them.
    pub fn save(&self, inputs: &[Input]) {
        let parts: Vec<Vec<_>> = inputs
            .iter()
            .map(|input| input.content().collect())
            .collect();
        if let Ok(json) = serde_json::to_string(&parts) {
            let _ = disk::write_private(&self.0, secrets::scrub(&json).as_bytes());
        }
    }

    /// What an earlier process kept for this session.
    pub fn load(&self) -> Vec<Input> {
        read(&self.0).unwrap_or_default()
    }

    /// Removes the copy. `false` if another session has taken it, and so will send it.
    pub fn take_back(&self) -> bool {
        fs::remove_file(&self.0).is_ok() || fs::remove_file(self.0.with_extension("taken")).is_err()
    }

    /// Takes the recent copies of other sessions that hold only `wanted` prompts, and removes expired files.
    pub fn take_others(&self, wanted: impl Fn(&Input) -> bool) -> Vec<Input> {
        let entries = self
            .0
            .parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| *file != self.0);
        files.sort();
        files
            .iter()
            .filter_map(|file| take(file, &wanted))
            .flatten()
            .collect()
    }
}

fn read(file: &Path) -> Option<Vec<Input>> {
    let parts: Vec<Vec<Part>> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    Some(parts.into_iter().map(Input).collect())
}

fn take(file: &Path, wanted: impl Fn(&Input) -> bool) -> Option<Vec<Input>> {
    let age = fs::metadata(file)
        .ok()?
        .modified()
        .ok()?
        .elapsed()
        .unwrap_or_default();
    if age > KEPT_FOR {
        let _ = fs::remove_file(file);
    }
    if age > MAX_AGE || file.extension()? != "json" {
        return None;
    }
    let inputs = read(file)?;
    if !inputs.iter().all(wanted) {
        return None;
    }
    // Only one session can rename it. The empty file that stays tells its owner.
    let taken = file.with_extension("taken");
    fs::rename(file, &taken).ok()?;
    let _ = fs::write(taken, "");
    Some(inputs)
}
