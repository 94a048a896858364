//! The lines of a session file: a header, then one entry each. A large entry lies in a file of its own.

use std::collections::HashMap;
use std::io::{BufRead, Seek, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::mirror::Mirror;
use super::{Error, schema};
use crate::base::text::Digest;
use crate::base::{disk, secrets};
use crate::conversation::transcript::Entry;

pub const TRANSCRIPT: &str = "transcript.jsonl";
pub const VERSION: u32 = 2;
const MAX_LINE: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub(super) format: u32,
    #[serde(with = "crate::base::stored_path")]
    pub cwd: PathBuf,
    #[serde(with = "crate::base::stored_path::list")]
    pub additional_directories: Vec<PathBuf>,
    pub title: String,
    /// The one that was checked out when the session began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Header {
    pub fn new(cwd: PathBuf, additional_directories: Vec<PathBuf>) -> Self {
        Self {
            format: VERSION,
            cwd,
            additional_directories,
            title: String::new(),
            commit: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Pointer {
    blob: String,
}

pub fn line(value: &impl Serialize) -> io::Result<String> {
    let mut line = serde_json::to_string(value)?;
    secrets::scrub_in_place(&mut line);
    line.push('\n');
    Ok(line)
}

/// The line for `entry`. A blob is written here, before the line that points to it.
pub fn encode(folder: &Path, entry: &Entry) -> io::Result<String> {
    let whole = line(&schema::Entry::of(entry))?;
    if whole.len() <= MAX_LINE {
        return Ok(whole);
    }
    let blob = format!("{}.json", Digest::of(&whole).as_str());
    disk::write_private(&folder.join("blobs").join(&blob), whole.as_bytes())?;
    line(&Pointer { blob })
}

fn read_blob(folder: &Path, pointer: &[u8]) -> io::Result<Vec<u8>> {
    let Pointer { blob } = serde_json::from_slice(pointer)?;
    let name = Path::new(&blob).file_name().unwrap_or_default();
    let path = folder.join("blobs").join(name);
    fs::read(&path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

fn decode(folder: &Path, number: usize, line: &[u8]) -> Result<Entry, Error> {
    let blob;
    let json = if line.starts_with(b"{\"blob\"") {
        blob = read_blob(folder, line).map_err(|error| damaged(folder, number, error))?;
        &blob
    } else {
        line
    };
    match serde_json::from_slice::<schema::Entry>(json) {
        Ok(entry) => Ok(entry.into_runtime()),
        Err(error) => match unknown_kind(json) {
            Some(kind) => Err(Error::NewerEntry(kind)),
            None => Err(damaged(folder, number, error)),
        },
    }
}

/// The key of a line that has the form of an entry, if this release has no such entry.
fn unknown_kind(json: &[u8]) -> Option<String> {
    let object: HashMap<String, IgnoredAny> = serde_json::from_slice(json).ok()?;
    if object.len() != 1 {
        return None;
    }
    object
        .into_keys()
        .find(|key| !schema::Entry::VARIANTS.contains(&key.as_str()))
}

fn damaged(folder: &Path, line: usize, cause: impl ToString) -> Error {
    Error::Damaged {
        path: folder.join(TRANSCRIPT),
        line,
        cause: cause.to_string(),
    }
}

pub struct Parsed {
    pub header: Header,
    pub entries: Vec<Entry>,
    /// Where the whole lines end. Anything after that was torn by a crash.
    pub length: u64,
}

pub fn parse(folder: &Path, bytes: &[u8]) -> Result<Parsed, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let length = memchr::memrchr(b'\n', bytes).ok_or(Error::Missing)? + 1;
    let mut start = 0;
    let mut lines = memchr::memchr_iter(b'\n', bytes).map(|end| {
        let line = &bytes[start..end];
        start = end + 1;
        line
    });

    let first = lines.next().unwrap_or_default();
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first);
    let Versioned { format } =
        serde_json::from_slice(first).map_err(|error| damaged(folder, 1, error))?;
    if format > VERSION {
        return Err(Error::Newer(format));
    }
    let header = serde_json::from_slice(first).map_err(|error| damaged(folder, 1, error))?;

    let mut entries = Vec::new();
    for (line, number) in lines.zip(2..) {
        if !line.trim_ascii().is_empty() {
            entries.push(decode(folder, number, line)?);
        }
    }
    Ok(Parsed {
        header,
        entries,
        length: length as u64,
    })
}

/// Raises the format in a file's header, before the first entry that an older release could misread. Every older
/// entry stays valid, so one digit is all that changes, and a kill cannot tear that.
pub fn raise_version(file: &mut fs::File) -> io::Result<()> {
    const KEY: &[u8] = b"\"format\"";

    let mut header = Vec::new();
    file.rewind()?;
    io::BufReader::new(&*file).read_until(b'\n', &mut header)?;
    let key = memchr::memmem::find(&header, KEY).ok_or(io::ErrorKind::InvalidData)?;
    let digit = header[key..]
        .iter()
        .position(u8::is_ascii_digit)
        .ok_or(io::ErrorKind::InvalidData)?;
    file.seek(io::SeekFrom::Start((key + digit) as u64))?;
    write!(file, "{VERSION}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../../tests/fixtures/format-1.jsonl");

    #[test]
    fn entries_are_written_as_they_were_read() {
        let json = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap();
        let entries = parse(Path::new(""), FORMAT_1.as_bytes()).unwrap().entries;
        for (entry, line) in entries.iter().zip(FORMAT_1.lines().skip(1)) {
            let mut expected = json(line);
            if let Some(outcome) = expected.pointer_mut("/finished/outcome") {
                outcome.as_object_mut().unwrap().remove("seen");
            }
            assert_eq!(json(&encode(Path::new(""), entry).unwrap()), expected);
        }
    }

    #[test]
    fn an_unknown_entry_is_newer_and_a_broken_one_is_damage() {
        let error = |line| parse(Path::new(""), format!("{FORMAT_1}{line}\n").as_bytes()).err();
        assert!(
            matches!(error(r#"{"future":{}}"#), Some(Error::NewerEntry(kind)) if kind == "future")
        );
        assert!(matches!(
            error(r#"{"note":7}"#),
            Some(Error::Damaged { .. })
        ));
    }

    #[test]
    fn every_byte_prefix_holds_exactly_its_whole_lines() {
        let fixture = FORMAT_1.as_bytes();
        let all = parse(Path::new(""), fixture).unwrap().entries;
        for end in 0..fixture.len() {
            let lines = memchr::memchr_iter(b'\n', &fixture[..end]).count();
            let entries = parse(Path::new(""), &fixture[..end])
                .ok()
                .map(|contents| contents.entries);
            assert_eq!(
                entries.as_deref(),
                lines.checked_sub(1).map(|count| &all[..count])
            );
        }
    }
}
