//! `/undo` and `/redo`: take back turns, with what they did to files, and bring them back.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::text::{self, bullets};
use crate::conversation::host::Event;

use crate::conversation::transcript::{Change, Effects, Entry, Form, Kind, Standing, Undo};
use crate::session::error::Error;
use crate::session::turn::Turn;
use crate::settings::project::Project;
use crate::workspace::{self, NotReverted, Reverted};

const MAX_LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    PutBack,
    Leave,
}

#[derive(Default)]
pub struct Undone {
    pub reply: String,
    /// What was done to files. `None` if the turns still stand.
    pub changes: Option<Vec<Change>>,
}

impl Turn<'_> {
    pub async fn undo(&self, count: &str) -> Result<String, Error> {
        let wanted = match count.parse() {
            _ if count.is_empty() => 1,
            Ok(number @ 1..) => number,
            _ => {
                return Err(Error::Invalid(
                    "/undo takes a number of turns, such as `/undo 2`, so nothing was done.".into(),
                ));
            }
        };
        Ok(self.undo_turns(wanted, Files::PutBack).await?.reply)
    }

    pub async fn undo_turns(&self, wanted: usize, files: Files) -> Result<Undone, Error> {
        let entries = self.journal.entries().await?;
        let standing = Standing::of(&entries);
        let turns = standing.last_turns(wanted);
        let Some(what) = name_turns(turns) else {
            return Ok(Undone {
                reply: "There is nothing to undo.".into(),
                ..Undone::default()
            });
        };
        let Effects {
            changes,
            mut lasting,
            ..
        } = effects_of(turns);
        let mut report = match files {
            Files::PutBack => self.revert(changes).await,
            Files::Leave => Report::leaving(changes),
        };
        if !report.failed.is_empty() {
            return Ok(Undone {
                reply: report.unfinished("The turn is not taken back yet", "/undo"),
                ..Undone::default()
            });
        }
        let changes = report.changes.clone();

        lasting.sort();
        lasting.dedup();
        let differences: Vec<_> = [&report.left[..], &report.partly]
            .concat()
            .into_iter()
            .chain(lasting.iter().map(|what| format!("not taken back: {what}")))
            .collect();
        // The note on an earlier undo goes with the turn that it stood behind.
        let mut all: Vec<_> = standing
            .undone
            .iter()
            .flat_map(|undone| undone.undo.differences.clone())
            .collect();
        all.extend(differences.clone());
        let undo = Undo {
            further_turns: wanted - 1,
            changes: std::mem::take(&mut report.changes),
            differences,
        };
        self.record(Entry::Undo(Arc::new(undo)), turns).await?;
        self.tell_model(
            "The user took back later turns and their changes to files. This remains of them",
            all,
        )
        .await;
        let lasting = section(
            "Only files in the workspace are put back. Whatever else these did stays",
            &lasting,
        );
        let reply = format!(
            "Took back {what}. `/redo` reverses this.{}{lasting}",
            report.sections()
        );
        Ok(Undone {
            reply,
            changes: Some(changes),
        })
    }

    pub async fn redo(&self) -> Result<String, Error> {
        let entries = self.journal.entries().await?;
        let standing = Standing::of(&entries);
        let Some(undone) = standing.undone.last() else {
            return Ok(
                "There is nothing to redo. An undo can be reversed until your next message.".into(),
            );
        };
        let report = self.revert(undone.undo.changes.clone()).await;
        if !report.failed.is_empty() {
            return Ok(report.unfinished("The turn is not back yet", "/redo"));
        }
        self.record(Entry::Redo {}, &undone.entries).await?;
        self.tell_model(
            "These files are no longer as you left them",
            report.left.clone(),
        )
        .await;
        let what = name_turns(&undone.entries).unwrap_or_default();
        Ok(format!("Brought back {what}.{}", report.sections()))
    }

    async fn revert(&self, changes: Vec<Change>) -> Report {
        let (project, _) = self.setup.load(Default::default()).await;
        let mut report = Report::default();
        for (path, result) in
            workspace::revert(self.workspace, &project, changes, self.cancel).await
        {
            report.add(&project, path, result);
        }
        report
    }

    async fn record(&self, entry: Entry, turns: &[&Entry]) -> Result<(), Error> {
        self.journal.record_and_refold(entry).await?;
        if turns
            .iter()
            .any(|entry| matches!(entry, Entry::Finished { outcome, .. } if outcome.plan.is_some()))
        {
            let plan = self.journal.read(|transcript| transcript.plan.clone());
            self.journal.host.show(Event::Plan(&plan)).await;
        }
        Ok(())
    }

    async fn tell_model(&self, heading: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.journal
                .tell_model(format!(
                    "{heading}:\n{}",
                    text::clip(&lines.join("\n"), 4000)
                ))
                .await;
        }
    }
}

