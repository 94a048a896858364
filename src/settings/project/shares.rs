//! Network paths on Windows. A mere look at one signs the user in to its host, so until they agree only its spelling counts.

use std::path::{Path, PathBuf};

use super::Project;
use crate::base::{paths, windows_paths};

impl Project {
    /// Whether `path` is on a share that the user has not opened the session on.
    pub fn is_on_other_share(&self, path: &Path) -> bool {
        let policy = self.policy();
        let own = [&self.roots.cwd, &self.roots.saved_output, &self.dirs.home]
            .into_iter()
            .chain(&self.roots.additional)
            .chain(&policy.roots)
            .chain(&policy.libraries);
        paths::is_on_other_share(path, own)
    }

    /// The path on such a share that `path` is, or that a link in it leads to.
    pub(super) fn on_other_share(&self, path: &Path) -> Option<PathBuf> {
        if !cfg!(windows) {
            return None;
        }
        let target = paths::follow_links(path, &|path| !self.is_on_other_share(path));
        let is_mounted_disk =
            !self.is_on_other_share(path) && windows_paths::is_on_volume(&target.to_string_lossy());
        (self.is_on_other_share(&target) && !is_mounted_disk).then_some(target)
    }
}
