//! What each kind of failure leads to: a wait, another try, or an end with all that the user needs to know.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{sleep, timeout};

use super::{Agent, Interruption};
use crate::cascade::{Error, ErrorKind, Finish, Signing, Target};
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
    pub async fn target_with_retries(&mut self) -> Result<Target, Interruption> {
        let mut tries = Tries::default();
        loop {
            match self.target().await {
                Err(Interruption::Failed(error)) => self.recover(error, &mut tries).await?,
                result => return result,
            }
        }
    }

    /// No tool has run by the time a round fails, so another try repeats no effect.
    pub(super) async fn answer(&mut self) -> Result<(Arc<Answer>, Finish), Interruption> {
        let mut tries = Tries::default();
        loop {
            match self.attempt(tries.signing).await {
                // Models often have nothing to add after their last call.
                Err(Interruption::Failed(error))
                    if error.kind == ErrorKind::Empty && tries.was_empty =>
                {
                    self.journal
                        .tell_user("The model gave an empty answer, twice.")
                        .await;
                    return Ok((Arc::default(), Finish::Complete));
                }
                Err(Interruption::Failed(error)) => self.recover(error, &mut tries).await?,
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
    async fn recover(&mut self, error: Error, tries: &mut Tries) -> Result<(), Interruption> {
        tracing::warn!(kind = ?error.kind, "a request failed");
        let delay = match error.kind {
            ErrorKind::Transient => tries.backoff.next(),
            ErrorKind::RateLimit(wait) if wait <= MAX_WAIT && tries.waits < MAX_WAITS => {
                tries.waits += 1;
                Some(wait)
            }
            ErrorKind::Empty if !std::mem::replace(&mut tries.was_empty, true) => return Ok(()),
            ErrorKind::Credentials if !std::mem::replace(&mut tries.renewed, true) => {
                self.client.forget_jwt();
                self.client = self.turn.account.reload().client?;
                self.routed = None;
                // The turn was set up under the policy of the key that it started with.
                if self.wait(self.client.team()).await? != self.turn.project.team {
                    let message = "Your sign-in has changed, and with it your team's policy. Send the message again.";
                    return Err(Error::new(ErrorKind::Other, message).into());
                }
                return Ok(());
            }
            ErrorKind::Invalid { .. }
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
            .tell_user(format!(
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
    async fn explain(&mut self, mut error: Error) -> Result<Error, Interruption> {
        let addition = match error.kind {
            ErrorKind::Invalid { vague: true } => {
                let window = self
                    .target()
                    .await
                    .map_or(u64::MAX, |target| target.variant.window);
                // A compaction loses detail, so it is tried only where an overflow is likely.
                if self.journal.read(|transcript| transcript.tokens) > window / 2 {
                    error.kind = ErrorKind::Overflow;
                }
                Vec::new()
            }
            ErrorKind::Model => {
                drop(self.client.fetch_roster(Duration::ZERO));
                Vec::new()
            }
            ErrorKind::Quota => {
                let plan = self
                    .wait(timeout(PLAN_TIMEOUT, self.client.plan(Duration::ZERO)))
                    .await?;
                plan.into_iter()
                    .flatten()
                    .flat_map(|plan| plan.quotas)
                    .map(|quota| quota.to_string())
                    .collect()
            }
            ErrorKind::Policy => {
                let mut sent: Vec<_> = self.journal.read(|transcript| {
                    instructions::files_told(transcript.told())
                        .into_iter()
                        .map(String::from)
                        .collect()
                });
                sent.extend(
                    self.turn
                        .mcp_tools
                        .iter()
                        .map(|mcp_tool| format!("the MCP server {}", mcp_tool.server.spec.name)),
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
