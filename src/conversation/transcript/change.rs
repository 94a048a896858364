//! A change to one file, link or folder. The transcript names the contents, and the store beside it holds the earlier one.

use std::path::PathBuf;

use crate::base::text::Digest;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: PathBuf,
    /// A path that turns into another form has two changes: one deletes, and one makes.
    pub form: Form,
    /// What the change left. `None` if it deleted the file.
    pub after: Option<Digest>,
    /// `None` if it made the file.
    pub before: Option<Earlier>,
    /// The permission bits that the file had.
    pub mode: Option<u32>,
    /// `None` also where the change did not touch them.
    pub mode_after: Option<u32>,
}

/// A link's content is where it leads, and a folder's is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    #[default]
    File,
    Link,
    Folder,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Earlier {
    Stored(Digest),
    /// Only in sessions that began in format 1.
    Splice(Splice),
}

/// The old content: the new one's first `head` bytes, then `middle`, then its last `tail` bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Splice {
    pub head: usize,
    pub middle: Vec<u8>,
    pub tail: usize,
}

/// How many bytes two contents share at their start, and how many more at their end.
pub fn common_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    const BLOCK: usize = 1024;
    let blocks = old
        .chunks_exact(BLOCK)
        .zip(new.chunks_exact(BLOCK))
        .take_while(|(a, b)| a == b)
        .count()
        * BLOCK;
    let head = blocks
        + old[blocks..]
            .iter()
            .zip(&new[blocks..])
            .take_while(|(a, b)| a == b)
            .count();
    let (old, new) = (&old[head..], &new[head..]);
    let blocks = old
        .rchunks_exact(BLOCK)
        .zip(new.rchunks_exact(BLOCK))
        .take_while(|(a, b)| a == b)
        .count()
        * BLOCK;
    let rest = old[..old.len() - blocks]
        .iter()
        .rev()
        .zip(new[..new.len() - blocks].iter().rev());
    (head, blocks + rest.take_while(|(a, b)| a == b).count())
}

impl Change {
    /// Each side is the folder's mode, or `None` where there was no folder.
    pub fn of_folder(
        path: &std::path::Path,
        before: Option<Option<u32>>,
        after: Option<Option<u32>>,
    ) -> Self {
        Self {
            path: path.to_owned(),
            form: Form::Folder,
            before: before.map(|_| Earlier::Stored(Digest::of(""))),
            after: after.map(|_| Digest::of("")),
            mode: before.flatten(),
            mode_after: after.flatten(),
        }
    }

    pub fn is_nothing(&self) -> bool {
        self.started_from(self.after.as_ref())
            && (self.mode_after.is_none() || self.mode_after == self.mode)
    }

    /// Whether a file with the content `now` is as it was before the change.
    pub fn started_from(&self, now: Option<&Digest>) -> bool {
        match &self.before {
            None => now.is_none(),
            Some(Earlier::Stored(before)) => now == Some(before),
            Some(Earlier::Splice(_)) => false,
        }
    }
}

impl Splice {
    pub fn apply(&self, new: &[u8]) -> Option<Vec<u8>> {
        let end = new.len().checked_sub(self.tail)?;
        Some([new.get(..self.head)?, &self.middle, &new[end..]].concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn common_ends_are_shared_and_do_not_overlap(shared in 0..3000usize, old in "[ab]{0,9}", new in "[ab]{0,9}") {
            let pad = |middle: &str| format!("{0}{middle}{0}", "a".repeat(shared)).into_bytes();
            let (old, new) = (pad(&old), pad(&new));
            let (head, tail) = common_ends(&old, &new);
            let splice = Splice { head, middle: old[head..old.len() - tail].to_vec(), tail };
            prop_assert!(head + tail <= new.len() && head + tail >= 2 * shared);
            prop_assert_eq!(splice.apply(&new), Some(old));
        }
    }
}
