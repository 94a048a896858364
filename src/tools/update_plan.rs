//! `update_plan`: the checklist that the editor shows.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::conversation::transcript::{Kind, Outcome, PlanEntry};
use crate::permissions::{Approval, Effect};

pub fn definition() -> Definition {
    Definition::of::<UpdatePlan>(
        "update_plan",
        "Shows the user your checklist. Send the whole list each time, with one entry in progress.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct UpdatePlan {
    entries: Vec<PlanEntry>,
}

#[async_trait]
impl Tool for UpdatePlan {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        Ok(Declared::new(
            Kind::Think,
            "Update the plan",
            vec![Effect::Session],
        ))
    }

    async fn run(&self, _: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        Ok(Outcome {
            plan: Some(self.entries.clone()),
            ..Outcome::success("The plan is shown.")
        })
    }
}
