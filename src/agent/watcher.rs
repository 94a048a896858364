//! Runs the checkpoints around whatever may write, and puts what they find into the conversation.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Effects, Entry, Outcome, Usage};
use crate::tools::ToolEnv;
use crate::workspace::checkpoints::{Found, Moment, Problem, Versions};
use crate::workspace::summary;

#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub env: &'a ToolEnv,
    pub journal: &'a Journal,
}

/// A first pass that started sooner would hold up the request, or the calls of a quick answer.
const FIRST_PASS_DELAY: Duration = Duration::from_millis(200);

impl Watcher<'_> {
    /// Starts the first pass if the model is still thinking after a moment, which it is until the guard is dropped.
    pub fn prefetch_while_model_thinks(self) -> DropGuard {
        let answered = CancellationToken::new();
        if self.journal.mode() != Mode::Plan {
            let (checkpoints, policy) = (
                self.env.workspace.checkpoints.clone(),
                self.env.project.policy(),
            );
            tokio::spawn(answered.clone().run_until_cancelled_owned(async move {
                tokio::time::sleep(FIRST_PASS_DELAY).await;
                checkpoints.prefetch(&policy.roots);
            }));
        }
        answered.drop_guard()
    }

    /// Whether what a command does now could be undone. Waits for the first pass.
    pub async fn can_undo(self) -> bool {
        let problem = self
            .env
            .workspace
            .checkpoints
            .problem(&self.env.project.policy().roots)
            .await;
        self.tell_of(problem.as_ref()).await;
        problem.is_none()
    }

    /// Must be followed by [`call_ends`](Self::call_ends). Returns whether the call can be undone.
    pub async fn call_starts(self) -> bool {
        let mut found = self.look(Moment::CallStarts, self.job_runs()).await;
        let can_undo = found.problem.take().is_none();
        self.record(found).await;
        can_undo
    }

    pub async fn call_ends(self) -> Found {
        self.look(Moment::CallEnds, self.job_runs()).await
    }

    /// For work that has no card of its own.
    pub async fn around<T>(self, work: impl Future<Output = T>) -> T {
        self.call_starts().await;
        let result = work.await;
        let found = self.call_ends().await;
        self.record(found).await;
        result
    }

    /// What jobs have changed since the last look.
    pub async fn changes_of_jobs(self) -> Found {
        if !self.env.workspace.checkpoints.is_watching() {
            return Found::default();
        }
        self.look(Moment::BetweenCalls, self.job_runs()).await
    }

    /// Starts to watch if a job runs, and stops once the last has ended.
    pub async fn follow_jobs(self) {
        let job_runs = self.job_runs();
        if job_runs == self.env.workspace.checkpoints.is_watching() {
            return;
        }
        let found = self.look(Moment::BetweenCalls, job_runs).await;
        let words = summary::in_words(&found, &self.env.project);
        if !words.is_empty() {
            self.journal
                .tell_model(format!("While jobs ran: {words}"))
                .await;
        }
        self.record(found).await;
    }

    /// What a job does between turns cannot be told from the user's own work.
    pub async fn turn_ends(self) {
        let checkpoints = &self.env.workspace.checkpoints;
        if checkpoints.is_watching() {
            checkpoints.forget_running_calls().await;
            let found = self.look(Moment::BetweenCalls, false).await;
            self.record(found).await;
        }
    }

    /// Names the files for the model, and shows their diffs to the user.
    pub async fn add_to(self, outcome: &mut Outcome, found: Found) {
        let project = self.env.project.clone();
        let words = summary::in_words(&found, &project);
        let mut effects = summary::into_effects(found, &project);
        if !words.is_empty() {
            outcome.shown = Some(format!("[{words}]\n{}", outcome.for_user()));
            outcome.text += &format!("\n[{words}]");
            let versions = Versions::new(self.env.workspace.contents.clone());
            let (changes, checkpoints) = (
                std::mem::take(&mut effects.changes),
                self.env.workspace.checkpoints.clone(),
            );
            let (diffs, changes) = disk::blocking(move || {
                (
                    summary::diffs(&changes, &project, &checkpoints, &versions),
                    changes,
                )
            })
            .await;
            outcome.diffs.extend(diffs);
            outcome.effects.changes.extend(changes);
        }
        outcome.effects.lasting.extend(effects.lasting);
    }

    pub async fn record(self, found: Found) {
        let effects = summary::into_effects(found, &self.env.project);
        if effects != Effects::default() {
            self.journal
                .root()
                .record(Entry::Aside {
                    effects,
                    usage: Usage::default(),
                })
                .await;
        }
    }

    fn job_runs(self) -> bool {
        !self.env.jobs.running().is_empty()
    }

    async fn look(self, moment: Moment, job_runs: bool) -> Found {
        let found = self
            .env
            .workspace
            .look(&self.env.project, moment, job_runs)
            .await;
        self.tell_of(found.problem.as_ref()).await;
        found
    }

    async fn tell_of(self, problem: Option<&Problem>) {
        if let Some(problem) = problem {
            let text = format!(
                "What commands do to files cannot be undone here, since {problem}. Edits still can. In auto mode, commands now ask first."
            );
            self.journal.tell_user_once(vec![text]).await;
        }
    }
}
