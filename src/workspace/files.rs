//! One view of the disk and the editor's buffers.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::buffers::{self, History, Source};
use super::checkpoints::{Checkpoints, Found, Moment, Versions};
use super::editor::EditorFiles;
use super::new_guarded::NewGuarded;
use super::snapshot::{Snapshot, load};
use super::{Error, WriteLock};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::host::Host;
use crate::conversation::store::{Contents, SessionId};
use crate::conversation::transcript::{Earlier, Form};
use crate::permissions::ResolvedPath;
use crate::settings::locations::Dirs;
use crate::settings::project::Project;

/// File times come from a coarser clock than ours.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);
const HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_REPLACED: usize = 8;

pub struct Workspace {
    pub contents: Arc<Contents>,
    pub checkpoints: Arc<Checkpoints>,
    pub new_guarded: NewGuarded,
    pub(super) host: Arc<dyn Host>,
    pub(super) editor: EditorFiles,
    pub(super) locks: PathBuf,
    pub(super) told_of_unsaved_contents: AtomicBool,
    pub(super) histories: Mutex<HashMap<PathBuf, History>>,
    pub(super) written_past_editor: Mutex<HashMap<PathBuf, ResolvedPath>>,
    /// When this turn's first command that can change files started.
    commands_since: Mutex<Option<SystemTime>>,
    /// The contents that commands have replaced since a file was last compared with its buffer.
    replaced_by_commands: Mutex<HashMap<PathBuf, Vec<Digest>>>,
    /// Held while a turn runs.
    pub(super) heartbeat: Mutex<Option<DropGuard>>,
}

impl Workspace {
    pub fn new(host: Arc<dyn Host>, dirs: &Dirs, session: SessionId) -> Self {
        let locks = dirs.data.join("locks");
        let to_sweep = locks.clone();
        tokio::task::spawn_blocking(move || WriteLock::sweep(&to_sweep));
        let contents = Arc::new(Contents::new(dirs.checkpoints(), session));
        Self {
            checkpoints: Arc::new(Checkpoints::new(
                contents.clone(),
                dirs,
                &session.folder(&dirs.sessions()),
            )),
            contents,
            replaced_by_commands: Mutex::default(),
            heartbeat: Mutex::default(),
            new_guarded: NewGuarded::default(),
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

    /// From here on, each write is noted in the turn's log before it is made.
    pub fn turn_starts(&self) {
        *self.commands_since.lock() = None;
        let (checkpoints, stop) = (self.checkpoints.clone(), CancellationToken::new());
        *self.heartbeat.lock() = Some(stop.clone().drop_guard());
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                let checkpoints = checkpoints.clone();
                if checkpoints.is_watching() {
                    disk::blocking(move || checkpoints.turn_log.touch()).await;
                }
            }
        }));
    }

    /// To be called once the transcript holds all that the turn did.
    pub async fn remove_turn_log(&self) {
        *self.heartbeat.lock() = None;
        let checkpoints = self.checkpoints.clone();
        disk::blocking(move || checkpoints.turn_log.remove()).await;
    }

    /// Scans the workspace, and remembers what an editor's buffers may now lag behind.
    pub async fn look(&self, project: &Project, moment: Moment, job_runs: bool) -> Found {
        let found = self
            .checkpoints
            .look(&project.policy().roots, moment, job_runs)
            .await;
        let mut replaced = self.replaced_by_commands.lock();
        for change in found
            .changes
            .iter()
            .filter(|change| change.form == Form::File)
        {
            if let Some(Earlier::Stored(digest)) = &change.before {
                let versions = replaced.entry(change.path.clone()).or_default();
                // The first stays, since an editor that lags is most likely to hold it.
                if versions.len() == MAX_REPLACED {
                    versions.remove(1);
                }
                versions.push(digest.clone());
            }
        }
        found
    }

    /// What the file held before each command that has changed it since this was last asked.
    async fn replaced_texts(&self, path: &std::path::Path) -> Vec<String> {
        let Some(digests) = self.replaced_by_commands.lock().remove(path) else {
            return Vec::new();
        };
        let versions = Versions::new(self.contents.clone());
        disk::blocking(move || {
            let text = |digest| buffers::editable(&versions.get(digest).ok()?).map(str::to_owned);
            digests.iter().filter_map(text).collect()
        })
        .await
    }

    pub fn command_starts(&self) {
        self.commands_since
            .lock()
            .get_or_insert_with(|| SystemTime::now() - FILE_CLOCK_TICK);
    }

    pub async fn snapshot(&self, place: &ResolvedPath) -> Result<Snapshot, Error> {
        let path = place.real.clone();
        let (disk, meta) = disk::blocking(move || load(&path)).await?.unzip();
        let mut source = Source {
            through_editor: disk.is_none() && !self.editor.is_silent(),
            ..Source::default()
        };
        if let Some(saved) = disk.as_deref().and_then(buffers::editable)
            && let Some(buffer) = self.editor.read(place.spelled()).await
        {
            let modified = meta.as_ref().and_then(|meta| meta.modified().ok());
            let is_recent = self
                .commands_since
                .lock()
                .is_some_and(|since| modified >= Some(since));
            let by_command = is_recent
                && (self.checkpoints.is_watching() || !self.checkpoints.covers(&place.real).await);
            let replaced = self.replaced_texts(&place.real).await;
            let mut histories = self.histories.lock();
            let history = histories.entry(place.real.clone()).or_default();
            for old in replaced {
                history.replaced_by_command(&old, saved, &buffer);
            }
            source = history.weigh(saved, buffer, by_command);
        }
        Ok(Snapshot {
            place: place.clone(),
            mode: meta.as_ref().and_then(disk::mode_of),
            disk,
            source,
        })
    }
}
