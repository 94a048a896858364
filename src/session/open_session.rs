//! An open session: what it owns, and its life from opening to closing.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::command_list::{self};
use super::commands::wait::StatedLimit;
use super::error::Error;
use super::input::Input;
use super::kept_prompts::KeptPrompts;
use super::options::Options;
use super::project_setup::ProjectSetup;
use super::turn::Turn;
use super::turn_slot::{TurnEnd, TurnSlot};
use crate::agent::Stop;
use crate::base::disk;
use crate::cascade::account::Account;
use crate::conversation::host::{self, Delivery, Event};
use crate::conversation::journal::Journal;
use crate::conversation::store::SessionId;
use crate::conversation::transcript::{Entry, Remark};
use crate::process::hooks::{HookEvent, Hooks};
use crate::process::{self, Jobs};
use crate::settings::project::{ServerSpec, WorkspaceRoots};
use crate::workspace::Workspace;

/// Some editors miss commands that come right after the session's response, so they are sent again.
const COMMANDS_AGAIN: Duration = Duration::from_millis(500);
const SESSION_END_HOOKS: Duration = Duration::from_millis(1500);
const BUG: &str = "This turn hit a bug in cascade-acp. The session is intact. `cascade-acp doctor --report` writes a \
    report of it.";

/// What an editor says as it opens a session.
#[derive(Default)]
pub struct SessionOptions {
    pub cwd: PathBuf,
    pub additional: Vec<PathBuf>,
    pub servers: Vec<ServerSpec>,
    pub system_prompt: Option<String>,
}

impl SessionOptions {
    pub(super) fn check(&self) -> Result<(), Error> {
        for path in [&self.cwd].into_iter().chain(&self.additional) {
            if !path.is_absolute() || !path.is_dir() {
                return Err(Error::Invalid(format!(
                    "{} is not the absolute path of a folder.",
                    path.display()
                )));
            }
        }
        Ok(())
    }
}

/// How a prompt ended.
#[derive(Debug)]
pub struct Answered {
    pub stop: Stop,
    /// The number of the step that it added to the conversation. Most slash commands add none.
    pub step: Option<usize>,
}

impl From<Stop> for Answered {
    fn from(stop: Stop) -> Self {
        Self { stop, step: None }
    }
}

pub struct Session {
    pub id: SessionId,
    pub options: Options,
    pub(super) account: Arc<Account>,
    pub(super) journal: Arc<Journal>,
    pub(super) setup: ProjectSetup,
    pub(super) workspace: Arc<Workspace>,
    pub(super) jobs: Arc<Jobs>,
    pub(super) turns: TurnSlot,
    pub(super) kept_prompts: KeptPrompts,
    pub(super) has_had_a_prompt: AtomicBool,
    /// The step whose turn ended since the server refused the key.
    pub(super) refused_step: Mutex<Option<usize>>,
    editor_prompt: Option<String>,
    pub(super) last_limit: Mutex<Option<StatedLimit>>,
    /// Ends the background work of an earlier opening, when the editor opens the session again.
    prefetching: Mutex<Option<DropGuard>>,
}

impl Session {
    pub(super) fn start(
        id: SessionId,
        account: Arc<Account>,
        options: SessionOptions,
        journal: Arc<Journal>,
    ) -> Arc<Self> {
        let SessionOptions {
            cwd,
            additional,
            servers,
            system_prompt,
        } = options;
        let saved_output = id.folder(&account.dirs.sessions()).join("output");
        let turns = TurnSlot::new();
        tokio::spawn(
            turns
                .closed
                .clone()
                .run_until_cancelled_owned(journal.clone().keep_saving()),
        );
        Arc::new(Self {
            id,
            kept_prompts: KeptPrompts::new(&account.dirs.data, &cwd, id),
            options: Options::new(account.clone(), journal.clone()),
            workspace: Arc::new(Workspace::new(journal.host.clone(), &account.dirs, id)),
            jobs: Arc::new(Jobs::new(saved_output.clone())),
            setup: ProjectSetup::new(
                account.dirs.clone(),
                WorkspaceRoots {
                    cwd,
                    additional,
                    saved_output,
                    commit: journal.header().and_then(|header| header.commit),
                },
                servers,
                &journal.host,
            ),
            account,
            journal,
            turns,
            has_had_a_prompt: AtomicBool::new(false),
            refused_step: Mutex::default(),
            editor_prompt: system_prompt,
            prefetching: Mutex::default(),
            last_limit: Mutex::default(),
        })
    }

    pub(super) fn was_opened_with(&self, options: &SessionOptions) -> bool {
        options.cwd == self.setup.roots.cwd
            && options.additional == self.setup.roots.additional
            && options.servers == self.setup.editor_servers
            && options.system_prompt == self.editor_prompt
    }

    pub(super) async fn entries(&self) -> Result<Vec<Entry>, Error> {
        Ok(self.journal.entries().await?)
    }

    /// Taken as a prompt arrives, so that a cancel right behind it finds it.
    pub fn cancellation(&self) -> CancellationToken {
        self.turns.cancellation()
    }

    pub fn cancel(&self) {
        self.turns.cancel();
    }

