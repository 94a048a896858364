//! What a list of entries amounts to: the model's history, and all else that a turn needs to know.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::images::ImageWindow;
use super::item::{self, Item, Progress, Step, tokens_in};
use super::turns::TurnStart;
use super::undone::Standing;
use super::{
    Answer, Call, CallKey, Compaction, Effects, Entry, Outcome, PlanEntry, Prefix, Seen, Usage,
};
use crate::base::text::Digest;
use crate::conversation::choices::Choices;

/// All that the entries so far amount to. What a compaction replaced is not kept, so its size follows the window.
#[derive(Clone, Default)]
pub struct Transcript {
    pub prefix: Option<Arc<Prefix>>,
    pub choices: Choices,
    /// The model's history.
    pub items: Vec<Item>,
    pub plan: Vec<PlanEntry>,
    pub spent: Usage,
    pub touched: BTreeSet<PathBuf>,
    /// The newest call that failed, however many compactions ago.
    pub last_failure: Option<(Call, Arc<Outcome>)>,
    /// The server's last count of the context, plus an estimate of what came since.
    pub tokens: u64,
    pub steps: usize,
    /// How many turns have begun, undone ones too.
    pub prompts: usize,
    /// Those that are not undone, however many compactions ago.
    pub turns: Vec<TurnStart>,
    /// The ids of the models whose signatures the server refused.
    pub unsigned: BTreeSet<String>,
    /// Changes whenever a request would no longer extend the last one.
    pub edition: uuid::Uuid,
    /// The highest id that a job has had.
    pub last_job: u32,
    seen: HashMap<PathBuf, Seen>,
    /// What the newest step read. The model gets that only with the next request.
    not_yet_seen: Vec<Seen>,
    /// The files last seen in a named encoding, however many compactions ago.
    seen_encoded: HashMap<PathBuf, Seen>,
    told: HashMap<String, Digest>,
    images: ImageWindow,
}

impl Transcript {
    pub fn fold(entries: &[Entry]) -> Self {
        let mut transcript = Self::default();
        let standing = Standing::of(entries).entries;
        for entry in &standing {
            transcript.apply(entry);
        }

        // What was undone was still paid for, and its jobs' ids stay taken.
        transcript.spent = Usage::default();
        for usage in entries.iter().filter_map(usage_of) {
            transcript.spent.add(usage);
        }
        transcript.prompts = entries
            .iter()
            .filter(|entry| matches!(entry, Entry::Prompt(_)))
            .count();
        transcript.turns = TurnStart::all(entries, &standing);
        transcript.last_job = entries.iter().filter_map(job_of).max().unwrap_or(0);
        transcript.edition = uuid::Uuid::new_v4();
        transcript
    }

    /// Takes in any entry but `Undo` and `Redo`, which need the earlier entries and so a new [`fold`](Self::fold).
    pub fn apply(&mut self, entry: &Entry) {
        if let Some(usage) = usage_of(entry) {
            self.spent.add(usage);
        }
        if let Entry::Prompt(prompt) = entry {
            self.prompts += 1;
            self.turns.push(TurnStart::new(self.prompts, prompt));
        }
        self.last_job = self.last_job.max(job_of(entry).unwrap_or(0));
        match entry {
            Entry::Prefix(prefix) => {
                self.prefix = Some(prefix.clone());
                self.rebuild();
            }
            Entry::Choices(choices) => self.choices = choices.clone(),
            Entry::Prompt(prompt) | Entry::Steer(prompt) => self.push(Item::User(prompt.clone())),
            Entry::Note(note) => self.push(Item::Note(note.clone())),
            Entry::Answer(answer) => self.answer(answer),
            Entry::Started { key, .. } => self.advance(key, Progress::Started),
            Entry::Finished { key, outcome } => self.finish(key, outcome),
            Entry::Aside { effects, .. } => self.touch(effects),
            Entry::Compaction(compaction) => self.compact(compaction),
            Entry::Withdrawn {} => self.withdraw(),
            Entry::Unsigned { model } => {
                self.unsigned.insert(model.clone());
                self.edition = uuid::Uuid::new_v4();
            }
            Entry::Remark(_) | Entry::Undo(_) | Entry::Redo {} => {}
        }
    }

    /// What the model knows of the version of a file that it last read or wrote.
    pub fn seen(&self, path: &Path) -> Option<&Seen> {
        self.seen.get(path)
    }

    /// The last read or write of a file, if it was in an encoding that the model named.
    pub fn seen_encoded(&self, path: &Path) -> Option<&Seen> {
        self.seen_encoded.get(path)
    }

