//! The patch format that GPT and Codex models are trained on.

use std::ops::Range;

use super::edit::{self, Miss};

#[derive(Debug, PartialEq)]
pub struct FilePatch {
    pub path: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Add(String),
    Delete,
    Update {
        move_to: Option<String>,
        hunks: Vec<Hunk>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// Lines to pass, in order, before looking for `old`.
    anchors: Vec<String>,
    old: Vec<String>,
    new: Vec<String>,
    at_end: bool,
}

pub enum Error {
    Miss(Miss),
    /// A hunk's old lines, and what was wrong with them.
    Hunk(String, Miss),
}

impl From<Miss> for Error {
    fn from(miss: Miss) -> Self {
        Self::Miss(miss)
    }
}

/// The messages are for the model.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error(
        "Line {0} of the patch is no header, and starts with none of \"@@\", \" \", \"-\" and \"+\"."
    )]
    StrayLine(usize),
    #[error("The patch changes no line of {0}. Give it \"-\" or \"+\" lines.")]
    NoChange(String),
    #[error(
        "The patch names no file. Start each with *** Update File:, *** Add File: or *** Delete File:."
    )]
    NoFile,
    #[error("The patch lacks \"*** End Patch\", so it may be incomplete. Send all of it.")]
    Unclosed,
}

/// Text before the first header and after the end is passed over, since models wrap patches in prose and fences.
pub fn parse(patch: &str) -> Result<Vec<FilePatch>, ParseError> {
    let is_header = |line: &str| line.starts_with("*** ");
    let numbered = patch.trim().lines().zip(1..);
    let mut lines = numbered.skip_while(|(line, _)| !is_header(line)).peekable();
    let mut files: Vec<FilePatch> = Vec::new();
    let mut closed = !patch.contains("*** Begin Patch");

    while let Some((line, number)) = lines.next() {
        // An empty line before a header only sets it apart.
        let before_header = lines
            .peek()
            .is_some_and(|(next, _)| is_header(next) || next.starts_with("@@"));
        if (line.is_empty() && before_header) || line.trim_end() == "*** Begin Patch" {
            continue;
        }
        if line.trim_end() == "*** End Patch" {
            closed = true;
            break;
        }
        if let Some(file) = file_header(line) {
            files.push(file);
            continue;
        }
        let taken = files
            .last_mut()
            .is_some_and(|file| file.action.take_line(line));
        if !taken && !line.trim().is_empty() {
            return Err(ParseError::StrayLine(number));
        }
    }

    if let Some(idle) = files.iter().find(|file| file.action.changes_nothing()) {
        return Err(ParseError::NoChange(idle.path.clone()));
    }
    if files.is_empty() {
        return Err(ParseError::NoFile);
    }
    if !closed {
        return Err(ParseError::Unclosed);
    }
    Ok(files)
}

fn file_header(line: &str) -> Option<FilePatch> {
    let (header, path) = line.split_once(':')?;
    let action = match header {
        "*** Add File" => Action::Add(String::new()),
        "*** Delete File" => Action::Delete,
        "*** Update File" => Action::Update {
            move_to: None,
            hunks: Vec::new(),
        },
        _ => return None,
    };
    Some(FilePatch {
        path: path.trim().to_owned(),
        action,
    })
}

impl Action {
    /// Returns whether `line` belongs under this action's header.
    fn take_line(&mut self, line: &str) -> bool {
        match self {
            Self::Add(content) if line.is_empty() || line.starts_with('+') => {
                content.extend([line.get(1..).unwrap_or(""), "\n"]);
            }
            Self::Update { hunks, .. } if is_hunk_line(line) => add_line(hunks, line),
            Self::Update { move_to, .. } => match line.strip_prefix("*** Move to:") {
                Some(path) => *move_to = Some(path.trim().to_owned()),
                None => return false,
            },
            Self::Add(_) | Self::Delete => return false,
        }
        true
    }

    fn changes_nothing(&self) -> bool {
        matches!(self, Self::Update { move_to: None, hunks } if hunks.iter().all(|hunk| hunk.old == hunk.new))
    }
}

fn is_hunk_line(line: &str) -> bool {
    line.is_empty()
        || line.starts_with([' ', '-', '+'])
        || line.starts_with("@@")
        || line.trim_end() == "*** End of File"
}

fn add_line(hunks: &mut Vec<Hunk>, line: &str) {
    let anchor = line.strip_prefix("@@").map(str::trim);
    if hunks
        .last()
        .is_none_or(|open| anchor.is_some() && !(open.old.is_empty() && open.new.is_empty()))
    {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return };
    let text = || line.get(1..).unwrap_or("").to_owned();
    match (anchor, line.chars().next()) {
        // A unified diff's line numbers are no anchor.
        (Some(anchor), _) if anchor.is_empty() || anchor.contains("@@") => {}
        (Some(anchor), _) => hunk.anchors.push(anchor.to_owned()),
        (_, Some('*')) => hunk.at_end = true,
        (_, Some('-')) => hunk.old.push(text()),
        (_, Some('+')) => hunk.new.push(text()),
        _ => {
            hunk.old.push(text());
            hunk.new.push(text());
        }
    }
}

