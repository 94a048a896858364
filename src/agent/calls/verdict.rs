//! Gathers what the policy must know about a call, and asks it.

use super::Agent;
use super::approval::refusal;
use super::calls::Prepared;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::permissions::{Approval, Effect, Question, Script, Verdict};
use crate::process;

impl Agent<'_> {
    pub(super) async fn judge(
        &self,
        call: &Prepared,
    ) -> Result<Result<Approval, Question>, String> {
        let mut situation = self.situation().await;
        let (policy, effects) = (self.turn.project.policy(), &call.declared.effects);
        self.journal
            .tell_user_once(self.turn.project.ignore_file_problems())
            .await;
        let mut verdict = policy.judge(&call.parsed.name, effects, situation);

        // Asking git runs it outside the sandbox, so that is done only where the command itself could run there.
        if matches!(verdict, Verdict::Allow(_))
            && !policy.sandbox_required
            && let Some(script) = effects
                .iter()
                .find_map(Effect::script_showing_unnamed_files)
            && self.git_may_show_hidden_files(script, situation.mode).await
        {
            situation.has_ignore_files = true;
            verdict = policy.judge(&call.parsed.name, effects, situation);
        }
        match verdict {
            Verdict::Allow(approval) => Ok(Ok(approval)),
            Verdict::Ask(question) => Ok(Err(question)),
            Verdict::Deny(reason) => Err(refusal(&reason)),
        }
    }

    async fn git_may_show_hidden_files(&self, script: &Script, mode: Mode) -> bool {
        let Some(files) = process::files_shown_by_git(script, mode).await else {
            return mode != Mode::Bypass;
        };
        let project = self.turn.project.clone();
        disk::blocking(move || {
            let policy = project.policy();
            files
                .iter()
                .any(|file| policy.conceals(&project.place(file), mode))
        })
        .await
    }
}
