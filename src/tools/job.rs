//! `job`: waits for a background command, or stops it.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use super::{Context, Declared, Definition, Tool, exec};
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Approval, Effect};

const USUAL_WAIT: f64 = 60.0;
const MAX_WAIT: f64 = 3600.0;

pub fn definition() -> Definition {
    Definition::of::<JobCall>(
        "job",
        "Waits for a background job and gives its new output, or stops it. It returns when the job ends, when \
         `pattern` appears, or after `timeout`. Wait with this rather than with sleep.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct JobCall {
    id: u32,
    #[serde(default)]
    stop: bool,
    /// A regex to wait for in the new output
    pattern: Option<String>,
    /// Seconds; 60 by default, 0 to only look
    timeout: Option<f64>,
}

#[async_trait]
impl Tool for JobCall {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        let verb = if self.stop { "Stop" } else { "Wait for" };
        Ok(Declared::new(
            Kind::Other,
            format!("{verb} job {}", self.id),
            vec![Effect::Session],
        ))
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        let jobs = &cx.turn.jobs;
        let job = jobs.get(self.id).ok_or_else(|| {
            let running: Vec<_> = jobs.running().iter().map(|(id, _)| *id).collect();
            format!(
                "There is no job {}; jobs end when the editor restarts the agent. Running now: {running:?}",
                self.id
            )
        })?;
        if self.stop {
            job.stop().await;
        }
        let pattern = self
            .pattern
            .as_deref()
            .filter(|pattern| !pattern.is_empty())
            .map(|pattern| regex::RegexBuilder::new(pattern).multi_line(true).build());
        let pattern = pattern
            .transpose()
            .map_err(|error| format!("The pattern is not a valid regex.\n{error}"))?;
        let appeared = || {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(&job.output.lock().since_wait()))
        };
        let patience =
            Duration::from_secs_f64(self.timeout.unwrap_or(USUAL_WAIT).clamp(0.0, MAX_WAIT));
        let _ = cx
            .until_cancelled(timeout(patience, job.wait_until(appeared)))
            .await?;
        jobs.newly_ended(|id| id == self.id);
        let outcome = match job.ending() {
            Some(ending) => {
                let outcome = exec::ended(&job, ending);
                Outcome {
                    failed: outcome.failed && !self.stop,
                    ..outcome
                }
            }
            None => Outcome::success(format!(
                "{}\n[Still running.]",
                job.output.lock().take().trim_end()
            )),
        };
        job.output.lock().end_wait();
        Ok(outcome)
    }
}
