//! The one way that anything enters a conversation: it is folded in, saved, and shown, in that order.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::base::secrets;
use crate::conversation::choices::{Choices, Mode};
use crate::conversation::host::{self, Delivery, Event, Host};
use crate::conversation::store::{self, Freshness, Header, Log};
use crate::conversation::transcript::{Effects, Entry, Note, Remark, Transcript, Usage};

pub struct Journal {
    pub host: Arc<dyn Host>,
    pub choices_changed: Notify,
    save_failed: Notify,
    state: Mutex<State>,
    /// A subagent's or a summary's journal is not saved. What it changes and costs goes into this one.
    parent: Option<Arc<Journal>>,
}

struct State {
    transcript: Transcript,
    log: Option<Log>,
    /// A turn holds the file, so it is not claimed for each entry.
    in_turn: bool,
    save_failed: bool,
    announced: HashSet<String>,
}

/// The right to run a turn on the session's file.
pub struct Writing<'a>(&'a Journal);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.in_turn = false;
        if let Some(file) = state.release() {
            // A kill loses nothing even before this. It is for a power cut, and nobody need wait for it.
            tokio::task::spawn_blocking(move || file.sync_data());
        }
    }
}

impl State {
    fn claim(&mut self) -> Result<(), store::Error> {
        let Some(log) = &mut self.log else {
            return Ok(());
        };
        if log.claim()? == Freshness::Stale {
            let caught_up = Transcript::fold(&log.read().inspect_err(|_| drop(log.release()))?);
            // This window goes on with the mode and model that it shows, whatever another one chose.
            let own = std::mem::replace(&mut self.transcript, caught_up).choices;
            if own != self.transcript.choices {
                self.transcript.choices = own.clone();
                log.push(Entry::Choices(own));
            }
        }
        Ok(())
    }

    /// A log with unsaved entries stays claimed, so that no other window writes past them.
    fn release(&mut self) -> Option<std::fs::File> {
        self.log
            .as_mut()
            .filter(|log| !log.has_pending())?
            .release()
    }

    /// Returns what to tell the user, if saving has just stopped working.
    fn append(&mut self, entry: &Entry) -> Option<String> {
        // Between turns the file may be another window's. The entry then waits for our next turn.
        if !self.in_turn && self.log.as_ref().is_some_and(Log::has_file) {
            let _ = self.claim();
        }
        self.transcript.apply(entry);
        let log = self.log.as_mut()?;
        log.push(entry.clone());
        let flushed = log.flush();
        if !self.in_turn {
            self.release();
        }
        self.save_failed &= self.log.as_ref().is_some_and(Log::has_pending);
        self.report(flushed.err()?.into())
    }

    fn report(&mut self, error: store::Error) -> Option<String> {
        let next = "It goes on in memory, and is saved as soon as that works again.";
        (!std::mem::replace(&mut self.save_failed, true))
            .then(|| format!("This conversation is not being saved. {error}. {next}"))
    }
}

impl Journal {
    pub fn new(host: Arc<dyn Host>, log: Log, entries: &[Entry]) -> Arc<Self> {
        Self::build(host, Some(log), Transcript::fold(entries), None)
    }

    pub fn child(self: &Arc<Self>, host: Arc<dyn Host>, entries: &[Entry]) -> Arc<Self> {
        Self::build(host, None, Transcript::fold(entries), Some(self.clone()))
    }

    fn build(
        host: Arc<dyn Host>,
        log: Option<Log>,
        transcript: Transcript,
        parent: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let state = Mutex::new(State {
            transcript,
            log,
            in_turn: false,
            save_failed: false,
            announced: HashSet::new(),
        });
        Arc::new(Self {
            host,
            choices_changed: Notify::new(),
            save_failed: Notify::new(),
            state,
            parent,
        })
    }

    pub fn read<T>(&self, look: impl FnOnce(&Transcript) -> T) -> T {
        look(&self.state.lock().transcript)
    }

