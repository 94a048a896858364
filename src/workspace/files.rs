//! One view of the disk and the editor's buffers, and writes that name what they replace.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::buffers::{self, History, Source};
use super::editor::{EditorFiles, Save};
use super::snapshot::{Snapshot, load, store};
use super::{Error, WriteLock};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::host::{Delivery, Event, Host};
use crate::conversation::store::{Contents, SessionId};
use crate::conversation::transcript::{Change, Earlier};
use crate::permissions::ResolvedPath;
use crate::settings::locations::Dirs;

/// File times come from a coarser clock than ours.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct Workspace {
    pub contents: Arc<Contents>,
    host: Arc<dyn Host>,
    editor: EditorFiles,
    locks: PathBuf,
    told_of_unsaved_contents: AtomicBool,
    histories: Mutex<HashMap<PathBuf, History>>,
    written_past_editor: Mutex<HashMap<PathBuf, ResolvedPath>>,
    /// When this turn's first command that can change files started.
    commands_since: Mutex<Option<SystemTime>>,
}

impl Workspace {
    pub fn new(host: Arc<dyn Host>, dirs: &Dirs, session: SessionId) -> Self {
        let locks = dirs.data.join("locks");
        let to_sweep = locks.clone();
        tokio::task::spawn_blocking(move || WriteLock::sweep(&to_sweep));
        Self {
            contents: Arc::new(Contents::new(dirs.checkpoints(), session)),
            editor: EditorFiles::new(host.clone()),
            host,
            locks,
            told_of_unsaved_contents: AtomicBool::new(false),
            histories: Mutex::default(),
            written_past_editor: Mutex::default(),
            commands_since: Mutex::default(),
        }
    }

    /// To be held from before the snapshots of these files until after their commits.
    pub async fn lock(&self, places: &[ResolvedPath]) -> Result<Arc<WriteLock>, Error> {
        for place in places {
            if self.editor.may_still_save(place.spelled()).await {
                return Err(Error::SavePending);
            }
        }
        let paths: Vec<_> = places.iter().map(|place| place.real.as_path()).collect();
        Ok(Arc::new(WriteLock::acquire(&self.locks, &paths).await?))
    }

    /// Looks whether the editor has caught up with what was written past it, so that an undo there is known as one.
    pub async fn turn_ends(&self) {
        let written = std::mem::take(&mut *self.written_past_editor.lock());
        for place in written.into_values() {
            let _ = self.snapshot(&place).await;
        }
    }

    pub fn turn_starts(&self) {
        *self.commands_since.lock() = None;
    }

    pub fn command_starts(&self) {
        self.commands_since
            .lock()
            .get_or_insert_with(|| SystemTime::now() - FILE_CLOCK_TICK);
    }

    pub async fn snapshot(&self, place: &ResolvedPath) -> Result<Snapshot, Error> {
        let path = place.real.clone();
        let (disk, meta) = disk::blocking(move || load(&path)).await?.unzip();
        let mut source = Source::default();
        if let Some(saved) = disk.as_deref().and_then(buffers::editable)
            && let Some(buffer) = self.editor.read(place.spelled()).await
        {
            let modified = meta.as_ref().and_then(|meta| meta.modified().ok());
            let by_command = self
                .commands_since
                .lock()
                .is_some_and(|since| modified >= Some(since));
            source = self
                .histories
                .lock()
                .entry(place.real.clone())
                .or_default()
                .weigh(saved, buffer, by_command);
        }
        Ok(Snapshot {
            place: place.clone(),
            mode: meta.as_ref().and_then(disk::mode_of),
            disk,
            source,
        })
    }

