//! Small operations on text: cutting it to size, and making it safe to show.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The start of `text`, at most `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

/// The end of `text`, at most `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max))..]
}

/// Cuts the middle out of a text longer than `max` bytes, and says so in its place.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return text.into();
    }
    let (start, end) = (head(text, max / 2), tail(text, max / 2));
    format!(
        "{start}\n[… {} bytes left out …]\n{end}",
        text.len() - start.len() - end.len()
    )
    .into()
}

/// `text` as one line of about `max` bytes at most.
pub fn one_line(text: &str, max: usize) -> String {
    let line = plain(head(text, max.saturating_mul(4)))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if line.len() <= max {
        line
    } else {
        format!("{}…", head(&line, max))
    }
}

/// `text` without terminal escapes and control characters. A line that was redrawn keeps its last state.
pub fn plain(text: &str) -> String {
    // Line by line, so that an escape that is never closed swallows no more than its own.
    let line = |line: &str| {
        let stripped = anstream::adapter::strip_str(line).to_string();
        stripped
            .rsplit('\r')
            .find(|part| !part.is_empty())
            .unwrap_or("")
            .replace(|c: char| c.is_control() && c != '\t', "")
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// `text` with every character that could hide or reorder its neighbours spelled out, for what a user approves.
pub fn reveal_hidden(text: &str) -> String {
    let hides = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    text.chars().fold(String::new(), |mut out, c| {
        if hides(c) {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
        out
    })
}

/// Whether `c` looks like a space and is not the plain one.
pub fn is_unusual_space(c: char) -> bool {
    matches!(
        c,
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}'
    )
}

fn most_backticks_in_a_row(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A Markdown code block that nothing in `text` can close.
pub fn code_block(text: &str) -> String {
    let fence = "`".repeat(most_backticks_in_a_row(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `text` as Markdown that holds no tag, link or image.
pub fn escape_markdown(text: &str) -> String {
    text.replace('<', "&lt;")
        .replace("](", "]&#40;")
        .replace("]:", "]&#58;")
}

pub fn code_span(word: &str) -> String {
    let longest = most_backticks_in_a_row(word);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{word}{gap}{fence}")
}

/// Whether Markdown may take some of `word` for emphasis or an escape.
pub fn is_changed_by_markdown(word: &str) -> bool {
    let is_inside_a_name = |at: usize| {
        word[..at]
            .trim_end_matches('_')
            .ends_with(char::is_alphanumeric)
            && word[at..]
                .trim_start_matches('_')
                .starts_with(char::is_alphanumeric)
    };
    word.char_indices().any(|(at, c)| match c {
        '*' => true,
        '_' => !is_inside_a_name(at),
        '\\' => word[at + 1..].starts_with(|next: char| next.is_ascii_punctuation()),
        _ => false,
    })
}

/// As [`escape_markdown`], for a text whose only markup is its code spans. `__init__.py` gets one too.
pub fn plain_markdown(text: &str) -> String {
    // Emphasis takes two marks.
    if text.matches(['*', '_']).count() < 2 && !text.contains('\\') {
        return escape_markdown(text);
    }
    let (mut out, mut in_code) = (String::new(), false);
    for piece in text.split_inclusive([' ', '\n']) {
        let word = piece.trim_end_matches([' ', '\n', ',', '.', ':', ';']);
        let escaped = escape_markdown(piece);
        let backticks = word.matches('`').count();
        let is_plain = !in_code && backticks == 0 && escaped == piece && !word.contains("://");
        if is_plain && is_changed_by_markdown(word) {
            out += &code_span(word);
            out += &piece[word.len()..];
        } else {
            out += &escaped;
        }
        in_code ^= backticks % 2 == 1;
    }
    out
}

/// A Markdown list of plain lines.
pub fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = lines
        .into_iter()
        .map(|line| format!("- {}", plain_markdown(&line)))
        .collect();
    items.join("\n")
}

/// The text of a file: UTF-8, or what its byte order mark names.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Removes the whole characters from `pending` and returns them. The start of a split character stays.
pub fn take_characters(pending: &mut Vec<u8>) -> String {
    let last = pending
        .utf8_chunks()
        .last()
        .map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    let whole = pending.len() - if unfinished { last.len() } else { 0 };
    let text = String::from_utf8_lossy(&pending[..whole]).into_owned();
    pending.drain(..whole);
    text
}

/// A count as people say it: `950`, `200K`, `1M`.
pub fn rounded(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..999_500 => format!("{}K", (count + 500) / 1_000),
        _ => format!("{}M", (count as f64 / 100_000.0).round() / 10.0),
    }
}

/// Rows as aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// An error and its causes, on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Names a content: half of its SHA-256, in hex.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(&Sha256::digest(bytes)[..16]))
    }

    pub fn from_bytes(bytes: &[u8; 16]) -> Self {
        Self(hex::encode(bytes))
    }

    /// All zeros for a damaged one, which then names nothing.
    pub fn to_bytes(&self) -> [u8; 16] {
        hex::FromHex::from_hex(&self.0).unwrap_or_default()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_name_that_markdown_would_change_gets_a_code_span() {
        assert_eq!(
            plain_markdown("In __a__\n\n`b __c__` d_e __f__.py: https://a.example/_b_"),
            "In `__a__`\n\n`b __c__` d_e `__f__.py`: https://a.example/_b_"
        );
    }

    #[test]
    fn plain_drops_escapes_and_redrawn_lines() {
        assert_eq!(
            plain("\x1b[31mred\x1b[0m\tx\r\n10%\r100%\n\x1b]0;title\x07end"),
            "red\tx\n100%\nend"
        );
    }

    #[test]
    fn an_open_escape_ends_with_its_line() {
        assert_eq!(plain("a\x1b]0;title\nerror"), "a\nerror");
    }

    #[test]
    fn a_fence_outlasts_the_backticks_inside_it() {
        assert_eq!(code_block("a\n```\nb"), "````\na\n```\nb\n````");
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn characters_survive_any_split(text in "\\PC{0,40}", size in 1..5usize) {
            let (mut pending, mut out) = (Vec::new(), String::new());
            for piece in text.as_bytes().chunks(size) {
                pending.extend(piece);
                out += &take_characters(&mut pending);
            }
            prop_assert_eq!(out, text);
        }
    }
}
