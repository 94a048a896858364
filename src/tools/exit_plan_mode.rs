//! `exit_plan_mode`: shows the plan, and leaves plan mode if the user agrees.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::conversation::choices::Mode;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Approval, Effect};

pub fn definition() -> Definition {
    Definition::of::<ExitPlanMode>(
        "exit_plan_mode",
        "Only in plan mode: shows your plan and asks the user for leave to carry it out.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct ExitPlanMode {
    /// Markdown: what will change, where, and how it will be tested
    plan: String,
}

#[async_trait]
impl Tool for ExitPlanMode {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        if cx.journal.mode() != Mode::Plan {
            return Err("Plan mode is not on. Carry on with the task.".into());
        }
        Ok(Declared::new(
            Kind::SwitchMode,
            "Carry out this plan",
            vec![Effect::LeavePlan],
        )
        .with_detail(self.plan.clone()))
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        if cx.journal.mode() == Mode::Plan {
            cx.journal
                .root()
                .choose(|choices| choices.mode = Mode::Normal)
                .await;
        }
        Ok(Outcome::success(
            "The user approved the plan. Carry it out.",
        ))
    }
}
