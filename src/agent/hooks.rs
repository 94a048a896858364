//! What the user's hooks mean for a turn.

use serde_json::{Value, json};

use super::calls::Prepared;
use super::{Agent, Interruption};
use crate::base::text;
use crate::conversation::transcript::{Outcome, Prompt};
use crate::process::hooks::{HookEvent, HookOutput};

const MAX_STOP_BLOCKS: usize = 8;

impl Agent<'_> {
    /// Fires hooks, and tells the user of any that failed.
    pub async fn hook(
        &self,
        point: HookEvent,
        tool: Option<&str>,
        details: impl Fn() -> Value,
    ) -> Result<HookOutput, Interruption> {
        if !self.turn.hooks.exist_for(point, tool) {
            return Ok(HookOutput::default());
        }
        let mut ruling = self
            .wait(self.turn.hooks.fire(point, tool, details))
            .await?;
        self.journal
            .tell_user_once(std::mem::take(&mut ruling.problems))
            .await;
        Ok(ruling)
    }

    /// What the hooks add to a message of the user's, or `None` if they block it.
    pub async fn admit(&self, prompt: &Prompt) -> Result<Option<Vec<String>>, Interruption> {
        let ruling = self
            .hook(
                HookEvent::UserPromptSubmit,
                None,
                || json!({ "prompt": prompt.typed }),
            )
            .await?;
        let Some(reason) = ruling.block else {
            return Ok(Some(ruling.context));
        };
        self.journal
            .tell_user(format!("A hook blocked this message: {reason}"))
            .await;
        Ok(None)
    }

    pub async fn pass_on(&self, context: Vec<String>) {
        for text in context {
            self.journal
                .tell_model(format!("From the user's hook: {text}"))
                .await;
        }
    }

    /// Whether a `Stop` hook keeps the turn going. `blocks` counts how often one has.
    pub(super) async fn is_told_to_go_on(&self, blocks: &mut usize) -> Result<bool, Interruption> {
        let ruling = self
            .hook(
                HookEvent::Stop,
                None,
                || json!({ "stop_hook_active": *blocks > 0 }),
            )
            .await?;
        let Some(reason) = ruling.block else {
            return Ok(false);
        };
        *blocks += 1;
        let shown = text::one_line(&reason, 300);
        if *blocks > MAX_STOP_BLOCKS {
            self.journal
                .tell_user(format!(
                    "The turn ends, though a Stop hook still objects after {MAX_STOP_BLOCKS} tries: {shown}"
                ))
                .await;
            return Ok(false);
        }
        self.journal
            .tell_user(format!("A Stop hook has the turn go on: {shown}"))
            .await;
        self.journal
            .tell_model(format!(
                "The user's Stop hook says that you are not done: {reason}"
            ))
            .await;
        Ok(true)
    }

    /// What the hooks say after a call. If one reformats a file that the call changed, `/undo` takes that back too.
    pub(super) async fn after_call(&self, call: &Prepared, outcome: &mut Outcome) -> Vec<String> {
        let (tool, workspace) = (Some(&*call.parsed.name), &self.turn.workspace);
        let mut before = Vec::new();
        for change in outcome
            .effects
            .changes
            .iter()
            .filter(|_| self.turn.hooks.exist_for(HookEvent::PostToolUse, tool))
        {
            before.extend(
                workspace
                    .snapshot(&self.turn.project.place(&change.path))
                    .await,
            );
            workspace.command_starts();
        }
        let mut said = Vec::new();
        if self.turn.hooks.exist_for(HookEvent::PostToolUse, tool) {
            for mut input in call.hook_inputs() {
                input["tool_response"] =
                    json!({ "success": !outcome.failed, "output": outcome.text });
                // A cancel here must not lose the outcome of a call that has run.
                let ruling = self
                    .hook(HookEvent::PostToolUse, tool, || input.clone())
                    .await
                    .unwrap_or_default();
                said.extend(ruling.block);
                said.extend(ruling.context);
            }
        }
        said.dedup();
        for old in before {
            if let Some(new) = workspace
                .snapshot(&old.place)
                .await
                .ok()
                .filter(|new| new.content() != old.content())
            {
                outcome.text += &format!(
                    "\n[The user's hook then changed {}.]",
                    self.turn.project.shorten(&old.place.real)
                );
                let (change, _) = workspace
                    .record(old.into(), new.content().map(<[u8]>::to_vec))
                    .await;
                outcome.effects.changes.push(change);
            }
        }
        said
    }
}
