//! The workspace as the last scan found it. There is one entry for each file, so these types are kept small.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::stored_path::StoredPath;
use crate::base::text::Digest;
use crate::conversation::transcript::Form;

#[derive(Default)]
pub struct Folder {
    pub mode: Option<u16>,
    /// Sorted by name.
    pub entries: Vec<Entry>,
    /// Its stamp when its names were read, if the same stamp means the same names.
    pub listed: Option<u64>,
    /// It holds a `.git`.
    pub is_repository: bool,
    /// Its listing in the store, while that is up to date.
    pub saved: Option<Digest>,
}

pub struct Entry {
    pub name: Box<OsStr>,
    pub node: Node,
}

pub enum Node {
    /// Only while its folder is scanned.
    Absent,
    Leaf(Leaf),
    Folder(Box<Folder>),
    /// A folder that is not followed.
    LeftOut,
}

/// A file or a link.
pub struct Leaf {
    pub form: Form,
    pub mode: Option<u16>,
    pub stamp: u64,
    pub identity: u32,
    /// The same stamp means the same content.
    pub is_settled: bool,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Unread {
        size: u32,
    },
    /// Too large, or not readable.
    NotKept,
    Stored([u8; 16]),
    /// `repository` is a place in the index's list of them.
    InGit {
        digest: [u8; 16],
        blob: [u8; 20],
        repository: u16,
    },
}

impl Content {
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Stored(digest) | Self::InGit { digest, .. } => Some(Digest::from_bytes(digest)),
            Self::Unread { .. } | Self::NotKept => None,
        }
    }
}

impl Folder {
    pub fn folders(&self) -> impl Iterator<Item = (&OsStr, &Self)> {
        self.entries.iter().filter_map(|entry| match &entry.node {
            Node::Folder(folder) => Some((&*entry.name, &**folder)),
            _ => None,
        })
    }

    pub fn find(&self, name: &OsStr) -> Option<&Node> {
        let at = self
            .entries
            .binary_search_by(|entry| (*entry.name).cmp(name))
            .ok()?;
        Some(&self.entries[at].node)
    }

    /// Adds the files at any depth below `path` that have one of `digests`.
    pub fn files_holding(
        &self,
        path: &Path,
        digests: &std::collections::HashSet<[u8; 16]>,
        found: &mut Vec<(PathBuf, Digest)>,
    ) {
        for Entry { name, node } in &self.entries {
            match node {
                Node::Folder(inner) => inner.files_holding(&path.join(&**name), digests, found),
                Node::Leaf(Leaf {
                    content: Content::Stored(digest) | Content::InGit { digest, .. },
                    ..
                }) if digests.contains(digest) => {
                    found.push((path.join(&**name), Digest::from_bytes(digest)))
                }
                _ => {}
            }
        }
    }

    /// The bytes at any depth that are yet to be read.
    pub fn unread_size(&self) -> u64 {
        let size = |entry: &Entry| match &entry.node {
            Node::Leaf(Leaf {
                content: Content::Unread { size },
                ..
            }) => u64::from(*size),
            Node::Folder(folder) => folder.unread_size(),
            _ => 0,
        };
        self.entries.iter().map(size).sum()
    }
}

/// What stands for a link's content: where it leads.
pub fn link_content(path: &Path) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&StoredPath(path.read_link()?))?)
}

pub fn link_target(content: &[u8]) -> io::Result<PathBuf> {
    Ok(serde_json::from_slice::<StoredPath>(content)?.0)
}
