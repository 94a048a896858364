//! What the user's hooks mean for a turn.

use serde_json::{Value, json};

use super::calls::Prepared;
use super::{Agent, Halt};
use crate::base::text;
use crate::conversation::transcript::{Outcome, Prompt};
use crate::process::hooks::{Point, Ruling};

const MAX_STOP_BLOCKS: usize = 8;

impl Agent<'_> {
    /// Fires hooks, and tells the user of any that failed.
    pub async fn hook(
        &self,
        point: Point,
        tool: Option<&str>,
        details: impl Fn() -> Value,
    ) -> Result<Ruling, Halt> {
        if !self.kit.hooks.exist_for(point, tool) {
            return Ok(Ruling::default());
        }
        let mut ruling = self.wait(self.kit.hooks.fire(point, tool, details)).await?;
        self.journal
            .notice_once(std::mem::take(&mut ruling.problems))
            .await;
        Ok(ruling)
    }

    /// What the hooks add to a message of the user's, or `None` if they block it.
    pub async fn admit(&self, prompt: &Prompt) -> Result<Option<Vec<String>>, Halt> {
        let ruling = self
            .hook(
                Point::UserPromptSubmit,
                None,
                || json!({ "prompt": prompt.typed }),
            )
            .await?;
        let Some(reason) = ruling.block else {
            return Ok(Some(ruling.context));
        };
        self.journal
            .notice(format!("A hook blocked this message: {reason}"))
            .await;
        Ok(None)
    }

    pub async fn pass_on(&self, context: Vec<String>) {
        for text in context {
            self.journal
                .note(format!("From the user's hook: {text}"))
                .await;
        }
    }

    /// Whether a `Stop` hook keeps the turn going. `blocks` counts how often one has.
    pub(super) async fn is_told_to_go_on(&self, blocks: &mut usize) -> Result<bool, Halt> {
        let ruling = self
            .hook(
                Point::Stop,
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
                .notice(format!(
                    "The turn ends, though a Stop hook still objects after {MAX_STOP_BLOCKS} tries: {shown}"
                ))
                .await;
            return Ok(false);
        }
        self.journal
            .notice(format!("A Stop hook has the turn go on: {shown}"))
            .await;
        self.journal
            .note(format!(
                "The user's Stop hook says that you are not done: {reason}"
            ))
            .await;
        Ok(true)
    }

    /// What the hooks say after a call. If one reformats a file that the call changed, `/undo` takes that back too.
    pub(super) async fn after_call(&self, call: &Prepared, outcome: &mut Outcome) -> Vec<String> {
        let (tool, workspace) = (Some(&*call.parsed.name), &self.kit.workspace);
        let mut before = Vec::new();
        for change in outcome
            .effects
            .changes
            .iter()
            .filter(|_| self.kit.hooks.exist_for(Point::PostToolUse, tool))
        {
            before.extend(
                workspace
                    .snapshot(&self.kit.project.place(&change.path))
                    .await,
            );
            workspace.command_starts();
        }
        let mut said = Vec::new();
        if self.kit.hooks.exist_for(Point::PostToolUse, tool) {
            for mut input in call.hook_inputs() {
                input["tool_response"] =
                    json!({ "success": !outcome.failed, "output": outcome.text });
                // A cancel here must not lose the outcome of a call that has run.
                let ruling = self
                    .hook(Point::PostToolUse, tool, || input.clone())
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
                    self.kit.project.shorten(&old.place.real)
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
