//! Numbered pages of a file, and listings of a folder, each of bounded size.

use std::borrow::Cow;
use std::fmt::Write;
use std::io::{self, BufRead, Read};
use std::path::Path;

use crate::base::{secrets, text};

pub const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 50 << 10;
const MAX_LINE: usize = 4000;
/// This much is read past a cut, so that a token which the cut would split is still recognised.
const MAX_TOKEN: usize = 4096;
const MAX_ENTRIES: usize = 500;

pub fn is_binary(start: &[u8]) -> bool {
    start[..start.len().min(8192)].contains(&0)
}

#[derive(Default)]
pub struct Page {
    pub text: String,
    /// The line after the page, if the file goes on.
    pub next: Option<usize>,
    /// The lines that were cut short, or had a token taken out.
    pub incomplete: Vec<usize>,
}

/// Up to `limit` lines from line `first` on, counted from 1. A line that is asked for alone may fill the page.
pub fn lines(mut reader: impl BufRead, first: usize, limit: usize) -> io::Result<Page> {
    for _ in 1..first {
        if reader.skip_until(b'\n')? == 0 {
            break;
        }
    }

    let max_line = if limit == 1 { MAX_BYTES } else { MAX_LINE };
    let (mut page, mut bytes) = (Page::default(), Vec::new());
    for number in first..first.saturating_add(limit) {
        bytes.clear();
        if reader
            .by_ref()
            .take((max_line + MAX_TOKEN) as u64)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            return Ok(page);
        }
        if number > first && page.text.len() + bytes.len().min(max_line) > MAX_BYTES {
            return Ok(Page {
                next: Some(number),
                ..page
            });
        }
        let unread = if bytes.ends_with(b"\n") {
            0
        } else {
            reader.skip_until(b'\n')?
        };

        let decoded = String::from_utf8_lossy(&bytes);
        let line = secrets::scrub(decoded.trim_end_matches(['\n', '\r']));
        let shown = text::head(&line, max_line);
        let rest = line.len() - shown.len() + unread;
        let _ = write!(page.text, "{number}\t{shown}");
        if rest > 0 {
            let _ = write!(page.text, "[… the line goes on for up to {rest} bytes]");
        }
        page.text.push('\n');
        if rest > 0 || matches!(line, Cow::Owned(_)) {
            page.incomplete.push(number);
        }
    }
    let goes_on = !reader.fill_buf()?.is_empty();
    Ok(Page {
        next: goes_on.then(|| first.saturating_add(limit)),
        ..page
    })
}

/// The entries of `folder` that `shown` lets through, with a slash after each folder.
pub fn listing(folder: &Path, shown: impl Fn(&Path) -> bool) -> io::Result<String> {
    let name = |entry: std::fs::DirEntry| {
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            "/"
        } else {
            ""
        };
        shown(&entry.path()).then(|| {
            format!(
                "{}{slash}",
                text::reveal_hidden(&entry.file_name().to_string_lossy())
            )
        })
    };
    let mut names: Vec<_> = folder.read_dir()?.flatten().filter_map(name).collect();
    names.sort_unstable();
    let total = names.len();
    if total > MAX_ENTRIES {
        names.truncate(MAX_ENTRIES);
        names.push(format!(
            "[{MAX_ENTRIES} of {total} entries. Use glob to find others.]"
        ));
    }
    Ok(if total == 0 {
        "(empty folder)".into()
    } else {
        names.join("\n")
    })
}
