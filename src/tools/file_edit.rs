//! What `edit`, `write` and `apply_patch` share: a change is worked out from the file as it is, shown, and committed.

use std::sync::Arc;

use super::Context;
use crate::base::text::{self, Digest};
use crate::base::{disk, secrets};
use crate::conversation::transcript::{Diff, Outcome, Seen};
use crate::permissions::{Access, Approval, Effect, ResolvedPath};
use crate::workspace::edit::{self, Miss};
use crate::workspace::{self, Landing, Snapshot, WriteLock, page};

const MAX_SHOWN_LINES: usize = 30;
/// Smaller files are revised in less time than it takes to hand them to another thread.
const MAX_INLINE: usize = 64 << 10;

pub struct Revision {
    pub snapshot: Snapshot,
    /// `None` deletes the file.
    pub new: Option<Vec<u8>>,
    /// The model wrote all of the new content, so it knows the file and need not be shown it.
    pub whole: bool,
}

/// A change reads its file too: an error may quote it, and the result does.
pub fn effects(place: ResolvedPath) -> Vec<Effect> {
    vec![
        Effect::File(Access::Read, place.clone()),
        Effect::File(Access::Write, place),
    ]
}

/// Without an approval the snapshot is only for a preview.
pub async fn snapshot(
    cx: &Context<'_>,
    path: &str,
    approval: Option<&Approval>,
) -> Result<Snapshot, String> {
    if path.ends_with(std::path::is_separator) {
        return Err(format!(
            "{path} names a folder. Write a file in it, and it is made."
        ));
    }
    let place = approval.map_or_else(
        || Ok(cx.place(path)),
        |approval| cx.approved(path, Access::Write, approval),
    )?;
    cx.until_cancelled(cx.turn.workspace.snapshot(&place))
        .await?
        .map_err(|error| format!("Cannot change {path}: {error}."))
}

/// Keeps every other writer off `paths`, so that a change is worked out from the content that it will replace.
pub async fn lock(
    cx: &Context<'_>,
    paths: impl IntoIterator<Item = &String>,
) -> Result<Arc<WriteLock>, String> {
    let places: Vec<_> = paths.into_iter().map(|path| cx.place(path)).collect();

    cx.until_cancelled(cx.turn.workspace.lock(&places))
        .await?
        .map_err(|error| format!("Cannot change the file: {error}."))
}

/// What the model knows of a file as it is now.
#[derive(PartialEq)]
pub enum Knowledge {
    NeverRead,
    Outdated,
    /// This is the first line that it has not been shown in full.
    Partial(u32),
    Whole,
}

pub fn knowledge(cx: &Context, snapshot: &Snapshot) -> Knowledge {
    let Some(seen) = cx
        .journal
        .read(|transcript| transcript.seen(&snapshot.place.real).cloned())
    else {
        return Knowledge::NeverRead;
    };
    if snapshot.content().map(Digest::of) != Some(seen.version) {
        return Knowledge::Outdated;
    }
    seen.missing
        .first()
        .map_or(Knowledge::Whole, |lines| Knowledge::Partial(lines.start))
}

impl Revision {
    /// `revise` gets the content of a file that exists.
    pub async fn of(
        snapshot: Snapshot,
        revise: impl FnOnce(&[u8]) -> Result<Vec<u8>, String> + Send + 'static,
    ) -> Result<Self, String> {
        let size = snapshot
            .content()
            .ok_or_else(|| {
                format!(
                    "{} does not exist. Make it with write.",
                    snapshot.place.given.display()
                )
            })?
            .len();
        let work = move || {
            Ok(Self {
                new: Some(revise(snapshot.content().unwrap_or_default())?),
                snapshot,
                whole: false,
            })
        };
        if size <= MAX_INLINE {
            work()
        } else {
            disk::blocking(work).await
        }
    }

    /// Replaces a file only if the model has read it as it is now.
    pub async fn overwriting(
        cx: &Context<'_>,
        snapshot: Snapshot,
        content: &str,
    ) -> Result<Self, String> {
        let name = cx.name(&snapshot.place);
        match (snapshot.content(), knowledge(cx, &snapshot)) {
            (None | Some([]), _) => Ok(Self {
                snapshot,
                new: Some(content.into()),
                whole: true,
            }),
            (_, Knowledge::NeverRead) => Err(format!(
                "{name} exists. Read it to its end before you replace it."
            )),
            (Some(file), Knowledge::Partial(_)) if secrets::appear_in(&text::decode(file)) => {
                Err(format!(
                    "{name} holds a token that you are not shown, and write would lose it. Use edit."
                ))
            }
            (_, Knowledge::Partial(line)) => Err(format!(
                "You have not seen all of {name} as it is now, and write would lose the rest. Use edit, or read from \
                 line {line}; with limit 1, a long line is shown up to 50 KiB."
            )),
            (_, Knowledge::Outdated) => Err(format!(
                "{name} has changed since you read it. Read it again, and keep those changes."
            )),
            (_, Knowledge::Whole) => {
                let (given, content) = (content, content.to_owned());
                let revise = move |file: &[u8]| {
                    edit::overwrite(file, &content).map_err(|miss| explain(&name, file, "", &miss))
                };
                let revision = Self::of(snapshot, revise).await?;
                if revision.new.as_deref() == revision.snapshot.content()
                    && revision.new.as_deref() != Some(given.as_bytes())
                {
                    return Err(
                        "write keeps the line ends and the encoding. Convert them with a command."
                            .into(),
                    );
                }
                Ok(Self {
                    whole: true,
                    ..revision
                })
            }
        }
    }

