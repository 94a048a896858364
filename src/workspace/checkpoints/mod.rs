//! Finds what commands and other programs did to the workspace, and keeps what is needed to take it back.
//!
//! An index names every file's content, and a scan compares the disk with it. A scan runs before and after each call
//! that may write. What the first one finds is the user's, and what the second finds is the call's.

mod git;
mod index;
mod left_out;
mod listing;
mod moves;
mod recovery;
mod scan;
mod stat;
mod tracker;
mod tree;

pub use git::Versions;

pub use scan::{Found, Problem};
pub use tracker::{Checkpoints, Moment};
pub use tree::{link_content, link_target};
