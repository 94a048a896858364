//! `/undo`: takes back the last turn's messages, and what its edits did to files that have not changed since.

use std::collections::BTreeMap;

use tokio_util::sync::CancellationToken;

use crate::base::disk;
use crate::base::text::bullets;
use crate::base::text::{self, Digest};
use crate::conversation::journal::Journal;
use crate::conversation::store::{ContentError, Contents};
use crate::conversation::transcript::{self, Change, Earlier, Entry, Kind};
use crate::session::error::Error;
use crate::session::project_setup::ProjectSetup;
use crate::settings::project::Project;
use crate::workspace::Workspace;
use crate::workspace::{self, Landing};

#[derive(Debug, thiserror::Error)]
enum NotReverted {
    #[error("it has changed since")]
    ChangedSince,
    #[error("its earlier content is no longer kept")]
    ContentGone,
    /// Another try may work.
    #[error("{0}")]
    Failed(String),
}

impl From<workspace::Error> for NotReverted {
    fn from(error: workspace::Error) -> Self {
        use workspace::Error::{Folder, Special, TooLarge};
        if matches!(error, Folder | Special | TooLarge) {
            Self::ChangedSince
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<ContentError> for NotReverted {
    fn from(error: ContentError) -> Self {
        if matches!(error, ContentError::Gone) {
            Self::ContentGone
        } else {
            Self::Failed(error.to_string())
        }
    }
}

pub async fn undo(
    journal: &Journal,
    workspace: &Workspace,
    setup: &ProjectSetup,
    cancel: &CancellationToken,
) -> Result<String, Error> {
    let entries = journal.entries().await?;
    let turn = transcript::last_turn(&entries);
    let Some(Entry::Prompt(prompt)) = turn.first() else {
        return Ok("There is nothing to undo.".into());
    };
    let (mut changes, mut lasting, mut unfinished) =
        (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for entry in &turn {
        let effects = match entry {
            Entry::Started { key, view }
                if matches!(view.kind, Kind::Execute | Kind::Edit | Kind::Other) =>
            {
                unfinished.push((key, view));
                continue;
            }
            Entry::Finished { key, outcome } => {
                unfinished.retain(|(started, _)| *started != key);
                &outcome.effects
            }
            Entry::Aside { effects, .. } => effects,
            _ => continue,
        };
        effects
            .changes
            .iter()
            .for_each(|change| changes.entry(&change.path).or_default().push(change));
        lasting.extend(effects.lasting.iter().cloned());
    }
    lasting.extend(
        unfinished
            .iter()
            .map(|(_, view)| format!("{} (interrupted)", view.title)),
    );

    let (project, _) = setup.load(Default::default()).await;
    let (mut restored, mut left, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (path, changes) in changes {
        match revert(workspace, &project, path, &changes, cancel).await {
            Ok(()) => restored.push(project.shorten(path)),
            Err(why @ NotReverted::Failed(_)) => {
                failed.push(format!("{}: {why}", project.shorten(path)))
            }
            Err(why) => left.push(format!("{}: {why}", project.shorten(path))),
        }
    }
    if !failed.is_empty() {
        let sections = sections([
            ("Files that could not be written", failed),
            ("Files put back", restored),
        ]);
        return Ok(format!(
            "The turn is not taken back yet. Mend the cause, and send /undo again.{sections}"
        ));
    }
    journal.undo().await?;
    let plan = journal.read(|transcript| transcript.plan.clone());
    if turn
        .iter()
        .any(|entry| matches!(entry, Entry::Finished { outcome, .. } if outcome.plan.is_some()))
    {
        journal
            .host
            .show(crate::conversation::host::Event::Plan(&plan))
            .await;
    }
    let sections = sections([
        ("Files put back", restored),
        ("Files left alone", left),
        ("These ran, and cannot be taken back", lasting),
    ]);
    Ok(format!(
        "Took back the turn \"{}\".{sections}",
        text::escape_markdown(&text::one_line(&prompt.typed, 80))
    ))
}

/// All of one file's changes go back in one write, or none does.
async fn revert(
    workspace: &Workspace,
    project: &Project,
    path: &std::path::Path,
    changes: &[&Change],
    cancel: &CancellationToken,
) -> Result<(), NotReverted> {
    let place = project.place(path);
    let lock = workspace.lock(std::slice::from_ref(&place)).await?;
    let mut snapshot = workspace.snapshot(&place).await?;
    snapshot.mode = snapshot
        .mode
        .or(changes.first().and_then(|change| change.mode));

    let (contents, now) = (
        workspace.contents.clone(),
        snapshot.content().map(<[u8]>::to_vec),
    );
    let changes: Vec<Change> = changes.iter().copied().cloned().collect();
    let before = disk::blocking(move || content_before(&changes, now, &contents)).await?;
    if before.as_deref() == snapshot.content() {
        return Ok(());
    }
    match workspace
        .commit(&lock, snapshot, before, cancel)
        .await?
        .landing
    {
        Landing::Unconfirmed => Err(NotReverted::Failed(
            "the editor did not confirm that it saved it".into(),
        )),
        Landing::AsGiven | Landing::Reformatted => Ok(()),
    }
}

/// What a file held before `changes`, given what it holds now. `None` is no file.
fn content_before(
    changes: &[Change],
    mut content: Option<Vec<u8>>,
    contents: &Contents,
) -> Result<Option<Vec<u8>>, NotReverted> {
    let mut version = content.as_ref().map(Digest::of);
    // An earlier try may have put it back already.
    if changes
        .first()
        .is_some_and(|first| first.started_from(version.as_ref()))
    {
        return Ok(content);
    }
    // Of the contents that are stored whole, only the oldest is needed.
    let mut stored = None;
    for change in changes.iter().rev() {
        if version != change.after {
            // A save that the editor did not confirm may never have landed.
            if change.started_from(version.as_ref()) {
                continue;
            }
            return Err(NotReverted::ChangedSince);
        }
        match &change.before {
            None => (content, stored, version) = (None, None, None),
            Some(Earlier::Stored(digest)) => {
                (stored, version) = (Some(digest), Some(digest.clone()))
            }
            Some(Earlier::Splice(splice)) => {
                if let Some(digest) = stored.take() {
                    content = Some(contents.get(digest)?);
                }
                content = Some(
                    splice
                        .apply(&content.unwrap_or_default())
                        .ok_or(NotReverted::ChangedSince)?,
                );
                version = content.as_ref().map(Digest::of);
            }
        }
    }
    match stored {
        Some(digest) => Ok(Some(contents.get(digest)?)),
        None => Ok(content),
    }
}

fn sections<const N: usize>(lists: [(&str, Vec<String>); N]) -> String {
    let filled = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
    filled
        .map(|(heading, lines)| format!("\n\n{heading}:\n\n{}", bullets(lines)))
        .collect()
}
