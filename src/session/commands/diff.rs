//! `/diff`: how the files that the agent changed differ now from what they were before.

use super::undo::effects_of;
use crate::base::disk;
use crate::base::text::{self, Digest};
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Change, Diff, Earlier, Form, Standing};
use crate::session::error::Error;
use crate::session::project_setup::ProjectSetup;
use crate::settings::project::Project;
use crate::workspace::checkpoints::Versions;
use crate::workspace::summary::{self, Hidden};
use crate::workspace::{self, Workspace};

/// Past this, files are only named.
const MAX_SHOWN: usize = 256 << 10;
const MAX_NAMED: usize = 500;

pub async fn diff(
    journal: &Journal,
    workspace: &Workspace,
    setup: &ProjectSetup,
    scope: &str,
) -> Result<String, Error> {
    let (turns, subject) = match scope {
        "" => (1, "The last turn"),
        _ if scope.eq_ignore_ascii_case("all") => (usize::MAX, "This session"),
        _ => return Err(Error::Invalid("/diff takes `all` or nothing.".into())),
    };
    let entries = journal.entries().await?;
    let changes = effects_of(Standing::of(&entries).last_turns(turns)).changes;
    let (project, _) = setup.load(Default::default()).await;
    let versions = Versions::new(workspace.contents.clone());
    let checkpoints = workspace.checkpoints.clone();
    let page = disk::blocking(move || {
        let hidden = Hidden::among(&changes, &project, &checkpoints);
        page(changes, &hidden, &project, &versions)
    })
    .await;
    if page.is_empty() {
        return Ok(format!(
            "{subject} changed no file that checkpoints follow."
        ));
    }
    Ok(format!("{subject} changed:{page}"))
}

fn page(changes: Vec<Change>, hidden: &Hidden, project: &Project, versions: &Versions) -> String {
    let mut groups = workspace::by_path(changes);
    groups.retain(|group| !net(group).is_nothing());
    let mut page = String::new();
    for group in groups.iter().take(MAX_NAMED) {
        let change = net(group);
        let name = project.shorten(&change.path);
        let verb = match (&change.before, &change.after) {
            (None, _) => "new",
            (_, None) => "deleted",
            (_, after) if change.started_from(after.as_ref()) => "mode changed",
            _ => "changed",
        };
        let detail = match change.form {
            Form::Folder => " folder".to_owned(),
            Form::Link => " link".to_owned(),
            Form::File if group.iter().any(|change| hidden.has(change)) => {
                ", not shown since it is secret or hidden".to_owned()
            }
            Form::File if page.len() > MAX_SHOWN => String::new(),
            Form::File => lines(group, &name, project, versions)
                .unwrap_or_else(|why| format!(", not shown: {why}")),
        };
        page += &format!(
            "\n\n**{}**: {verb}{detail}",
            text::plain_markdown(&text::one_line(&name, 300))
        );
    }
    if groups.len() > MAX_NAMED {
        page += &format!("\n\nAnd {} more.", groups.len() - MAX_NAMED);
    }
    page
}

pub fn net(group: &[Change]) -> Change {
    let (first, last) = (&group[0], &group[group.len() - 1]);
    Change {
        after: last.after.clone(),
        mode_after: last.mode_after,
        ..first.clone()
    }
}

type Content = Option<Vec<u8>>;

/// What a file held before `group`, and what it holds now.
pub fn before_and_now(
    group: &[Change],
    project: &Project,
    versions: &Versions,
) -> Result<(Content, Content), Box<dyn std::error::Error>> {
    let change = net(group);
    // Through a link, the path would show some other file.
    let is_file = project.place(&change.path).real == change.path && change.path.is_file();
    let now = if is_file {
        workspace::read(&change.path)?
    } else {
        None
    };
    let old = match &change.before {
        None => None,
        Some(Earlier::Stored(digest)) => Some(versions.get(digest)?),
        Some(Earlier::Splice(_)) => workspace::rewind(group, now.clone(), None, versions)?.content,
    };
    Ok((old, now))
}

fn lines(
    group: &[Change],
    name: &str,
    project: &Project,
    versions: &Versions,
) -> Result<String, Box<dyn std::error::Error>> {
    let change = net(group);
    let (old, now) = before_and_now(group, project, versions)?;
    if summary::is_binary(old.as_deref()) || summary::is_binary(now.as_deref()) {
        return Ok(", binary".into());
    }
    let since = if now.as_ref().map(Digest::of) == change.after {
        ""
    } else {
        ", and changed again since"
    };
    if old == now {
        return Ok(since.into());
    }
    let diff = workspace::diff(&project.found(change.path), old.as_deref(), now.as_deref());
    let unified = Diff {
        line: None,
        path: name.into(),
        ..diff
    }
    .unified();
    Ok(format!(
        "{since}\n\n{}",
        text::code_block(&text::clip(&unified, MAX_SHOWN))
    ))
}
