//! Makes room in the context window.

mod compactor;
mod cut;

pub use compactor::Compactor;
