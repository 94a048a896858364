//! Which entries stand, once every `Undo` and `Redo` has had its effect.

use super::entry::{Entry, Undo};

#[derive(Default)]
pub struct Standing<'a> {
    pub entries: Vec<&'a Entry>,
    /// What each `Redo` would bring back, the next one last. A new prompt ends that.
    pub undone: Vec<Undone<'a>>,
}

pub struct Undone<'a> {
    pub undo: &'a Undo,
    /// From the first turn's prompt on.
    pub entries: Vec<&'a Entry>,
    start: usize,
}

/// Settings are no part of a turn, so they stay.
fn is_setting(entry: &&Entry) -> bool {
    matches!(
        entry,
        Entry::Prefix(_) | Entry::Choices(_) | Entry::Unsigned { .. }
    )
}

impl<'a> Standing<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let mut standing = Self::default();
        for entry in entries {
            match entry {
                Entry::Undo(undo) => standing.undo(undo),
                Entry::Redo {} => standing.redo(),
                Entry::Prompt(_) => {
                    standing.undone.clear();
                    standing.entries.push(entry);
                }
                _ => standing.entries.push(entry),
            }
        }
        standing
    }

    /// The entries of the newest `count` turns, or of all if there are fewer.
    pub fn last_turns(&self, count: usize) -> &[&'a Entry] {
        let prompts = (0..self.entries.len())
            .rev()
            .filter(|at| matches!(self.entries[*at], Entry::Prompt(_)));
        &self.entries[prompts.take(count).last().unwrap_or(self.entries.len())..]
    }

    fn undo(&mut self, undo: &'a Undo) {
        let start =
            self.entries.len() - self.last_turns(undo.further_turns.saturating_add(1)).len();
        let entries = self.entries.split_off(start);
        self.entries
            .extend(entries.iter().copied().filter(is_setting));
        self.undone.push(Undone {
            undo,
            entries,
            start,
        });
    }

    fn redo(&mut self) {
        let Some(undone) = self.undone.pop() else {
            return;
        };
        // What the model was told of the undo goes. The turns' own settings are among these already.
        let since = self.entries.split_off(undone.start);
        let known = undone.entries.iter().copied().filter(is_setting).count();
        self.entries.extend(undone.entries);
        self.entries
            .extend(since.into_iter().filter(is_setting).skip(known));
    }
}
