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

    /// Removes the copy. `false` if another session has taken it, and so will send it.
    pub fn take_back(&self) -> bool {
        fs::remove_file(&self.0).is_ok() || fs::remove_file(self.0.with_extension("taken")).is_err()
    }

    /// Takes the recent copies of other sessions that hold only `wanted` prompts, and removes the older ones.
    pub fn take_others(&self, wanted: impl Fn(&Input) -> bool) -> Vec<Input> {
        let entries = self
            .0
            .parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| *file != self.0 && file.extension().is_some_and(|end| end == "json"));
        files.sort();
        files
            .iter()
            .filter_map(|file| take(file, &wanted))
            .flatten()
            .collect()
    }
}

fn take(file: &Path, wanted: impl Fn(&Input) -> bool) -> Option<Vec<Input>> {
    let age = fs::metadata(file)
        .ok()?
        .modified()
        .ok()?
        .elapsed()
        .unwrap_or_default();
    if age > MAX_AGE {
        let _ = fs::remove_file(file);
        return None;
    }
    let parts: Vec<Vec<Part>> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    let inputs: Vec<_> = parts.into_iter().map(Input).collect();
    if !inputs.iter().all(wanted) {
        return None;
    }
    // Only one session can rename it. The empty file that stays tells its owner.
    let taken = file.with_extension("taken");
    fs::rename(file, &taken).ok()?;
    let _ = fs::write(taken, "");
    Some(inputs)
}
