//! The prompts that wait for a sign-in, with a copy on disk. Zed ends the agent after its own sign-in and opens a new
//! thread, which takes them from there. Whoever removes a copy is the one to send it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use super::input::{Input, Part};
use crate::base::text::Digest;
use crate::base::{disk, secrets};
use crate::conversation::store::SessionId;

const FOLDER: &str = "unsent";
/// A thread that opens later than this is about something else.
const OFFERED_TO_OTHERS_FOR: Duration = Duration::from_secs(15 * 60);
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct KeptPrompts {
    /// Beside those of other sessions in the same working folder.
    file: PathBuf,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Oldest first.
    inputs: Vec<Input>,
    has_copy: bool,
}

impl KeptPrompts {
    pub fn new(data: &Path, cwd: &Path, session: SessionId) -> Self {
        let folder = Digest::of(cwd.as_os_str().as_encoded_bytes());
        Self {
            file: file_in(&data.join(FOLDER).join(folder.as_str()), session),
            kept: Mutex::default(),
        }
    }

    pub fn all(&self) -> Vec<Input> {
        self.kept.lock().inputs.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.kept.lock().inputs.is_empty()
    }

    /// Takes up what an earlier process kept for this session.
    pub async fn load(&self) {
        let file = self.file.clone();
        if let Some(inputs) = disk::blocking(move || read(&file, KEPT_FOR)).await {
            *self.kept.lock() = Kept {
                inputs,
                has_copy: true,
            };
        }
    }

    pub async fn keep(&self, inputs: Vec<Input>) {
        let parts: Vec<Vec<_>> = inputs
            .iter()
            .map(|input| input.content().collect())
            .collect();
        let (file, json) = (self.file.clone(), serde_json::to_string(&parts));
        let save = move || {
            json.is_ok_and(|json| {
                disk::write_private(&file, secrets::scrub(&json).as_bytes()).is_ok()
            })
        };
        let has_copy = disk::blocking(save).await;
        *self.kept.lock() = Kept { inputs, has_copy };
    }

    /// `None` if another thread or window has taken them.
    pub async fn take(&self) -> Option<Vec<Input>> {
        let Kept { inputs, has_copy } = std::mem::take(&mut *self.kept.lock());
        if has_copy {
            let file = self.file.clone();
            disk::blocking(move || fs::remove_file(file)).await.ok()?;
        }
        Some(inputs)
    }

    /// Takes the recent copies of other sessions that hold only `wanted` prompts.
    pub async fn take_others(
        &self,
        wanted: impl Fn(&Input) -> bool + Send + 'static,
    ) -> Vec<Input> {
        let own = self.file.clone();
        disk::blocking(move || {
            let mut taken = Vec::new();
            for file in own.parent().into_iter().flat_map(sorted_entries) {
                if file != own
                    && let Some(inputs) = read(&file, OFFERED_TO_OTHERS_FOR)
                    && inputs.iter().all(&wanted)
                    && fs::remove_file(&file).is_ok()
                {
                    taken.extend(inputs);
                }
            }
            taken
        })
        .await
    }
}

/// Removes a session's copy, whichever folder it worked in.
pub fn delete(data: &Path, session: SessionId) {
    for folder in sorted_entries(&data.join(FOLDER)) {
        let _ = fs::remove_file(file_in(&folder, session));
    }
}

fn file_in(folder: &Path, session: SessionId) -> PathBuf {
    folder.join(format!("{session}.json"))
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Removes a file that has expired.
fn read(file: &Path, max_age: Duration) -> Option<Vec<Input>> {
    let age = fs::metadata(file)
        .ok()?
        .modified()
        .ok()?
        .elapsed()
        .unwrap_or_default();
    if age > KEPT_FOR {
        let _ = fs::remove_file(file);
    }
    // Another name is that of a copy which is still being written.
    if age > max_age || file.extension()? != "json" {
        return None;
    }
    let parts: Vec<Vec<Part>> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    Some(parts.into_iter().map(Input).collect())
}
