//! The filter on the names of the files that a search looks at.

use std::path::Path;

use crate::base::globs::{self, Globs, Spelling};

#[derive(Debug, thiserror::Error)]
#[error("The glob is not valid: {}", .0.kind())]
pub struct InvalidGlob(globset::Error);

/// A glob on the path below the root. Without a slash it matches a name at any depth; a leading `!` turns it round.
pub struct Names {
    globs: Globs,
    negated: bool,
    /// It may be spelled from the working folder or in full, as models also do.
    may_start_elsewhere: bool,
}

impl Names {
    pub fn new(pattern: &str) -> Result<Self, InvalidGlob> {
        let (negated, pattern) = match pattern.strip_prefix('!') {
            Some(rest) => (true, rest),
            None => (false, pattern),
        };
        let expanded = globs::expand(pattern);
        Ok(Self {
            negated,
            may_start_elsewhere: !pattern.starts_with("./") && !expanded.starts_with("**"),
            globs: Globs::new(&[expanded], Spelling::Exact).map_err(InvalidGlob)?,
        })
    }

    /// Whether to look at `path`, which a walk from `root` found.
    pub(super) fn admit(&self, path: &Path, root: &Path, working_folder: &Path) -> bool {
        let matches_from = |folder: &Path| {
            path.strip_prefix(folder)
                .is_ok_and(|below| self.globs.is_match(below))
        };
        let matches_otherwise = || {
            (root != working_folder && matches_from(working_folder)) || self.globs.is_match(path)
        };
        let matches = matches_from(root) || (self.may_start_elsewhere && matches_otherwise());
        matches != self.negated
    }
}
