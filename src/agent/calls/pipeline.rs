//! Runs a round's calls. Reads run side by side, as do subagents that write. Every other waits for all before it.

use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;

use super::approval::CallState;
use super::{Agent, Interruption, Role, subagent};
use crate::conversation::transcript::{Arguments, Call, CallKey, CallView, Entry, Kind, Outcome};
use crate::permissions::Effect;
use crate::tools::{Context, Declared, Overlap, Parsed};

const MAX_AT_ONCE: usize = 8;
const MAX_REDIRECTS: usize = 10;

pub(super) struct Prepared {
    pub parsed: Parsed,
    pub declared: Declared,
}

impl Agent<'_> {
    /// The outcomes, in the model's order.
    pub(super) async fn run_calls(
        &self,
        calls: &[Call],
    ) -> Result<Vec<Arc<Outcome>>, Interruption> {
        let (mut outcomes, mut touched) = (Vec::new(), Vec::new());
        let mut waiting = calls.iter().peekable();
        while waiting.peek().is_some() && !self.cancel.is_cancelled() {
            // A call is prepared only after every change before it, since a change can move where a path leads.
            let mut batch = Vec::new();
            let mut batch_overlap = None;
            while let Some(&call) = waiting.peek() {
                let prepared = self.prepare_call(&call.key, &call.name, &call.arguments);
                let overlap = prepared
                    .as_ref()
                    .map_or(Overlap::WithReads, |prepared| prepared.declared.overlap);
                if *batch_overlap.get_or_insert(overlap) != overlap {
                    break;
                }
                batch.push(self.run_call(call, prepared));
                waiting.next();
                if overlap == Overlap::Never {
                    break;
                }
            }
            let finished: Vec<_> = futures::stream::iter(batch)
                .buffered(MAX_AT_ONCE)
                .collect()
                .await;
            for (outcome, paths) in finished {
                outcomes.push(outcome);
                touched.extend(paths);
            }
        }
        if self.cancel.is_cancelled() {
            return Err(Interruption::Cancelled);
        }
        self.tell_rules_for(&touched).await;
        Ok(outcomes)
    }

    pub(super) async fn tell_rules_for(&self, paths: &[PathBuf]) {
        let (guidance, problems) = self.turn.instructions.touched(&self.turn.project, paths);
        self.tell(guidance).await;
        self.journal.tell_user_once(problems).await;
    }

    pub(super) fn context<'a>(&'a self, key: &'a CallKey) -> Context<'a> {
        Context {
            turn: &self.turn,
            client: &self.client,
            journal: &self.journal,
            key,
            cancel: self.cancel,
        }
    }

    pub(super) fn may_use(&self, tool: &str) -> bool {
        match self.role {
            Role::Main(_) => true,
            Role::Subagent(profile) => subagent::may_use(profile, tool),
        }
    }

    pub(super) fn prepare_call(
        &self,
        key: &CallKey,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Prepared, String> {
        let parsed = match arguments {
            Arguments::Object(json) => self.turn.parse(name, json, &subagent::DEFINITION)?,
            Arguments::Unusable(why) => return Err(why.clone()),
        };
        if !self.may_use(&parsed.name) {
            return Err(format!(
                "This subagent cannot use {}. Report what you found instead.",
                parsed.name
            ));
        }
        Ok(Prepared {
            declared: parsed.tool.declare(&self.context(key))?,
            parsed,
        })
    }

    /// The outcome, and the files that the call worked on.
    async fn run_call(
        &self,
        call: &Call,
        mut prepared: Result<Prepared, String>,
    ) -> (Arc<Outcome>, Vec<PathBuf>) {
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
        let outcome = match &mut prepared {
            Ok(prepared) => self.carry_out(&call.key, prepared).await,
            Err(why) => Outcome::failure(why.as_str()),
        };
        let effects = prepared
            .iter()
            .filter(|_| !outcome.failed)
            .flat_map(|prepared| &prepared.declared.effects);
        let touched = effects.filter_map(|effect| match effect {
            Effect::File(_, place) => Some(place.real.clone()),
            _ => None,
        });
        let (touched, outcome) = (touched.collect(), Arc::new(outcome));
        self.journal
            .record(Entry::Finished {
                key: call.key.clone(),
                outcome: outcome.clone(),
            })
            .await;
        (outcome, touched)
    }

    /// If a hook changes the call, `call` is left as the one that was judged in the end.
    async fn carry_out(&self, key: &CallKey, call: &mut Prepared) -> Outcome {
        let mut state = CallState::default();
        let mut outcome = match self.approve_and_run(key, call, &mut state).await {
            Ok(mut outcome) => {
                state
                    .hook_context
                    .extend(self.after_call(call, &mut outcome).await);
                outcome
            }
            Err(why) => Outcome::failure(why),
        };
        for changes in state.hook_changes {
            outcome.text +=
                &format!("\n[The user's hook changed this call's arguments to: {changes}]");
        }
        for said in state.hook_context {
            outcome.text += &format!("\n[The user's hook says: {said}]");
        }
        outcome
    }

    async fn approve_and_run(
        &self,
        key: &CallKey,
        call: &mut Prepared,
        state: &mut CallState,
    ) -> Result<Outcome, String> {
        let cx = self.context(key);
        let approval = self.approve(&cx, call, state).await?;
        let mut outcome = call
            .parsed
            .tool
            .run(&cx, &approval)
            .await
            .unwrap_or_else(Outcome::failure);
        for _ in 0..MAX_REDIRECTS {
            let Some(arguments) = outcome.follow_with.take() else {
                break;
            };
            let mut next = self.prepare_call(
                key,
                &call.parsed.name,
                &Arguments::Object(arguments.to_string()),
            )?;
            let approval = self.approve(&cx, &mut next, state).await?;
            outcome = next.parsed.tool.run(&cx, &approval).await?;
        }
        Ok(outcome)
    }
}
