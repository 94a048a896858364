//! A conversation: its entries, what they amount to, what the user is shown of them, and how they are stored.

pub mod choices;
pub mod host;
pub mod journal;
pub mod store;
pub mod transcript;
mod writer;
