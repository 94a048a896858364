//! Asks git which files a `git diff`, `show`, `grep` or `log -p` would print, since the command need not name them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;

use crate::base::paths;
use crate::conversation::choices::Mode;
use crate::permissions::{CommandKind, Confinement, GitSelection, Script};
use crate::process::{self, ProcessTree};

const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_LISTING: usize = 8 << 20;

/// The files whose content the git commands in `script` would print, or `None` if that cannot be told. This runs git,
/// so it is only for a script that would be let run.
pub async fn files_shown_by_git(
    script: &Script,
    mode: Mode,
    sandbox: Option<Confinement>,
) -> Option<BTreeSet<PathBuf>> {
    // Another part of the script may change or stage any file first. The sandbox would keep it from the hidden ones.
    let may_change = !script.seems_to_read() && sandbox.is_none() && mode != Mode::Bypass;
    let list = async {
        let mut files = BTreeSet::new();
        for folder in script.folders.iter().filter(|folder| folder.is_dir()) {
            let folder = paths::resolve(folder);
            let mut names = Vec::new();
            for part in script
                .parts
                .iter()
                .filter(|part| part.kind == CommandKind::GitContent)
            {
                names.extend(names_shown(&GitSelection::of(&part.words)?, &folder).await?);
            }
            if script
                .parts
                .iter()
                .any(|part| part.kind == CommandKind::GitAnyContent)
            {
                names.extend(every_name(&folder).await?);
            }
            if may_change {
                names.extend(
                    git(
                        &folder,
                        &["ls-files", "-z", "-co", "--exclude-standard", "--", ":/"],
                    )
                    .await?,
                );
            }

            // Git's settings and the kind of diff decide which of the two a name starts from.
            for base in [paths::repository_root(&folder).unwrap_or(&folder), &folder] {
                files.extend(names.iter().map(|name| base.join(name)));
            }
        }
        Some(files)
    };
    tokio::time::timeout(MAX_TIME, list).await.ok()?
}

/// Every file that git has a copy of, staged or in any commit.
async fn every_name(folder: &Path) -> Option<Vec<String>> {
    let mut names = git(folder, &["ls-files", "-z", "--full-name", "--", ":/"]).await?;
    let added = [
        "log",
        "--all",
        "--reflog",
        "--root",
        "-c",
        "--no-renames",
        "--diff-filter=A",
        "--name-only",
        "--format=",
        "-z",
    ];
    names.extend(git(folder, &added).await?);
    Some(names)
}

/// A match in a revision is listed as `REVISION:path`.
async fn names_matched(selection: &GitSelection<'_>, folder: &Path) -> Option<Vec<String>> {
    for revision in &selection.revisions {
        if is_blob_or_tree(revision, folder).await? {
            return None;
        }
    }
    let listed = git(
        folder,
        &[&["grep", "-l", "-z"], &selection.options[..]].concat(),
    )
    .await?;
    let paths = listed.iter().flat_map(|name| {
        name.match_indices(':')
            .map(|(at, _)| name[at + 1..].to_owned())
    });
    Some(paths.chain(listed.iter().cloned()).collect())
}

async fn names_shown(selection: &GitSelection<'_>, folder: &Path) -> Option<Vec<String>> {
    if selection.subcommand == "grep" {
        return names_matched(selection, folder).await;
    }
    let mut blobs = Vec::new();
    for revision in &selection.revisions {
        if is_blob_or_tree(revision, folder).await? {
            blobs.push(*revision);
        } else if let Some((from, to)) = revision.split_once("..")
            && (is_blob_or_tree(from, folder).await? || is_blob_or_tree(to, folder).await?)
        {
            return None;
        }
    }
    if blobs.is_empty() {
        return changed_names(selection, folder).await;
    }

    // `git show REVISION:path` prints that path. An object that is given by its hash could be any file.
    if selection.subcommand != "show" || blobs != selection.revisions {
        return None;
    }
    let mut names = Vec::new();
    for blob in blobs {
        if !blob.contains(':') {
            return None;
        }
        names.extend(
            blob.match_indices(':')
                .map(|(at, _)| blob[at + 1..].to_owned()),
        );
    }
    Some(names)
}

async fn is_blob_or_tree(revision: &str, folder: &Path) -> Option<bool> {
    let kind = git(folder, &["cat-file", "-t", "--", revision])
        .await?
        .concat();
    Some(matches!(kind.trim(), "blob" | "tree"))
}

/// The status letters come back among the names. Unlike `--name-only`, this gives both names of a renamed file.
async fn changed_names(selection: &GitSelection<'_>, folder: &Path) -> Option<Vec<String>> {
    let mut arguments = vec![selection.subcommand, "--name-status", "-z"];
    if selection.subcommand != "diff" {
        arguments.push("--format=");
    }
    arguments.extend(&selection.options);
    arguments.extend(&selection.revisions);
    if let Some(paths) = &selection.paths {
        arguments.push("--");
        arguments.extend(paths);
    }
    git(folder, &arguments).await
}

/// What git prints, split at each NUL. Its exit code is not looked at: arguments that it refuses here, it refuses in
/// the real command too.
async fn git(folder: &Path, arguments: &[&str]) -> Option<Vec<String>> {
    let mut command = process::command("git", folder).await;
    command
        .args(arguments)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .stdout(Stdio::piped());
    let mut tree = ProcessTree::spawn(command).ok()?;
    let mut output = Vec::new();
    tree.stdout()?
        .take(MAX_LISTING as u64)
        .read_to_end(&mut output)
        .await
        .ok()?;
    if output.len() == MAX_LISTING {
        return None;
    }
    tree.wait().await.ok()?.code()?;
    Some(
        String::from_utf8_lossy(&output)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect(),
    )
}
