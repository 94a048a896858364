//! What the user has granted in one workspace. It is kept outside the repository, which therefore cannot write it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::text::Digest;
use crate::base::{disk, jsonc};
use crate::permissions::Grant;
use crate::settings::locations::Dirs;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// For a person who reads the file.
    #[serde(with = "crate::base::stored_path")]
    workspace: PathBuf,
    /// The repository's powers as they were when the user trusted them.
    pub trusted: Option<Digest>,
    pub grants: Vec<Grant>,
}

pub fn workspace_key(root: &Path) -> Digest {
    Digest::of(root.as_os_str().as_encoded_bytes())
}

impl Record {
    pub fn path(dirs: &Dirs, root: &Path) -> PathBuf {
        dirs.data
            .join("workspaces")
            .join(format!("{}.json", workspace_key(root).as_str()))
    }

    pub fn load(dirs: &Dirs, root: &Path) -> Result<Self, String> {
        Ok(jsonc::read(&Self::path(dirs, root))?.unwrap_or_default())
    }

    pub fn update(dirs: &Dirs, root: &Path, change: impl FnOnce(&mut Self)) -> Result<(), String> {
        let mut record = Self {
            workspace: root.to_owned(),
            ..Self::load(dirs, root)?
        };
        change(&mut record);
        let path = Self::path(dirs, root);
        let write = || disk::write_private(&path, &serde_json::to_vec_pretty(&record)?);
        write().map_err(|error| format!("{} cannot be written: {error}", path.display()))
    }
}
