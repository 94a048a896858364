//! The open sessions of this process.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::commands::rename::checked_title;
use super::error::Error;
use super::kept_prompts;
use super::open_session::{Session, SessionOptions};
use crate::base::stored_path::StoredPath;
use crate::base::{disk, paths};
use crate::cascade::account::Account;
use crate::conversation::choices::Mode;
use crate::conversation::host::Host;
use crate::conversation::journal::Journal;
use crate::conversation::store::{self, Contents, Header, Log, SessionId};
use crate::conversation::transcript::{Entry, Remark};

/// An editor that reloads starts the new agent while the old one is still ending its turn.
const BUSY_TRIES: usize = 20;
const BUSY_PAUSE: Duration = Duration::from_millis(50);

pub struct SessionManager {
    pub account: Arc<Account>,
    sessions: Mutex<HashMap<SessionId, Arc<Session>>>,
}

impl SessionManager {
    pub fn new(account: Arc<Account>) -> Self {
        Self {
            account,
            sessions: Mutex::default(),
        }
    }

    pub fn get(&self, id: SessionId) -> Result<Arc<Session>, Error> {
        Ok(self
            .sessions
            .lock()
            .get(&id)
            .cloned()
            .ok_or(store::Error::Missing)?)
    }

    pub async fn create(
        &self,
        id: SessionId,
        options: SessionOptions,
        host: Arc<dyn Host>,
    ) -> Result<Arc<Session>, Error> {
        options.check()?;
        let mut header = Header::new(options.cwd.clone(), options.additional.clone());
        let cwd = options.cwd.clone();
        header.commit = disk::blocking(move || {
            crate::settings::project::head_commit(&crate::base::paths::resolve(&cwd))
        })
        .await;
        let journal = Journal::new(
            host,
            Log::new(id.folder(&self.account.dirs.sessions()), header),
            &[],
        );
        journal
            .record(Entry::Choices(self.account.reload().await.config.defaults))
            .await;
        Ok(self.insert(id, options, journal))
    }

    /// A stored session, and its entries for a replay. One that is open already goes on undisturbed.
    pub async fn open(
        &self,
        id: SessionId,
        options: SessionOptions,
        host: Arc<dyn Host>,
    ) -> Result<(Arc<Session>, Vec<Entry>), Error> {
        options.check()?;
        if let Ok(open) = self.get(id) {
            if open.was_opened_with(&options) {
                return Ok((open.clone(), open.entries().await?));
            }
            self.close(id).await;
        }
        let folder = id.folder(&self.account.dirs.sessions());
        let mut tries = 0;
        let (log, mut entries) = loop {
            let folder = folder.clone();
            tries += 1;
            match disk::blocking(move || Log::open(folder)).await {
                Err(store::Error::Busy) if tries < BUSY_TRIES => {
                    tokio::time::sleep(BUSY_PAUSE).await
                }
                opened => break opened?,
            }
        };
        // This also reads the cached roster, which the session's options are made from.
        let usual_mode = self.account.reload().await.config.defaults.mode;
        let journal = Journal::new(host, log, &entries);
        let moved = move_to(&journal, &options.cwd, usual_mode).await;
        entries.extend(moved.map(|text| Entry::Remark(Remark::Notice(text))));
        let session = self.insert(id, options, journal);
        // A script would send them unseen.
        if !session.journal.host.has_one_turn() {
            session.kept_prompts.load().await;
        }
        Ok((session, entries))
    }

    fn insert(
        &self,
        id: SessionId,
        options: SessionOptions,
        journal: Arc<Journal>,
    ) -> Arc<Session> {
        let session = Session::start(id, self.account.clone(), options, journal);
        self.sessions.lock().entry(id).or_insert(session).clone()
    }

    /// Also for a session that is not open.
    pub async fn rename(&self, id: SessionId, words: &str) -> Result<(), Error> {
        let title = checked_title(words)?;
        if let Ok(open) = self.get(id) {
            return Ok(open.journal.rename(&title).await?);
        }
        let folder = id.folder(&self.account.dirs.sessions());
        Ok(disk::blocking(move || store::title::save(&folder, &title)).await?)
    }

    pub async fn close(&self, id: SessionId) {
        let session = self.sessions.lock().remove(&id);
        if let Some(session) = session {
            session.close().await;
        }
    }

    pub async fn delete(&self, id: SessionId) -> Result<(), Error> {
        self.close(id).await;
        let sessions = self.account.dirs.sessions();
        let contents = Contents::new(self.account.dirs.checkpoints(), id);
        let data = self.account.dirs.data.clone();
        disk::blocking(move || {
            store::delete(&sessions, id)?;
            kept_prompts::delete(&data, id);
            Ok(contents.release().map_err(store::Error::from)?)
        })
        .await
    }

    pub async fn close_all(&self) {
        let ids: Vec<_> = self.sessions.lock().keys().copied().collect();
        futures::future::join_all(ids.into_iter().map(|id| self.close(id))).await;
    }
}

/// Notes that a session now works in `cwd`. What the user allowed in another folder does not come along, and the
/// result says so.
async fn move_to(journal: &Journal, cwd: &Path, usual_mode: Mode) -> Option<String> {
    let choices = journal.choices();
    let last = choices
        .folder
        .map(|folder| folder.0)
        .or(journal.header().map(|header| header.cwd))?;
    if paths::resolve(&last) == paths::resolve(cwd) {
        return None;
    }
    let mode = match choices.mode {
        chosen if chosen.is_permissive() && chosen != usual_mode => Mode::Normal,
        chosen => chosen,
    };
    journal
        .choose(|choices| (choices.mode, choices.folder) = (mode, Some(StoredPath(cwd.to_owned()))))
        .await;
    (mode != choices.mode).then(|| {
        format!(
            "The mode {} was chosen in {}, so here it is {mode}.",
            choices.mode,
            last.display()
        )
    })
}
