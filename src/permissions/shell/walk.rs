//! Makes a [`Script`] from the syntax tree of a command.

mod expansion;
mod guesses;

use std::path::{Path, PathBuf};

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Piece, IoFileRedirectKind, IoFileRedirectTarget,
};

use super::budget::{self, Budget};
use super::command_kind::CommandKind;
use super::git::GitCall;
use super::programs::{self, Part};
use super::script::{FileUse, Script, Syntax};
use super::variables::Variables;
use super::{aliases, kinds, wrappers};
use crate::base::paths;
use crate::permissions::path::Access;

const MAX_NESTED_SCRIPTS: usize = 6;
const MAX_FOLDERS: usize = 16;
/// These lead somewhere else for the command than for the agent that judges it.
const PER_PROCESS_FOLDERS: [&str; 3] = ["/proc/self", "/proc/thread-self", "/dev/fd"];
const HARMLESS_FILES: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];

impl Script {
    /// Takes a bounded number of steps, but enough of them that it belongs off the runtime's thread.
    pub fn parse(command: &str, syntax: Syntax, cwd: &Path, home: &Path) -> Self {
        let start = || Walk {
            script: Self {
                folders: vec![cwd.to_owned()],
                literal: true,
                ..Self::default()
            },
            budget: Budget::for_command(command),
            home: home.to_owned(),
            variables: Variables::new(home),
            depth: 0,
            inputs: Vec::new(),
            printed: Vec::new(),
            pipelines: 0,
        };
        let parsed = match syntax {
            Syntax::Posix => budget::on_deep_stack(|| {
                let mut walk = start();
                walk.source(command);
                walk
            }),
            Syntax::PowerShell => None,
        };
        let mut walk = parsed.unwrap_or_else(|| {
            let mut walk = start();
            walk.unparsed(command);
            if syntax == Syntax::PowerShell {
                walk.guess_aliases(command);
            }
            walk
        });
        walk.script.files.push(FileUse {
            path: cwd.to_owned(),
            access: Access::Read,
            certain: true,
        });
        walk.script
    }
}

/// Builds a [`Script`] while it visits the syntax tree.
struct Walk {
    script: Script,
    budget: Budget,
    home: PathBuf,
    variables: Variables,
    depth: usize,
    /// What feeds the command in hand, with its text where that is known.
    inputs: Vec<Option<String>>,
    /// Text that the outermost pipeline in hand has spelled out so far, which a later command in it may run.
    printed: Vec<String>,
    /// How many pipelines the command in hand is inside.
    pipelines: usize,
}

impl Walk {
    fn source(&mut self, source: &str) {
        if source.contains(|c: char| {
            c != '\n' && c != '\t' && c != ' ' && (c.is_control() || c.is_whitespace())
        }) {
            self.script.literal = false;
        }
        if self.depth < MAX_NESTED_SCRIPTS
            && let Some(program) = self.budget.parse_program(source)
        {
            self.depth += 1;
            for list in &program.complete_commands {
                self.list(list);
            }
            self.depth -= 1;
        } else {
            self.unparsed(source);
        }
    }

    fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            let rest = chain
                .additional
                .iter()
                .map(|(ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline))| pipeline);
            for pipeline in [&chain.first].into_iter().chain(rest) {
                self.pipeline(pipeline);
            }
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        self.pipelines += 1;
        for (position, command) in pipeline.seq.iter().enumerate() {
            let outer = self.inputs.len();
            if position > 0 {
                // The pipe feeds it, with text that is not known.
                self.inputs.push(None);
            }
            self.command(command);
            self.printed.extend(self.inputs.drain(outer..).flatten());
        }
        self.pipelines -= 1;
        if self.pipelines == 0 {
            self.printed.clear();
        }
    }

    fn command(&mut self, command: &ast::Command) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                redirects
                    .iter()
                    .flat_map(|list| &list.0)
                    .for_each(|redirect| self.redirect(redirect));
                self.compound(compound);
            }
            ast::Command::Function(_) | ast::Command::ExtendedTest(..) => {
                self.unparsed(&command.to_string())
            }
        }
    }

    fn compound(&mut self, compound: &ast::CompoundCommand) {
        use ast::CompoundCommand as C;
        let lists = match compound {
            C::BraceGroup(group) => return self.list(&group.list),
            C::Subshell(subshell) => return self.list(&subshell.list),
            C::ForClause(clause) => {
                let values: Vec<_> = clause
                    .values
                    .iter()
                    .flatten()
                    .map(|value| self.word(value))
                    .collect();
                self.variables.set(
                    &clause.variable_name,
                    values.first().map_or("", String::as_str),
                );
                values
                    .iter()
                    .for_each(|value| self.file(value, Access::Read, false));
                vec![&clause.body.list]
            }
            C::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .collect()
            }
            C::WhileClause(clause) | C::UntilClause(clause) => vec![&clause.0, &clause.1.list],
            other => return self.unparsed(&other.to_string()),
        };
        self.script.literal = false;
        lists.into_iter().for_each(|list| self.list(list));
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) {
        let mut words = Vec::new();
        let was_literal = std::mem::replace(&mut self.script.literal, true);
        simple
            .prefix
            .iter()
            .flat_map(|prefix| &prefix.0)
            .for_each(|piece| self.piece(piece, &mut words));
        words.extend(simple.word_or_name.as_ref().map(|name| self.word(name)));
        simple
            .suffix
            .iter()
            .flat_map(|suffix| &suffix.0)
            .for_each(|piece| self.piece(piece, &mut words));
        let expands = !self.script.literal && !prints_exit_status(simple);
        self.script.literal = was_literal && !expands;
        if words.is_empty() {
            return;
        }
        let (kind, files) = programs::examine(&words);
        if let Some(folder) = GitCall::of(wrappers::unwrapped(&words)).and_then(|call| call.folder)
            && folder != "."
        {
            self.file(folder, Access::Read, true);
            self.change_folder(&["cd".to_owned(), folder.to_owned()]);
        }
        files
            .into_iter()
            .for_each(|(name, access)| self.file(name, access, kind.is_proven()));
        kinds::message_files(&words)
            .into_iter()
            .for_each(|name| self.file(name, Access::Read, true));
        if expands {
            self.keep_spelling(simple);
        }
        // What the shell puts in may be any option.
        let kind = match kind {
            CommandKind::GitNames | CommandKind::GitContent if expands => {
                CommandKind::GitAnyContent
            }
            kind => kind,
        };
        self.note_variables(&words);
        let mut inner = programs::inner_scripts(&words);
        if programs::start_a_shell(&words) {
            inner.extend(self.inputs.iter_mut().filter_map(Option::take));
        }
        inner.iter().for_each(|inner| self.source(inner));
        self.guess_commands(&words);
        let unwrapped = wrappers::unwrapped(&words);
        if aliases::start_a_windows_shell(unwrapped) {
            self.guess_aliases(&unwrapped.join(" "));
        }
        if programs::changes_folder(&words) {
            self.change_folder(&words);
        }
        self.script.parts.push(Part {
            words,
            kind,
            has_input: !self.inputs.is_empty(),
        });
    }

    fn note_variables(&mut self, words: &[String]) {
        match programs::without_assignments(words) {
            [] => words
                .iter()
                .filter_map(|word| wrappers::assignment(word))
                .for_each(|(name, value)| self.variables.set(name, value)),
            [read, names @ ..] if read == "read" => {
                names.iter().for_each(|name| self.variables.set(name, ""))
            }
            _ => {}
        }
    }

    /// A `cd` may fail or sit in a subshell, so later files are looked for in the old folders and the new.
    fn change_folder(&mut self, words: &[String]) {
        match words {
            [cd, target] if cd == "cd" && target == "." => {}
            [cd, target]
                if cd == "cd"
                    && !target.starts_with('-')
                    && self.script.folders.len() < MAX_FOLDERS =>
            {
                // The shell takes `..` by spelling, and the system by where links lead.
                self.script.literal &= !target.contains("..");
                let targets: Vec<_> = self
                    .script
                    .folders
                    .iter()
                    .map(|folder| folder.join(paths::native(target)))
                    .collect();
                self.script.folders.extend(targets);
            }
            _ => self.lose_track(),
        }
    }

    fn lose_track(&mut self) {
        self.script.literal = false;
        self.script.untraceable = true;
    }

    fn piece(&mut self, piece: &Piece, words: &mut Vec<String>) {
        match piece {
            Piece::IoRedirect(redirect) => self.redirect(redirect),
            Piece::Word(word) => words.push(self.word(word)),
            Piece::AssignmentWord(_, word) => {
                let text = self.word(word);
                let with_home = format!("={}/", self.home.display());
                words.push(if self.script.literal {
                    text
                } else {
                    text.replacen("=~/", &with_home, 1)
                });
            }
            Piece::ProcessSubstitution(_, subshell) => self.substitution(subshell),
        }
    }

    fn substitution(&mut self, subshell: &ast::SubshellCommand) {
        self.script.literal = false;
        self.list(&subshell.list);
    }

    fn redirect(&mut self, redirect: &ast::IoRedirect) {
        use IoFileRedirectTarget as Target;
        self.inputs.extend(match redirect {
            ast::IoRedirect::HereDocument(_, ast::IoHereDocument { doc: text, .. }) => {
                Some(Some(text.value.clone()))
            }
            ast::IoRedirect::HereString(_, text) => {
                Some(Some(brush_parser::unquote_str(&text.value)))
            }
            ast::IoRedirect::File(
                _,
                IoFileRedirectKind::Read | IoFileRedirectKind::ReadAndWrite,
                _,
            ) => Some(None),
            _ => None,
        });
        let (target, access) = match redirect {
            ast::IoRedirect::File(_, _, Target::Fd(_)) => return,
            ast::IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                return self.substitution(subshell);
            }
            ast::IoRedirect::File(_, _, Target::Duplicate(target))
                if target.value == "-" || target.value.parse::<u8>().is_ok() =>
            {
                return;
            }
            ast::IoRedirect::File(_, IoFileRedirectKind::Read, Target::Filename(target)) => {
                (target, Access::Read)
            }
            ast::IoRedirect::File(_, _, Target::Filename(target) | Target::Duplicate(target))
            | ast::IoRedirect::OutputAndError(target, _) => (target, Access::Write),
            ast::IoRedirect::HereString(_, text) => return drop(self.word(text)),
            ast::IoRedirect::HereDocument(_, here) => {
                if here.requires_expansion && here.doc.value.contains(['$', '`', '\\']) {
                    self.unparsed(&here.doc.value);
                }
                return;
            }
        };
        let name = self.word(target);
        // Bash opens a socket for these.
        if name.starts_with("/dev/tcp") || name.starts_with("/dev/udp") {
            self.lose_track();
        }
        self.file(&name, access, true);
    }

    fn file(&mut self, name: &str, access: Access, certain: bool) {
        if HARMLESS_FILES.contains(&name) {
            return;
        }
        for folder in &self.script.folders {
            let path = folder.join(paths::native(name));
            let tidy = paths::tidy(&path);
            if PER_PROCESS_FOLDERS
                .iter()
                .any(|own| path.starts_with(own) || tidy.starts_with(own))
            {
                self.script.literal = false;
                self.script.untraceable = true;
            }
            self.script.files.push(FileUse {
                path,
                access,
                certain,
            });
        }
    }
}

/// Whether this is an `echo` of plain text and `$?`.
fn prints_exit_status(simple: &ast::SimpleCommand) -> bool {
    let is_plain = |piece: &Piece| {
        matches!(piece, Piece::Word(word) | Piece::AssignmentWord(_, word)
            if word.value.replace("$?", "").chars().all(|c| c.is_ascii_alphanumeric() || " \"=:-_".contains(c)))
    };
    simple.prefix.is_none()
        && simple
            .word_or_name
            .as_ref()
            .is_some_and(|name| name.value == "echo")
        && simple
            .suffix
            .iter()
            .flat_map(|suffix| &suffix.0)
            .all(is_plain)
}
