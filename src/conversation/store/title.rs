//! The name that the user gave a session. It has a file of its own, since a transcript's header is never rewritten.

use std::path::Path;

use super::Error;
use super::format::Header;
use crate::base::disk;

const FILE: &str = "title";

pub fn save(folder: &Path, title: &str) -> Result<(), Error> {
    if !folder.is_dir() {
        return Err(Error::Missing);
    }
    Ok(disk::write_private(&folder.join(FILE), title.as_bytes())?)
}

/// The header keeps the first prompt's words if there is no such name.
pub fn apply(folder: &Path, header: &mut Header) {
    if let Ok(Some(title)) = disk::read_text(&folder.join(FILE)) {
        header.title = title;
    }
}
