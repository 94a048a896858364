//! All that a turn works with, as it was at the turn's start. Subagents share it.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::cascade::chat::{Interruption, until_cancelled};
use crate::conversation::choices::Mode;
use crate::conversation::journal::Journal;
use crate::permissions::ToolIdentity;
use crate::process;
use crate::process::hooks::{HookEvent, HookOutput, Hooks};
use crate::tools::ToolEnv;

pub struct TurnContext {
    pub env: ToolEnv,
    pub hooks: Hooks,
    pub cancel: CancellationToken,
    /// The user is asked one thing at a time.
    pub asking: tokio::sync::Mutex<()>,
    /// The hidden secret files, as the model was last told in this turn.
    pub told_of_secrets: parking_lot::Mutex<Option<Vec<std::path::PathBuf>>>,
}

impl TurnContext {
    /// Runs the hooks of `event`, and tells the user of any that failed.
    pub async fn fire_hooks(
        &self,
        journal: &Journal,
        event: HookEvent,
        tool: Option<&ToolIdentity>,
        input: impl Fn() -> Value,
    ) -> Result<HookOutput, Interruption> {
        if !self.hooks.exist_for(event, tool) {
            return Ok(HookOutput::default());
        }
        let mut output = until_cancelled(&self.cancel, self.hooks.fire(event, tool, input)).await?;
        journal
            .tell_user_once(std::mem::take(&mut output.problems))
            .await;
        Ok(output)
    }

    /// Whether commands in `mode` have a sandbox to run in. If they would need one and have none, the user is told.
    pub async fn has_sandbox(&self, journal: &Journal, mode: Mode) -> bool {
        let is_required = self.env.project.team.sandbox_required;
        if mode != Mode::Auto && !is_required {
            return false;
        }
        let Some(problem) = process::sandbox_problem().await else {
            return true;
        };
        let consequence = if is_required {
            "your team's policy lets no command run"
        } else {
            "commands ask first"
        };
        journal
            .tell_user_once(vec![format!(
                "There is no sandbox here ({problem}), so {consequence}."
            )])
            .await;
        false
    }
}
