//! A session: its journal, its processes, and at most one turn at a time.

mod account_commands;
mod commands;
mod export;
mod input;
mod manager;
mod options;
mod reports;
#[cfg(test)]
mod tests;
mod trust;
mod turn;
mod undo;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
pub use input::{Input, Part};
pub use manager::{SessionManager, SessionOptions};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use crate::agent::Stop;
use crate::agent::{Inbox, Interruption};
use crate::base::disk;
use crate::cascade::account::{Account, report};
use crate::cascade::{self, Encoder, ErrorKind};
use crate::conversation::host::{self, Delivery, Event};
use crate::conversation::journal::Journal;
use crate::conversation::store::{self, SessionId};
use crate::conversation::transcript::{Entry, Remark};
use crate::mcp::Servers;
use crate::process::hooks::{HookEvent, Hooks};
use crate::process::{self, Jobs};
use crate::settings::instructions::Instructions;
use crate::settings::project::{Project, ServerSpec, TrustedSettings, WorkspaceRoots};
use crate::settings::team::Team;
use crate::workspace::Workspace;

/// Some editors miss commands that come right after the session's response, so they are sent again.
const COMMANDS_AGAIN: Duration = Duration::from_millis(500);
const SESSION_END_HOOKS: Duration = Duration::from_millis(1500);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    SignedOut(String),
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}")]
    Failed(String),
    #[error("Cancelled.")]
    Cancelled,
}

impl From<cascade::Error> for Error {
    fn from(error: cascade::Error) -> Self {
        if error.kind == ErrorKind::Credentials {
            Self::SignedOut(report::advice(&error))
        } else {
            Self::Failed(report::advice(&error))
        }
    }
}

impl From<Interruption> for Error {
    fn from(halt: Interruption) -> Self {
        match halt {
            Interruption::Cancelled => Self::Cancelled,
            Interruption::Failed(error) => error.into(),
        }
    }
}

pub struct Session {
    pub id: SessionId,
    account: Arc<Account>,
    roots: WorkspaceRoots,
    editor_servers: Vec<ServerSpec>,
    client_prompt: Option<String>,
    journal: Arc<Journal>,
    workspace: Arc<Workspace>,
    jobs: Arc<Jobs>,
    servers: Servers,
    inbox: Inbox,
    /// Held for a whole turn. Prompts get it in the order they came.
    turn: tokio::sync::Mutex<Turns>,
    /// The parent of the token of each prompt that is running or waiting.
    prompts: Mutex<CancellationToken>,
    closed: CancellationToken,
    /// The repository's powers as the user was last shown them, while they wait for trust.
    shown_powers: Mutex<Option<TrustedSettings>>,
    shown_options: Mutex<Option<u64>>,
    /// Ends the background work of an earlier opening, when the editor opens the session again.
    warmed: Mutex<Option<tokio_util::sync::DropGuard>>,
}

/// What one turn leaves for the next.
#[derive(Default)]
struct Turns {
    encoder: Encoder,
    surveyed: Surveyed,
    /// What the `SessionStart` hooks said, once they have run.
    session_start: Option<Vec<String>>,
}

/// The workspace as the last turn found it.
#[derive(Default)]
struct Surveyed {
    project: Option<Arc<Project>>,
    commands: Vec<host::CommandInfo>,
}

impl Session {
    /// Taken as a prompt arrives, so that a cancel right behind it finds it.
    pub fn cancellation(&self) -> CancellationToken {
        self.prompts.lock().child_token()
    }

    pub fn cancel(&self) {
        std::mem::replace(&mut *self.prompts.lock(), self.closed.child_token()).cancel();
    }

