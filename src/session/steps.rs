//! A session's turns as steps to go back to, for an editor that has a button for that.

use std::path::PathBuf;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::commands::diff;
pub use super::commands::undo::Files;
use super::commands::undo::effects_of;
use super::error::Error;
use super::open_session::Session;
use crate::base::disk;
use crate::base::text::{self, Digest};
use crate::conversation::transcript::{Change, Entry, Form, Remark, Standing, TurnStart};
use crate::settings::project::Project;
use crate::workspace::checkpoints::Versions;
use crate::workspace::{self, summary};

const DIFF_TIME: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FileAction {
    Restore,
    Delete,
    Recreate,
}

impl FileAction {
    fn leading_to(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (_, false) => Self::Delete,
            (false, true) => Self::Recreate,
            (true, true) => Self::Restore,
        }
    }
}

pub struct PlannedFile {
    pub path: PathBuf,
    pub action: FileAction,
    pub added_lines: usize,
    pub removed_lines: usize,
}

/// What going back would do.
#[derive(Default)]
pub struct Preview {
    pub files: Vec<PlannedFile>,
    /// These have changed since, or their earlier content is gone, so they would be left alone.
    pub conflicts: Vec<PathBuf>,
    /// Commands and calls whose other effects stay.
    pub lasting: Vec<String>,
}

/// How many turns go if the step `number` and all after it do.
fn turns_from(steps: &[TurnStart], number: usize) -> Result<usize, Error> {
    match steps.iter().position(|step| step.number == number) {
        Some(position) => Ok(steps.len() - position),
        None => Err(Error::Invalid(
            "The conversation has no such message, or it was taken back already.".into(),
        )),
    }
}

impl Session {
    /// The number of the newest step that there has been.
    pub(super) fn prompt_count(&self) -> usize {
        self.journal.read(|transcript| transcript.prompts)
    }

    pub fn steps(&self) -> Vec<TurnStart> {
        self.journal.read(|transcript| transcript.turns.clone())
    }

    /// From the file, so with those of other windows too.
    pub async fn saved_steps(&self) -> Result<Vec<TurnStart>, Error> {
        let entries = self.entries().await?;
        Ok(TurnStart::all(&entries, &Standing::of(&entries).entries))
    }

    /// What going back to before the step `number` would do.
    pub async fn preview_revert(&self, number: usize) -> Result<Preview, Error> {
        let entries = self.entries().await?;
        let standing = Standing::of(&entries);
        let turns = turns_from(&TurnStart::all(&entries, &standing.entries), number)?;
        let effects = effects_of(standing.last_turns(turns));
        let (project, _) = self.setup.load(Default::default()).await;
        let versions = Versions::new(self.workspace.contents.clone());

        Ok(disk::blocking(move || {
            let mut preview = Preview {
                lasting: effects.lasting,
                ..Preview::default()
            };
            for group in workspace::by_path(effects.changes) {
                let change = diff::net(&group);
                if change.form == Form::File && !change.is_nothing() {
                    match plan(&group, &project, &versions) {
                        Some(file) => preview.files.push(file),
                        None => preview.conflicts.push(change.path),
                    }
                }
            }
            preview
        })
        .await)
    }

    /// `/undo` back to before the step `number`. A running turn is stopped first. Returns what was done to files.
    pub async fn revert(
        &self,
        number: usize,
        files: Files,
    ) -> Result<Vec<(PathBuf, FileAction)>, Error> {
        self.cancel();
        let cancel = &self.cancellation();
        let undone = self
            .change_conversation(cancel, async |turn| {
                let turns = turns_from(&self.steps(), number)?;
                turn.undo_turns(turns, files).await
            })
            .await?;
        let changes = undone
            .changes
            .ok_or_else(|| Error::failed(text::one_line(&undone.reply, 1000)))?;

        // It names what was left alone, which the editor's own view may not.
        self.journal
            .record(Entry::Remark(Remark::Reply(undone.reply)))
            .await;
        self.journal.saved().await;
        let done = |change: Change| {
            (
                change.path,
                FileAction::leading_to(change.before.is_some(), change.after.is_some()),
            )
        };
        Ok(changes.into_iter().map(done).collect())
    }
}

/// `None` for a file that cannot be put back.
fn plan(group: &[Change], project: &Project, versions: &Versions) -> Option<PlannedFile> {
    let change = diff::net(group);
    let (before, now) = diff::before_and_now(group, project, versions).ok()?;
    if now.as_ref().map(Digest::of) != change.after {
        return None;
    }

    let mut file = PlannedFile {
        path: change.path,
        action: FileAction::leading_to(now.is_some(), before.is_some()),
        added_lines: 0,
        removed_lines: 0,
    };
    if !summary::is_binary(before.as_deref()) && !summary::is_binary(now.as_deref()) {
        let [from, to] =
            [&now, &before].map(|content| text::decode(content.as_deref().unwrap_or_default()));
        for line in TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(&*from, &*to)
            .iter_all_changes()
        {
            file.added_lines += usize::from(line.tag() == ChangeTag::Insert);
            file.removed_lines += usize::from(line.tag() == ChangeTag::Delete);
        }
    }
    Some(file)
}
