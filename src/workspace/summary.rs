//! What the model and the user are told of the changes that a scan found.

use crate::base::paths;
use crate::permissions::sensitive;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::checkpoints::{Checkpoints, Found, Versions};
use super::diff::diff;
use crate::base::text::{self, Digest};
use crate::conversation::choices::Mode;
use crate::conversation::transcript::{Change, Diff, Earlier, Effects, Form};
use crate::settings::project::Project;

const MAX_NAMES: usize = 10;
const MAX_NAME: usize = 160;
const MAX_DIFFS: usize = 50;
const MAX_DIFF_BYTES: usize = 512 << 10;

/// One line, such as `Changed a.rs, b.rs. Deleted c.rs.` Empty if nothing changed.
pub fn in_words(found: &Found, project: &Project) -> String {
    let mut lists = [
        ("Changed", Vec::new()),
        ("Made", Vec::new()),
        ("Deleted", Vec::new()),
        ("Changed beyond undo:", found.not_kept.iter().collect()),
    ];
    for (at, change) in found.changes.iter().enumerate() {
        // A folder is told by the files in it.
        let has_files = found
            .changes
            .get(at + 1)
            .is_some_and(|next| next.path.starts_with(&change.path));
        if change.form == Form::Folder && has_files {
            continue;
        }
        let list = match (&change.before, &change.after) {
            (Some(_), Some(_)) => 0,
            (None, _) => 1,
            (_, None) => 2,
        };
        lists[list].1.push(&change.path);
    }

    let mut sentences = Vec::new();
    for (verb, paths) in lists.iter().filter(|(_, paths)| !paths.is_empty()) {
        let names: Vec<_> = paths
            .iter()
            .take(MAX_NAMES)
            .map(|path| text::one_line(&project.shorten(path), MAX_NAME))
            .collect();
        let more = match paths.len() - names.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        sentences.push(format!("{verb} {}{more}.", names.join(", ")));
    }
    sentences.join(" ")
}

pub fn into_effects(found: Found, project: &Project) -> Effects {
    let mut lasting: Vec<_> = found
        .not_kept
        .iter()
        .map(|path| {
            format!(
                "{} (not followed, or moved from a place that is not)",
                project.shorten(path)
            )
        })
        .collect();
    lasting.extend(found.saved_later.iter().map(|path| {
        format!(
            "{} (changed after the agent was killed)",
            project.shorten(path)
        )
    }));
    if found.has_head_moved {
        lasting.push("A commit, checkout or reset in git".into());
    }
    lasting.extend(
        found
            .problem
            .map(|problem| format!("What commands did to files, since {problem}")),
    );
    Effects {
        changes: found.changes,
        lasting,
        job: None,
    }
}

/// What no diff may show: secret and hidden files, and their contents under any other name.
pub struct Hidden<'a> {
    project: &'a Project,
    contents: HashSet<Digest>,
    /// Where an ignore file has changed, it is not known what it hid.
    folders: Vec<PathBuf>,
}

impl<'a> Hidden<'a> {
    /// Waits for the disk.
    pub fn among(changes: &[Change], project: &'a Project, checkpoints: &Checkpoints) -> Self {
        let policy = project.policy();
        let ignore_files = changes.iter().filter(|change| {
            change.before.is_some()
                && policy
                    .ignore_files
                    .iter()
                    .any(|name| change.path.ends_with(name))
        });
        let folders = ignore_files
            .filter_map(|change| Some(change.path.parent()?.to_owned()))
            .collect();
        let mut hidden = Self {
            project,
            contents: HashSet::new(),
            folders,
        };

        let empty = Digest::of("");
        let mut holders: Vec<_> = changes
            .iter()
            .flat_map(|change| digests(change).map(|digest| (change.path.clone(), digest.clone())))
            .collect();
        holders.retain(|(_, digest)| *digest != empty);
        let unchanged = checkpoints.files_holding(
            &policy.roots,
            &holders.iter().map(|(_, digest)| digest).collect::<Vec<_>>(),
        );
        hidden.contents = holders
            .into_iter()
            .chain(unchanged)
            .filter(|(path, _)| hidden.has_path(path))
            .map(|(_, digest)| digest)
            .collect();
        hidden
    }

    pub fn has(&self, change: &Change) -> bool {
        self.has_path(&change.path) || digests(change).any(|digest| self.contents.contains(digest))
    }

    fn has_path(&self, path: &Path) -> bool {
        // A `.env` that is as committed now may have held secrets before.
        sensitive::is_secret(path)
            || paths::is_under(path, &self.folders)
            || !self
                .project
                .policy()
                .may_show(&self.project.found(path.to_owned()), Mode::Normal)
    }
}

fn digests(change: &Change) -> impl Iterator<Item = &Digest> {
    let before = match &change.before {
        Some(Earlier::Stored(digest)) => Some(digest),
        _ => None,
    };
    before.into_iter().chain(&change.after)
}

pub fn is_binary(content: Option<&[u8]>) -> bool {
    content.is_some_and(|bytes| text::decode(&bytes[..bytes.len().min(8192)]).contains('\0'))
}

/// Those of the first text files. Waits for the disk.
pub fn diffs(
    changes: &[Change],
    project: &Project,
    checkpoints: &Checkpoints,
    versions: &Versions,
) -> Vec<Diff> {
    let hidden = Hidden::among(changes, project, checkpoints);
    let shown = changes.iter().filter(|change| {
        change.form == Form::File
            && !change.started_from(change.after.as_ref())
            && !hidden.has(change)
    });
    let (mut diffs, mut size) = (Vec::new(), 0);
    for change in shown.take(MAX_DIFFS) {
        let before = match &change.before {
            Some(Earlier::Stored(digest)) => Some(versions.get(digest)),
            _ => None,
        };
        let after = change.after.as_ref().map(|digest| versions.get(digest));
        let (Ok(old), Ok(new)) = (before.transpose(), after.transpose()) else {
            continue;
        };
        if is_binary(old.as_deref()) || is_binary(new.as_deref()) {
            continue;
        }
        let diff = diff(
            &project.found(change.path.clone()),
            old.as_deref(),
            new.as_deref(),
        );
        size += diff.old.as_ref().map_or(0, String::len) + diff.new.len();
        if size > MAX_DIFF_BYTES {
            break;
        }
        diffs.push(diff);
    }
    diffs
}
