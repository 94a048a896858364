//! A conversation as a pure fold over its append-only entries.

mod answer;
mod change;
mod entry;
mod fold;
mod images;
mod item;
pub mod mention;
mod outcome;
mod seen;
#[cfg(test)]
mod tests;
mod turns;
mod undone;

pub use answer::*;
pub use change::{Change, Earlier, Form, Splice, common_ends};
pub use entry::*;
pub use fold::Transcript;
pub use item::{Item, Step, tokens_in};
pub use outcome::*;
pub use seen::Seen;
pub use turns::{TurnStart, title_from};
pub use undone::Standing;
