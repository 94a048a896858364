//! Takes a round's calls through their stages. Reads run side by side, as do subagents that write. Every other call
//! waits for all before it.

use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;

use super::authorize::Authorizer;
use super::prepare::{PreparedCall, Preparer};
use crate::agent::context::TurnContext;
use crate::agent::sandbox_questions::SandboxQuestions;
use crate::agent::watcher::Watcher;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Arguments, Call, CallView, Entry, Kind, Outcome};
use crate::permissions::Approval;
use crate::permissions::Confinement;
use crate::permissions::ToolFamily;
use crate::tools::{FollowUp, Overlap, ToolError, ToolOutput, ToolServices, Toolbox};

const MAX_AT_ONCE: usize = 8;
const MAX_REDIRECTS: usize = 10;

pub struct FinishedCall {
    pub outcome: Arc<Outcome>,
    pub follow_up: FollowUp,
    /// The resolved paths that it worked on.
    pub paths: Vec<PathBuf>,
}

pub struct CallPipeline<'a> {
    pub turn: &'a TurnContext,
    pub journal: &'a Journal,
    pub tools: &'a Arc<Toolbox>,
    pub services: &'a dyn ToolServices,
}

impl<'a> CallPipeline<'a> {
    /// In the model's order. After a cancel, the calls that have not started are left out.
    pub async fn run_all(&self, calls: &[Call]) -> Vec<FinishedCall> {
        let mut finished = Vec::new();
        while finished.len() < calls.len() && !self.turn.cancel.is_cancelled() {
            let batch = self.prepare_batch(&calls[finished.len()..]).await;
            let running: Vec<_> = batch
                .into_iter()
                .map(|(call, prepared)| self.run_one(call, prepared))
                .collect();
            finished.extend(
                futures::stream::iter(running)
                    .buffered(MAX_AT_ONCE)
                    .collect::<Vec<_>>()
                    .await,
            );
        }
        finished
    }

