//! Takes changes back on the disk. What it replaces is kept first, and what has changed since is left alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::checkpoints::{self, Versions};
use super::error::Error;
use super::files::Workspace;
use super::rewind::{NotReverted, Rewound, rewind};
use crate::base::text::Digest;
use crate::base::{disk, paths};
use crate::conversation::transcript::{Change, Earlier, Form};
use crate::settings::project::Project;

pub struct Reverted {
    /// What was done, so that it can be taken back in turn.
    pub change: Change,
    /// Otherwise the file is back at a save that the user made between two changes.
    pub is_whole: bool,
}

impl From<Error> for NotReverted {
    fn from(error: Error) -> Self {
        match error {
            Error::Folder | Error::Special | Error::TooLarge => Self::ChangedSince,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// The changes of each path, oldest first. A folder comes before what is in it.
pub fn by_path(changes: Vec<Change>) -> Vec<Vec<Change>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in changes {
        groups
            .entry((change.path.clone(), change.form))
            .or_default()
            .push(change);
    }
    groups.into_values().collect()
}

/// `changes` are in the order in which they happened. A path that they left as it was is not in the result.
pub async fn revert(
    workspace: &Workspace,
    project: &Project,
    changes: Vec<Change>,
    cancel: &CancellationToken,
) -> Vec<(PathBuf, Result<Reverted, NotReverted>)> {
    let versions = Arc::new(Versions::new(workspace.contents.clone()));
    let groups = by_path(changes);
    let folders: Vec<_> = groups
        .iter()
        .map(|group| group[0].clone())
        .filter(|first| first.form == Form::Folder)
        .collect();
    // A folder stays open to writes until all in it is done.
    let folders = disk::blocking(move || {
        let modes: Vec<_> = folders.iter().map(|folder| open_up(&folder.path)).collect();
        folders.into_iter().zip(modes).collect::<Vec<_>>()
    })
    .await;

    // What was made goes first, from the inside out, since it may stand where something else comes back.
    let (made, others): (Vec<_>, Vec<_>) = groups
        .into_iter()
        .partition(|group| group[0].before.is_none());
    let mut results = Vec::new();
    for group in made.into_iter().rev().chain(others) {
        let path = group[0].path.clone();
        let result = match group[0].form {
            Form::File => revert_file(workspace, project, group, versions.clone(), cancel).await,
            Form::Link | Form::Folder => {
                let versions = versions.clone();
                disk::blocking(move || revert_link_or_folder(&group, &versions)).await
            }
        };
        if !result
            .as_ref()
            .is_ok_and(|reverted| reverted.change.is_nothing())
        {
            results.push((path, result));
        }
    }

    disk::blocking(move || {
        drop(versions);
        for (first, former_mode) in folders.iter().rev() {
            if let Some(mode) = first
                .mode
                .or(*former_mode)
                .filter(|_| form_at(&first.path) == Found::Is(Form::Folder))
            {
                let _ = disk::set_mode(&first.path, mode);
            }
        }
    })
    .await;
    results.sort_by(|a, b| a.0.cmp(&b.0));
    results
}

#[derive(PartialEq)]
enum Found {
    Nothing,
    Is(Form),
    /// The path leads through a link now, so whatever is there is another file.
    Elsewhere,
}

fn form_at(path: &Path) -> Found {
    if path
        .parent()
        .is_some_and(|parent| paths::resolve(parent) != parent)
    {
        return Found::Elsewhere;
    }
    match path.symlink_metadata() {
        Ok(meta) if meta.is_symlink() => Found::Is(Form::Link),
        Ok(meta) if meta.is_dir() => Found::Is(Form::Folder),
        Ok(_) => Found::Is(Form::File),
        Err(_) => Found::Nothing,
    }
}

/// Returns the mode that the folder had.
fn open_up(folder: &Path) -> Option<u32> {
    if form_at(folder) != Found::Is(Form::Folder) {
        return None;
    }
    let mode = disk::mode_of(&folder.metadata().ok()?)?;
    disk::set_mode(folder, mode | 0o700).ok()?;
    Some(mode)
}

/// Something of another form has the path. That is fine if there was nothing before.
fn revert_displaced(changes: &[Change], versions: &Versions) -> Result<Reverted, NotReverted> {
    let rewound = rewind(changes, None, None, versions)?;
    if rewound.content.is_some() {
        return Err(NotReverted::ChangedSince);
    }
    Ok(reverted(changes, &rewound))
}

fn reverted(changes: &[Change], rewound: &Rewound) -> Reverted {
    let change = Change {
        path: changes[0].path.clone(),
        form: changes[0].form,
        before: rewound.from.clone().map(Earlier::Stored),
        after: rewound.content.as_ref().map(Digest::of),
        mode: rewound.from_mode,
        mode_after: rewound.mode,
    };
    Reverted {
        change,
        is_whole: rewound.is_whole,
    }
}

/// All of one file's changes go back in one write, or none does.
async fn revert_file(
    workspace: &Workspace,
    project: &Project,
    changes: Vec<Change>,
    versions: Arc<Versions>,
    cancel: &CancellationToken,
) -> Result<Reverted, NotReverted> {
    let place = project.found(changes[0].path.clone());
    let path = place.real.clone();
    if !matches!(
        disk::blocking(move || form_at(&path)).await,
        Found::Nothing | Found::Is(Form::File)
    ) {
        return disk::blocking(move || revert_displaced(&changes, &versions)).await;
    }
    let lock = workspace.lock(std::slice::from_ref(&place)).await?;
    let mut snapshot = workspace.snapshot(&place).await?;
    // An editor may reformat what it saves.
    snapshot.source.through_editor &= snapshot.source.unsaved.is_some();

    let (now, mode) = (snapshot.content().map(<[u8]>::to_vec), snapshot.mode);
    let (done, content) = disk::blocking(move || {
        let rewound = rewind(&changes, now, mode, &versions)?;
        // A file that the user has made read-only since still refuses.
        if let Some(mode) = mode.filter(|mode| {
            mode & 0o200 == 0
                && changes
                    .iter()
                    .any(|change| change.mode_after == Some(*mode))
        }) {
            disk::set_mode(&changes[0].path, mode | 0o200)?;
        }
        Ok::<_, NotReverted>((reverted(&changes, &rewound), rewound.content))
    })
    .await?;

    if content.as_deref() != snapshot.content() {
        snapshot.mode = snapshot.mode.or(done.change.mode_after);
        let landing = workspace
            .commit(&lock, snapshot, content, cancel)
            .await?
            .landing;
        if landing == super::Landing::Unconfirmed {
            return Err(NotReverted::Failed(
                "the editor did not confirm that it saved it".into(),
            ));
        }
    }
    if let Some(wanted) = done
        .change
        .mode_after
        .filter(|wanted| Some(*wanted) != mode || wanted & 0o200 == 0)
    {
        disk::blocking(move || disk::set_mode(&place.real, wanted)).await?;
    }
    Ok(done)
}

fn revert_link_or_folder(changes: &[Change], versions: &Versions) -> Result<Reverted, NotReverted> {
    let (path, form) = (&changes[0].path, changes[0].form);
    let now = match form_at(path) {
        Found::Nothing => None,
        Found::Is(Form::Link) if form == Form::Link => Some(checkpoints::link_content(path)?),
        Found::Is(Form::Folder) if form == Form::Folder => Some(Vec::new()),
        _ => return revert_displaced(changes, versions),
    };
    let mode = changes
        .last()
        .and_then(|last| last.mode_after)
        .filter(|_| now.is_some());
    let rewound = rewind(changes, now.clone(), mode, versions)?;
    if rewound.content != now {
        match (form, &rewound.content) {
            (Form::Folder, Some(_)) => fs::create_dir_all(path)?,
            (Form::Folder, None) => fs::remove_dir(path).map_err(|error| match error.kind() {
                io::ErrorKind::DirectoryNotEmpty => NotReverted::HoldsOtherFiles,
                _ => error.into(),
            })?,
            (_, wanted) => {
                if now.is_some() {
                    // Windows takes a link to a folder for a folder.
                    fs::remove_file(path).or_else(|_| fs::remove_dir(path))?;
                }
                if let Some(content) = wanted {
                    disk::make_link(&checkpoints::link_target(content)?, path)?;
                }
            }
        }
    }
    Ok(reverted(changes, &rewound))
}