    /// The session's own journal.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    pub fn choices(&self) -> Choices {
        self.read(|transcript| transcript.choices.clone())
    }

    pub fn mode(&self) -> Mode {
        self.root().read(|transcript| transcript.choices.mode)
    }

    pub fn header(&self) -> Option<Header> {
        self.state.lock().log.as_ref().map(|log| log.header.clone())
    }

    /// Every entry, from the file.
    pub fn entries(&self) -> Result<Vec<Entry>, store::Error> {
        self.state
            .lock()
            .log
            .as_mut()
            .map_or(Ok(Vec::new()), Log::read)
    }

    /// Takes the file for a turn, catching up with any other window. A first `title` makes the file.
    pub async fn begin(&self, title: Option<&str>) -> Result<Writing<'_>, store::Error> {
        let warning = {
            let mut state = self.state.lock();
            state.save_failed = false;
            if let Some(log) = state.log.as_mut().filter(|log| !log.has_file()) {
                let Some(title) = title else {
                    return Ok(Writing(self));
                };
                log.header.title = title.to_owned();
            }
            let warning = match state.claim() {
                Err(error @ store::Error::Io(_)) => state.report(error),
                other => other.map(|()| None)?,
            };
            state.in_turn = true;
            warning
        };
        self.warn(warning).await;
        Ok(Writing(self))
    }

    pub async fn record(&self, mut entry: Entry) {
        scrub(&mut entry);
        let warning = self.state.lock().append(&entry);
        let parent_warning = self
            .parent
            .as_ref()
            .zip(aside(&entry))
            .and_then(|(_, aside)| self.root().state.lock().append(&aside));
        for event in host::render(&entry, Delivery::Live) {
            self.host.show(event).await;
        }
        self.warn(warning.or(parent_warning)).await;
    }

    /// Tries to save the entries that could not be saved when they came. Returns whether none is left.
    pub fn save_pending(&self) -> bool {
        let state = &mut *self.state.lock();
        // A session with no prompt yet has no title, and is not meant to have a file.
        if state
            .log
            .as_ref()
            .is_none_or(|log| !log.has_pending() || log.header.title.is_empty())
        {
            return true;
        }
        let is_saved =
            state.claim().is_ok() && state.log.as_mut().is_some_and(|log| log.flush().is_ok());
        if !state.in_turn {
            state.release();
        }
        state.save_failed &= !is_saved;
        is_saved
    }

    /// After a failed save, tries again until it works. An editor may kill the agent without a word, so the end of
    /// the session is too late for that. Never returns.
    pub async fn keep_saving(self: Arc<Self>) {
        const PAUSE: std::time::Duration = std::time::Duration::from_secs(1);
        loop {
            self.save_failed.notified().await;
            while !self.save_pending() {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    async fn warn(&self, warning: Option<String>) {
        if let Some(text) = warning {
            self.root().save_failed.notify_one();
            self.host
                .show(Event::Notice {
                    text: &text,
                    delivery: Delivery::Live,
                })
                .await;
        }
    }

    pub async fn choose(&self, change: impl FnOnce(&mut Choices)) {
        let mut choices = self.choices();
        change(&mut choices);
        self.record(Entry::Choices(choices)).await;
        self.choices_changed.notify_one();
    }

    /// Tells the user.
    pub async fn tell_user(&self, text: impl Into<String>) {
        self.record(Entry::Remark(Remark::Notice(text.into())))
            .await;
    }

    /// Tells the user those of `texts` that they have not heard since the session was opened.
    pub async fn tell_user_once(&self, texts: Vec<String>) {
        for text in texts {
            if self.root().state.lock().announced.insert(text.clone()) {
                self.tell_user(text).await;
            }
        }
    }

    /// Tells the model.
    pub async fn tell_model(&self, text: impl Into<String>) {
        self.record(Entry::Note(Arc::new(Note {
            text: text.into(),
            told: None,
        })))
        .await;
    }

    /// Takes back the last turn's messages.
    pub async fn undo(&self) -> Result<(), store::Error> {
        self.record(Entry::Undo {}).await;
        let entries = self.entries()?;
        self.state.lock().transcript = Transcript::fold(&entries);
        Ok(())
    }
}

fn aside(entry: &Entry) -> Option<Entry> {
    let (effects, usage) = match entry {
        Entry::Answer(answer) => (Effects::default(), answer.usage.clone()),
        Entry::Finished { outcome, .. } if outcome.effects != Effects::default() => {
            (outcome.effects.clone(), Usage::default())
        }
        _ => return None,
    };
    Some(Entry::Aside { effects, usage })
}

/// Keeps tokens from the model. The store and stdout each remove them again from all that they write.
fn scrub(entry: &mut Entry) {
    let texts = match entry {
        Entry::Prefix(prefix) => vec![&mut Arc::make_mut(prefix).system],
        Entry::Prompt(prompt) | Entry::Steer(prompt) => {
            let prompt = Arc::make_mut(prompt);
            prompt
                .expanded
                .iter_mut()
                .chain([&mut prompt.typed])
                .collect()
        }
        Entry::Note(note) => vec![&mut Arc::make_mut(note).text],
        Entry::Finished { outcome, .. } => vec![&mut Arc::make_mut(outcome).text],
        _ => Vec::new(),
    };
    texts.into_iter().for_each(secrets::scrub_in_place);
}
