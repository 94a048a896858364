//! Searches one file after another. Most of the time goes to system calls, so this makes as few as it can.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use crate::base::text;

pub const MAX_HITS: usize = 200;
const MAX_LINE: usize = 300;
/// A file with a longer line is searched only up to it.
const MAX_LINE_BUFFER: usize = 32 << 20;
/// Most files fit, and are read at once.
const FIRST_READ: usize = 64 << 10;

/// What one file gave: lines to show, each marked if it is a hit, and how many hits there were in all.
#[derive(Default)]
pub struct Found {
    pub lines: Vec<(String, bool)>,
    pub hits: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Only whether there is a hit.
    Presence,
    /// Only how many, since the file comes too late to be shown.
    Count,
    Lines,
}

pub struct Scanner {
    searcher: Searcher,
    start: Vec<u8>,
    /// The folder of the last file, which spares the system a walk down the whole path for the next.
    #[cfg(unix)]
    folder: Option<(std::ffi::OsString, File)>,
}

impl Scanner {
    pub fn new(context: usize) -> Self {
        let mut builder = SearcherBuilder::new();
        builder
            .binary_detection(BinaryDetection::quit(0))
            .before_context(context)
            .after_context(context)
            .heap_limit(Some(MAX_LINE_BUFFER));
        Self {
            searcher: builder.build(),
            start: Vec::with_capacity(FIRST_READ),
            #[cfg(unix)]
            folder: None,
        }
    }

    /// A file that cannot be read has no hits.
    pub fn scan(&mut self, pattern: &RegexMatcher, path: &Path, wanted: Wanted) -> Found {
        let mut collect = Collect {
            pattern,
            found: Found::default(),
            wanted,
        };
        let _ = self.open(path).and_then(|file| {
            self.start.clear();
            if (&file)
                .take(FIRST_READ as u64)
                .read_to_end(&mut self.start)?
                < FIRST_READ
            {
                self.searcher
                    .search_slice(pattern, &self.start, &mut collect)
            } else {
                self.searcher
                    .search_reader(pattern, self.start.chain(file), &mut collect)
            }
        });
        collect.found
    }

    #[cfg(unix)]
    fn open(&mut self, path: &Path) -> io::Result<File> {
        use rustix::fs::{Mode, OFlags, openat};
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return File::open(path);
        };
        let folder = match self
            .folder
            .take()
            .filter(|(known, _)| known == parent.as_os_str())
        {
            Some(folder) => folder,
            None => (parent.into(), File::open(parent)?),
        };
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        Ok(openat(&self.folder.insert(folder).1, name, flags, Mode::empty())?.into())
    }

    #[cfg(not(unix))]
    fn open(&self, path: &Path) -> io::Result<File> {
        File::open(path)
    }
}

struct Collect<'a> {
    pattern: &'a RegexMatcher,
    found: Found,
    wanted: Wanted,
}

impl Collect<'_> {
    fn keep(&mut self, number: Option<u64>, bytes: &[u8], is_hit: bool) {
        if self.wanted == Wanted::Lines && self.found.hits <= MAX_HITS {
            let hit = self
                .pattern
                .find(bytes)
                .ok()
                .flatten()
                .filter(|hit| hit.end() > MAX_LINE);
            let from = hit.map_or(0, |hit| hit.start().saturating_sub(MAX_LINE / 3));
            let (bytes, lead) = (&bytes[from..], if from > 0 { "…" } else { "" });
            let line = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LINE + 4)]);
            let line = line.trim_end_matches(['\n', '\r']);
            let (mark, cut) = (
                if is_hit { ':' } else { '-' },
                if line.len() > MAX_LINE { "…" } else { "" },
            );
            self.found.lines.push((
                format!(
                    "{}{mark}{lead}{}{cut}",
                    number.unwrap_or(0),
                    text::head(line, MAX_LINE)
                ),
                is_hit,
            ));
        }
    }
}

impl Sink for Collect<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch) -> io::Result<bool> {
        self.found.hits += 1;
        self.keep(hit.line_number(), hit.bytes(), true);
        Ok(self.wanted != Wanted::Presence)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.keep(line.line_number(), line.bytes(), false);
        Ok(true)
    }
}
