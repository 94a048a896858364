//! The lines of a session file: a header, then one entry each. A large entry lies in a file of its own.

use std::io::{BufRead, Seek, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Error, TRANSCRIPT};
use crate::base::text::Digest;
use crate::base::{disk, secrets};
use crate::conversation::transcript::Entry;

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
}

impl Header {
    pub fn new(cwd: PathBuf, additional_directories: Vec<PathBuf>) -> Self {
        Self {
            format: VERSION,
            cwd,
            additional_directories,
            title: String::new(),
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
    let whole = line(entry)?;
    if whole.len() <= MAX_LINE {
        return Ok(whole);
    }
    let blob = format!("{}.json", Digest::of(&whole).as_str());
    disk::write_private(&folder.join("blobs").join(&blob), whole.as_bytes())?;
    line(&Pointer { blob })
}

fn decode(folder: &Path, line: &[u8]) -> io::Result<Entry> {
    if !line.starts_with(b"{\"blob\"") {
        return Ok(serde_json::from_slice(line)?);
    }
    let Pointer { blob } = serde_json::from_slice(line)?;
    let path = folder
        .join("blobs")
        .join(Path::new(&blob).file_name().unwrap_or_default());
    let bytes = fs::read(&path)
        .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
    Ok(serde_json::from_slice(&bytes)?)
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
    let damaged = |line: usize, cause: io::Error| Error::Damaged {
        path: folder.join(TRANSCRIPT),
        line,
        cause: cause.to_string(),
    };
    let mut length = 0;
    let mut lines = memchr::memchr_iter(b'\n', bytes)
        .map(|end| &bytes[std::mem::replace(&mut length, end + 1)..end]);
    let first = lines.next().ok_or(Error::Missing)?;
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first);
    let Versioned { format } =
        serde_json::from_slice(first).map_err(|error| damaged(1, error.into()))?;
    if format > VERSION {
        return Err(Error::Newer(format));
    }
    let header = serde_json::from_slice(first).map_err(|error| damaged(1, error.into()))?;
    let numbered = lines
        .zip(2..)
        .filter(|(line, _)| !line.trim_ascii().is_empty());
    let entries =
        numbered.map(|(line, number)| decode(folder, line).map_err(|error| damaged(number, error)));
    let mut entries: Vec<_> = entries.collect::<Result<_, _>>()?;
    entries.iter_mut().for_each(recover_job_id);
    Ok(Parsed {
        header,
        entries,
        length: length as u64,
    })
}

/// Format 1 has a job's id only in the text for the model.
fn recover_job_id(entry: &mut Entry) {
    if let Entry::Finished { outcome, .. } = entry
        && outcome.effects.job.is_none()
        && let Some(start) = outcome
            .text
            .strip_suffix(". You will be told when it ends.]")
        && let Some(Ok(id)) = start.rsplit(' ').next().map(str::parse)
    {
        std::sync::Arc::make_mut(outcome).effects.job = Some(id);
    }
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

    #[test]
    fn every_byte_prefix_holds_exactly_its_whole_lines() {
        let fixture = include_bytes!("../../../tests/fixtures/format-1.jsonl");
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
