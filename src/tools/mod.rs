//! The tools. A tool is its parsed input: it declares its effects without having them, and runs once approved.

mod apply_patch;
mod arguments;
mod ask_user_question;
mod edit;
mod exec;
mod exit_plan_mode;
mod glob;
mod grep;
mod job;
mod mcp;
mod read;
mod revision;
mod update_plan;
mod web_search;
mod webfetch;
mod write;

use std::sync::{Arc, LazyLock};

pub use arguments::Definition;
use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::cascade::account::{Account, AccountClient};
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{CallKey, CallView, Diff, Kind, Outcome, ToolSpec};
use crate::mcp::McpTool;
use crate::permissions::{Access, Approval, Effect, ResolvedPath};
use crate::process::Jobs;
use crate::process::hooks::Hooks;
use crate::settings::instructions::Instructions;
use crate::settings::project::Project;
use crate::workspace::Workspace;

pub const CANCELLED: &str = "The user cancelled this call.";

/// All that a turn works with, as it was at the turn's start. Subagents share it.
pub struct TurnContext {
    pub account: Arc<Account>,
    pub project: Arc<Project>,
    pub instructions: Instructions,
    pub hooks: Hooks,
    pub mcp_tools: Vec<McpTool>,
    pub workspace: Arc<Workspace>,
    pub jobs: Arc<Jobs>,
    /// The user is asked one thing at a time.
    pub asking: tokio::sync::Mutex<()>,
}

pub struct Context<'a> {
    pub turn: &'a Arc<TurnContext>,
    pub client: &'a Arc<AccountClient>,
    pub journal: &'a Arc<Journal>,
    pub key: &'a CallKey,
    pub cancel: &'a CancellationToken,
}

pub struct Declared {
    pub view: CallView,
    pub effects: Vec<Effect>,
    pub overlap: Overlap,
}

/// Which of its neighbours in a round a call may run at the same time as.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    WithReads,
    /// For a subagent that can write. The model is told that those of one round run at once.
    WithWritingSubagents,
    Never,
}

/// An error is text for the model, and says what to do next.
#[async_trait]
pub trait Tool: Send + Sync {
    /// May look at paths, and never at a file's content.
    fn declare(&self, cx: &Context) -> Result<Declared, String>;

    /// What the user is shown when asked.
    async fn preview(&self, _cx: &Context<'_>) -> Result<Vec<Diff>, String> {
        Ok(Vec::new())
    }

    /// Is never dropped midway, so it watches `cx.cancel` in every long wait.
    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String>;
}

/// A call whose arguments have been read.
pub struct Parsed {
    /// What rules and hooks know it by.
    pub name: String,
    pub input: Value,
    pub tool: Box<dyn Tool>,
}

static BUILT_IN: LazyLock<[Definition; 13]> = LazyLock::new(|| {
    [
        read::definition(),
        grep::definition(),
        glob::definition(),
        edit::definition(),
        write::definition(),
        apply_patch::definition(),
        exec::definition(),
        job::definition(),
        update_plan::definition(),
        web_search::definition(),
        webfetch::definition(),
        ask_user_question::definition(),
        exit_plan_mode::definition(),
    ]
});

impl TurnContext {
    fn built_in(&self) -> impl Iterator<Item = &'static Definition> {
        let web_search_off = self.project.team.web_search_off;
        BUILT_IN
            .iter()
            .filter(move |tool| !(web_search_off && tool.spec.name == web_search::NAME))
    }

    /// What the model is offered. `extra` is a tool of a higher layer.
    pub fn specs(&self, extra: &'static Definition) -> Vec<ToolSpec> {
        self.built_in()
            .chain([extra])
            .map(|tool| tool.spec.clone())
            .chain(mcp::specs(&self.mcp_tools))
            .collect()
    }

    /// The name under which `tool` takes the argument `given`, if it does. An MCP tool is given any.
    pub fn argument_name<'a>(
        &self,
        tool: &str,
        given: &'a str,
        extra: &'static Definition,
    ) -> Option<&'a str> {
        match self
            .built_in()
            .chain([extra])
            .find(|definition| definition.spec.name == tool)
        {
            Some(definition) => definition.argument_name(given),
            None => Some(given),
        }
    }

    pub fn parse(
        &self,
        name: &str,
        json: &str,
        extra: &'static Definition,
    ) -> Result<Parsed, String> {
        let input = serde_json::from_str(json)
            .map_err(|error| format!("The arguments cannot be read: {error}."))?;
        match self
            .built_in()
            .chain([extra])
            .find(|tool| tool.spec.name.eq_ignore_ascii_case(name))
        {
            Some(tool) => tool.parse(input),
            None => mcp::parse(&self.mcp_tools, name, input).unwrap_or_else(|| {
                let names: Vec<_> = self
                    .specs(extra)
                    .into_iter()
                    .map(|spec| spec.name)
                    .collect();
                Err(format!(
                    "There is no tool named {name}. The tools are: {}.",
                    names.join(", ")
                ))
            }),
        }
    }
}

impl Declared {
    pub fn new(kind: Kind, title: impl AsRef<str>, effects: Vec<Effect>) -> Self {
        let mut locations: Vec<_> = effects
            .iter()
            .filter_map(|effect| match effect {
                Effect::File(_, place) => Some(place.given.clone()),
                _ => None,
            })
            .collect();
        locations.dedup();
        let overlap = if !effects.iter().all(Effect::may_overlap) {
            Overlap::Never
        } else if effects.iter().all(Effect::changes_nothing) {
            Overlap::WithReads
        } else {
            Overlap::WithWritingSubagents
        };
        Self {
            view: CallView {
                locations,
                ..CallView::new(kind, title.as_ref())
            },
            effects,
            overlap,
        }
    }

    pub fn with_detail(mut self, markdown: String) -> Self {
        self.view.detail = Some(markdown);
        self
    }
}

impl Context<'_> {
    pub fn place(&self, path: &str) -> ResolvedPath {
        self.turn.project.place(path)
    }

    pub fn name(&self, place: &ResolvedPath) -> String {
        self.turn.project.shorten(&place.given)
    }

    /// Resolves `path` again, since a link may have moved while the user was asked.
    pub fn approved(
        &self,
        path: &str,
        access: Access,
        approval: &Approval,
    ) -> Result<ResolvedPath, String> {
        Some(self.place(path))
            .filter(|place| approval.covers(access, place))
            .ok_or_else(|| format!("{path} now leads somewhere else. Make the call again."))
    }

    pub async fn until_cancelled<T>(&self, wait: impl Future<Output = T>) -> Result<T, String> {
        self.cancel
            .run_until_cancelled(wait)
            .await
            .ok_or_else(|| CANCELLED.to_owned())
    }
}
