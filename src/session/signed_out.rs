//! A session without a sign-in: it says so as it opens, and keeps the prompts that it could not send.

use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::command_list::{self, Command};
use super::commands::tasks::Task;
use super::error::Error;
use super::input::{Input, Part};
use super::open_session::{Answered, Session};
use super::unsent::Unsent;
use crate::agent::Stop;
use crate::base::{disk, text};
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
    fn unsent(&self) -> Unsent {
        Unsent::of(&self.account.dirs.data, &self.setup.roots.cwd, self.id)
    }

    pub(super) async fn load_kept_prompts(&self) {
        let unsent = self.unsent();
        let inputs = disk::blocking(move || unsent.load()).await;
        *self.kept_prompts.lock() = inputs;
    }

    /// Shows what waits to be sent. A new thread first takes over what another in this folder could not send.
    pub(super) async fn show_kept_prompts(&self) {
        if self.has_had_a_prompt.load(Ordering::Relaxed) {
            return;
        }
        let mut inputs = self.kept_prompts.lock().clone();
        if inputs.is_empty() && self.prompt_count() == 0 {
            let unsent = self.unsent();
            inputs = disk::blocking(move || unsent.take_others(|_| true)).await;
            if !inputs.is_empty() {
                self.keep(inputs.clone()).await;
            }
        }
        if !inputs.is_empty() {
            let words = quoted(&inputs).await;
            let said = format!(
                "You sent this before signing in. It goes out with your next message.\n\n{words}"
            );
            self.journal.host.show(Event::Reply(&said)).await;
        }
    }

    async fn keep(&self, inputs: Vec<Input>) {
        let (unsent, copy) = (self.unsent(), inputs.clone());
        *self.kept_prompts.lock() = inputs;
        disk::blocking(move || unsent.save(&copy)).await;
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
        let was_stopped = self.stopped_for_sign_in.swap(false, Ordering::Relaxed);
        if !self.kept_prompts.lock().is_empty() {
            return self.send(None, cancel).await;
        }
        if !was_stopped {
            return Ok(Stop::EndTurn.into());
        }
        let turn = self.begin_turn(cancel).await?;
        turn.resume_after(async { Ok(()) })
            .await
            .map(Answered::from)
    }

    /// Runs a turn for the kept prompts and `new`.
    pub(super) async fn send(
        &self,
        new: Option<Input>,
        cancel: &CancellationToken,
    ) -> Result<Answered, Error> {
        let turn = self.begin_turn(cancel).await?;
        let mut inputs = std::mem::take(&mut *self.kept_prompts.lock());
        if !inputs.is_empty() {
            let unsent = self.unsent();
            if !disk::blocking(move || unsent.take_back()).await {
                inputs.clear();
            }
        }
        let earlier = inputs.clone();
        if let Some(new) = new {
            if self.prompt_count() == 0 {
                // It may have come before this thread could take it over, and is then no longer unsent.
                let (unsent, new) = (self.unsent(), new.clone());
                disk::blocking(move || unsent.take_others(|kept| new.repeats(kept))).await;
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
            let is_refused = matches!(result, Err(Error::SignedOut(_)));
            self.stopped_for_sign_in
                .store(is_refused, Ordering::Relaxed);
            return result.map(|stop| Answered { stop, step });
        }
        match &result {
            Err(Error::SignedOut(why))
                if !cancel.is_cancelled() && !self.journal.host.has_one_turn() =>
            {
                self.keep(inputs).await;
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
            _ => self.keep(earlier).await,
        }
        result.map(Answered::from)
    }
}