    /// Replaces the content of `before` with `new`, or deletes the file, unless the disk has changed since.
    pub async fn commit(
        &self,
        lock: &Arc<WriteLock>,
        before: Snapshot,
        new: Option<Vec<u8>>,
        cancel: &CancellationToken,
    ) -> Result<Committed, Error> {
        if before.source.conflict {
            return Err(Error::Conflict);
        }
        let path = before.place.real.clone();

        let before = Arc::new(before);
        let text = new.as_deref().and_then(|new| str::from_utf8(new).ok());
        let save = match text {
            Some(text) if before.source.through_editor => {
                self.save_in_editor(lock, &before, text, cancel).await?
            }
            _ => Save::NotOffered,
        };
        let (now, landing) = match save {
            Save::Refused(cause) => return Err(Error::Editor(cause)),
            Save::NotOffered => {
                let (lock, old) = (lock.clone(), before.clone());
                let now = disk::blocking(move || store(&lock, &old, new.as_deref()).map(|()| new))
                    .await?;
                if let Some(history) = self.histories.lock().get_mut(&path) {
                    history.saved(before.content());
                    self.written_past_editor
                        .lock()
                        .insert(path, before.place.clone());
                }
                (now, Landing::AsGiven)
            }
            Save::Confirmed => {
                self.histories
                    .lock()
                    .entry(path)
                    .or_default()
                    .saved_by_editor();
                // A formatter may have run.
                let after = cancel
                    .run_until_cancelled(self.snapshot(&before.place))
                    .await
                    .and_then(Result::ok);
                match after.and_then(|after| after.source.unsaved.or(after.disk)) {
                    Some(now) if Some(&now) != new.as_ref() => (Some(now), Landing::Reformatted),
                    _ => (new, Landing::AsGiven),
                }
            }
            Save::Unconfirmed if self.editor.may_still_save(before.place.spelled()).await => {
                (new, Landing::Unconfirmed)
            }
            Save::Unconfirmed => (new, Landing::AsGiven),
        };
        let (change, now) = self.record(before.clone(), now).await;
        Ok(Committed {
            before,
            now,
            landing,
            change,
        })
    }

    async fn save_in_editor(
        &self,
        lock: &Arc<WriteLock>,
        before: &Snapshot,
        text: &str,
        cancel: &CancellationToken,
    ) -> Result<Save, Error> {
        // The editor answered the snapshot's question some time ago, and does not check the disk itself.
        let path = before.place.real.clone();
        let on_disk = disk::blocking(move || load(&path))
            .await?
            .map(|(bytes, _)| bytes);
        if on_disk != before.disk {
            return Err(disk::WriteError::Changed.into());
        }
        Ok(self
            .editor
            .save(before.place.spelled(), text, lock, cancel)
            .await)
    }

    /// The change from `before` to `now`, with the earlier content kept for `/undo`. Gives `now` back.
    pub async fn record(
        &self,
        before: Arc<Snapshot>,
        now: Option<Vec<u8>>,
    ) -> (Change, Option<Vec<u8>>) {
        let contents = self.contents.clone();
        let (change, now, kept) = disk::blocking(move || {
            let earlier = before
                .content()
                .map(|content| (Digest::of(content), content));
            let kept = earlier
                .as_ref()
                .map_or(Ok(()), |(digest, content)| contents.keep(digest, content));
            let change = Change {
                path: before.place.real.clone(),
                before: earlier.map(|(digest, _)| Earlier::Stored(digest)),
                after: now.as_ref().map(Digest::of),
                mode: before.mode,
            };
            (change, now, kept)
        })
        .await;
        if let Err(error) = kept
            && !self.told_of_unsaved_contents.swap(true, Ordering::Relaxed)
        {
            let text = format!("Edits can be undone only until the agent restarts, since {error}.");
            self.host
                .show(Event::Notice {
                    text: &text,
                    delivery: Delivery::Live,
                })
                .await;
        }
        (change, now)
    }
}

pub struct Committed {
    pub before: Arc<Snapshot>,
    pub now: Option<Vec<u8>>,
    pub landing: Landing,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    AsGiven,
    /// The editor saved something other than what it was given.
    Reformatted,
    /// The editor was asked to save it, has not answered, and may still do so.
    Unconfirmed,
}
