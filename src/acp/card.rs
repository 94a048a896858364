//! The parts of a call's card: its title, its details, its diffs and its places in files.

use std::path::PathBuf;

use agent_client_protocol::v1::schema as acp;

use super::abilities::Abilities;
use crate::base::text;
use crate::conversation::transcript::{CallView, Diff, Kind};

/// Editors show a command's title as code, and any other as Markdown.
pub fn title(view: &CallView) -> String {
    if view.kind == Kind::Execute {
        return view
            .command
            .as_ref()
            .unwrap_or(&view.title)
            .trim_end()
            .to_owned();
    }
    literal(&view.title)
}

/// Markdown that shows `line` as it is.
pub fn literal(line: &str) -> String {
    let word = |word: &str| {
        if is_markup(word) {
            text::code_span(word)
        } else {
            word.to_owned()
        }
    };
    line.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// Only such words get backticks, since not every editor renders a title.
fn is_markup(word: &str) -> bool {
    // Typography would make a dash of two.
    text::is_changed_by_markdown(word)
        || word.contains(['`', '[', '<', '~', '&', '$'])
        || word.contains("--")
}

/// Without the command, where the title is sure to show all of it.
pub fn detail(view: &CallView, abilities: Abilities) -> Option<String> {
    let detail = view.detail.as_deref()?;
    let in_title = view
        .command
        .as_ref()
        .filter(|command| abilities.is_zed || **command == view.title);
    let Some(rest) = in_title.and_then(|command| detail.strip_prefix(&text::code_block(command)))
    else {
        return Some(detail.to_owned());
    };
    (!rest.is_empty()).then(|| rest.trim_start().replace('\n', "\n\n"))
}

/// Editors compare with a buffer, which has no CR. A change of the line ends themselves stays in view.
pub fn diff(diff: &Diff) -> acp::ToolCallContent {
    let without_cr = |text: &str| text.replace("\r\n", "\n");
    let (old, new) = (diff.old.as_deref().map(without_cr), without_cr(&diff.new));
    let changes_line_ends = diff.old.as_ref().is_some_and(|before| {
        let both_have_lines = before.contains('\n') && new.contains('\n');
        old.as_ref() == Some(&new)
            || (both_have_lines && before.contains("\r\n") != diff.new.contains("\r\n"))
    });
    let (old, new) = if changes_line_ends {
        (diff.old.clone(), diff.new.clone())
    } else {
        (old, new)
    };
    acp::Diff::new(&diff.path, new).old_text(old).into()
}

/// Where an editor that follows the agent goes. Its lines count from 0.
pub fn locations(view: &CallView, diffs: &[Diff]) -> Vec<acp::ToolCallLocation> {
    // A search mostly names a folder, which an editor would try to open as a file.
    if view.kind == Kind::Search {
        return Vec::new();
    }
    let location = |path: &PathBuf| {
        let changed = diffs
            .iter()
            .find(|diff| diff.path == *path)
            .and_then(|diff| diff.line);
        acp::ToolCallLocation::new(path)
            .line(changed.or(view.line).map(|line| line.saturating_sub(1)))
    };
    view.locations.iter().map(location).collect()
}
