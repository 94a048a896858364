//! A session without a sign-in: it says so as it opens, and keeps the prompts that it could not send.

use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::command_list::{self, Command};
use super::commands::tasks::Task;
use super::error::Error;
use super::input::{Input, Part};
use super::open_session::{Answered, Session};
use crate::agent::Stop;
use crate::base::text;
use crate::conversation::host::Event;

const MAX_KEPT: usize = 8;
const GREETING: &str =
    "You are not signed in to Devin. Send `/login`, or run `cascade-acp login` in a terminal.";

/// One message, so that the model acts on none of them before it has read the last.
fn joined(inputs: &[Input]) -> Input {
    let parts: Vec<_> = inputs.iter().map(|input| input.0.as_slice()).collect();
    Input(parts.join(&Part::Text("\n\n".into())))
}

async fn quoted(inputs: &[Input]) -> String {
    let prompt = joined(inputs).into_message().await.prompt;
    let words = text::one_line(&prompt.with_short_mentions(), 1000);
    format!("> {}", text::plain_markdown(&words))
}

impl Session {
    /// Takes over what another thread in this folder could not send, if this one is new.
    pub(super) async fn take_over_kept_prompts(&self) {
        if self.has_had_a_prompt.load(Ordering::Relaxed)
            || self.prompt_count() > 0
            || !self.kept_prompts.is_empty()
        {
            return;
        }
        let inputs = self.kept_prompts.take_others(|_| true).await;
        if !inputs.is_empty() {
            self.kept_prompts.keep(inputs).await;
        }
    }

    pub(super) async fn show_kept_prompts(&self) {
        let inputs = self.kept_prompts.all();
        if !inputs.is_empty() && !self.has_had_a_prompt.load(Ordering::Relaxed) {
            let words = quoted(&inputs).await;
            let said = format!(
                "You sent this while signed out. It goes out with your next message.\n\n{words}"
            );
            self.journal.host.show(Event::Reply(&said)).await;
        }
    }

    pub(super) async fn say_if_signed_out(&self) {
        let is_signed_out = self.account.reload().await.client.is_err();
        if is_signed_out && !self.has_had_a_prompt.load(Ordering::Relaxed) {
            self.journal.host.show(Event::Reply(GREETING)).await;
        }
    }

    /// Goes on with whatever waited for a sign-in.
    pub(super) async fn go_on_after_sign_in(
        &self,
        cancel: &CancellationToken,
    ) -> Result<Answered, Error> {
        if !self.kept_prompts.is_empty() {
            return self.send(None, cancel).await;
        }
        let refused = *self.refused_step.lock();
        if refused.is_none() || refused != self.last_step() {
            return Ok(Stop::EndTurn.into());
        }
        let turn = self.begin_turn(cancel).await?;
        let result = turn.resume_after(async { Ok(()) }).await;
        self.note_refusal(&result);
        result.map(Answered::from)
    }

    fn last_step(&self) -> Option<usize> {
        self.journal
            .read(|transcript| Some(transcript.turns.last()?.number))
    }

    /// `result` is that of the last step's turn.
    fn note_refusal(&self, result: &Result<Stop, Error>) {
        *self.refused_step.lock() = match result {
            Err(Error::SignedOut(_)) => self.last_step(),
            _ => None,
        };
    }

    /// Runs a turn for the kept prompts and `new`.
    pub(super) async fn send(
        &self,
        new: Option<Input>,
        cancel: &CancellationToken,
    ) -> Result<Answered, Error> {
        let turn = self.begin_turn(cancel).await?;
        let taken = self.kept_prompts.take().await;
        if taken.is_none() {
            self.journal
                .tell_user("What you sent while signed out has gone to another thread or window.")
                .await;
        }
        let mut inputs = taken.unwrap_or_default();
        let earlier = inputs.clone();
        if let Some(new) = new {
            if self.prompt_count() == 0 {
                // It may have come before this thread could take it over, and is then no longer unsent.
                let new = new.clone();
                self.kept_prompts
                    .take_others(move |kept| new.repeats(kept))
                    .await;
            }
            // An editor may put the failed prompt back for the user to send again.
            inputs.retain(|kept| !new.repeats(kept));
            // A command works only at the start of a message.
            if (new.slash().is_some() && !inputs.is_empty()) || inputs.len() == MAX_KEPT {
                inputs.clear();
                self.journal
                    .tell_user("This takes the place of what you sent while signed out.")
                    .await;
            }
            inputs.push(new);
        }
        if inputs.is_empty() {
            return Ok(Stop::EndTurn.into());
        }

        let input = joined(&inputs);
        let task = match command_list::find(&input) {
            Some((Command::Init, _)) => Some(Task::Init),
            Some((Command::Review, _)) => Some(Task::Review),
            _ => None,
        };
        let prompts_before = self.prompt_count();
        let result = turn.run(input, task).await;
        // Counted before any wait, in which a queued prompt could start.
        let step = Some(self.prompt_count()).filter(|count| *count != prompts_before);
        // One that was recorded is in the history, and goes with the next request as it is.
        if step.is_some() {
            self.note_refusal(&result);
            return result.map(|stop| Answered { stop, step });
        }
        match &result {
            Err(Error::SignedOut(why))
                if !cancel.is_cancelled() && !self.journal.host.has_one_turn() =>
            {
                self.kept_prompts.keep(inputs).await;
                return Err(Error::SignedOut(format!(
                    "{why} Your message is kept for after the sign-in."
                )));
            }
            _ if earlier.is_empty() => {}
            // If they are themselves at fault, they would fail every later message too.
            Ok(Stop::Refusal) | Err(Error::Invalid(_)) => {
                let words = quoted(&earlier).await;
                let said =
                    format!("What you sent while signed out did not go out either.\n\n{words}");
                self.journal.tell_user(said).await;
            }
            _ => self.kept_prompts.keep(earlier).await,
        }
        result.map(Answered::from)
    }
}