    /// Runs a slash command or a turn. A failure is also told in the chat, and a panic ends nothing else.
    pub async fn prompt(&self, input: Input, cancel: &CancellationToken) -> Result<Stop, Error> {
        let result = std::panic::AssertUnwindSafe(self.dispatch(input, cancel))
            .catch_unwind()
            .await;
        let bug = "This turn hit a bug in cascade-acp. The session is intact. `cascade-acp doctor --report` writes \
            a report of it.";
        if result.is_err() && self.turn.try_lock().is_ok() {
            self.inbox.close();
            self.journal.host.show(Event::Settled).await;
        }
        let result = result.unwrap_or_else(|_| Err(Error::Failed(bug.into())));
        self.show_options().await;
        match result {
            _ if cancel.is_cancelled() => Ok(Stop::Cancelled),
            Err(error) => {
                self.journal
                    .record(Entry::Remark(Remark::Failure(error.to_string())))
                    .await;
                Err(error)
            }
            Ok(stop) => Ok(stop),
        }
    }

    /// Puts a message into the running turn's next round. `false` if it must be sent as a prompt.
    pub async fn steer(&self, input: Input) -> bool {
        let may_be_command = commands::find(&input).is_some()
            || input.slash().is_some_and(|(name, _)| !name.contains('/'));
        !may_be_command && self.inbox.post(input.into_prompt().await.0)
    }

    /// Shows the conversation again, as it was shown.
    pub async fn replay(&self, entries: &[Entry]) {
        for event in entries
            .iter()
            .flat_map(|entry| host::render(entry, Delivery::Replay))
        {
            self.journal.host.show(event).await;
        }
        if self.turn.try_lock().is_ok() {
            self.journal.host.show(Event::Settled).await;
        }
    }

    /// Does all that a first prompt will need while the user types, and then keeps the editor's options current.
    /// To be called once the editor knows the session.
    pub fn prefetch(self: &Arc<Self>) {
        let session = self.clone();
        let warming = self.closed.child_token();
        *self.warmed.lock() = Some(warming.clone().drop_guard());
        tokio::spawn(warming.run_until_cancelled_owned(async move {
            let client = session.account.reload().client.ok();
            client.iter().for_each(|client| client.prefetch());
            let (project, instructions) = session.survey(Arc::default()).await;
            let commands = commands::list(&instructions);
            drop(instructions);
            let announce = async {
                session.journal.host.show(Event::Commands(&commands)).await;
                tokio::time::sleep(COMMANDS_AGAIN).await;
                session.journal.host.show(Event::Commands(&commands)).await;
            };
            let start_servers = async {
                // The team's policy must be known before any server starts.
                let team = client?.team().await;
                session
                    .turn
                    .try_lock()
                    .is_ok_and(|turns| turns.surveyed.project.is_none())
                    .then(|| session.sync_servers(&project, &team))
            };
            tokio::join!(
                announce,
                start_servers,
                process::user_path(),
                session.follow_options()
            );
        }));
    }

    /// Reads the workspace's settings and instructions as they are now.
    async fn survey(&self, team: Arc<Team>) -> (Arc<Project>, Instructions) {
        let (dirs, roots) = (self.account.dirs.clone(), self.roots.clone());
        disk::blocking(move || {
            process::Placeholder::sweep(&roots.cwd);
            let project = Project::load(dirs, roots, team);
            let instructions = Instructions::load(&project);
            (Arc::new(project), instructions)
        })
        .await
    }

    fn sync_servers(&self, project: &Project, team: &Team) {
        self.servers.sync(
            project
                .trusted_settings
                .servers
                .iter()
                .chain(&self.editor_servers),
            team,
            &self.roots.cwd,
        );
    }

    /// Ends the turn and every process of the session.
    async fn close(&self) {
        self.closed.cancel();
        if let Some(project) = self.turn.lock().await.surveyed.project.take() {
            let hooks = Hooks::new(&project, self.id, self.jobs.clone());
            let _ = tokio::time::timeout(
                SESSION_END_HOOKS,
                hooks.fire(HookEvent::SessionEnd, None, || serde_json::json!({})),
            )
            .await;
        }
        tokio::join!(self.jobs.close(), self.servers.close());
    }
}

async fn until_cancelled<T>(
    cancel: &CancellationToken,
    wait: impl Future<Output = T>,
) -> Result<T, Error> {
    cancel
        .run_until_cancelled(wait)
        .await
        .ok_or(Error::Cancelled)
}