fn name_turns(turns: &[&Entry]) -> Option<String> {
    let Entry::Prompt(first) = turns.first()? else {
        return None;
    };
    let words = text::plain_markdown(&first.title());
    Some(
        match turns
            .iter()
            .filter(|entry| matches!(entry, Entry::Prompt(_)))
            .count()
        {
            1 => format!("the turn \"{words}\""),
            count => format!("{count} turns, from \"{words}\" on"),
        },
    )
}

pub fn effects_of(turns: &[&Entry]) -> Effects {
    let (mut all, mut unfinished) = (Effects::default(), Vec::new());
    for entry in turns {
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
        all.changes.extend(effects.changes.iter().cloned());
        all.lasting.extend(effects.lasting.iter().cloned());
    }
    all.lasting.extend(
        unfinished
            .iter()
            .map(|(_, view)| format!("{} (interrupted)", view.title)),
    );
    all
}

#[derive(Default)]
struct Report {
    changes: Vec<Change>,
    restored: Vec<String>,
    deleted: Vec<String>,
    partly: Vec<String>,
    left: Vec<String>,
    failed: Vec<String>,
}

impl Report {
    fn leaving(changes: Vec<Change>) -> Self {
        let name = |group: Vec<Change>| {
            format!(
                "{}: it keeps its changes, as the user wished",
                group[0].path.display()
            )
        };
        Self {
            left: workspace::by_path(changes).into_iter().map(name).collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, project: &Project, path: PathBuf, result: Result<Reverted, NotReverted>) {
        let name = project.shorten(&path);
        match result {
            Ok(Reverted { change, is_whole }) => {
                let name = if change.form == Form::Folder {
                    name + "/"
                } else {
                    name
                };
                if !is_whole {
                    self.partly
                        .push(format!("{name}: as the user saved it during the turn"));
                } else if change.after.is_none() {
                    self.deleted.push(name);
                } else {
                    self.restored.push(name);
                }
                self.changes.push(change);
            }
            Err(why @ NotReverted::Failed(_)) => self.failed.push(format!("{name}: {why}")),
            Err(why) => self.left.push(format!("{name}: {why}")),
        }
    }

    fn sections(&self) -> String {
        [
            section("Files put back", &self.restored),
            section("Files deleted", &self.deleted),
            section(
                "Files put back only as far as a save of yours",
                &self.partly,
            ),
            section("Files left alone", &self.left),
        ]
        .concat()
    }

    fn unfinished(&self, state: &str, command: &str) -> String {
        let failed = section("Files that could not be written", &self.failed);
        format!(
            "{state}. Mend the cause, and send {command} again.{failed}{}",
            self.sections()
        )
    }
}

fn section(heading: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let more = (lines.len() > MAX_LISTED).then(|| format!("and {} more", lines.len() - MAX_LISTED));
    format!(
        "\n\n{heading}:\n\n{}",
        bullets(lines.iter().take(MAX_LISTED).cloned().chain(more))
    )
}
