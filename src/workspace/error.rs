//! Why a file cannot be read or changed.

use std::io;

use super::locks;
use crate::base::disk;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is a folder")]
    Folder,
    #[error("it is a pipe, socket or device, not a file")]
    Special,
    #[error("it is larger than 128 MiB; use a command for it")]
    TooLarge,
    #[error(transparent)]
    Write(#[from] disk::WriteError),
    #[error(transparent)]
    Busy(#[from] locks::Busy),
    #[error(
        "the editor has not confirmed an earlier save of it, which may yet land; ask the user to check the editor"
    )]
    SavePending,
    #[error(
        "it has unsaved changes in the editor and has also changed on disk; ask the user to save or revert it"
    )]
    Conflict,
    #[error("the editor did not save it: {0}")]
    Editor(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}
