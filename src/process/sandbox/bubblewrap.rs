//! The sandbox on Linux.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::paths;
use crate::permissions::SandboxSpec;

/// Later mounts cover earlier ones.
pub fn arguments(spec: &SandboxSpec, temporary: &Path, cwd: &Path) -> Vec<OsString> {
    // `/run` holds the sockets of Docker, D-Bus and the like, and on NixOS the programs.
    let base = "--die-with-parent --unshare-net --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / \
                    --dev /dev --proc /proc --tmpfs /run --ro-bind-try /run/current-system /run/current-system";
    let mut arguments: Vec<OsString> = base.split_whitespace().map(Into::into).collect();
    let mut add = |option: &str, paths: &[&Path]| {
        arguments.push(option.into());
        arguments.extend(paths.iter().map(Into::into));
    };
    add("--bind", &[temporary, Path::new("/tmp")]);
    for path in spec
        .writable
        .iter()
        .chain([&spec.scratch])
        .chain(&spec.pinned)
    {
        add("--bind", &[path, path]);
    }
    for path in &spec.read_only {
        add("--ro-bind-try", &[path, path]);
    }

    let in_hidden_folder = |path: &Path| {
        spec.hidden
            .iter()
            .any(|other| other != path && path.starts_with(other))
    };
    let hidden = spec
        .hidden
        .iter()
        .cloned()
        .chain(listening_sockets().filter(|socket| !paths::is_under(socket, &spec.writable)));
    let hidden: BTreeSet<_> = hidden
        .filter(|path| path.exists() && !in_hidden_folder(path))
        .collect();
    let (folders, files): (Vec<_>, Vec<_>) = hidden.iter().partition(|path| path.is_dir());
    for file in files {
        add("--ro-bind", &[Path::new("/dev/null"), file]);
    }
    // An empty file system hides a folder. It turns read-only once the saved output, which may lie inside, is mounted.
    for folder in &folders {
        add("--tmpfs", &[folder]);
    }
    add("--ro-bind-try", &[&spec.saved_output, &spec.saved_output]);
    for folder in &folders {
        add("--remount-ro", &[folder]);
    }

    add("--chdir", &[cwd]);
    add("--", &[]);
    arguments
}

/// Unix sockets that the covered `/run` and `/tmp` do not hide. A read-only mount does not stop a connection.
fn listening_sockets() -> impl Iterator<Item = PathBuf> {
    let table =
        String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let named: std::collections::HashSet<_> = table
        .lines()
        .filter_map(|line| Some(&line[line.find(" /")? + 1..]))
        .collect();
    let sockets: Vec<_> = named
        .into_iter()
        .filter_map(|path| fs::canonicalize(path).ok())
        .collect();
    sockets.into_iter().filter(|socket| {
        !["/run", "/tmp", "/dev"]
            .iter()
            .any(|covered| socket.starts_with(covered))
    })
}
