//! Which folders and files are not followed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::Gitignore;
use parking_lot::Mutex;

pub const MAX_FILE: u64 = 100 << 20;
const MAX_IGNORED_FILE: u64 = 1 << 20;
const MAX_IGNORED_ENTRIES: usize = 1000;

/// Only tools make folders of these names.
const GENERATED: [&str; 8] = [
    "node_modules",
    "__pycache__",
    ".gradle",
    ".tox",
    ".next",
    ".nuxt",
    ".dart_tool",
    ".terraform",
];
/// A cache and a Python environment say what they are.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// These may also hold sources, so they are left out only where git ignores them.
const USUALLY_GENERATED: [&str; 12] = [
    "target",
    "build",
    "_build",
    ".build",
    "dist",
    "out",
    "obj",
    "coverage",
    "vendor",
    "deps",
    "Pods",
    "DerivedData",
];

/// For one scan, since a command may change the ignore files.
pub struct LeftOut<'a> {
    /// The agent's own data, which may lie in the workspace.
    own_data: &'a Path,
    ignore_files: Mutex<HashMap<PathBuf, Gitignore>>,
}

impl<'a> LeftOut<'a> {
    pub fn new(own_data: &'a Path) -> Self {
        Self {
            own_data,
            ignore_files: Mutex::default(),
        }
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        let is_among = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
        if path == self.own_data || MARKERS.iter().any(|name| path.join(name).exists()) {
            return true;
        }
        let is_build = path.ends_with("target")
            && ["Cargo.toml", "pom.xml"]
                .iter()
                .any(|name| path.with_file_name(name).exists());
        if is_build || is_among(&GENERATED) {
            // A small one that git does not ignore may be committed, as test data often is.
            return crate::base::paths::repository_root(path).is_none()
                || self.is_ignored(path, true)
                || has_many_entries(path);
        }
        self.is_ignored(path, true) && (is_among(&USUALLY_GENERATED) || has_many_entries(path))
    }

    /// A file that is followed stays so as it grows.
    pub fn has_file(&self, path: &Path, size: u64, is_followed: bool) -> bool {
        size > MAX_FILE || (size > MAX_IGNORED_FILE && !is_followed && self.is_ignored(path, false))
    }

    /// The nearest `.gitignore` that has a word on it decides.
    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let mut known = self.ignore_files.lock();
        for folder in path.ancestors().skip(1) {
            let rules = known.entry(folder.to_owned()).or_insert_with(|| {
                let file = folder.join(".gitignore");
                if file.is_file() {
                    Gitignore::new(file).0
                } else {
                    Gitignore::empty()
                }
            });
            match rules.matched_path_or_any_parents(path, is_folder) {
                Match::Ignore(_) => return true,
                Match::Whitelist(_) => return false,
                Match::None if folder.join(".git").exists() => return false,
                Match::None => {}
            }
        }
        false
    }
}

fn has_many_entries(folder: &Path) -> bool {
    let mut walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .build();
    walk.nth(MAX_IGNORED_ENTRIES).is_some()
}
