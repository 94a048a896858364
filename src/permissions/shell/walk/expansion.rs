//! What the shell makes of one word.

use brush_parser::ast;
use brush_parser::word::{TildeExpr, WordPiece, WordPieceWithSource};

use super::Walk;
use crate::permissions::shell::wrappers;

impl Walk {
    /// The word without its quotes. If the shell would expand it, the script stops being literal.
    pub(super) fn word(&mut self, word: &ast::Word) -> String {
        let mut text = String::new();
        match self.budget.parse_word(&word.value) {
            Some(pieces) => self.pieces(&word.value, &pieces, false, &mut text),
            None => self.unparsed(&word.value),
        }
        text
    }

    fn pieces(
        &mut self,
        raw: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        out: &mut String,
    ) {
        for source in pieces {
            // An unknown start of a path is taken for the current folder, and not for the root.
            let starts_path = raw
                .get(source.end_index..)
                .is_some_and(|rest| rest.trim_start_matches('"').starts_with('/'));
            let or_here = |guess: &str| {
                if guess.is_empty() && starts_path {
                    ".".to_owned()
                } else {
                    guess.to_owned()
                }
            };
            match &source.piece {
                WordPiece::Text(text) => {
                    self.script.literal &= !expands(text, raw, quoted);
                    out.push_str(text);
                }
                WordPiece::SingleQuotedText(text) => out.push_str(text),
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(raw, inner, true, out),
                WordPiece::EscapeSequence(escape) if escape == "\\\n" => {}
                WordPiece::EscapeSequence(escape) => {
                    out.push_str(escape.strip_prefix('\\').unwrap_or(escape))
                }
                WordPiece::TildeExpansion(TildeExpr::Home)
                    if source.start_index == 0 && (raw == "~" || raw.starts_with("~/")) =>
                {
                    out.push_str(&self.home.to_string_lossy())
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    self.script.literal = false;
                    out.push_str(&self.home.to_string_lossy())
                }
                WordPiece::CommandSubstitution(inner)
                    if quoted && wrappers::quoted_document(inner).is_some() =>
                {
                    out.extend(wrappers::quoted_document(inner))
                }
                WordPiece::CommandSubstitution(inner)
                | WordPiece::BackquotedCommandSubstitution(inner) => {
                    self.script.literal = false;
                    self.source(inner);
                    out.push_str(&or_here(&self.variables.guess_output(inner)));
                }
                WordPiece::AnsiCQuotedText(text) => {
                    self.script.literal = false;
                    out.push_str(text);
                }
                _ => {
                    self.script.literal = false;
                    let spelled = raw.get(source.start_index..source.end_index).unwrap_or(raw);
                    if spelled.contains(['(', '`']) {
                        self.unparsed(spelled);
                    }
                    match self.variables.guess(spelled) {
                        Some(guess) => out.push_str(&or_here(guess)),
                        None => {
                            self.lose_track();
                            out.push_str(spelled);
                        }
                    }
                }
            }
        }
    }
}

/// Whether the shell may turn this run of plain text, part of the word `raw`, into something else.
fn expands(text: &str, raw: &str, quoted: bool) -> bool {
    let substitutes = text.contains('`')
        || text
            .split('$')
            .skip(1)
            .any(|rest| !rest.is_empty() && !rest.starts_with([' ', '|', ')', '/']));
    let braces = text.contains('{')
        && (raw.contains(',') || raw.contains("..") || raw.starts_with('{') && raw != "{}");
    let tilde = text.starts_with('~') || text.contains("=~") || text.contains(":~");
    substitutes || !quoted && (braces || tilde || text.contains(['*', '?', '[', '(', '$', '\\']))
}
