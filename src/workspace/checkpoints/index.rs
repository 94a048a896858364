//! The trees of a workspace's folders, and the repositories that hold their contents.

use crate::base::text::Digest;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::git::Blobs;
use super::listing;
use super::scan::{Found, Pass, Problem, Scan, Surroundings};
use super::stat::Stat;
use super::tree::{Content, Folder, Node};
use crate::base::paths;
use crate::base::stored_path::StoredPath;
use crate::conversation::store::{Baseline, Batch, ContentError, Contents};

/// A command that removes a nested repository removes its objects too, so one up to this size is copied.
const MAX_COPIED_REPOSITORY: u64 = 16 << 20;

pub struct Index {
    roots: Vec<(PathBuf, Folder)>,
    git_folders: Vec<PathBuf>,
    /// The size of each repository's log of its HEAD, which grows with a commit, a checkout and a reset.
    head_logs: Vec<Option<u64>>,
    /// How often the store had dropped contents when this was made. After another time it may name lost ones.
    pub trims: u32,
    scanned: SystemTime,
}

impl Index {
    pub fn build(roots: &[PathBuf], surroundings: &Surroundings) -> Result<Self, Problem> {
        if roots.iter().any(|root| surroundings.home.starts_with(root)) {
            return Err(Problem::HomeFolder);
        }
        let mut trees: Vec<(PathBuf, Folder)> = Vec::new();
        let mut sorted = roots.to_vec();
        sorted.sort();
        for root in sorted {
            if !trees.iter().any(|(outer, _)| root.starts_with(outer)) {
                trees.push((root, Folder::default()));
            }
        }
        let (trims, scanned) = (surroundings.contents.trims()?, SystemTime::now());
        if let Some(problem) = Scan::new(surroundings, &[], Pass::Count)
            .run(&mut trees)
            .problem
        {
            return Err(problem);
        }

        let mut git_folders = Vec::new();
        for (root, tree) in &trees {
            git_folders.extend(paths::repository_root(root).map(paths::git_folder));
            add_nested_repositories(root, tree, &mut git_folders);
        }
        let mut blobs = Blobs::default();
        for (folder, number) in git_folders.iter().zip(0..=u16::MAX) {
            blobs.add(folder, number);
        }
        if let Some(problem) = Scan::new(surroundings, &git_folders, Pass::First(&blobs))
            .run(&mut trees)
            .problem
        {
            return Err(problem);
        }
        let mut index = Self {
            roots: trees,
            head_logs: head_logs(&git_folders),
            git_folders,
            trims,
            scanned,
        };
        index.save(&surroundings.contents)?;
        Ok(index)
    }

    pub fn scan(&mut self, surroundings: &Surroundings) -> Found {
        let since = std::mem::replace(&mut self.scanned, SystemTime::now());
        let mut found =
            Scan::new(surroundings, &self.git_folders, Pass::Compare(since)).run(&mut self.roots);
        let earlier = std::mem::replace(&mut self.head_logs, head_logs(&self.git_folders));
        found.has_head_moved = earlier != self.head_logs;
        found
    }

    /// Whether a change of this file would be found, with its earlier content.
    pub fn covers(&self, path: &Path) -> bool {
        let Some((rest, mut folder)) = self
            .roots
            .iter()
            .find_map(|(root, tree)| Some((path.strip_prefix(root).ok()?, tree)))
        else {
            return false;
        };
        for name in rest {
            match folder.find(name) {
                Some(Node::Folder(inner)) => folder = inner,
                Some(Node::Leaf(leaf)) => return leaf.content != Content::NotKept,
                _ => break,
            }
        }
        false
    }

    pub fn files_holding(&self, digests: &[&Digest]) -> Vec<(PathBuf, Digest)> {
        let digests = digests.iter().map(|digest| digest.to_bytes()).collect();
        let mut found = Vec::new();
        for (root, tree) in &self.roots {
            tree.files_holding(root, &digests, &mut found);
        }
        found
    }

    pub fn save(&mut self, contents: &Contents) -> Result<Baseline, ContentError> {
        let mut batch = Batch::new(contents);
        let mut roots = Vec::new();
        for (path, tree) in &mut self.roots {
            roots.push((StoredPath(path.clone()), listing::save(tree, &mut batch)?));
        }
        batch.flush()?;
        Ok(Baseline {
            roots,
            scanned: self.scanned,
            git_folders: self.git_folders.iter().cloned().map(StoredPath).collect(),
        })
    }

    pub fn load(baseline: Baseline, contents: &Contents) -> Result<Self, ContentError> {
        let mut roots = Vec::new();
        for (StoredPath(path), digest) in baseline.roots {
            roots.push((path, listing::load(&digest, contents)?));
        }
        let git_folders: Vec<_> = baseline
            .git_folders
            .into_iter()
            .map(|stored| stored.0)
            .collect();
        Ok(Self {
            roots,
            head_logs: head_logs(&git_folders),
            git_folders,
            trims: contents.trims()?,
            scanned: baseline.scanned,
        })
    }
}

fn add_nested_repositories(path: &Path, folder: &Folder, git_folders: &mut Vec<PathBuf>) {
    for (name, inner) in folder.folders() {
        let path = path.join(name);
        if inner.is_repository {
            let git_folder = paths::git_folder(&path);
            if !git_folder.starts_with(&path) || inner.unread_size() > MAX_COPIED_REPOSITORY {
                git_folders.push(git_folder);
            }
        }
        add_nested_repositories(&path, inner, git_folders);
    }
}

fn head_logs(git_folders: &[PathBuf]) -> Vec<Option<u64>> {
    let size = |folder: &PathBuf| Some(Stat::of(&folder.join("logs").join("HEAD")).ok()?.size);
    git_folders.iter().map(size).collect()
}
