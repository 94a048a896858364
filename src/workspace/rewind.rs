//! Works out what one path held before some changes, from what it holds now.

use super::checkpoints::Versions;
use crate::base::text::Digest;
use crate::conversation::store::ContentError;
use crate::conversation::transcript::{Change, Earlier, Form};

#[derive(Debug, thiserror::Error)]
pub enum NotReverted {
    #[error("it has changed since")]
    ChangedSince,
    #[error("it holds other files")]
    HoldsOtherFiles,
    #[error("{0}")]
    ContentGone(ContentError),
    /// Another try may work.
    #[error("{0}")]
    Failed(String),
}

impl From<std::io::Error> for NotReverted {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<ContentError> for NotReverted {
    fn from(error: ContentError) -> Self {
        match error {
            ContentError::Gone | ContentError::GoneFromGit => Self::ContentGone(error),
            _ => Self::Failed(error.to_string()),
        }
    }
}

pub struct Rewound {
    /// What the changes had left.
    pub from: Option<Digest>,
    pub from_mode: Option<u32>,
    /// `None` where there was nothing.
    pub content: Option<Vec<u8>>,
    pub mode: Option<u32>,
    /// No save of the user's stood in the way.
    pub is_whole: bool,
}

/// Follows `changes` back from the newest. One that did not lead to the version at hand is passed over: it never
/// landed, is listed twice, or came before a save of the user's.
pub fn rewind(
    changes: &[Change],
    now: Option<Vec<u8>>,
    now_mode: Option<u32>,
    versions: &Versions,
) -> Result<Rewound, NotReverted> {
    let (Some(first), Some(last)) = (changes.first(), changes.last()) else {
        return Err(NotReverted::ChangedSince);
    };
    let read = |digest| match first.form {
        Form::Folder => Ok(Vec::new()),
        Form::File | Form::Link => versions.get(digest),
    };
    let from = now.as_ref().map(Digest::of);
    let (mut content, mut version, mut mode) = (now, from.clone(), now_mode);
    // Of the contents that are stored whole, only the oldest is read.
    let mut unread = None;
    let (mut followed, mut is_whole) = (std::collections::HashSet::new(), true);
    for change in changes.iter().rev() {
        if version != change.after {
            is_whole &= followed.contains(&change.after);
            continue;
        }
        followed.insert(&change.after);
        if mode.is_none() || mode == change.mode_after {
            mode = change.mode;
        }
        match &change.before {
            None => (content, unread, version, mode) = (None, None, None, None),
            Some(Earlier::Stored(digest)) => {
                (unread, version) = (Some(digest), Some(digest.clone()))
            }
            Some(Earlier::Splice(splice)) => {
                if let Some(digest) = unread.take() {
                    content = Some(read(digest)?);
                }
                content = Some(
                    splice
                        .apply(&content.unwrap_or_default())
                        .ok_or(NotReverted::ChangedSince)?,
                );
                version = content.as_ref().map(Digest::of);
            }
        }
    }

    if followed.is_empty() {
        // An earlier try, or a hard link to it, may have put it back already.
        if !first.started_from(version.as_ref()) {
            return Err(NotReverted::ChangedSince);
        }
        if mode == last.mode_after {
            mode = first.mode;
        }
        return Ok(Rewound {
            from: last.after.clone(),
            from_mode: last.mode_after,
            content,
            mode,
            is_whole: true,
        });
    }
    if let Some(digest) =
        unread.filter(|digest| Some(*digest) != from.as_ref() || content.is_none())
    {
        content = Some(read(digest)?);
    }
    is_whole |= first.started_from(version.as_ref());
    Ok(Rewound {
        from,
        from_mode: now_mode,
        content,
        mode,
        is_whole,
    })
}
