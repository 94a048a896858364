//! The hooks that see a call before it runs, and may block it, approve it, have the user asked or change it.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::approval::{CallState, refusal};
use super::calls::Prepared;
use super::{Agent, subagent};
use crate::base::text;
use crate::conversation::transcript::{Arguments, Entry, Kind};
use crate::permissions::{Effect, Question};
use crate::process::hooks::{HookEvent, HookId};
use crate::tools::Context;

const MAX_TOLD_CHANGES: usize = 4 << 10;

/// What the hooks have said about one call so far.
#[derive(Default)]
pub(super) struct Review {
    /// Why the user must be asked. No later approval or change takes this back.
    pub ask: Option<String>,
    /// The points at which a hook approved the call in its present form.
    approved_at: Vec<HookEvent>,
    /// The hooks that have changed the call, in order. Each may do so once, so that a review ends.
    changed_by: Vec<HookId>,
}

#[derive(PartialEq)]
pub(super) enum Reviewed {
    Unchanged,
    /// The call is another one now, which neither the policy nor the other hooks have seen.
    Changed,
}

impl Review {
    /// Whether a hook of `point` has answered `question` for the user.
    pub fn answers(&self, point: HookEvent, question: &Question) -> bool {
        self.approved_at.contains(&point) && self.ask.is_none() && !question.user_only
    }
}

impl Prepared {
    /// What a hook reads on stdin: one input for each file that the call names, or just one if it names none.
    pub fn hook_inputs(&self) -> Vec<Value> {
        let view = &self.declared.view;
        let names_files = view.kind == Kind::Edit || self.parsed.input.get("path").is_some();
        if !names_files || view.locations.is_empty() {
            return vec![json!({ "tool_name": self.parsed.name, "tool_input": self.parsed.input })];
        }
        view.locations
            .iter()
            .map(|path| self.hook_input_for(path))
            .collect()
    }

    fn hook_input_for(&self, path: &Path) -> Value {
        let mut input = self.parsed.input.clone();
        // Hooks that were written for other agents look for this name.
        input["file_path"] = path.to_string_lossy().into();
        if self.parsed.name == "apply_patch" {
            input["path"] = input["file_path"].clone();
        }
        json!({ "tool_name": self.parsed.name, "tool_input": input })
    }
}

impl Agent<'_> {
    /// Runs the hooks of `point` in order, until one blocks the call or changes it.
    pub(super) async fn review(
        &self,
        point: HookEvent,
        cx: &Context<'_>,
        call: &mut Prepared,
        review: &mut Review,
        state: &mut CallState,
    ) -> Result<Reviewed, String> {
        for hook in self.turn.hooks.matching(point, Some(&call.parsed.name)) {
            if review.changed_by.last() == Some(&hook) {
                continue;
            }
            let ruling = cx
                .until_cancelled(
                    self.turn
                        .hooks
                        .fire_for_each(hook, &self.guard_inputs(call)),
                )
                .await?;
            self.journal.tell_user_once(ruling.problems).await;
            if let Some(reason) = ruling.block {
                return Err(refusal(&format!(
                    "The user's hook blocked this call: {reason}"
                )));
            }
            review.ask = review.ask.take().or(ruling.ask);
            for said in ruling.context {
                if !state.hook_context.contains(&said) {
                    state.hook_context.push(said);
                }
            }

            if ruling.changes.is_empty() {
                if ruling.approve {
                    review.approved_at.push(point);
                }
            } else if !review.changed_by.contains(&hook) {
                review.changed_by.push(hook);
                review.approved_at = if ruling.approve {
                    vec![point]
                } else {
                    Vec::new()
                };
                self.change_call(cx, call, ruling.changes, review, state)
                    .await?;
                return Ok(Reviewed::Changed);
            }
        }
        Ok(Reviewed::Unchanged)
    }

    /// A hook that guards a file must also see it when the call reaches it through a link.
    fn guard_inputs(&self, call: &Prepared) -> Vec<Value> {
        let project = &self.turn.project;
        let mut inputs = call.hook_inputs();
        for effect in &call.declared.effects {
            if let Effect::File(_, place) = effect
                && project.shorten(&place.real) != project.shorten(&place.given)
            {
                let input = call.hook_input_for(&place.real);
                if !inputs.contains(&input) {
                    inputs.push(input);
                }
            }
        }
        inputs
    }

    /// Prepares `call` again with `changes` merged into its arguments, and shows it as it is then.
    async fn change_call(
        &self,
        cx: &Context<'_>,
        call: &mut Prepared,
        changes: Map<String, Value>,
        review: &mut Review,
        state: &mut CallState,
    ) -> Result<(), String> {
        let tool = call.parsed.name.clone();
        let mut applied = Map::new();
        for (given, value) in changes {
            if let Some(name) = self
                .turn
                .argument_name(&tool, &given, &subagent::DEFINITION)
            {
                applied.insert(name.to_owned(), value);
            } else {
                review.ask = Some(format!(
                    "Your hook changes `{given}`, which {tool} does not take"
                ));
            }
        }
        if applied.is_empty() {
            return Ok(());
        }
        state
            .hook_changes
            .push(text::clip(&json!(applied).to_string(), MAX_TOLD_CHANGES).to_string());

        let mut arguments = call.parsed.input.as_object().cloned().unwrap_or_default();
        arguments.extend(applied);
        *call = self.prepare_call(
            cx.key,
            &tool,
            &Arguments::Object(Value::Object(arguments).to_string()),
        )?;
        self.journal
            .record(Entry::Started {
                key: cx.key.clone(),
                view: Arc::new(call.declared.view.clone()),
            })
            .await;
        Ok(())
    }
}
