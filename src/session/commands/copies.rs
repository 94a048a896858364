//! Copies of a session: `/fork` and `/export`.

use std::io::Write;

use crate::base::{disk, secrets, text};
use crate::conversation::host::{self, Delivery, Event, Stage};
use crate::conversation::journal::Journal;

use crate::conversation::transcript::{Diff, Entry};
use crate::session::error::Error;
use crate::session::project_setup::ProjectSetup;
use crate::workspace::Workspace;

const MAX_RESULT: usize = 4000;

pub async fn fork(journal: &Journal, workspace: &Workspace) -> Result<String, Error> {
    let Some(fork) = journal.fork(workspace.contents.clone()).await? else {
        return Ok("There is nothing to fork yet.".into());
    };
    let (id, title) = (fork.id, text::plain_markdown(&fork.title));
    Ok(format!(
        "The copy is \"{title}\", session {id}. Open it from the editor's list of sessions, or with \
             `cascade-acp run --resume {id}`."
    ))
}

pub async fn export(journal: &Journal, setup: &ProjectSetup, path: &str) -> Result<String, Error> {
    let path = match path.strip_prefix("~/") {
        Some(rest) => setup.dirs.home.join(rest),
        None if path.is_empty() => setup.roots.cwd.join(format!(
            "session-{}.md",
            jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S")
        )),
        None => setup.roots.cwd.join(path),
    };
    let title = journal
        .header()
        .map(|header| header.title)
        .unwrap_or_default();
    let page = format!(
        "# {}{}\n",
        text::plain_markdown(&title),
        markdown(&journal.entries().await?)
    );
    let target = path.clone();
    let written = disk::blocking(move || {
        std::fs::File::create_new(target)?.write_all(secrets::scrub(&page).as_bytes())
    })
    .await;
    written
        .map_err(|error| Error::Failed(format!("{} cannot be written: {error}", path.display())))?;
    Ok(format!(
        "Written to {}",
        text::plain_markdown(&path.display().to_string())
    ))
}

fn markdown(entries: &[Entry]) -> String {
    let quoted = |text: &str| format!("> {}", text::escape_markdown(text).replace('\n', "\n> "));
    let block = |event| match event {
        Event::User(prompt) => Some(format!("## User\n\n{}\n\n## Agent", quoted(&prompt.typed))),
        Event::Text(text) | Event::Reply(text) => Some(text.to_owned()),
        Event::Notice { text, .. } | Event::Failure(text) => Some(quoted(text)),
        Event::Compaction {
            stage: Stage::Done(summary),
            ..
        } => Some(format!(
            "**The conversation was compacted.**\n\n{}",
            quoted(summary)
        )),
        Event::Call { view, .. } => Some(format!("**{}**", text::plain_markdown(&view.title))),
        Event::Done { outcome, .. } if outcome.diffs.is_empty() || outcome.exit_code.is_some() => {
            Some(text::code_block(&text::clip(
                outcome.for_user(),
                MAX_RESULT,
            )))
        }
        Event::Done { outcome, .. } => Some(text::code_block(
            &outcome.diffs.iter().map(Diff::unified).collect::<String>(),
        )),
        _ => None,
    };
    entries
        .iter()
        .flat_map(|entry| host::render(entry, Delivery::Replay))
        .filter_map(block)
        .map(|block| format!("\n\n{block}"))
        .collect()
}
