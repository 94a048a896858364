//! The slash commands about the session's own state.

use crate::base::text;
use crate::base::text::bullets;
use crate::cascade::account::Account;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Item, Step, tokens_in};
use crate::process::Jobs;
use crate::session::error::Error;

pub fn context(account: &Account, journal: &Journal) -> String {
    let roster = account.catalog.borrow().allowed.clone().unwrap_or_default();
    let window = roster
        .select(&journal.choices())
        .map(|selected| selected.variant.window);
    journal.read(|transcript| {
        let prefix = transcript.prefix.clone().unwrap_or_default();
        let sum = |wanted: fn(&Item) -> bool| {
            transcript
                .items
                .iter()
                .filter(|item| wanted(item))
                .map(Item::tokens)
                .sum::<u64>()
        };
        let results: u64 = transcript.history().map(Step::result_tokens).sum();
        let parts = [
            ("System prompt and rules", tokens_in(&prefix.system)),
            ("Tools", prefix.tool_tokens()),
            (
                "Summary of earlier turns",
                sum(|item| matches!(item, Item::Summary(_))),
            ),
            ("Your messages", sum(|item| matches!(item, Item::User(_)))),
            (
                "Later rules and notes",
                sum(|item| matches!(item, Item::Note(_))),
            ),
            (
                "Answers and calls",
                sum(|item| matches!(item, Item::Step(_))) - results,
            ),
            ("Tool results", results),
        ];
        let share = window.map(|window| {
            format!(
                " of {} ({}%)",
                text::rounded(window),
                transcript.tokens.saturating_mul(100) / window
            )
        });
        let parts = parts
            .into_iter()
            .filter(|(_, tokens)| *tokens > 0)
            .map(|(name, tokens)| format!("{name}: about {}", text::rounded(tokens)));
        format!(
            "Context: {} tokens{}.\n\n{}",
            text::rounded(transcript.tokens),
            share.unwrap_or_default(),
            bullets(parts)
        )
    })
}

pub async fn jobs(jobs: &Jobs, arguments: &str) -> Result<String, Error> {
    if !arguments.is_empty() {
        let job = arguments
            .strip_prefix("stop")
            .and_then(|id| jobs.get(id.trim().parse().ok()?));
        job.ok_or(Error::Invalid(
            "To stop a job, send /jobs stop ID, with an id from /jobs.".into(),
        ))?
        .stop()
        .await;
    }
    let line = |(id, job): (u32, std::sync::Arc<crate::process::Job>)| {
        format!(
            "Job {id}, {}: {}",
            job.ending()
                .map_or("running".into(), |ending| ending.to_string()),
            text::one_line(&job.command, 200)
        )
    };
    let jobs = jobs.all();
    Ok(if jobs.is_empty() {
        "There are no background jobs.".into()
    } else {
        bullets(jobs.into_iter().map(line))
    })
}
