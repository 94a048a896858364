//! A shell command, taken apart into every program that it runs and every file that it names.
//!
//! A script is `literal` only if it keeps to a short list of syntax: lists, pipelines, groups and redirects of
//! words that the shell will not expand. Anything else is still searched, so that deny rules see into it.

use std::path::PathBuf;

use super::command_kind::CommandKind;
use super::kinds;
use super::programs::Part;
use crate::permissions::path::Access;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Posix,
    PowerShell,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub parts: Vec<Part>,
    /// Commands that it may run from quoted or piped text. Only restrictions look at them.
    pub guessed_parts: Vec<Part>,
    pub files: Vec<FileUse>,
    /// Every folder that a part may run in.
    pub folders: Vec<PathBuf>,
    pub literal: bool,
    /// It uses a variable of the environment, or a place that its text does not tell.
    pub untraceable: bool,
}

#[derive(Clone, Debug)]
pub struct FileUse {
    pub path: PathBuf,
    pub access: Access,
    /// A redirect, or an operand of a command that only reads. Other files are guessed from the arguments.
    pub certain: bool,
}

impl Script {
    /// A habit from `cmd`. PowerShell's redirects are never certain, so this is about bash.
    pub fn redirects_to_nul(&self) -> bool {
        self.files.iter().any(|file| {
            file.certain
                && file.access == Access::Write
                && file
                    .path
                    .file_name()
                    .is_some_and(|name| name.eq_ignore_ascii_case("nul"))
        })
    }

    pub fn uses_git(&self) -> bool {
        self.parts.iter().any(kinds::uses_repository)
    }

    pub fn shows_git_content(&self) -> bool {
        self.parts.iter().any(|part| {
            matches!(
                part.kind,
                CommandKind::GitContent | CommandKind::GitAnyContent
            )
        })
    }

    /// Whether it is made of programs that read. Unlike [`Self::changes_nothing`], this is no proof.
    pub fn seems_to_read(&self) -> bool {
        !self.untraceable
            && self
                .parts
                .iter()
                .all(|part| part.kind != CommandKind::Other)
            && self.files.iter().all(|file| file.access == Access::Read)
    }

    pub fn changes_nothing(&self) -> bool {
        self.literal
            && self.parts.iter().all(|part| part.kind.is_proven())
            && self.files.iter().all(|file| file.access == Access::Read)
    }
}
