//! The `subagent` tool: the same loop in a fresh context, under the session's mode and policy.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use super::{Agent, Interruption, Role, Stop};
use crate::base::text;
use crate::cascade::Encoder;
use crate::conversation::choices::Choices;
use crate::conversation::host::{Consent, Event, Host, Permission};
use crate::conversation::transcript::{CallKey, CallView, Entry, Kind, Outcome, Prompt};
use crate::permissions::{Approval, Effect};
use crate::settings::instructions::{Instruction, Profile};
use crate::tools::{CANCELLED, Context, Declared, Definition, Overlap, Tool};

const MAX_REPORT: usize = 50 << 10;
const SHOWN_STEPS: usize = 8;
const MAIN_ONLY: [&str; 4] = [
    "subagent",
    "ask_user_question",
    "exit_plan_mode",
    "update_plan",
];
const EXPLORER_TOOLS: [&str; 5] = ["read", "grep", "glob", "web_search", "webfetch"];
const BRIEF: &str = "You are a subagent, and cannot talk to the user. Only your last message goes back, so make it a \
                     complete report, with paths and line numbers.";

pub static DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
    Definition::of::<Subagent>(
        "subagent",
        "Hands a task to another agent with a fresh context, and returns its report. For wide searches and independent \
         pieces of work; several in one round run at once. It knows only what your prompt says.",
    )
});

#[derive(Deserialize, JsonSchema)]
struct Subagent {
    /// A few words for the user
    description: String,
    prompt: String,
    /// "explore" can only read
    profile: Option<String>,
    /// Only if the user names one
    model: Option<String>,
}

pub fn may_use(profile: &Profile, tool: &str) -> bool {
    let tool = tool.to_lowercase();
    let names = |allowed: &String| match &*tool {
        "apply_patch" => ["apply_patch", "edit"].contains(&&**allowed),
        "mcp_search" | "mcp_call" => allowed.starts_with("mcp__"),
        "exec" | "job" => ["exec", "bash"].contains(&&**allowed),
        _ => allowed
            .strip_suffix('*')
            .map_or(*allowed == tool, |stem| tool.starts_with(stem)),
    };
    !MAIN_ONLY.contains(&&*tool) && (profile.tools.is_empty() || profile.tools.iter().any(names))
}

fn only_reads(profile: &Profile) -> bool {
    !profile.tools.is_empty()
        && profile
            .tools
            .iter()
            .all(|tool| EXPLORER_TOOLS.contains(&tool.as_str()))
}

impl Subagent {
    fn profile(&self, cx: &Context) -> Result<Profile, String> {
        let profiles = &cx.turn.instructions.profiles;
        let name = self.profile.as_deref().unwrap_or_default().to_lowercase();
        match (profiles.get(&name), &*name) {
            (Some(profile), _) => Ok(profile.clone()),
            (None, "" | "general") => Ok(Profile::default()),
            (None, "explore") => Ok(Profile {
                tools: EXPLORER_TOOLS.map(String::from).into(),
                ..Profile::default()
            }),
            (None, _) => Err(format!(
                "There is no profile {name}. Leave it out, or use \"explore\" or one of {:?}.",
                profiles.keys()
            )),
        }
    }
}

#[async_trait]
impl Tool for Subagent {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let mut declared = Declared::new(
            Kind::Other,
            format!("Subagent: {}", self.description),
            vec![Effect::Delegate],
        );
        if self.profile(cx).is_ok_and(|profile| only_reads(&profile)) {
            declared.overlap = Overlap::WithReads;
        }
        Ok(declared)
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        let profile = self.profile(cx)?;
        let mut choices = cx.journal.choices();
        if let Some(name) = self
            .model
            .as_ref()
            .filter(|name| !name.is_empty())
            .or(profile.model.as_ref())
        {
            let roster = cx.client.catalog().allowed.clone().unwrap_or_default();
            let chosen = roster.find(name)?;
            choices = Choices {
                model: Some(chosen.model.id.clone()),
                effort: chosen.variant.effort,
                ..choices
            };
        }
        let relay = Relay {
            host: cx.journal.host.clone(),
            call: Some(cx.key.clone()),
            steps: Mutex::default(),
        };
        let journal = cx
            .journal
            .child(Arc::new(relay), &[Entry::Choices(choices)]);
        journal
            .record(Entry::Prompt(Arc::new(Prompt::typed(&self.prompt))))
            .await;
        let mut agent = Agent {
            turn: cx.turn.clone(),
            client: cx.client.clone(),
            journal: journal.clone(),
            conversation: Uuid::new_v4(),
            encoder: &mut Encoder::default(),
            cancel: cx.cancel,
            role: Role::Subagent(&profile),
            routed: None,
        };
        agent
            .prepare(vec![Instruction::new(
                "role",
                format!("{BRIEF}\n\n{}", profile.prompt),
            )])
            .await;
        let stop = agent.run().await;
        let last = journal
            .read(|transcript| {
                transcript
                    .history()
                    .next_back()
                    .map(|step| step.answer.clone())
            })
            .unwrap_or_default();
        let report = text::clip(&last.text, MAX_REPORT);
        match stop {
            Ok(Stop::EndTurn) if report.is_empty() || !last.calls.is_empty() => {
                Err("The subagent ended without a report.".into())
            }
            Ok(Stop::EndTurn) => Ok(Outcome::success(report)),
            Ok(stop) => Err(format!(
                "The subagent stopped early ({stop:?}). Its last message:\n{report}"
            )),
            Err(Interruption::Cancelled) => Err(CANCELLED.into()),
            Err(Interruption::Failed(error)) => Err(format!("The subagent failed: {error}")),
        }
    }
}

/// The host of a conversation that the user does not watch. Its steps show as the progress of `call`.
pub struct Relay {
    pub host: Arc<dyn Host>,
    pub call: Option<CallKey>,
    pub steps: Mutex<Vec<String>>,
}

#[async_trait]
impl Host for Relay {
    async fn show(&self, event: Event<'_>) {
        match (event, &self.call) {
            (event @ Event::Notice { .. }, _) => self.host.show(event).await,
            (Event::Call { view, .. }, Some(key)) => {
                let text = {
                    let mut steps = self.steps.lock();
                    steps.push(view.title.clone());
                    steps[steps.len().saturating_sub(SHOWN_STEPS)..].join("\n")
                };
                self.host.show(Event::Progress { key, text: &text }).await;
            }
            _ => {}
        }
    }

    /// The editor knows only the `subagent` call, so that is the one that asks.
    async fn permit(&self, request: Permission<'_>) -> Consent {
        let Some(key) = &self.call else {
            return Consent::Unattended;
        };
        let view = CallView {
            title: format!("Subagent: {}", request.view.title),
            ..request.view.clone()
        };
        let consent = self
            .host
            .permit(Permission {
                key,
                view: &view,
                ..request
            })
            .await;
        self.host.show(Event::Running { key }).await;
        consent
    }
}