    /// Runs a slash command or a turn. A failure is also told in the chat, and a panic ends nothing else.
    pub async fn prompt(
        &self,
        input: Input,
        cancel: &CancellationToken,
    ) -> Result<Answered, Error> {
        self.has_had_a_prompt.store(true, Ordering::Relaxed);
        let caught = std::panic::AssertUnwindSafe(self.dispatch(input, cancel))
            .catch_unwind()
            .await;
        if caught.is_err() && self.turns.is_idle() {
            self.journal.host.show(Event::Settled).await;
        }
        let mut result = caught.unwrap_or_else(|_| Err(Error::failed(BUG)));

        if let Err(Error::Limited(_, reset)) = &result {
            *self.last_limit.lock() = Some(StatedLimit {
                reset: *reset,
                steps: self.journal.read(|transcript| transcript.steps),
            });
        }
        self.options.show_if_changed().await;
        if cancel.is_cancelled() {
            result = Ok(Answered {
                stop: Stop::Cancelled,
                step: result.ok().and_then(|answered| answered.step),
            });
        }
        if let Err(error) = &result {
            self.journal
                .record(Entry::Remark(Remark::Failure(error.to_string())))
                .await;
        }
        self.journal.saved().await;
        result
    }

    /// Puts a message into the running turn's next round. `None` if it must be sent as a prompt.
    pub async fn steer(&self, input: Input) -> Option<TurnEnd> {
        let may_be_command = command_list::find(&input).is_some()
            || input.slash().is_some_and(|(name, _)| !name.contains('/'));
        if may_be_command || self.turns.is_idle() {
            return None;
        }
        self.turns.post(input.into_message().await)
    }

    /// Shows the conversation again, as it was shown.
    pub async fn replay(&self, entries: &[Entry]) {
        for event in entries
            .iter()
            .flat_map(|entry| host::render(entry, Delivery::Replay))
        {
            self.journal.host.show(event).await;
        }
        if self.turns.is_idle() {
            self.journal.host.show(Event::Settled).await;
        }
    }

    /// Does all that a first prompt will need while the user types, and then keeps the editor's options current.
    /// To be called once the editor knows the session.
    pub fn prefetch(self: &Arc<Self>) {
        let (session, stop) = (self.clone(), self.turns.closed.child_token());
        *self.prefetching.lock() = Some(stop.clone().drop_guard());
        tokio::spawn(self.clone().recover());
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            tokio::join!(
                session.prepare_first_turn(),
                process::user_path(),
                session.options.follow(),
                session.options.follow_prompts(&session.setup.servers)
            );
        }));
    }

    /// A half-written file should not wait for the next prompt. If another window runs a turn, the log is that turn's.
    async fn recover(self: Arc<Self>) {
        let checkpoints = self.workspace.checkpoints.clone();
        if disk::blocking(move || checkpoints.turn_log.exists()).await && self.turns.is_idle() {
            let _ = self
                .change_conversation(&self.turns.closed, async |_| Ok(()))
                .await;
        }
    }

    async fn prepare_first_turn(&self) {
        if self.turns.is_idle() && self.journal.read(|transcript| transcript.items.is_empty()) {
            self.setup.overview.prefetch();
        }
        let client = self.account.reload().await.client.ok();
        if let Some(client) = &client {
            client.prefetch();
        }
        // Each searches the disk once, which the first prompt would wait for.
        tokio::task::spawn_blocking(|| (jiff::tz::TimeZone::system(), process::Shell::get()));
        let (project, instructions) = self.setup.load(Arc::default()).await;
        self.options.set_commands(&instructions);
        drop(instructions);

        let is_signed_out = client.is_none();
        let announce_commands = async {
            self.options.show_commands().await;
            tokio::time::sleep(COMMANDS_AGAIN).await;
            self.options.show_commands().await;
            if is_signed_out {
                self.say_if_signed_out().await;
            } else {
                self.take_over_kept_prompts().await;
            }
            self.show_kept_prompts().await;
        };
        let start_servers = async {
            // The team's policy must be known before any server starts.
            let Some(client) = client else { return };
            let team = client.team().await;
            if self.turns.is_idle() && self.setup.last_used.lock().is_none() {
                self.setup.sync_servers(&project, &team);
            }
        };
        tokio::join!(announce_commands, start_servers);
    }

    /// Ends the turn and every process of the session.
    pub(super) async fn close(&self) {
        self.turns.close().await;
        self.workspace.checkpoints.close();
        self.journal.save_pending().await;
        let project = self.setup.last_used.lock().take();
        if let Some(project) = &project {
            let hooks = Hooks::new(project, self.id, self.jobs.clone());
            let firing = hooks.fire(
                HookEvent::SessionEnd,
                None,
                || serde_json::json!({ "reason": "other" }),
            );
            let _ = tokio::time::timeout(SESSION_END_HOOKS, firing).await;
        }
        tokio::join!(self.jobs.close(), self.setup.servers.close());
        if let Some(project) = project.filter(|_| self.workspace.new_guarded.is_watching()) {
            let (workspace, mode) = (self.workspace.clone(), self.journal.mode());
            disk::blocking(move || workspace.new_guarded.close(&project, mode)).await;
        }
    }

    /// Waits for the turns that came before.
    pub(super) async fn begin_turn<'a>(
        &'a self,
        cancel: &'a CancellationToken,
    ) -> Result<Turn<'a>, Error> {
        Ok(Turn {
            guard: self.turns.begin(cancel).await?,
            cancel,
            session: self.id,
            account: &self.account,
            journal: &self.journal,
            setup: &self.setup,
            options: &self.options,
            workspace: &self.workspace,
            jobs: &self.jobs,
            editor_prompt: self.editor_prompt.as_deref(),
        })
    }
}
