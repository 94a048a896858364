//! Logs: a private file that rotates, and stderr too when a filter is set. Never stdout, and never a token.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::base::{disk, paths, secrets};
use crate::settings::locations::Dirs;

const MAX_SIZE: u64 = 4 << 20;
/// These log whole messages, with prompts, sign-in codes and whatever an editor puts in `_meta`.
const NEVER_LOGGED: [&str; 2] = ["agent_client_protocol", "rmcp"];

pub fn file(dirs: &Dirs) -> PathBuf {
    dirs.logs().join("cascade-acp.log")
}

struct Log {
    path: PathBuf,
    /// Opened at the first line, so that a start costs nothing.
    file: Mutex<Option<File>>,
    to_stderr: bool,
}

impl Write for &Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        let line = secrets::scrub(&line);
        // A log that cannot be written must not disturb the work that it describes.
        let _ = self.append(line.as_bytes());
        if self.to_stderr {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut slot = self.file.lock();
        let open = slot
            .take()
            .filter(|file| file.metadata().is_ok_and(|meta| meta.len() < MAX_SIZE));
        slot.insert(open.map_or_else(|| rotate_and_open(&self.path), Ok)?)
            .write_all(line)
    }
}

/// The size is that of the path, since another window may have rotated the file already.
fn rotate_and_open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), disk::create_private_dir)?;
    if fs::metadata(path).is_ok_and(|meta| meta.len() >= MAX_SIZE) {
        fs::rename(path, path.with_extension("log.1"))?;
    }
    disk::private().append(true).open(path)
}

pub fn start(dirs: &Dirs) {
    let asked = paths::variable("CASCADE_ACP_LOG")
        .map(|filter| filter.to_string_lossy().parse::<Targets>());
    let asked = asked.and_then(|parsed| {
        parsed
            .map_err(|error| super::tell(format!("CASCADE_ACP_LOG is ignored: {error}")))
            .ok()
    });
    let log = std::sync::Arc::new(Log {
        path: file(dirs),
        file: Mutex::default(),
        to_stderr: asked.is_some(),
    });
    let targets =
        asked.unwrap_or_else(|| Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO));
    let is_safe = filter_fn(|event| {
        !NEVER_LOGGED
            .iter()
            .any(|name| event.target().starts_with(name))
    });
    tracing_subscriber::registry()
        .with(is_safe)
        .with(targets)
        .with(tracing_subscriber::fmt::layer().with_writer(log))
        .init();
    // Only the place: a panic's message may quote a user's text.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        tracing::error!(place, "panic");
        super::tell(format!("cascade-acp hit a bug at {place}"));
    }));
}
