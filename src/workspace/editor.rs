//! Asks the editor for a file's text and has it save one, without waiting again and again for an editor that is silent.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{WriteLock, buffers};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::host::{Delivery, Event, Host};

const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// A save may run a formatter first.
const SAVE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a cancelled turn still waits for a save.
const SAVE_GRACE: Duration = Duration::from_secs(1);

pub enum Save {
    Confirmed,
    Refused(String),
    /// It may happen later. The task ends once the editor answers, with whether it has saved.
    Unconfirmed(JoinHandle<bool>),
    /// The editor does not save this file, so the disk must be written.
    NotOffered,
}

pub struct EditorFiles {
    host: Arc<dyn Host>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// A read has timed out, and none has been answered since.
    is_silent: bool,
    /// The files of reads that nobody waits for any more.
    overdue_reads: HashSet<PathBuf>,
    /// What each save that has no answer yet will write, or `None` once that was found on the disk.
    overdue_saves: HashMap<PathBuf, Option<Digest>>,
}

impl EditorFiles {
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self {
            host,
            state: Arc::default(),
        }
    }

    pub fn is_silent(&self) -> bool {
        self.state.lock().is_silent
    }

    /// `None` where the editor does not share the text, or does not answer.
    pub async fn read(&self, path: &Path) -> Option<String> {
        let was_silent = {
            let state = self.state.lock();
            let is_overdue = state.overdue_reads.contains(path);
            if state.is_silent && is_overdue {
                return None;
            }
            state.is_silent || is_overdue
        };

        // A silent editor is still asked, since its answer shows that it is back.
        let (host, asked) = (self.host.clone(), path.to_owned());
        let mut request = tokio::spawn(async move { host.read_buffer(&asked).await });
        if !was_silent && let Ok(answer) = timeout(READ_TIMEOUT, &mut request).await {
            return answer.ok()?;
        }

        {
            let mut state = self.state.lock();
            state.overdue_reads.insert(path.to_owned());
            state.is_silent |= !was_silent;
        }
        let (state, path) = (self.state.clone(), path.to_owned());
        tokio::spawn(async move {
            let _ = request.await;
            let mut state = state.lock();
            state.overdue_reads.remove(&path);
            state.is_silent = false;
        });
        if !was_silent {
            let text = "The editor does not answer. Until it does, files are read and written on disk, without your \
                unsaved text.";
            self.host
                .show(Event::Notice {
                    text,
                    delivery: Delivery::Live,
                })
                .await;
        }
        None
    }

    /// A save that gets no answer keeps `lock` a while longer, so that it does not land over another session's edit.
    pub async fn save(
        &self,
        path: &Path,
        text: &str,
        lock: &Arc<WriteLock>,
        cancel: &CancellationToken,
    ) -> Save {
        if !self.state.lock().overdue_saves.is_empty() {
            return Save::NotOffered;
        }
        let (host, asked, sent, lock) = (
            self.host.clone(),
            path.to_owned(),
            text.to_owned(),
            lock.clone(),
        );
        let mut request = tokio::spawn(async move {
            let mut saving = host.write_buffer(&asked, &sent);
            let in_time = timeout(2 * SAVE_TIMEOUT, &mut saving).await;
            drop(lock);
            match in_time {
                Ok(answer) => answer,
                Err(_) => saving.await,
            }
        });
        let patience = async {
            if timeout(SAVE_TIMEOUT, cancel.cancelled()).await.is_ok() {
                sleep(SAVE_GRACE).await;
            }
        };
        tokio::select! {
            answer = &mut request => return match answer {
                Ok(Some(Ok(()))) => Save::Confirmed,
                Ok(Some(Err(cause))) => Save::Refused(cause),
                Ok(None) => Save::NotOffered,
                Err(error) => Save::Refused(error.to_string()),
            },
            () = patience => {}
        }

        self.state
            .lock()
            .overdue_saves
            .insert(path.to_owned(), Some(buffers::version(text)));
        let (state, asked) = (self.state.clone(), path.to_owned());
        let confirmation = tokio::spawn(async move {
            let answer = request.await;
            state.lock().overdue_saves.remove(&asked);
            matches!(answer, Ok(Some(Ok(()))))
        });
        if self.may_still_save(path).await {
            Save::Unconfirmed(confirmation)
        } else {
            Save::Confirmed
        }
    }

    /// Whether a save that has no answer may yet land on `path`, over whatever is written now.
    pub async fn may_still_save(&self, path: &Path) -> bool {
        let Some(Some(expected)) = self.state.lock().overdue_saves.get(path).cloned() else {
            return false;
        };
        let file = path.to_owned();
        let has_landed = disk::blocking(move || {
            std::fs::read_to_string(file).is_ok_and(|now| buffers::version(&now) == expected)
        })
        .await;
        if has_landed {
            self.state
                .lock()
                .overdue_saves
                .entry(path.to_owned())
                .and_modify(|expected| *expected = None);
        }
        !has_landed
    }
}
