//! A write that names the version it replaces, through the editor or on the disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::buffers;
use super::conventions::{self, Conventions};
use super::editor::Save;
use super::snapshot::{Snapshot, load, store};
use super::{Error, Workspace, WriteLock};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::host::{Delivery, Event};
use crate::conversation::transcript::{Change, Earlier, Form};

impl Workspace {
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
        let (mut changes, new) = self.record(before.clone(), new).await;
        let text = new
            .as_deref()
            .and_then(buffers::editable)
            .filter(|text| Conventions::of(text).is_some());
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
                let replaced = restore_conventions(lock, &before, text.unwrap_or_default()).await;
                {
                    let mut histories = self.histories.lock();
                    let history = histories.entry(path).or_default();
                    history.saved_by_editor();
                    history.saved(replaced.as_deref());
                }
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
            Save::Unconfirmed(confirmation) => {
                let meant = text.unwrap_or_default().to_owned();
                let (locks, before) = (self.locks.clone(), before.clone());
                tokio::spawn(async move {
                    if confirmation.await.is_ok_and(|is_saved| is_saved)
                        && let Ok(lock) = WriteLock::acquire(&locks, &[&before.place.real]).await
                    {
                        // By now the user may have deleted the file, or saved it in another encoding.
                        let path = before.place.real.clone();
                        if disk::blocking(move || holds_text(&path)).await {
                            restore_conventions(&Arc::new(lock), &before, &meant).await;
                        }
                    }
                });
                (new, Landing::Unconfirmed)
            }
        };
        if let Some(own) = changes
            .last_mut()
            .filter(|_| landing == Landing::Reformatted)
        {
            own.after = now.as_ref().map(Digest::of);
        }
        Ok(Committed {
            before,
            now,
            landing,
            changes,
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
        let is_new = before.disk.is_none();
        if is_new && (self.has_tab_of_deleted(before).await || !prepare_new_file(before).await) {
            return Ok(Save::NotOffered);
        }
        // A buffer has no mark or line ends of its own, so the editor would find nothing to save.
        if before.source.unsaved.is_none()
            && let Some(saved) = before.disk.as_deref().and_then(buffers::editable)
            && buffers::version(saved) == buffers::version(text)
        {
            return Ok(Save::NotOffered);
        }
        let (path, text) = (before.place.spelled(), before.source.in_editor.apply(text));
        Ok(match self.editor.save(path, &text, lock, cancel).await {
            // An editor makes no file outside its project.
            Save::Refused(_) if is_new => Save::NotOffered,
            save => save,
        })
    }

    /// Whether the editor may hold text of a file that is gone from the disk. It is the only copy, and a save there
    /// would replace it.
    async fn has_tab_of_deleted(&self, missing: &Snapshot) -> bool {
        let buffer = self.editor.read(missing.place.spelled()).await;
        let Some(buffer) = buffer.filter(|text| !text.is_empty()) else {
            return self.editor.is_silent();
        };
        let mut histories = self.histories.lock();
        let history = histories.entry(missing.place.real.clone()).or_default();
        history.made_past_tab(&buffer);
        true
    }

    /// The changes that lead from `before` to `now`, with the earlier content kept for `/undo`. Gives `now` back.
    pub async fn record(
        &self,
        before: Arc<Snapshot>,
        now: Option<Vec<u8>>,
    ) -> (Vec<Change>, Option<Vec<u8>>) {
        let contents = self.contents.clone();
        let checkpoints = self
            .heartbeat
            .lock()
            .is_some()
            .then(|| self.checkpoints.clone());
        let (changes, now, kept) = disk::blocking(move || {
            let earlier = before
                .content()
                .map(|content| (Digest::of(content), content));
            let kept = earlier
                .as_ref()
                .map_or(Ok(()), |(digest, content)| contents.keep(digest, content));
            let path = &before.place.real;
            let missing = path
                .ancestors()
                .skip(1)
                .take_while(|folder| now.is_some() && !folder.exists());
            let mut changes: Vec<_> = missing
                .map(|folder| Change::of_folder(folder, None, Some(None)))
                .collect();
            changes.push(Change {
                path: path.clone(),
                form: Form::File,
                mode_after: None,
                before: earlier.map(|(digest, _)| Earlier::Stored(digest)),
                after: now.as_ref().map(Digest::of),
                mode: before.mode,
            });
            // Without these only a kill during the write cannot be mended, which is no reason to refuse it.
            if let Some(checkpoints) = checkpoints {
                if let Some(now) = now.as_ref().filter(|_| disk::is_hard_linked(path)) {
                    let _ = contents.keep(&Digest::of(now), now);
                }
                let _ = checkpoints.turn_log.add_changes(&changes);
            }
            (changes, now, kept)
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
        (changes, now)
    }
}

/// Makes the folder of a new file. `false` if the editor is not to make the file: it would not set its mode, and
/// might replace a link that leads to it.
async fn prepare_new_file(before: &Snapshot) -> bool {
    let place = before.place.clone();
    let prepare = move || {
        !place.spelled().is_symlink()
            && place
                .real
                .parent()
                .is_some_and(|folder| std::fs::create_dir_all(folder).is_ok())
    };
    before.mode.is_none() && disk::blocking(prepare).await
}

fn holds_text(path: &Path) -> bool {
    matches!(load(path), Ok(Some((bytes, _))) if buffers::editable(&bytes).is_some())
}

/// Puts back what an editor's save took from the text that was `meant`, and returns the bytes that this replaced. A
/// plain LF file is left as the editor saved it. A failure shows when the file is read again.
async fn restore_conventions(
    lock: &Arc<WriteLock>,
    before: &Arc<Snapshot>,
    meant: &str,
) -> Option<Vec<u8>> {
    let is_plain = |text: &str| Conventions::of(text) == Some(Conventions::default());
    if is_plain(meant)
        && before
            .disk
            .as_deref()
            .and_then(buffers::editable)
            .is_some_and(is_plain)
    {
        return None;
    }
    let (lock, before, meant) = (lock.clone(), before.clone(), meant.to_owned());
    disk::blocking(move || {
        let path = &before.place.real;
        let saved = load(path).ok()?.map(|(bytes, _)| bytes);
        // An editor may take the text without saving it.
        if saved.is_some() && saved == before.disk {
            return None;
        }
        let restored = match saved.as_deref().map(str::from_utf8) {
            Some(Ok(saved)) if saved != meant => conventions::restore(saved, &meant),
            _ => meant,
        };
        if saved.as_deref() == Some(restored.as_bytes()) {
            return None;
        }
        lock.with_staging(path, |staging| {
            disk::replace(path, saved.as_deref(), restored.as_bytes(), staging)
        })
        .ok()?;
        saved
    })
    .await
}

pub struct Committed {
    pub before: Arc<Snapshot>,
    pub now: Option<Vec<u8>>,
    pub landing: Landing,
    /// The folders that were made for it, and last its own.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    AsGiven,
    /// The editor saved something other than what it was given.
    Reformatted,
    /// The editor was asked to save it, has not answered, and may still do so.
    Unconfirmed,
}