    /// The standing instructions that the model has, by topic.
    pub fn told(&self) -> &HashMap<String, Digest> {
        &self.told
    }

    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.items.iter().filter_map(Item::step)
    }

    /// The newest step, while some of its calls have no result.
    pub fn open_step(&self) -> Option<&Step> {
        self.items.last()?.step().filter(|step| !step.is_finished())
    }

    /// Whether the model owes an answer: to the user, or to the results of its calls.
    pub fn awaits_answer(&self) -> bool {
        self.items
            .last()
            .is_some_and(|last| last.step().is_none_or(|step| !step.answer.calls.is_empty()))
    }

    /// How many of the oldest images a request must leave out. It must also leave out any that has no bytes.
    pub fn images_left_out(&self) -> usize {
        self.images.left_out(&self.items)
    }

    fn finish(&mut self, key: &CallKey, outcome: &Outcome) {
        let progress = Progress::finished(outcome);
        self.see(&progress);
        self.advance(key, progress);
        self.tokens = self.tokens.saturating_add(item::outcome_tokens(outcome));
        self.touch(&outcome.effects);
        for seen in &outcome.seen {
            if seen.encoding.is_some() {
                self.seen_encoded.insert(seen.path.clone(), seen.clone());
            } else {
                self.seen_encoded.remove(&seen.path);
            }
        }
        if outcome.failed() {
            let step = self.history().next_back();
            let call = step.and_then(|step| step.answer.calls.iter().find(|call| call.key == *key));
            self.last_failure =
                call.map(|call| (call.clone(), Arc::new(Outcome::failure(&outcome.text))));
        }
        if let Some(plan) = &outcome.plan {
            self.plan.clone_from(plan);
        }
    }

    fn push(&mut self, item: Item) {
        self.tokens = self.tokens.saturating_add(item.tokens());
        if let Some(told) = item.told() {
            self.told.insert(told.topic.clone(), told.digest.clone());
        }
        if let Some(step) = item.step() {
            // A new answer shows that the model has been sent all that came before it.
            self.images.settle(&mut self.items);
            for seen in std::mem::take(&mut self.not_yet_seen) {
                self.seen
                    .entry(seen.path.clone())
                    .and_modify(|known| known.add(&seen))
                    .or_insert(seen);
            }
            for progress in &step.progress {
                self.see(progress);
            }
        }
        self.items.push(item);
    }

    fn see(&mut self, progress: &Progress) {
        let Progress::Finished {
            outcome,
            wrote_files,
        } = progress
        else {
            return;
        };
        for seen in &outcome.seen {
            // The model knows at once what it wrote itself.
            if *wrote_files {
                self.seen.insert(seen.path.clone(), seen.clone());
            }
            self.not_yet_seen.push(seen.clone());
        }
    }

    fn answer(&mut self, answer: &Arc<Answer>) {
        // The server refuses an empty message, and two answers in a row would mean that one was never asked for.
        let says_something = !answer.text.trim().is_empty() || !answer.calls.is_empty();

        if answer.abandoned || !says_something || !self.awaits_answer() {
            return;
        }
        self.steps += 1;
        self.push(Item::Step(Step::new(answer.clone())));
        if answer.usage.sent() > 0 {
            self.tokens = answer.usage.sent().saturating_add(answer.usage.output);
        }
    }

    fn advance(&mut self, key: &CallKey, progress: Progress) {
        let newest = self.items.iter_mut().rev().find_map(|item| match item {
            Item::Step(step) => Some(step),
            _ => None,
        });
        if let Some(step) = newest {
            step.advance(key, progress);
        }
    }

    fn touch(&mut self, effects: &Effects) {
        self.touched.extend(
            effects
                .changes
                .iter()
                .filter(|change| change.form == super::change::Form::File)
                .map(|change| change.path.clone()),
        );
    }

    /// The history becomes the summary, the instructions that still hold, and the newest items.
    fn compact(&mut self, compaction: &Arc<Compaction>) {
        let recent = self
            .items
            .split_off(self.items.len().saturating_sub(compaction.kept));
        let still_holds = |item: &Item| {
            item.told()
                .is_some_and(|told| self.told.get(&told.topic) == Some(&told.digest))
        };
        let guidance: Vec<_> = self
            .items
            .iter()
            .filter(|item| still_holds(item))
            .cloned()
            .collect();
        self.items = [vec![Item::Summary(compaction.clone())], guidance, recent].concat();
        self.rebuild();
    }

    /// Work that was done stays in the history, and with it the prompt that asked for it.
    fn withdraw(&mut self) {
        let Some(start) = self
            .items
            .iter()
            .rposition(|item| matches!(item, Item::User(_)))
        else {
            return;
        };
        if self.items[start..]
            .iter()
            .filter_map(Item::step)
            .all(|step| step.answer.calls.is_empty())
        {
            self.items.truncate(start);
            self.rebuild();
        }
    }

    /// Works out again all that follows from the prefix and the items.
    fn rebuild(&mut self) {
        let prefix = self.prefix.clone().unwrap_or_default();
        self.told = prefix
            .told
            .iter()
            .map(|told| (told.topic.clone(), told.digest.clone()))
            .collect();
        self.images = ImageWindow::default();
        self.seen.clear();
        self.not_yet_seen.clear();
        self.tokens = tokens_in(&prefix.system) + prefix.tool_tokens();
        self.edition = uuid::Uuid::new_v4();
        for item in std::mem::take(&mut self.items) {
            self.push(item);
        }
    }
}

fn usage_of(entry: &Entry) -> Option<&Usage> {
    match entry {
        Entry::Answer(answer) => Some(&answer.usage),
        Entry::Aside { usage, .. } => Some(usage),
        _ => None,
    }
}

fn job_of(entry: &Entry) -> Option<u32> {
    match entry {
        Entry::Finished { outcome, .. } => outcome.effects.job,
        Entry::Aside { effects, .. } => effects.job,
        _ => None,
    }
}