    pub fn diff(&self) -> Diff {
        workspace::diff(
            &self.snapshot.place,
            self.snapshot.content(),
            self.new.as_deref(),
        )
    }
}

/// Commits in order. If one fails, the outcome still holds those before it, so that they can be undone.
pub async fn commit(cx: &Context<'_>, lock: &Arc<WriteLock>, revisions: Vec<Revision>) -> Outcome {
    let mut outcome = Outcome::default();
    for Revision {
        snapshot,
        new,
        whole,
    } in revisions
    {
        let (place, name) = (snapshot.place.clone(), cx.name(&snapshot.place));
        let was_known = whole || knowledge(cx, &snapshot) == Knowledge::Whole;
        let committed = match cx
            .turn
            .workspace
            .commit(lock, snapshot, new, cx.cancel)
            .await
        {
            Ok(committed) => committed,
            Err(error) => {
                outcome.text += &format!("Cannot change {name}: {error}.");
                outcome.failed = true;
                break;
            }
        };

        // Recorded even if it is unconfirmed, so that `/undo` finds it should it land.
        outcome.effects.changes.push(committed.change.clone());
        if committed.landing == Landing::Unconfirmed {
            outcome.text += &format!(
                "The editor did not confirm that it saved {name}. Read it to see what it holds."
            );
            outcome.failed = true;
            break;
        }

        let (old, now) = (committed.before.content(), committed.now.as_deref());
        let report = match now {
            None => format!("Deleted {name}.\n"),
            Some(_) if whole && committed.landing == Landing::AsGiven => format!("Wrote {name}.\n"),
            Some(now) => format!(
                "Changed {name}. It now reads:\n{}",
                excerpt(old.unwrap_or_default(), now)
            ),
        };
        // What the editor changed as it saved is known only as far as the report shows it.
        let is_known =
            was_known && (committed.landing == Landing::AsGiven || !report.contains("[…"));
        if is_known && let Some(version) = committed.change.after {
            outcome.seen.push(Seen::whole(place.real.clone(), version));
        }
        outcome.text += &report;
        outcome.diffs.push(workspace::diff(&place, old, now));
    }
    outcome
}

fn excerpt(old: &[u8], now: &[u8]) -> String {
    let (old, now) = (text::decode(old), text::decode(now));
    let (start, _, changed) = workspace::changed_part(&old, &now);
    let count = changed.lines().count();
    let more = if count > MAX_SHOWN_LINES {
        "[…]\n"
    } else {
        ""
    };
    numbered(
        &now,
        edit::line_number(now.as_bytes(), start),
        count.min(MAX_SHOWN_LINES),
    ) + more
}

fn numbered(text: &str, first: usize, count: usize) -> String {
    page::lines(text.as_bytes(), first, count)
        .map(|page| page.text)
        .unwrap_or_default()
}

/// Why `old` did not do, and what the model should try next.
pub fn explain(name: &str, file: &[u8], old: &str, miss: &Miss) -> String {
    match miss {
        Miss::Unchanged => "The old and the new text are the same, so nothing was changed.".into(),
        Miss::NotText => format!(
            "{name} is binary, or in an encoding that this change would damage. Use a command."
        ),
        Miss::Ambiguous(lines) => {
            format!(
                "The text occurs more than once in {name}, at lines {lines:?}. Give more of the lines around it."
            )
        }
        Miss::NotUtf8 => format!(
            "{name} is not UTF-8, and this change would lose characters or mix two encodings. Change only ASCII text \
             with edit, or use a command that knows the encoding."
        ),
        Miss::InsideCharacter(line) => format!(
            "{name} is not UTF-8, and the match at line {line} may be part of another character. Give text that does \
             not start right after a character beyond ASCII."
        ),
        Miss::NotFound => {
            let text = text::decode(file);
            match edit::nearest(&text, old) {
                Some(line) => {
                    let lines = numbered(
                        &text,
                        line.saturating_sub(1).max(1),
                        (old.lines().count() + 2).min(MAX_SHOWN_LINES),
                    );
                    format!(
                        "The text is not in {name}. Copy it exactly, with its indentation. The nearest is:\n{lines}"
                    )
                }
                None => format!(
                    "The text is not in {name}, and nothing like it is. Read the file again."
                ),
            }
        }
    }
}
