//! Gathers what the policy must know about a call, and asks it.

use std::sync::Arc;

use super::prepare::PreparedCall;
use crate::agent::context::TurnContext;
use crate::agent::watcher::Watcher;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::conversation::journal::Journal;
use crate::permissions::{Approval, Effect, Policy, Question, Script, Situation, Verdict};
use crate::permissions::{Confinement, ToolIdentity};
use crate::settings::project::Project;
use crate::tools::Refusal;
use crate::{process, tools};

/// The policy's word on a call that it does not deny, and what that word rests on.
pub struct Judgement {
    pub verdict: Result<Approval, Question>,
    mode: Mode,
    policy: Arc<Policy>,
}

impl Judgement {
    pub async fn of(
        call: &PreparedCall,
        turn: &TurnContext,
        journal: &Journal,
    ) -> Result<Self, Refusal> {
        let (project, mode) = (&turn.env.project, journal.mode());
        journal.tell_user_once(project.ignore_file_problems()).await;
        let (policy, tool, effects) = (
            project.policy(),
            &call.parsed.identity,
            &call.declared.effects,
        );
        let has_sandbox = turn.has_sandbox(journal, mode).await
            || (effects.iter().any(Effect::is_unproven_read)
                && process::sandbox_problem().await.is_none());
        let rests_on_undo =
            mode == Mode::Auto && has_sandbox && call.declared.runs_a_program_that_may_write();
        let watcher = Watcher {
            env: &turn.env,
            journal,
        };
        let can_undo = !rests_on_undo
            || turn.cancel.run_until_cancelled(watcher.can_undo()).await != Some(false);
        let situation = Situation {
            mode,
            has_sandbox,
            can_undo,
            shows_hidden_files: false,
        };
        let verdict = judge(project, &policy, tool, effects, situation).await;

        let verdict = match verdict {
            Verdict::Allow(approval) => Ok(approval),
            Verdict::Ask(question) => Err(question),
            Verdict::Deny(reason) => return Err(Refusal::ByPolicy(reason)),
        };
        Ok(Self {
            verdict,
            mode,
            policy,
        })
    }

    /// Whether the mode has changed since, or the user has granted something.
    pub fn is_outdated(&self, turn: &TurnContext, journal: &Journal) -> bool {
        self.mode != journal.mode() || !Arc::ptr_eq(&self.policy, &turn.env.project.policy())
    }

    pub fn into_approval(self) -> Approval {
        self.verdict.unwrap_or_else(Question::granted)
    }
}

/// What a session in `mode` would make of `command`, where checkpoints follow the workspace.
pub async fn verdict_on_command(project: &Arc<Project>, command: &str, mode: Mode) -> Verdict {
    let effects = [Effect::Run(tools::describe_command(
        project,
        command,
        project.root(),
    ))];
    let has_sandbox =
        (mode == Mode::Auto || project.team.sandbox_required || effects[0].is_unproven_read())
            && process::sandbox_problem().await.is_none();
    let situation = Situation {
        mode,
        has_sandbox,
        can_undo: true,
        shows_hidden_files: false,
    };
    judge(
        project,
        &project.policy(),
        &tools::exec_definition().identity,
        &effects,
        situation,
    )
    .await
}

async fn judge(
    project: &Arc<Project>,
    policy: &Policy,
    tool: &ToolIdentity,
    effects: &[Effect],
    mut situation: Situation,
) -> Verdict {
    let verdict = policy.judge(tool, effects, situation);
    // Asking git runs it outside the sandbox, so that is done only where the command itself could run there.
    if let Verdict::Allow(approval) = &verdict
        && !policy.sandbox_required
        && let Some(script) = effects
            .iter()
            .find_map(Effect::script_showing_unnamed_files)
        && git_may_show_hidden_files(script, project.clone(), situation.mode, approval.sandbox)
            .await
    {
        situation.shows_hidden_files = true;
        return policy.judge(tool, effects, situation);
    }
    verdict
}

async fn git_may_show_hidden_files(
    script: &Script,
    project: Arc<Project>,
    mode: Mode,
    sandbox: Option<Confinement>,
) -> bool {
    let Some(files) = process::files_shown_by_git(script, mode, sandbox).await else {
        return mode != Mode::Bypass;
    };

    disk::blocking(move || {
        let policy = project.policy();
        files
            .iter()
            .any(|file| !policy.may_show(&project.place(file), mode))
    })
    .await
}
