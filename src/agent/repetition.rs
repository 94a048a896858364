//! Notices a turn that gets nowhere: one call keeps failing, or the same calls keep giving the same results.

use std::collections::{HashMap, HashSet};

use super::calls::FinishedCall;

use crate::base::text::Digest;
use crate::conversation::transcript::{Call, Outcome};
use crate::tools::FollowUp;

const MAX_FAILING_ROUNDS: usize = 5;
/// Higher, since asking again is also how a model waits for something outside, such as a CI run.
const MAX_SAME_ROUNDS: usize = 15;

#[derive(Default)]
pub struct Repetition {
    /// In how many rounds each call has failed, since a file changed or a new call worked.
    failures: HashMap<Digest, usize>,
    succeeded: HashSet<Digest>,
    /// In how many rounds each call has given a known result, since any call gave a new one.
    repeats: HashMap<Digest, usize>,
    known_results: HashSet<Digest>,
}

/// Why the turn should stop, with the name of the tool.
#[derive(Debug, thiserror::Error)]
pub enum Stuck {
    #[error("the model kept repeating a {0} call that fails")]
    Failing(String),
    #[error("the model kept repeating a {0} call that gives the same result")]
    SameResult(String),
}

impl Repetition {
    pub fn after_round(&mut self, calls: &[Call], finished: &[FinishedCall]) -> Option<Stuck> {
        let (mut failed, mut repeated) = (HashMap::new(), HashMap::new());
        for (
            call,
            FinishedCall {
                outcome, follow_up, ..
            },
        ) in calls.iter().zip(finished)
        {
            let same_call = Digest::of(format!("{} {}", call.name, call.arguments.json()));
            let same_result = result_digest(&same_call, outcome);
            if self.known_results.insert(same_result.clone()) || *follow_up == FollowUp::WaitAgain {
                self.repeats.clear();
            }
            repeated.insert(same_result, call.name.as_str());

            if outcome.failed() {
                failed.insert(same_call, call.name.as_str());
            } else if self.succeeded.insert(same_call) || !outcome.effects.changes.is_empty() {
                self.failures.clear();
            }
        }

        if let Some(tool) = count_round(&mut self.failures, failed, MAX_FAILING_ROUNDS) {
            return Some(Stuck::Failing(tool));
        }
        count_round(&mut self.repeats, repeated, MAX_SAME_ROUNDS).map(Stuck::SameResult)
    }
}

/// Counts one more round for each of `calls`, and returns the tool of one that has reached `limit`.
fn count_round(
    counts: &mut HashMap<Digest, usize>,
    calls: HashMap<Digest, &str>,
    limit: usize,
) -> Option<String> {
    for (call, tool) in calls {
        let rounds = counts.entry(call).or_default();
        *rounds += 1;
        if *rounds >= limit {
            return Some(tool.to_owned());
        }
    }
    None
}

fn result_digest(call: &Digest, outcome: &Outcome) -> Digest {
    let mut whole = format!("{} {}", call.as_str(), outcome.text);
    for image in &outcome.images {
        whole += Digest::of(image.base64.as_bytes()).as_str();
    }
    Digest::of(whole)
}
