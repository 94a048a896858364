//! `exit_plan_mode`: shows the plan, and leaves plan mode if the user agrees.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Definition;
use super::output::{ToolError, ToolOutput};
use super::tool::{Declared, Tool, ToolContext, ToolEnv};
use crate::conversation::choices::Mode;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::ToolFamily;
use crate::permissions::{Approval, Effect};

pub fn definition() -> Definition {
    Definition::of::<ExitPlanMode>(
        "exit_plan_mode",
        ToolFamily::Other,
        "Only in plan mode: shows your plan and asks the user for leave to carry it out.",
    )
    .main_agent_only()
}

#[derive(Deserialize, JsonSchema)]
struct ExitPlanMode {
    /// Markdown: what will change, where, and how it will be tested
    plan: String,
}

#[async_trait]
impl Tool for ExitPlanMode {
    fn declare(&self, _: &ToolEnv, mode: Mode) -> Result<Declared, ToolError> {
        if mode != Mode::Plan {
            return Err("Plan mode is not on. Carry on with the task.".into());
        }
        Ok(Declared::new(
            Kind::SwitchMode,
            "Carry out this plan",
            vec![Effect::LeavePlan],
        )
        .with_detail(self.plan.clone()))
    }

    async fn run(&mut self, cx: &ToolContext<'_>, _: &Approval) -> Result<ToolOutput, ToolError> {
        // "Always" has chosen another mode already.
        if cx.services.mode() == Mode::Plan {
            cx.services.set_mode(Mode::Normal).await;
        }
        Ok(Outcome::success("The user approved the plan. Carry it out.").into())
    }
}
