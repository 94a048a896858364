//! Finds what was moved in from a place that is not followed. An undo cannot move it back, so it must not delete it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stat;
use super::tree::{Content, Leaf};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::transcript::Change;

/// What a file is known by at another path.
#[derive(PartialEq, Eq, Hash)]
struct Identity(u32, Option<Digest>);

impl Identity {
    /// On Windows a leaf's identity is the time it was made, which many files share.
    fn of(leaf: &Leaf) -> Self {
        let content = if cfg!(windows) {
            leaf.content.digest()
        } else {
            None
        };
        Self(leaf.identity, content)
    }
}

#[derive(Default)]
pub struct Moves {
    /// The identities of followed files that have left their place.
    departed: HashSet<Identity>,
    /// Files that are new at their place.
    arrived: Vec<(PathBuf, Identity)>,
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
                .map(Identity::of),
        );
        self.arrived
            .extend(new.map(|leaf| (path.to_owned(), Identity::of(leaf))));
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
