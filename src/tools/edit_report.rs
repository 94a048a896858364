//! What the model reads after an edit: the lines as they are now, or why nothing was changed.

use crate::base::text;
use crate::workspace::edit::{self, Miss};
use crate::workspace::{self, page};

const MAX_SHOWN_LINES: usize = 30;

/// The numbered lines of `now` around what differs from `old`.
pub fn excerpt(old: &[u8], now: &[u8]) -> String {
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
