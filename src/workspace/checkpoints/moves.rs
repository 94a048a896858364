//! Finds what was moved in from a place that is not followed. An undo cannot move it back, so it must not delete it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stat;
use super::tree::{Content, Leaf};
use crate::base::disk;
use crate::conversation::transcript::Change;

#[derive(Default)]
pub struct Moves {
    /// The identities of followed files that have left their place.
    departed: HashSet<u32>,
    /// Files that are new at their place.
    arrived: Vec<(PathBuf, u32)>,
    /// Folders with a `.git` that is new there.
    pub repositories: Vec<PathBuf>,
}

impl Moves {
    pub fn note(&mut self, path: &Path, old: Option<&Leaf>, new: Option<&Leaf>) {
        if old.map(|leaf| leaf.identity) == new.map(|leaf| leaf.identity) {
            return;
        }
        self.departed.extend(
            old.filter(|leaf| leaf.content != Content::NotKept)
                .map(|leaf| leaf.identity),
        );
        self.arrived
            .extend(new.map(|leaf| (path.to_owned(), leaf.identity)));
    }

    /// Takes the changes that moved something in out of `changes`, and returns their paths. `since` is the last scan.
    pub fn take_from(mut self, changes: &mut Vec<Change>, since: SystemTime) -> Vec<PathBuf> {
        self.repositories
            .retain(|folder| stat::is_older(&folder.join(".git"), since));
        let mut files = HashSet::new();
        for (path, identity) in self.arrived {
            if !self.departed.contains(&identity)
                && stat::is_older(&path, since)
                && !disk::is_hard_linked(&path)
            {
                files.insert(path);
            }
        }
        changes.retain(|change| {
            let is_in_repository = change.before.is_none()
                && self
                    .repositories
                    .iter()
                    .any(|folder| change.path.starts_with(folder));
            !is_in_repository && (change.after.is_none() || !files.contains(&change.path))
        });
        files.into_iter().chain(self.repositories).collect()
    }
}
