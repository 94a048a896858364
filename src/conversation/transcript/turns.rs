//! The turns that a user can go back to.

use super::entry::{Entry, Prompt};
use crate::base::{secrets, text};

const MAX_TITLE: usize = 80;

pub fn title_from(words: &str) -> String {
    text::one_line(&secrets::scrub(words), MAX_TITLE)
}

impl Prompt {
    /// What names its turn, and a session that starts with it.
    pub fn title(&self) -> String {
        let title = title_from(&self.with_short_mentions());
        if title.is_empty() {
            "An image".to_owned()
        } else {
            title
        }
    }
}

#[derive(Clone)]
pub struct TurnStart {
    /// Counts every prompt of the session from 1, undone ones too, so it never names another turn later.
    pub number: usize,
    pub summary: String,
}

impl TurnStart {
    pub(super) fn new(number: usize, prompt: &Prompt) -> Self {
        Self {
            number,
            summary: prompt.title(),
        }
    }

    /// Those among `standing`, which are some of `entries` in their order.
    pub fn all(entries: &[Entry], standing: &[&Entry]) -> Vec<Self> {
        let mut standing = standing
            .iter()
            .filter(|entry| matches!(entry, Entry::Prompt(_)))
            .peekable();
        let (mut turns, mut number) = (Vec::new(), 0);
        for entry in entries {
            let Entry::Prompt(prompt) = entry else {
                continue;
            };
            number += 1;
            if standing
                .next_if(|next| std::ptr::eq(**next, entry))
                .is_some()
            {
                turns.push(Self::new(number, prompt));
            }
        }
        turns
    }
}
