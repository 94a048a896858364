//! Where a connection waits for its ruling. The agent rules, since it has the policy and the user.

use std::collections::HashSet;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use super::address::Destination;

const MAX_NOTES: usize = 8;
const MAX_QUEUED: usize = 64;

/// An error says why not.
pub type Ruling = Result<(), String>;
type StandingRules = Box<dyn Fn(&Gate, &Destination) -> Ruling + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The command named it.
    Named,
    /// A name led to this private address. Nobody is asked about that.
    Resolved,
}

pub struct Inquiry {
    pub destination: Destination,
    pub purpose: Purpose,
    pub reply: oneshot::Sender<Ruling>,
}

#[derive(Default)]
pub struct Gate {
    turn: Mutex<Option<mpsc::Sender<Inquiry>>>,
    between_turns: Mutex<Option<StandingRules>>,
    /// What the user has allowed for the session.
    allowed: Mutex<HashSet<String>>,
    notes: Mutex<Vec<String>>,
    questions: watch::Sender<Questions>,
}

#[derive(Clone, Copy, Default)]
struct Questions {
    asked: u64,
    closed: u64,
}

/// Held while the user is being asked.
pub struct OpenQuestion<'a>(&'a Gate);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.questions.send_modify(|count| count.closed += 1);
    }
}

impl Gate {
    /// Inquiries go to the receiver for as long as it lives.
    pub fn attend(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED);
        *self.turn.lock() = Some(sender);
        receiver
    }

    /// Sets what rules while nobody attends.
    pub fn leave_rules(&self, rules: impl Fn(&Gate, &Destination) -> Ruling + Send + 'static) {
        *self.between_turns.lock() = Some(Box::new(rules));
    }

    pub fn allow(&self, destination: &Destination) {
        self.allowed.lock().insert(destination.to_string());
    }

    pub fn was_allowed(&self, destination: &Destination) -> bool {
        self.allowed.lock().contains(&destination.to_string())
    }

    pub(super) async fn rule(&self, destination: &Destination, purpose: Purpose) -> Ruling {
        let (reply, answer) = oneshot::channel();
        let inquiry = Inquiry {
            destination: destination.clone(),
            purpose,
            reply,
        };
        let turn = self.turn.lock().clone();
        if let Some(turn) = turn
            && turn.send(inquiry).await.is_ok()
            && let Ok(ruling) = answer.await
        {
            return ruling;
        }
        match &*self.between_turns.lock() {
            Some(rules) => rules(self, destination),
            None => Err("there was nobody to ask".into()),
        }
    }

    /// Notes for the model why a connection was not made, and returns the same words for the command.
    pub(super) fn report(&self, destination: &Destination, why: &str) -> String {
        let note = format!("The sandbox did not connect to {destination}: {why}");
        self.note(note.clone());
        note
    }

    pub(super) fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// What the model has not been told yet, as lines to end a result with.
    pub fn take_notes(&self) -> String {
        let mut notes = self.notes.lock();
        notes.drain(..).map(|note| format!("\n[{note}.]")).collect()
    }

    pub fn open_question(&self) -> OpenQuestion<'_> {
        self.questions.send_modify(|count| count.asked += 1);
        OpenQuestion(self)
    }

    pub fn questions_closed(&self) -> u64 {
        self.questions.borrow().closed
    }

    /// Waits until no question is open.
    pub async fn settled(&self) {
        let mut questions = self.questions.subscribe();
        let _ = questions
            .wait_for(|count| count.asked == count.closed)
            .await;
    }
}
