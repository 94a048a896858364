//! What the user is asked and told around a sandboxed command: about secret files, and guarded files that it made.

use std::path::PathBuf;

use super::context::TurnContext;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::conversation::host::{Consent, Event, Permission};
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{CallKey, CallView, Kind, Outcome};
use crate::tools::{Refusal, ToolError};
use crate::workspace::{NewGuarded, SetAside};

const MAX_NAMES: usize = 10;

#[derive(Clone, Copy)]
pub struct SandboxQuestions<'a> {
    pub turn: &'a TurnContext,
    pub journal: &'a Journal,
}

impl SandboxQuestions<'_> {
    /// Has the search for guarded files done while the model thinks.
    pub fn prefetch(self) {
        let (project, mode) = (self.turn.env.project.clone(), self.journal.mode());
        tokio::task::spawn_blocking(move || project.guarded_from_writes(mode));
    }

    /// Must be followed by [`command_ends`](Self::command_ends).
    pub async fn command_starts(self) -> Result<(), ToolError> {
        let (env, mode) = (self.turn.env.clone(), self.journal.mode());
        let started =
            disk::blocking(move || env.workspace.new_guarded.call_starts(&env.project, mode)).await;
        Ok(started.map_err(|error| {
            format!(
                "The sandbox cannot be set up: {error}. Set `unsandboxed` to ask the user instead."
            )
        })?)
    }

    pub async fn command_ends(self, outcome: &mut Outcome) {
        self.turn.env.workspace.new_guarded.call_ends();
        if let Some(note) = self.review_new_files().await {
            outcome.text += &format!("\n[{note}]");
        }
    }

    /// For what jobs have made.
    pub async fn review_between_calls(self) {
        if let Some(note) = self.review_new_files().await {
            self.journal.tell_model(note).await;
        }
    }

    pub async fn review_after_kill(self) {
        let (project, mode) = (self.turn.env.project.clone(), self.journal.mode());
        let found = disk::blocking(move || NewGuarded::set_aside_after_kill(&project, mode)).await;
        if let Some(note) = self.ask_to_keep(found).await {
            self.journal.tell_model(note).await;
        }
    }

    pub async fn ask_to_open_secrets(
        self,
        key: &CallKey,
        view: &CallView,
    ) -> Result<(), ToolError> {
        let files = self.hidden_secrets().await;
        if files.is_empty() {
            return Ok(());
        }
        let names = self.names(&files);
        let reason = format!(
            "It asks that sandboxed commands may read {names}. Values that look secret are masked for the model"
        );
        let always = format!("Always let sandboxed commands read {names}");
        let consent = self
            .ask(Permission {
                key,
                view,
                diffs: &[],
                reason: &reason,
                always: Some(&always),
            })
            .await;
        let project = self.turn.env.project.clone();
        match consent {
            Consent::Once => project.open_secrets(&files),
            Consent::Always => {
                if let Err(error) =
                    disk::blocking(move || project.always_open_secrets(&files)).await
                {
                    self.journal.tell_user_once(vec![error.to_string()]).await;
                }
            }
            Consent::Unattended => {
                return Err(Refusal::NobodyToAsk(format!("It reads {names}")).into());
            }
            Consent::Refused | Consent::SwitchToAuto => return Err(Refusal::ByUser.into()),
        }
        self.journal.host.show(Event::Running { key }).await;
        Ok(())
    }

    /// A build that went without its settings must not pass for a good one.
    pub async fn tell_of_hidden_secrets(self, outcome: &mut Outcome) {
        let files = self.hidden_secrets().await;
        if files.is_empty() {
            return;
        }
        let names = self.names(&files);
        let how = if cfg!(target_os = "macos") {
            "cannot be opened"
        } else {
            "read as empty"
        };
        let notice = format!(
            "In the sandbox, these secret files {how}: {names}. The model can ask you to open them."
        );
        self.journal.tell_user_once(vec![notice]).await;
        if self.turn.told_of_secrets.lock().replace(files.clone()) != Some(files)
            || outcome.failed()
        {
            outcome.tell_model(&format!(
                "\n[In the sandbox, these {how}: {names}. Set `secret_files` on a command that needs them.]"
            ));
        }
    }

    /// A path that a reading command works out for itself is not asked about, and must not pass for absent.
    pub fn tell_of_unseen_paths(outcome: &mut Outcome) {
        let is_outside = |word: &str| {
            ["/", "../"]
                .iter()
                .any(|start| word.trim_start_matches(['\'', '"', '‘']).starts_with(start))
        };
        let mut misses = outcome
            .text
            .lines()
            .filter(|line| line.contains("No such file") || line.contains("not permitted"));
        if misses.any(|line| line.split(' ').skip(1).any(is_outside)) {
            outcome.tell_model("\n[This ran in a sandbox that sees only the workspace, so a path outside may exist all the same. Spell it out in a command of its own.]");
        }
    }

    /// For a command that ran outside, and so missed what was installed into the sandbox's caches.
    pub fn tell_of_caches_left_behind(self, outcome: &mut Outcome) {
        let has_missed = outcome.exit_code.is_some_and(|code| code != 0)
            && outcome.text.to_lowercase().contains("not found");
        if has_missed && self.journal.mode() == Mode::Auto && crate::process::sandbox_is_proven() {
            outcome.tell_model("\n[This ran outside the sandbox, which keeps what it installs outside the workspace to itself. Run tests in a command of their own.]");
        }
    }

    async fn hidden_secrets(self) -> Vec<PathBuf> {
        let (project, mode) = (self.turn.env.project.clone(), self.journal.mode());
        disk::blocking(move || project.hidden_secrets(mode)).await
    }

    async fn review_new_files(self) -> Option<String> {
        let (env, mode) = (self.turn.env.clone(), self.journal.mode());
        if !env.workspace.new_guarded.is_watching() {
            return None;
        }
        let job_runs = !env.jobs.running().is_empty();
        let found = disk::blocking(move || {
            env.workspace
                .new_guarded
                .set_aside(&env.project, mode, job_runs)
        })
        .await;
        self.ask_to_keep(found).await
    }

    /// Returns what the model must hear, unless all is back in its place.
    async fn ask_to_keep(self, found: Vec<SetAside>) -> Option<String> {
        if found.is_empty() {
            return None;
        }
        let env = &self.turn.env;
        let paths: Vec<_> = found.iter().map(|file| file.path.clone()).collect();
        let (key, view) = (
            CallKey::mint(),
            CallView::new(Kind::Other, &format!("Keep {}", self.names(&paths))),
        );
        self.journal
            .host
            .show(Event::Call {
                key: &key,
                view: &view,
            })
            .await;
        let all: Vec<_> = paths.iter().map(|path| env.project.shorten(path)).collect();
        let reason = format!(
            "These can grant or run things, and appeared while a sandboxed command ran: {}",
            all.join(", ")
        );
        let is_approved = self
            .ask(Permission {
                key: &key,
                view: &view,
                diffs: &[],
                reason: &reason,
                always: None,
            })
            .await
            == Consent::Once;

        let (env, mode) = (env.clone(), self.journal.mode());
        let left = disk::blocking(move || {
            let mut left = Vec::new();
            for file in found {
                let name = env.project.shorten(&file.path);
                if is_approved
                    && !env
                        .project
                        .policy()
                        .forbids_writing(&env.project.found(file.path.clone()), mode)
                    && file.put_back().is_ok()
                {
                    env.workspace.new_guarded.accept(&[file.path]);
                    continue;
                }
                left.push(match file.kept_at {
                    Ok(place) => format!("{name} is set aside, at {}.", place.display()),
                    Err(error) => format!(
                        "{name} could not be set aside ({error}). Check it before you trust it."
                    ),
                });
            }
            left.join(" ")
        })
        .await;
        let outcome = if left.is_empty() {
            Outcome::success("They stay.")
        } else {
            Outcome::failure(&left)
        };
        self.journal
            .host
            .show(Event::Done {
                key: &key,
                outcome: &outcome,
            })
            .await;
        if left.is_empty() {
            return None;
        }
        self.journal.tell_user(&left).await;
        Some(format!(
            "New files that can grant or run things need the user's approval. {left}"
        ))
    }

    async fn ask(self, request: Permission<'_>) -> Consent {
        let asking = async {
            let _only_question = self.turn.asking.lock().await;
            self.journal.host.permit(request).await
        };
        self.turn
            .cancel
            .run_until_cancelled(asking)
            .await
            .unwrap_or(Consent::Refused)
    }

    fn names(self, paths: &[PathBuf]) -> String {
        let mut names: Vec<_> = paths
            .iter()
            .take(MAX_NAMES)
            .map(|path| self.turn.env.project.shorten(path))
            .collect();
        if paths.len() > MAX_NAMES {
            names.push(format!("{} more", paths.len() - MAX_NAMES));
        }
        names.join(", ")
    }
}
