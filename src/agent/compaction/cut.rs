//! Where a compaction cuts, and what it keeps without asking a model.

use std::borrow::Cow;

use crate::base::image::Image;
use crate::base::text;
use crate::conversation::transcript::{Item, Step, Transcript};
use crate::tools::TurnContext;

/// Shares of the context in use.
const RECENT_PERCENT: u64 = 15;
const WORDS_PERCENT: u64 = 10;
const RECORD_PERCENT: u64 = 60;
const MIN_BUDGET_BYTES: usize = 16 << 10;
/// A text cut to less than this says nothing.
const MIN_SHARE: usize = 300;
const MAX_IMAGES: usize = 4;
const MAX_FILES: usize = 100;
const MAX_ERROR: usize = 1500;

pub struct Cut {
    replaced: Vec<Item>,
    /// How many of the newest items stay. A step is one item, so no call is parted from its result.
    pub kept: usize,
    /// Those of the newest prompt, if it is replaced, since the work on it may go on.
    pub images: Vec<Image>,
    /// The context in use, or the window if that is smaller.
    scale: u64,
}

impl Cut {
    pub fn new(transcript: &Transcript, window: u64) -> Self {
        let (items, scale) = (&transcript.items, transcript.tokens.min(window));
        let mut room = scale * RECENT_PERCENT / 100;
        let recent = items
            .iter()
            .rev()
            .take_while(|item| {
                room.checked_sub(item.tokens())
                    .map(|left| room = left)
                    .is_some()
            })
            .count();
        let unanswered = items
            .iter()
            .rev()
            .take_while(|item| item.step().is_none())
            .position(|item| matches!(item, Item::User(_)));
        // In a short conversation everything is recent, and then only a prompt that awaits its answer stays.
        let kept = unanswered
            .map_or(0, |from_end| from_end + 1)
            .max(if recent < items.len() { recent } else { 0 });
        let replaced = items[..items.len() - kept].to_vec();
        let newest = items
            .iter()
            .rposition(|item| matches!(item, Item::User(_) | Item::Summary(_)))
            .and_then(|at| replaced.get(at));
        Self {
            images: newest
                .into_iter()
                .flat_map(Item::images)
                .take(MAX_IMAGES)
                .cloned()
                .collect(),
            replaced,
            kept,
            scale,
        }
    }

    /// An earlier summary and standing guidance would come back, so they do not count.
    pub fn replaced_tokens(&self) -> u64 {
        self.replaced
            .iter()
            .filter(|item| matches!(item, Item::User(_) | Item::Step(_)))
            .map(Item::tokens)
            .sum()
    }

    fn budget(&self, percent: u64) -> usize {
        ((self.scale * percent / 100) as usize * 4).max(MIN_BUDGET_BYTES)
    }

    pub fn words(&self) -> Vec<String> {
        let said = self.replaced.iter().flat_map(|item| match item {
            Item::Summary(earlier) => earlier
                .words
                .iter()
                .map(|words| words.as_str().into())
                .collect(),
            Item::User(prompt) => vec![prompt.text().into()],
            _ => Vec::new(),
        });
        share(said.collect(), self.budget(WORDS_PERCENT))
    }

    /// The replaced part as text for the summariser.
    pub fn record(&self, halvings: usize) -> String {
        let step = |step: &Step| {
            let calls = step.results().flat_map(|(call, outcome)| {
                let verdict = if outcome.failed { "Failed" } else { "Result" };
                [
                    format!("[Call] {} {}", call.name, call.arguments.json()),
                    format!("[{verdict}] {}", outcome.text),
                ]
            });
            Some(format!("[Agent] {}", step.answer.text))
                .filter(|_| !step.answer.text.is_empty())
                .into_iter()
                .chain(calls)
                .collect()
        };
        let (mut earlier, mut pieces) = (String::new(), Vec::new());
        for item in &self.replaced {
            match item {
                Item::Summary(summary) => {
                    earlier = format!("[Earlier notes] {}\n\n", summary.summary)
                }
                Item::User(prompt) => pieces.push(format!("[User] {}", prompt.text())),
                Item::Note(note) => {
                    pieces.extend(note.told.is_none().then(|| format!("[Note] {}", note.text)))
                }
                Item::Step(taken) => pieces.extend::<Vec<_>>(step(taken)),
            }
        }
        earlier
            + &share(
                pieces.into_iter().map(Cow::Owned).collect(),
                self.budget(RECORD_PERCENT) >> halvings,
            )
            .join("\n\n")
    }

    pub fn facts(transcript: &Transcript, turn: &TurnContext) -> String {
        let plan = transcript
            .plan
            .iter()
            .map(|entry| format!("- [{:?}] {}", entry.status, entry.content));
        let files = transcript
            .touched
            .iter()
            .take(MAX_FILES)
            .map(|path| format!("- {}", turn.project.shorten(path)));
        let jobs = turn
            .jobs
            .running()
            .into_iter()
            .map(|(id, job)| format!("- job {id}: {}", text::one_line(&job.command, 200)));
        let error = transcript.last_failure.as_ref().map(|(call, outcome)| {
            format!(
                "{} {}\n{}",
                call.name,
                text::head(call.arguments.json(), MIN_SHARE),
                text::clip(&outcome.text, MAX_ERROR)
            )
        });
        let sections: [(_, Vec<_>); 4] = [
            ("The plan", plan.collect()),
            ("Files changed so far", files.collect()),
            ("Jobs still running", jobs.collect()),
            ("The last call that failed", error.into_iter().collect()),
        ];
        sections
            .iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(heading, lines)| format!("{heading}:\n{}\n\n", lines.join("\n")))
            .collect()
    }
}

/// Fits `texts` into `budget` bytes. Short ones stay whole and long ones share the rest. If there are too many even
/// so, the first and the newest stay.
fn share(mut texts: Vec<Cow<str>>, budget: usize) -> Vec<String> {
    let mut room = budget;
    let newest = texts
        .iter()
        .rev()
        .take_while(|text| {
            room.checked_sub(text.len().min(MIN_SHARE))
                .map(|left| room = left)
                .is_some()
        })
        .count();
    if newest + 1 < texts.len() {
        texts.drain(1..texts.len() - newest);
    }
    let mut lengths: Vec<_> = texts.iter().map(|text| text.len()).collect();
    lengths.sort_unstable();
    let (mut room, mut cap) = (budget, usize::MAX);
    for (index, length) in lengths.iter().enumerate() {
        let fair = room / (lengths.len() - index);
        if *length > fair {
            cap = fair.max(MIN_SHARE);
            break;
        }
        room -= length;
    }
    texts
        .iter()
        .map(|text| text::clip(text, cap).into_owned())
        .collect()
}
