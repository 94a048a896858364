//! One request to the model, with its answer streamed to the editor and recorded.

use std::sync::Arc;
use std::time::Duration;

use super::{Agent, Interruption, Role};
use crate::cascade::{AnswerStream, Delta, Error, ErrorKind, Finish, Signing, Target};
use crate::conversation::host::Event;
use crate::conversation::transcript::{Answer, CallView, Entry, Item, Kind, Transcript};

/// A shorter wait needs no word to the user.
const NOTICEABLE: Duration = Duration::from_millis(400);
/// Arguments of this size take a model seconds to write, so the call is shown before it is whole.
const LONG_ARGUMENTS: usize = 1024;
const QUOTA_AGE: Duration = Duration::from_secs(120);

fn newest_prompt(transcript: &Transcript) -> Option<&Arc<crate::conversation::transcript::Prompt>> {
    transcript.items.iter().rev().find_map(|item| match item {
        Item::User(prompt) => Some(prompt),
        _ => None,
    })
}

impl Agent<'_> {
    /// The model for the next round. The choice is read each time, so a change takes effect inside a turn.
    pub(super) async fn target(&mut self) -> Result<Target, Interruption> {
        let roster = match self
            .wait(tokio::time::timeout(NOTICEABLE, self.client.roster()))
            .await?
        {
            Ok(roster) => roster?,
            Err(_) => {
                self.journal
                    .tell_user("Fetching your account's models. This takes a few seconds, once.")
                    .await;
                self.wait(self.client.roster()).await??
            }
        };
        if let Some(limit) = self.client.catalog().model_limit() {
            self.journal.tell_user_once(vec![limit]).await;
        }
        let choices = self.journal.choices();
        let selected = roster.select(&choices).ok_or_else(|| {
            Error::new(
                ErrorKind::Other,
                "Your team's policy allows none of this account's models.",
            )
        })?;
        if let Some(Err(why)) = choices.model.as_deref().map(|name| roster.find(name)) {
            self.journal
                .tell_user_once(vec![format!("{why}. Using {selected} instead.")])
                .await;
        } else if choices.model.as_ref() != Some(&selected.model.id) {
            // Pinned, so that a new default or a newer model does not change a conversation under way.
            self.journal
                .choose(|choices| {
                    (choices.model, choices.effort) =
                        (Some(selected.model.id.clone()), selected.variant.effort)
                })
                .await;
        }
        if !selected.variant.routes {
            return Ok(Target::of(selected));
        }
        let router = &selected.variant.uid;
        if let Some((_, target)) = self.routed.as_ref().filter(|(asked, _)| asked == router) {
            return Ok(target.clone());
        }
        let prompt = self
            .journal
            .read(|transcript| newest_prompt(transcript).cloned())
            .unwrap_or_default();
        let assign = async {
            self.client
                .api
                .assign(
                    &self.client.jwt().await?,
                    router,
                    self.conversation,
                    prompt.text(),
                )
                .await
        };
        let assignment = self.wait(assign).await??;
        let target = Target::assigned(
            self.client.catalog().listed.as_ref().unwrap_or(&roster),
            assignment,
        );
        self.journal
            .tell_user(format!("{} chose {}.", selected.model.name, target.label))
            .await;
        Ok(self.routed.insert((router.clone(), target)).1.clone())
    }

    /// Whatever ends it, all that was shown is recorded.
    pub(super) async fn attempt(
        &mut self,
        signing: Signing,
    ) -> Result<(Arc<Answer>, Finish), Interruption> {
        let target = self.target().await?;
        if !target.variant.images
            && self.journal.read(|transcript| {
                newest_prompt(transcript).is_some_and(|prompt| !prompt.images.is_empty())
            })
        {
            self.journal
                .tell_user_once(vec![format!(
                    "{} cannot see images, so they are left out.",
                    target.label
                )])
                .await;
        }
        let jwt = self.wait(self.client.jwt()).await??;
        let request = self.journal.read(|transcript| {
            self.encoder
                .request(self.conversation, transcript, &target, signing)
        });
        let mut answering = self
            .cancel
            .run_until_cancelled(self.client.api.chat(&jwt, request))
            .await
            .ok_or(Interruption::Cancelled)??;
        let end = self.stream(&mut answering).await;
        let mut answer = answering
            .into_answer(&target, end.as_ref().ok().copied())
            .await;
        let is_empty = answer.calls.is_empty() && answer.text.trim().is_empty();
        let end = match end {
            Ok(Finish::Complete | Finish::Unconfirmed) if is_empty => {
                Err(Error::new(ErrorKind::Empty, "The model gave an empty answer").into())
            }
            end => end,
        };
        answer.abandoned = matches!(end, Err(Interruption::Failed(_)));
        let answer = Arc::new(answer);
        let was_shown = !answer.text.is_empty() || !answer.thinking.is_empty();
        if end.is_ok() || was_shown || answer.usage.sent() > 0 {
            self.journal.record(Entry::Answer(answer.clone())).await;
        }
        match end {
            Ok(finish) => {
                self.report_usage(&target, answer.usage.overage_cents > 0)
                    .await;
                Ok((answer, finish))
            }
            Err(Interruption::Failed(error)) => {
                self.journal.host.show(Event::Settled).await;
                let aside = if answer.text.trim().is_empty() {
                    ""
                } else {
                    " (the text above is incomplete, and the model will not see it)"
                };
                Err(Error {
                    message: format!("{}{aside}", error.message),
                    ..error
                }
                .into())
            }
            Err(Interruption::Cancelled) => Err(Interruption::Cancelled),
        }
    }

    async fn stream(&self, answering: &mut AnswerStream) -> Result<Finish, Interruption> {
        let host = &self.journal.host;
        let mut announced = None;
        loop {
            self.wait(answering.advance()).await?;
            for delta in answering.deltas() {
                match &delta {
                    Delta::Thinking(text) => host.show(Event::Thought(text)).await,
                    Delta::Text(text) => host.show(Event::Text(text)).await,
                }
            }
            if let Some(end) = answering.end() {
                return Ok(end?);
            }
            if let Some((key, "write" | "edit" | "apply_patch", LONG_ARGUMENTS..)) =
                answering.drafting()
                && announced.replace(key.clone()).as_ref() != Some(key)
            {
                let view = CallView::new(Kind::Edit, "Writing a change…");
                host.show(Event::Call { key, view: &view }).await;
            }
        }
    }

    pub(super) async fn report_usage(&self, target: &Target, overage: bool) {
        let (used, dollars) = self
            .journal
            .read(|transcript| (transcript.tokens, transcript.spent.dollars));
        self.journal
            .host
            .show(Event::Usage {
                used,
                window: target.variant.window,
                dollars,
            })
            .await;
        if matches!(self.role, Role::Main(_)) {
            drop(self.client.plan(QUOTA_AGE));
        }
        for warning in self.client.warnings(overage) {
            self.journal.tell_user(warning).await;
        }
    }
}
