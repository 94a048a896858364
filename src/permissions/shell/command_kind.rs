//! How far a command is known only to read.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommandKind {
    /// Reads its operands and changes nothing.
    Reads,
    /// Reads a git repository's names and history, and the files that its arguments name.
    GitNames,
    /// Also shows the content of files that its arguments do not name.
    GitContent,
    /// Seems only to read, which its words do not prove.
    Searches,
    /// The same, and it may show any file that git has a copy of.
    GitAnyContent,
    Other,
}

impl CommandKind {
    pub fn is_proven(self) -> bool {
        matches!(self, Self::Reads | Self::GitNames | Self::GitContent)
    }
}
