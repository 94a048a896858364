//! `ask_user_question`: a question, in a form or in the chat.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::conversation::host::Reply;
use crate::conversation::transcript::{Entry, Kind, Outcome, Remark};
use crate::permissions::{Approval, Effect};

pub fn definition() -> Definition {
    Definition::of::<Ask>(
        "ask_user_question",
        "Asks the user something that only they can decide.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    question: String,
    /// A few short answers to choose from
    #[serde(default)]
    options: Vec<String>,
}

#[async_trait]
impl Tool for Ask {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        Ok(Declared::new(
            Kind::Other,
            format!("Ask: {}", self.question),
            vec![Effect::Session],
        ))
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        Ok(
            match cx
                .until_cancelled(cx.journal.host.ask(cx.key, &self.question, &self.options))
                .await?
            {
                Reply::Answer(answer) => Outcome::success(format!("The user answered: {answer}")),
                Reply::Declined => Outcome::success(
                    "The user chose not to answer. Use your judgement, and say what you assumed.",
                ),
                Reply::Unavailable => {
                    let options: String = self
                        .options
                        .iter()
                        .zip(1..)
                        .map(|(option, number)| format!("\n{number}. {option}"))
                        .collect();
                    cx.journal
                        .record(Entry::Remark(Remark::Reply(format!(
                            "{}\n{options}",
                            self.question
                        ))))
                        .await;
                    Outcome {
                        awaits_user: true,
                        ..Outcome::success(
                            "The question was put in the chat. The user's next message answers it.",
                        )
                    }
                }
            },
        )
    }
}
