//! The index in the store, so that a command can be undone after a kill.
//!
//! Each folder is a listing that names those of its subfolders. A change rewrites only the listings above it, and
//! sessions in one workspace share them.

use std::ffi::OsString;

use prost::Message;

use super::tree::{Content, Entry, Folder, Leaf, Node};
use crate::base::stored_path::StoredPath;
use crate::base::text::Digest;
use crate::conversation::store::{Batch, ContentError, Contents, Kept};
use crate::conversation::transcript::Form;

#[derive(Message)]
struct Listing {
    #[prost(message, repeated, tag = 1)]
    rows: Vec<Row>,
}

#[derive(Message)]
struct Row {
    /// As JSON, which can spell any name.
    #[prost(bytes, tag = 1)]
    name: Vec<u8>,
    #[prost(enumeration = "RowKind", tag = 2)]
    kind: i32,
    #[prost(uint32, optional, tag = 3)]
    mode: Option<u32>,
    /// Of the content or the listing. Empty for a file that is not kept.
    #[prost(bytes, tag = 4)]
    digest: Vec<u8>,
    #[prost(bytes, tag = 5)]
    blob: Vec<u8>,
    #[prost(uint32, tag = 6)]
    repository: u32,
    /// Only for a file that is not kept, which is known by nothing else.
    #[prost(fixed64, tag = 7)]
    stamp: u64,
    #[prost(uint32, tag = 8)]
    identity: u32,
}

#[derive(Clone, Copy, Debug, prost::Enumeration)]
enum RowKind {
    File = 0,
    Link = 1,
    Folder = 2,
    LeftOut = 3,
}

/// Keeps the listings that have changed, and returns the digest of this folder's.
pub fn save(folder: &mut Folder, batch: &mut Batch) -> Result<Digest, ContentError> {
    for entry in &mut folder.entries {
        if let Node::Folder(inner) = &mut entry.node {
            let was = inner.saved.clone();
            if was != Some(save(inner, batch)?) {
                folder.saved = None;
            }
        }
    }
    if let Some(digest) = &folder.saved {
        return Ok(digest.clone());
    }
    let bytes = Listing {
        rows: folder.entries.iter().filter_map(row).collect(),
    }
    .encode_to_vec();
    let digest = Digest::of(&bytes);
    batch.add(digest.clone(), Kept::Bytes(bytes))?;
    Ok(folder.saved.insert(digest).clone())
}

fn row(entry: &Entry) -> Option<Row> {
    let name = serde_json::to_vec(&StoredPath((*entry.name).into())).ok()?;
    let mut row = Row {
        name,
        ..Row::default()
    };
    match &entry.node {
        Node::Absent => return None,
        Node::LeftOut => row.set_kind(RowKind::LeftOut),
        Node::Folder(folder) => {
            row.set_kind(RowKind::Folder);
            row.mode = folder.mode.map(u32::from);
            row.digest = folder.saved.as_ref()?.to_bytes().into();
        }
        Node::Leaf(leaf) => {
            row.set_kind(if leaf.form == Form::Link {
                RowKind::Link
            } else {
                RowKind::File
            });
            row.mode = leaf.mode.map(u32::from);
            row.identity = leaf.identity;
            match leaf.content {
                Content::Unread { .. } | Content::NotKept => row.stamp = leaf.stamp,
                Content::Stored(digest) => row.digest = digest.into(),
                Content::InGit {
                    digest,
                    blob,
                    repository,
                } => {
                    (row.digest, row.blob, row.repository) =
                        (digest.into(), blob.into(), repository.into());
                }
            }
        }
    }
    Some(row)
}

/// No stamp of what is loaded is trusted, so the next scan reads every file.
pub fn load(digest: &Digest, contents: &Contents) -> Result<Folder, ContentError> {
    let Kept::Bytes(bytes) = contents.get(digest)? else {
        return Err(ContentError::Gone);
    };
    let mut folder = Folder::default();
    for row in Listing::decode(&bytes[..])
        .map_err(|_| ContentError::Gone)?
        .rows
    {
        let StoredPath(name) = serde_json::from_slice(&row.name).map_err(|_| ContentError::Gone)?;
        let mode = row.mode.map(|mode| mode as u16);
        let content = match (row.digest[..].try_into(), row.blob[..].try_into()) {
            (Ok(digest), Ok(blob)) => Content::InGit {
                digest,
                blob,
                repository: row.repository as u16,
            },
            (Ok(digest), Err(_)) => Content::Stored(digest),
            (Err(_), _) => Content::NotKept,
        };
        let leaf = |form| {
            Node::Leaf(Leaf {
                form,
                mode,
                stamp: row.stamp,
                identity: row.identity,
                is_settled: false,
                content,
            })
        };
        let node = match row.kind() {
            RowKind::File => leaf(Form::File),
            RowKind::Link => leaf(Form::Link),
            RowKind::LeftOut => Node::LeftOut,
            RowKind::Folder => {
                let inner = load(&content.digest().ok_or(ContentError::Gone)?, contents)?;
                Node::Folder(Box::new(Folder { mode, ..inner }))
            }
        };
        folder.entries.push(Entry {
            name: OsString::from(name).into(),
            node,
        });
    }
    Ok(folder)
}
