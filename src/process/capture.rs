//! A command's output in bounded memory and disk: its head and tail for the model, and the rest in a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::base::{disk, secrets, text};

const HEAD: usize = 6 << 10;
const TAIL: usize = 24 << 10;
const MAX_SAVED: u64 = 16 << 20;

pub struct Capture {
    total: u64,
    /// The newest output: at least `HEAD + TAIL` bytes of it, where there is that much.
    recent: Vec<u8>,
    /// The start of what the model has not read.
    head: Vec<u8>,
    read_up_to: u64,
    waited_up_to: u64,
    path: PathBuf,
    saved: Saved,
}

enum Saved {
    NotNeeded,
    To {
        file: File,
        line: Vec<u8>,
        written: u64,
    },
    Failed,
}

impl Capture {
    /// `path` is made only if the output outgrows what the model gets.
    pub fn new(path: PathBuf) -> Self {
        Self {
            total: 0,
            recent: Vec::new(),
            head: Vec::new(),
            read_up_to: 0,
            waited_up_to: 0,
            path,
            saved: Saved::NotNeeded,
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.head
            .extend(&bytes[..bytes.len().min(HEAD - self.head.len())]);
        if self.total > (HEAD + TAIL) as u64 && self.save(bytes).is_err() {
            self.saved = Saved::Failed;
        }
        self.recent.extend_from_slice(bytes);
        if self.recent.len() > 4 * (HEAD + TAIL) {
            self.recent.drain(..self.recent.len() - HEAD - TAIL);
        }
    }

    /// Saves whole lines, so that an escape or a token is never split. Empty `bytes` save the unfinished line too.
    fn save(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Saved::NotNeeded = self.saved {
            self.path
                .parent()
                .map_or(Ok(()), disk::create_private_dir)?;
            let file = disk::private().truncate(true).open(&self.path)?;
            self.saved = Saved::To {
                file,
                line: self.recent.clone(),
                written: 0,
            };
        }
        if let Saved::To {
            file,
            line,
            written,
        } = &mut self.saved
            && *written < MAX_SAVED
        {
            line.extend_from_slice(bytes);
            let whole = match memchr::memrchr(b'\n', line) {
                _ if bytes.is_empty() || line.len() > 1 << 20 => line.len(),
                end => end.map_or(0, |end| end + 1),
            };
            file.write_all(readable(&line[..whole]).as_bytes())?;
            *written += whole as u64;
            line.drain(..whole);
        }
        Ok(())
    }

    /// The raw output after `offset`, as far as it is still held, and at most `max` bytes of its end.
    pub fn since(&self, offset: u64, max: usize) -> &[u8] {
        let wanted = (self.total - offset).min(max.min(self.recent.len()) as u64) as usize;
        &self.recent[self.recent.len() - wanted..]
    }

    /// What a wait looks for its pattern in. A first wait also sees what came with the job's start, since the model
    /// may have made both calls before it read either result.
    pub fn since_wait(&self) -> String {
        readable(self.since(self.waited_up_to, usize::MAX))
    }

    pub fn end_wait(&mut self) {
        self.waited_up_to = self.total;
    }

    /// What the model has not read yet, which it now has.
    pub fn take(&mut self) -> String {
        let unread = self.total - self.read_up_to;
        let report = if unread <= (HEAD + TAIL) as u64 {
            readable(self.since(self.read_up_to, usize::MAX))
        } else {
            let rest = match (self.save(&[]), &self.saved) {
                (Err(_), _) | (_, Saved::Failed) => "it could not be saved".to_owned(),
                _ if self.total > MAX_SAVED => {
                    format!("read or grep its first 16 MiB in {}", self.path.display())
                }
                _ => format!("read or grep all of it in {}", self.path.display()),
            };
            let (head, tail) = (readable(&self.head), readable(self.since(0, TAIL)));
            format!(
                "{head}\n[… {} bytes of output left out; {rest} …]\n{tail}",
                unread - (HEAD + TAIL) as u64
            )
        };
        self.read_up_to = self.total;
        self.head.clear();
        report
    }
}

fn readable(bytes: &[u8]) -> String {
    let mut plain = text::plain(&String::from_utf8_lossy(bytes));
    secrets::scrub_in_place(&mut plain);
    plain
}
