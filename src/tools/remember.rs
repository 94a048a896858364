//! `remember`: keeps a fact for later sessions in this repository.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Definition;
use super::output::{ToolError, ToolOutput};
use super::tool::{Declared, Tool, ToolContext, ToolEnv};
use crate::base::{disk, text};
use crate::conversation::choices::Mode;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Approval, Effect, ToolFamily};
use crate::settings::instructions::{Memories, MemoryError};

pub fn definition() -> Definition {
    Definition::of::<Remember>(
        "remember",
        ToolFamily::Other,
        "Keeps one short fact for later sessions in this repository. For what the user asks you to remember, or a \
         lasting wish of theirs that no file holds. Never for the state of a task.",
    )
    .also_named(&["create_memory", "save_memory"])
    .main_agent_only()
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Remember {
    text: String,
    /// Words of the memory that this outdates
    replaces: Option<String>,
}

impl Remember {
    /// Returns what the user is told.
    fn keep(&self, memories: &Memories) -> Result<String, MemoryError> {
        let outdated = match self.replaces.as_deref().map(str::trim) {
            None | Some("") => None,
            Some(words) => Some(memories.find(words)?),
        };
        let mut said = format!(
            "Remembered for this repository: {}",
            memories.add(&self.text, outdated)?
        );
        if let Some(outdated) = outdated {
            said += &format!("\n\nIn place of: {}", outdated.text);
        }
        Ok(text::plain_markdown(&said))
    }
}

#[async_trait]
impl Tool for Remember {
    fn declare(&self, _: &ToolEnv, _: Mode) -> Result<Declared, ToolError> {
        let declared = Declared::new(Kind::Think, "Remember a fact", vec![Effect::Session]);
        Ok(declared.with_detail(text::code_block(&self.text)))
    }

    async fn run(&mut self, cx: &ToolContext<'_>, _: &Approval) -> Result<ToolOutput, ToolError> {
        let (call, project) = (self.clone(), cx.env.project.clone());
        let said = disk::blocking(move || call.keep(&Memories::load(&project)))
            .await
            .map_err(|error| error.to_string())?;
        // In the chat, since an editor may fold the call's card away.
        cx.services.say(said).await;
        Ok(Outcome {
            shown: Some(String::new()),
            ..Outcome::success("It is kept, and the user has been shown it.")
        }
        .into())
    }
}
