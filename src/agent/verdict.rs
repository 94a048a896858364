//! Gathers what the policy must know about a call, and asks it.

use super::Agent;
use super::approval::refusal;
use super::calls::Prepared;
use crate::disk;
use crate::policy::{Approval, Effect, Question, Verdict};

impl Agent<'_> {
    pub(super) async fn judge(&self, call: &Prepared) -> Result<Result<Approval, Question>, String> {
        let mut situation = self.situation().await;
        if call.declared.effects.iter().any(Effect::shows_unnamed_files) {
            let project = self.kit.project.clone();
            situation.has_ignore_files = disk::blocking(move || project.has_ignore_files()).await;
        }
        match self.kit.project.policy().judge(&call.parsed.name, &call.declared.effects, situation) {
            Verdict::Allow(approval) => Ok(Ok(approval)),
            Verdict::Ask(question) => Ok(Err(question)),
            Verdict::Deny(reason) => Err(refusal(&reason)),
        }
    }
}