    pub(super) fn preparer(&self) -> Preparer<'a> {
        Preparer {
            turn: self.turn,
            tools: self.tools,
            services: self.services,
        }
    }

    /// The first calls that may run together. A later one is prepared only after them, since a change can move where
    /// a path leads.
    async fn prepare_batch<'c>(
        &self,
        calls: &'c [Call],
    ) -> Vec<(&'c Call, Result<PreparedCall, ToolError>)> {
        let mut batch = Vec::new();
        let mut batch_overlap = None;
        for call in calls {
            let prepared = self.prepare(call).await;
            let overlap = prepared
                .as_ref()
                .map_or(Overlap::WithReads, |prepared| prepared.declared.overlap);
            if *batch_overlap.get_or_insert(overlap) != overlap {
                break;
            }
            batch.push((call, prepared));
            if overlap == Overlap::Never {
                break;
            }
        }
        batch
    }

    async fn prepare(&self, call: &Call) -> Result<PreparedCall, ToolError> {
        let json = match &call.arguments {
            Arguments::Object(json) => json,
            Arguments::Unusable(why) => return Err(why.as_str().into()),
        };
        let input = serde_json::from_str(json)
            .map_err(|error| format!("The arguments cannot be read: {error}."))?;
        self.preparer().prepare(&call.key, &call.name, input).await
    }

    #[tracing::instrument(name = "call", skip_all, fields(tool = crate::cascade::tool_name(&call.name)))]
    async fn run_one(
        &self,
        call: &Call,
        prepared: Result<PreparedCall, ToolError>,
    ) -> FinishedCall {
        let view = match &prepared {
            Ok(prepared) => prepared.declared.view.clone(),
            Err(_) => CallView::new(Kind::Other, &format!("Invalid call of {}", call.name)),
        };
        self.journal
            .record(Entry::Started {
                key: call.key.clone(),
                view: Arc::new(view),
            })
            .await;

        let mut paths = Vec::new();
        let ToolOutput { outcome, follow_up } = match prepared {
            Ok(mut prepared) => {
                let output = self.carry_out(&mut prepared).await;
                if !output.outcome.failed() {
                    paths.extend(prepared.declared.paths().into_iter().map(|path| path.real));
                }
                output
            }
            Err(error) => error.into(),
        };

        tracing::debug!(failed = outcome.failed(), "finished");
        let outcome = Arc::new(outcome);
        self.journal
            .record(Entry::Finished {
                key: call.key.clone(),
                outcome: outcome.clone(),
            })
            .await;
        FinishedCall {
            outcome,
            follow_up,
            paths,
        }
    }

    async fn carry_out(&self, call: &mut PreparedCall) -> ToolOutput {
        let mut authorizer = Authorizer::new(self.preparer(), self.journal);
        let mut output = match self.run_stages(call, &mut authorizer).await {
            Ok(output) => output,
            Err(error) => error.into(),
        };
        authorizer.hooks.add_notes_to(&mut output.outcome);
        output
    }

    /// An error means that the call did not run. A redirect goes through the stages as a new call would.
    async fn run_stages(
        &self,
        call: &mut PreparedCall,
        authorizer: &mut Authorizer<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let mut redirects = 0;
        loop {
            let approval = authorizer.authorize(call).await?;
            let Some(mut output) = self
                .run_watched(call, &approval, authorizer.has_waited)
                .await?
            else {
                continue;
            };

            if let FollowUp::Redirect(input) = &mut output.follow_up
                && redirects < MAX_REDIRECTS
            {
                redirects += 1;
                *call = self.preparer().prepare_again(call, input.take()).await?;
                continue;
            }
            authorizer.hooks.after(call, &mut output).await;
            return Ok(output);
        }
    }

    /// `None` if checkpoints stopped working just now, so that the call must be judged again.
    async fn run_watched(
        &self,
        call: &mut PreparedCall,
        approval: &Approval,
        has_waited: bool,
    ) -> Result<Option<ToolOutput>, ToolError> {
        let watcher = Watcher {
            env: &self.turn.env,
            journal: self.journal,
        };
        if !approval.changes_nothing() {
            // After a kill, the session must show that the call had started.
            self.journal.saved().await;
        }
        let is_watched =
            call.declared.runs_a_program_that_may_write() && !approval.changes_nothing();
        if is_watched {
            let could_undo = self
                .turn
                .cancel
                .run_until_cancelled(watcher.can_undo())
                .await
                .ok_or(ToolError::Cancelled)?;
            if !watcher.call_starts().await && could_undo && self.journal.mode() == Mode::Auto {
                watcher.call_ends().await;
                return Ok(None);
            }
        } else if has_waited {
            self.check_paths_are_unchanged(call).await?;
        }

        let mut output = self
            .run_guarded(call, approval)
            .await
            .unwrap_or_else(ToolOutput::from);
        if is_watched {
            watcher
                .add_to(&mut output.outcome, watcher.call_ends().await)
                .await;
        } else if call.parsed.identity.family == ToolFamily::Commands
            && call.declared.view.kind != Kind::Execute
        {
            watcher
                .add_to(&mut output.outcome, watcher.changes_of_jobs().await)
                .await;
        }
        Ok(Some(output))
    }

    /// Runs the call with all that a sandbox needs before and after it.
    async fn run_guarded(
        &self,
        call: &mut PreparedCall,
        approval: &Approval,
    ) -> Result<ToolOutput, ToolError> {
        let questions = SandboxQuestions {
            turn: self.turn,
            journal: self.journal,
        };
        let Some(confinement) = approval.sandbox else {
            if !approval.changes_nothing() && self.turn.env.workspace.new_guarded.is_watching() {
                // What a job has made must not pass with what the user approved.
                questions.review_between_calls().await;
                let paths: Vec<_> = call
                    .declared
                    .paths()
                    .into_iter()
                    .map(|path| path.real)
                    .collect();
                let workspace = self.turn.env.workspace.clone();
                disk::blocking(move || workspace.new_guarded.accept(&paths)).await;
            }
            let mut output = self.run(call, approval).await?;
            if !approval.changes_nothing() {
                questions.tell_of_caches_left_behind(&mut output.outcome);
            }
            return Ok(output);
        };
        if call.declared.wants_secret_files {
            questions
                .ask_to_open_secrets(&call.key, &call.declared.view)
                .await?;
        }
        if confinement == Confinement::Workspace {
            questions.command_starts().await?;
        }
        let mut output = self
            .run(call, approval)
            .await
            .unwrap_or_else(ToolOutput::from);
        if confinement == Confinement::Workspace {
            questions.command_ends(&mut output.outcome).await;
        } else {
            SandboxQuestions::tell_of_unseen_paths(&mut output.outcome);
        }
        questions.tell_of_hidden_secrets(&mut output.outcome).await;
        Ok(output)
    }

    async fn check_paths_are_unchanged(&self, call: &PreparedCall) -> Result<(), ToolError> {
        let approved = call.declared.paths();
        if approved.is_empty() {
            return Ok(());
        }
        let now = self
            .preparer()
            .prepare_again(call, call.parsed.input.clone())
            .await?
            .declared
            .paths();
        match approved
            .iter()
            .zip(&now)
            .find(|(approved, now)| approved.real != now.real)
        {
            Some((moved, _)) => Err(format!(
                "{} now leads somewhere else. Make the call again.",
                moved.given.display()
            )
            .into()),
            None => Ok(()),
        }
    }

    pub(super) async fn run(
        &self,
        call: &mut PreparedCall,
        approval: &Approval,
    ) -> Result<ToolOutput, ToolError> {
        let cx = self.preparer().context(call);
        call.parsed.tool.run(&cx, approval).await
    }
}
