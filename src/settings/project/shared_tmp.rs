//! Gives the file tools the `/tmp` that sandboxed commands see.

use std::path::Path;

use super::loaded::Project;
use crate::base::paths;
use crate::permissions::ResolvedPath;

impl Project {
    /// Where a path from the model leads while commands run in the sandbox, whose `/tmp` on Linux is its own.
    pub fn place_beside_sandbox(&self, path: impl AsRef<Path>) -> ResolvedPath {
        let place = self.place(path);
        let policy = self.policy();
        let below = match place.given.strip_prefix("/tmp") {
            Ok(below) if cfg!(target_os = "linux") => below,
            _ => return place,
        };
        if paths::is_under(&place.real, &policy.roots) {
            return place;
        }
        if let Some(name) = below.iter().next() {
            // What only the real folder has is the user's. So is what the sandbox has only to mount something on.
            let real = Path::new("/tmp").join(name);
            let mut mounted = (policy.roots.iter().chain(&policy.libraries))
                .chain([&policy.temporary, &self.dirs.home]);
            if mounted.any(|path| path.starts_with(&real))
                || (real.exists() && !policy.temporary.join(name).exists())
            {
                return place;
            }
        }
        let shared = self.place(policy.temporary.join(below));
        ResolvedPath {
            given_differs: true,
            given: place.given,
            ..shared
        }
    }
}
