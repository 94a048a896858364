//! The turn loop: ask the model, run its calls, and go on until it has nothing more to do.

use super::calls::FinishedCall;
use super::repetition::Repetition;
use crate::cascade::Finish;
use crate::cascade::chat::{Interruption, Round};
use crate::conversation::transcript::Call;
use crate::tools::FollowUp;

/// Answers in a row that may be cut off with calls in them, which the model is told to make again.
const MAX_CUT_ANSWERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    EndTurn,
    MaxTokens,
    Refusal,
    /// The model kept repeating a call that got it nowhere.
    Stuck,
    Cancelled,
}

/// Why the turn could end here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Answered,
    AskedUser,
}

/// All that the loop does to the world. It is a trait so that the loop can be tested by itself.
pub trait Steps {
    /// Tells the model what has happened since the last round. Returns whether the user has said something.
    async fn catch_up(&mut self) -> Result<bool, Interruption>;
    async fn ask_model(&mut self) -> Result<Round, Interruption>;
    async fn run_calls(&mut self, calls: &[Call]) -> Result<Vec<FinishedCall>, Interruption>;
    /// `false` if a hook or a message from the user gives the model more to do.
    async fn may_end(&mut self, pause: Pause) -> Result<bool, Interruption>;
    /// Takes a refused prompt out of the history, where it would have every later one refused too.
    async fn withdraw_prompt(&mut self);
    async fn tell_user(&mut self, text: String);
}

pub async fn run(steps: &mut impl Steps) -> Result<Stop, Interruption> {
    let mut repetition = Repetition::default();
    let mut cut_answers = 0;
    loop {
        if steps.catch_up().await? {
            repetition = Repetition::default();
        }
        let Round { answer, finish } = steps.ask_model().await?;
        cut_answers = if finish == Finish::CutShort {
            cut_answers + 1
        } else {
            0
        };

        if !answer.calls.is_empty() {
            let finished = steps.run_calls(&answer.calls).await?;
            if let Some(stuck) = repetition.after_round(&answer.calls, &finished) {
                steps
                    .tell_user(format!("Stopped: {stuck}. Tell it what to do differently."))
                    .await;
                return Ok(Stop::Stuck);
            }
            let has_asked = finished
                .iter()
                .any(|call| call.follow_up == FollowUp::AwaitUser);
            if has_asked && steps.may_end(Pause::AskedUser).await? {
                return Ok(Stop::EndTurn);
            }
            if cut_answers < MAX_CUT_ANSWERS {
                continue;
            }
        }

        match finish {
            Finish::Complete => {}
            Finish::Unconfirmed => {
                steps
                    .tell_user("The stream ended early, so this answer may be cut short.".into())
                    .await;
            }
            Finish::CutShort => return Ok(Stop::MaxTokens),
            Finish::Filtered => {
                steps.withdraw_prompt().await;
                steps
                    .tell_user("The model's content filter stopped this answer.".into())
                    .await;
                return Ok(Stop::Refusal);
            }
        }
        if steps.may_end(Pause::Answered).await? {
            return Ok(Stop::EndTurn);
        }
    }
}

#[cfg(test)]
mod tests;
