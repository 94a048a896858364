//! What a command may run where its syntax does not say. A guess can make a restriction hold, and never allows anything.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Piece};

use super::Walk;
use crate::permissions::path::Access;
use crate::permissions::shell::aliases;
use crate::permissions::shell::command_kind::CommandKind;
use crate::permissions::shell::programs::{self, Part};
use crate::permissions::shell::script::{FileUse, Script};

impl Walk {
    /// Splits the text roughly, so that restrictions still see into it. Any word might be a program, which a leading
    /// wrapper says to the rules.
    pub(super) fn unparsed(&mut self, source: &str) {
        self.script.literal = false;
        for piece in rough_commands(source) {
            let words = [vec!["eval".to_owned()], words_of(piece)].concat();
            programs::examine(&words)
                .1
                .into_iter()
                .for_each(|(name, access)| self.file(name, access, false));
            piece
                .split('>')
                .skip(1)
                .filter_map(|rest| words_of(rest).into_iter().next())
                .for_each(|name| self.file(&name, Access::Write, false));
            self.script.parts.push(Part {
                words,
                kind: CommandKind::Other,
                has_input: false,
            });
        }
    }

    /// Lets restrictions see the commands of PowerShell or `cmd` under their other names.
    pub(super) fn guess_aliases(&mut self, source: &str) {
        for piece in rough_commands(source) {
            let spellings = aliases::spellings(&words_of(piece));
            if let Some(words) = spellings.first() {
                for (name, access) in programs::examine(words).1 {
                    self.file(name, access, false);
                }
                if programs::changes_folder(words) {
                    self.change_folder(words);
                }
            }
            let parts = spellings.into_iter().map(|words| Part {
                words,
                kind: CommandKind::Other,
                has_input: false,
            });
            self.script.guessed_parts.extend(parts);
        }
    }

    /// A rule may spell a variable that the judged words have a guess for.
    pub(super) fn keep_spelling(&mut self, simple: &ast::SimpleCommand) {
        let arguments = simple
            .suffix
            .iter()
            .flat_map(|suffix| &suffix.0)
            .filter_map(|piece| match piece {
                Piece::Word(word) | Piece::AssignmentWord(_, word) => Some(word),
                _ => None,
            });
        let words = simple
            .word_or_name
            .iter()
            .chain(arguments)
            .map(|word| brush_parser::unquote_str(&word.value))
            .collect();
        self.script.guessed_parts.push(Part {
            words,
            kind: CommandKind::Other,
            has_input: false,
        });
    }

    /// Looks for the commands that `words` may run from a quoted word or from their input.
    pub(super) fn guess_commands(&mut self, words: &[String]) {
        let mut sources = programs::quoted_commands(words);
        if programs::take_arguments_from_input(words) {
            let input = self
                .printed
                .iter()
                .chain(self.inputs.iter().flatten())
                .flat_map(|text| text.split_whitespace());
            let words = words
                .iter()
                .cloned()
                .chain(input.map(str::to_owned))
                .collect();
            self.script.guessed_parts.push(Part {
                words,
                kind: CommandKind::Other,
                has_input: true,
            });
        }
        if programs::run_their_input(words) {
            sources.append(&mut self.printed);
            sources.extend(self.inputs.iter_mut().filter_map(Option::take));
        }
        self.printed.extend(programs::printed_texts(words));

        // Each is walked into a blank script, so that a wrong guess cannot make this one less literal.
        for source in sources {
            let blank = Script {
                folders: self.script.folders.clone(),
                ..Script::default()
            };
            let outer = std::mem::replace(&mut self.script, blank);
            self.source(&source);
            let guessed = std::mem::replace(&mut self.script, outer);
            self.script
                .guessed_parts
                .extend(guessed.parts.into_iter().chain(guessed.guessed_parts));
            self.script
                .files
                .extend(guessed.files.into_iter().map(|file| FileUse {
                    certain: false,
                    ..file
                }));
        }
    }
}

fn rough_commands(source: &str) -> impl Iterator<Item = &str> {
    source
        .split([';', '&', '|', '(', ')', '{', '}', '`', '\n'])
        .filter(|piece| !piece.trim().is_empty())
}

fn words_of(text: &str) -> Vec<String> {
    text.split(|c: char| c.is_whitespace() || "<>\"'$".contains(c))
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
