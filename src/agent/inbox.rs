//! Messages that the user sends into a running turn.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::conversation::transcript::Prompt;

/// `None` while no turn would read it, so that a message is never accepted and then left unread.
#[derive(Default)]
pub struct Inbox(Mutex<Option<VecDeque<Prompt>>>);

impl Inbox {
    pub fn open(&self) {
        *self.0.lock() = Some(VecDeque::new());
    }

    /// `false` if no turn is running.
    pub fn post(&self, prompt: Prompt) -> bool {
        self.0
            .lock()
            .as_mut()
            .map(|waiting| waiting.push_back(prompt))
            .is_some()
    }

    /// The oldest message. It stays until [`Self::remove_first`], so a turn that is stopped meanwhile loses nothing.
    pub(super) fn first(&self) -> Option<Prompt> {
        self.0.lock().as_ref()?.front().cloned()
    }

    pub(super) fn remove_first(&self) {
        if let Some(waiting) = self.0.lock().as_mut() {
            waiting.pop_front();
        }
    }

    pub(super) fn close_if_empty(&self) -> bool {
        let mut waiting = self.0.lock();
        waiting.take_if(|waiting| waiting.is_empty());
        waiting.is_none()
    }

    /// Returns what a turn that ended early did not read.
    pub fn close(&self) -> Vec<Prompt> {
        self.0.lock().take().unwrap_or_default().into()
    }
}