/// Hunks apply in order. One with no anchor must match just once in the rest of the file.
pub fn apply(file: &[u8], hunks: &[Hunk]) -> Result<Vec<u8>, Error> {
    edit::with_text(file, |body| {
        // Every line gets an end for the work, and a last line that had none loses it again.
        let unended = !body.is_empty() && !body.ends_with(b"\n");
        let end: &[u8] =
            if memchr::memrchr(b'\n', body).is_some_and(|at| body[..at].ends_with(b"\r")) {
                b"\r\n"
            } else {
                b"\n"
            };
        let body = [body, if unended { end } else { b"" }].concat();
        let lines: Vec<_> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let starts: Vec<_> = [0]
            .into_iter()
            .chain(memchr::memchr_iter(b'\n', &body).map(|at| at + 1))
            .collect();
        let whole = |lines: &[String]| {
            lines
                .iter()
                .flat_map(|line| [line, "\n"])
                .collect::<String>()
        };
        let (mut edits, mut cursor) = (Vec::new(), 0);
        for hunk in hunks
            .iter()
            .filter(|hunk| !hunk.old.is_empty() || !hunk.new.is_empty())
        {
            let found = hunk.locate(&lines, cursor).map_err(|miss| {
                Error::Hunk([&hunk.anchors[..], &hunk.old].concat().join("\n"), miss)
            })?;
            cursor = found.end;
            edits.push((
                starts[found.start]..starts[found.end],
                whole(&hunk.old),
                whole(&hunk.new),
            ));
        }
        let mut out = edit::splice(
            &body,
            edits
                .iter()
                .map(|(range, old, new)| (range.clone(), &**old, &**new)),
        );
        if unended && out.ends_with(b"\n") {
            out.truncate(out.len() - if out.ends_with(b"\r\n") { 2 } else { 1 });
        }
        Ok(edit::keep_unknown_encoding(&body, out)?)
    })
}

impl Hunk {
    fn locate(&self, lines: &[&[u8]], cursor: usize) -> Result<Range<usize>, Miss> {
        let (mut from, mut anchor_line) = (cursor, None);
        for anchor in &self.anchors {
            match find_anchor(&lines[from..], anchor) {
                Some(at) => (anchor_line, from) = (Some(from + at), from + at + 1),
                // Several hunks may name the same function.
                None if find_anchor(&lines[..from], anchor).is_some() && !self.old.is_empty() => {}
                None => return Err(Miss::NotFound),
            }
        }
        if self.old.is_empty() {
            let at = if anchor_line.is_some() && !self.at_end {
                from
            } else {
                lines.len()
            };
            return Ok(at..at);
        }
        let fits = |start: &usize| {
            lines[*start..]
                .iter()
                .zip(&self.old)
                .all(|(line, old)| line.trim_ascii_end() == old.as_bytes().trim_ascii_end())
        };
        let last = lines
            .len()
            .checked_sub(self.old.len())
            .ok_or(Miss::NotFound)?;
        let first = anchor_line
            .unwrap_or(from)
            .max(if self.at_end { last } else { 0 });
        let found: Vec<_> = (first..=last)
            .filter(fits)
            .take(if anchor_line.is_some() { 1 } else { 5 })
            .collect();
        match found[..] {
            [] => Err(Miss::NotFound),
            [start] => Ok(start..start + self.old.len()),
            _ => Err(Miss::Ambiguous(
                found.iter().map(|start| start + 1).collect(),
            )),
        }
    }
}

/// The line that is `anchor`, or else the first that starts with its whole words. `User` is not `UserAdmin`.
fn find_anchor(lines: &[&[u8]], anchor: &str) -> Option<usize> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let anchor = anchor.as_bytes();
    let starts = |line: &&[u8]| {
        line.trim_ascii().strip_prefix(anchor).is_some_and(|rest| {
            !(rest.first().is_some_and(is_word) && anchor.last().is_some_and(is_word))
        })
    };
    lines
        .iter()
        .position(|line| line.trim_ascii() == anchor)
        .or_else(|| lines.iter().position(starts))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(file: &str, hunks: &str) -> Option<String> {
        let files = parse(&format!("*** Update File: a\n{hunks}")).unwrap();
        let Action::Update { hunks, .. } = &files[0].action else {
            panic!("not an update")
        };
        String::from_utf8(apply(file.as_bytes(), hunks).ok()?).ok()
    }

    #[test]
    fn every_action_is_read_from_inside_prose() {
        let patch = "Here:\n*** Begin Patch\n*** Add File: C:/a\n+one\n\n+two\n\n*** Delete File: b\n\
                     *** Update File: c\n*** Move to: d\n*** End Patch\nDone.";
        let files = parse(patch).unwrap();
        assert_eq!(files[0].path, "C:/a");
        let actions: Vec<_> = files.into_iter().map(|file| file.action).collect();
        let moved = Action::Update {
            move_to: Some("d".into()),
            hunks: Vec::new(),
        };
        assert_eq!(
            actions,
            [Action::Add("one\n\ntwo\n".into()), Action::Delete, moved]
        );
    }

    #[test]
    fn each_fault_is_named() {
        for (patch, error) in [
            ("Hello", ParseError::NoFile),
            ("*** Add File: a\nbare", ParseError::StrayLine(2)),
            (
                "*** Update File: a\n same",
                ParseError::NoChange("a".into()),
            ),
            ("*** Begin Patch\n*** Delete File: a", ParseError::Unclosed),
        ] {
            assert_eq!(parse(patch), Err(error));
        }
    }

    #[test]
    fn a_hunk_that_fits_twice_needs_an_anchor() {
        let file = "class UserAdmin\nx\nclass User:\nx";
        assert_eq!(patched(file, "@@ -1,2 +1,2 @@\n-x\n+y"), None);
        for hunk in ["@@ class User\n-x\n+y", "-x\n+y\n*** End of File"] {
            assert_eq!(
                patched(file, hunk).unwrap(),
                "class UserAdmin\nx\nclass User:\ny"
            );
        }
    }
}
