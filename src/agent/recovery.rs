//! What each kind of failure leads to: a wait, another try, or an end with all that the user needs to know.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{sleep, timeout};

use super::{Agent, Halt};
use crate::cascade::{Error, Fault, Finish, Signing, Target};
use crate::conversation::transcript::{Answer, Entry};
use crate::settings::instructions;

const FIRST_DELAY: Duration = Duration::from_millis(400);
const MAX_RETRIES: usize = 4;
/// A longer rate limit is shown instead of waited for.
const MAX_WAIT: Duration = Duration::from_secs(125);
const MAX_WAITS: usize = 3;
const PLAN_TIMEOUT: Duration = Duration::from_secs(5);

/// What has been tried for one round.
struct Tries {
    backoff: ExponentialBackoff,
    waits: usize,
    renewed: bool,
    was_empty: bool,
    signing: Signing,
}

impl Default for Tries {
    fn default() -> Self {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_times(MAX_RETRIES)
            .with_jitter()
            .build();
        Self {
            backoff,
            waits: 0,
            renewed: false,
            was_empty: false,
            signing: Signing::AsRecorded,
        }
    }
}

impl Agent<'_> {
    pub async fn target_with_retries(&mut self) -> Result<Target, Halt> {
        let mut tries = Tries::default();
        loop {
            match self.target().await {
                Err(Halt::Failed(error)) => self.recover(error, &mut tries).await?,
                result => return result,
            }
        }
    }

    /// No tool has run by the time a round fails, so another try repeats no effect.
    pub(super) async fn answer(&mut self) -> Result<(Arc<Answer>, Finish), Halt> {
        let mut tries = Tries::default();
        loop {
            match self.attempt(tries.signing).await {
                // Models often have nothing to add after their last call.
                Err(Halt::Failed(error)) if error.fault == Fault::Empty && tries.was_empty => {
                    self.journal
                        .notice("The model gave an empty answer, twice.")
                        .await;
                    return Ok((Arc::default(), Finish::Complete));
                }
                Err(Halt::Failed(error)) => self.recover(error, &mut tries).await?,
                Ok((answer, finish)) if tries.signing == Signing::Without => {
                    self.journal
                        .record(Entry::Unsigned {
                            model: answer.author.clone(),
                        })
                        .await;
                    return Ok((answer, finish));
                }
                result => return result,
            }
        }
    }

    /// Returns when it is time to try again.
    async fn recover(&mut self, error: Error, tries: &mut Tries) -> Result<(), Halt> {
        tracing::warn!(fault = ?error.fault, "a request failed");
        let delay = match error.fault {
            Fault::Passing => tries.backoff.next(),
            Fault::RateLimit(wait) if wait <= MAX_WAIT && tries.waits < MAX_WAITS => {
                tries.waits += 1;
                Some(wait)
            }
            Fault::Empty if !std::mem::replace(&mut tries.was_empty, true) => return Ok(()),
            Fault::Credentials if !std::mem::replace(&mut tries.renewed, true) => {
                self.link.forget_pass();
                self.link = self.kit.account.standing().link?;
                self.routed = None;
                // The turn was set up under the policy of the key that it started with.
                if self.wait(self.link.team()).await? != self.kit.project.team {
                    let message = "Your sign-in has changed, and with it your team's policy. Send the message again.";
                    return Err(Error::new(Fault::Other, message).into());
                }
                return Ok(());
            }
            Fault::Invalid { .. }
                if tries.signing == Signing::AsRecorded && self.sends_signatures().await =>
            {
                tries.signing = Signing::Without;
                return Ok(());
            }
            _ => None,
        };
        let Some(delay) = delay else {
            return Err(self.explain(error).await?.into());
        };
        let message = error.message.trim_end_matches('.');
        self.journal
            .notice(format!(
                "{message}. Trying again in {} s.",
                delay.as_secs_f64().round().max(1.0)
            ))
            .await;
        self.wait(sleep(delay)).await
    }

    async fn sends_signatures(&mut self) -> bool {
        let Ok(target) = self.target().await else {
            return false;
        };
        let is_signed = |answer: &Answer| answer.author == target.id && answer.seal.is_signed();
        self.journal.read(|transcript| {
            !transcript.unsigned.contains(&target.id)
                && transcript.history().any(|step| is_signed(&step.answer))
        })
    }

    /// Completes an error that will not be tried again.
    async fn explain(&mut self, mut error: Error) -> Result<Error, Halt> {
        let addition = match error.fault {
            Fault::Invalid { vague: true } => {
                let window = self
                    .target()
                    .await
                    .map_or(u64::MAX, |target| target.variant.window);
                // A compaction loses detail, so it is tried only where an overflow is likely.
                if self.journal.read(|transcript| transcript.tokens) > window / 2 {
                    error.fault = Fault::Overflow;
                }
                Vec::new()
            }
            Fault::Model => {
                drop(self.link.fetch_roster(Duration::ZERO));
                Vec::new()
            }
            Fault::Quota => {
                let plan = self
                    .wait(timeout(PLAN_TIMEOUT, self.link.plan(Duration::ZERO)))
                    .await?;
                plan.into_iter()
                    .flatten()
                    .flat_map(|plan| plan.quotas)
                    .map(|quota| quota.to_string())
                    .collect()
            }
            Fault::Policy => {
                let mut sent: Vec<_> = self.journal.read(|transcript| {
                    instructions::files_told(transcript.told())
                        .into_iter()
                        .map(String::from)
                        .collect()
                });
                sent.extend(
                    self.kit
                        .offers
                        .iter()
                        .map(|offer| format!("the MCP server {}", offer.server.spec.name)),
                );
                sent.dedup();
                Vec::from_iter(
                    (!sent.is_empty())
                        .then(|| format!("The filter also read: {}", sent.join(", "))),
                )
            }
            _ => Vec::new(),
        };
        for sentence in addition {
            error.message = format!("{}. {sentence}", error.message.trim_end_matches('.'));
        }
        Ok(error)
    }
}
