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

pub fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    let mut files: Vec<FilePatch> = Vec::new();
    let is_header = |line: &str| line.starts_with("*** ");
    let lines = patch
        .trim()
        .lines()
        .zip(1..)
        .skip_while(|(line, _)| !is_header(line));
    let mut closed = !patch.contains("*** Begin Patch");
    let mut lines = lines.peekable();
    while let Some((line, number)) = lines.next() {
        // An empty line before a header only sets it apart.
        if line.is_empty()
            && lines
                .peek()
                .is_some_and(|(next, _)| is_header(next) || next.starts_with("@@"))
        {
            continue;
        }
        let named = |header: &str| line.strip_prefix(header).map(|path| path.trim().to_owned());
        let opened = (named("*** Add File:").map(|path| (path, Action::Add(String::new()))))
            .or_else(|| Some((named("*** Delete File:")?, Action::Delete)))
            .or_else(|| {
                Some((
                    named("*** Update File:")?,
                    Action::Update {
                        move_to: None,
                        hunks: Vec::new(),
                    },
                ))
            });
        match (opened, files.last_mut().map(|file| &mut file.action)) {
            (Some((path, action)), _) => files.push(FilePatch { path, action }),
            _ if line.trim_end() == "*** Begin Patch" => {}
            _ if line.trim_end() == "*** End Patch" => {
                closed = true;
                break;
            }
            (_, Some(Action::Add(content))) if line.is_empty() || line.starts_with('+') => {
                content.extend([line.get(1..).unwrap_or(""), "\n"])
            }
            (_, Some(Action::Update { move_to, .. })) if named("*** Move to:").is_some() => {
                *move_to = named("*** Move to:")
            }
            (_, Some(Action::Update { hunks, .. })) if is_hunk_line(line) => add_line(hunks, line),
            _ if line.trim().is_empty() => {}
            _ => {
                return Err(format!(
                    "Line {number} of the patch is no header, and starts with none of \"@@\", \" \", \"-\" and \"+\"."
                ));
            }
        }
    }
    let is_idle = |file: &&FilePatch| match &file.action {
        Action::Update {
            move_to: None,
            hunks,
        } => hunks.iter().all(|hunk| hunk.old == hunk.new),
        _ => false,
    };
    if let Some(idle) = files.iter().find(is_idle) {
        return Err(format!(
            "The patch changes no line of {}. Give it \"-\" or \"+\" lines.",
            idle.path
        ));
    }
    match files.len() {
        0 => {
            Err("The patch names no file. Start each with *** Update File:, *** Add File: or *** Delete File:.".into())
        }
        _ if !closed => Err("The patch lacks \"*** End Patch\", so it may be incomplete. Send all of it.".into()),
        _ => Ok(files),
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
        (Some(anchor), _) => hunk.anchors.extend(
            Some(anchor.to_owned()).filter(|anchor| !anchor.is_empty() && !anchor.contains("@@")),
        ),
        (_, Some('*')) => hunk.at_end = true,
        (_, Some('-')) => hunk.old.push(text()),
        (_, Some('+')) => hunk.new.push(text()),
        _ => [&mut hunk.old, &mut hunk.new]
            .into_iter()
            .for_each(|side| side.push(text())),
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
