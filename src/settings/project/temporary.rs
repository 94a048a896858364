//! The temporary folder that a workspace's file tools and sandboxed commands share.

use std::path::{Path, PathBuf};

use super::trust::workspace_key;
use crate::base::paths;
use crate::settings::locations::{Dirs, Kind};

/// Programs make sockets in it, and a socket's path has about 100 bytes, so the name is short.
pub fn folder(dirs: &Dirs, root: &Path) -> PathBuf {
    let name: String = workspace_key(root).as_str().chars().take(12).collect();
    let parent = if cfg!(target_os = "macos") {
        std::env::temp_dir()
    } else {
        dirs.own(Kind::SandboxScratch)
    };
    paths::resolve(&parent).join(format!("t{name}"))
}
