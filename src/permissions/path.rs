//! A path, with all that the policy needs to know from the disk.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// A path as the model gave it and as it resolves. A refusal may match either; a permission needs `real`.
#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedPath {
    pub given: PathBuf,
    pub real: PathBuf,
    /// Tidying a `..` that came after a link has made `given` name another file.
    pub given_differs: bool,
    /// An ignore file covers it.
    pub ignored: bool,
    /// It is a `.env*` file, as the commit that the session began on has it.
    pub is_as_committed: bool,
}

impl ResolvedPath {
    /// The path as the editor and the user know it, where that leads to the same file.
    pub fn spelled(&self) -> &Path {
        if self.given_differs {
            &self.real
        } else {
            &self.given
        }
    }

    /// `real`, and `given` if that is another path.
    pub fn spellings(&self) -> impl Iterator<Item = &Path> {
        let count = if self.given == self.real { 1 } else { 2 };
        [&*self.real, &*self.given].into_iter().take(count)
    }
}
