//! Logs: a private file that rotates, and stderr too when a filter is set. Never stdout, and never a token.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::output::tell;
use crate::base::{disk, paths, secrets};
use crate::settings::locations::Dirs;

const MAX_SIZE: u64 = 4 << 20;
/// These log whole messages, with prompts, sign-in codes and whatever an editor puts in `_meta`.
const NEVER_LOGGED: [&str; 2] = ["agent_client_protocol", "rmcp"];

pub fn file(dirs: &Dirs) -> PathBuf {
    dirs.logs().join("cascade-acp.log")
}

/// The last `count` lines that the default filter would have written, with their spans. A wider filter lets other
/// crates log whatever they like.
pub async fn shareable_lines(dirs: &Dirs, count: usize) -> String {
    let path = file(dirs);
    disk::blocking(move || {
        let log = fs::read(path).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log
            .lines()
            .filter(|line| passes_default_filter(line))
            .collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    })
    .await
}

/// A line is `TIME LEVEL target: text`, or `TIME LEVEL turn{..}:round{..}: target: text` inside spans.
fn passes_default_filter(line: &str) -> bool {
    let after_time = line.split_once(' ').unwrap_or_default().1.trim_start();
    let (level, rest) = after_time.split_once(' ').unwrap_or_default();
    let after_spans = rest.split_once(": ").unwrap_or_default().1;
    let is_ours = |text: &str| text.starts_with(env!("CARGO_CRATE_NAME"));
    matches!(level, "INFO" | "WARN" | "ERROR") && (is_ours(rest) || is_ours(after_spans))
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
            .map_err(|error| tell(format!("CASCADE_ACP_LOG is ignored: {error}")))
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
        tell(format!("cascade-acp hit a bug at {place}"));
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_our_lines_with_their_spans_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let log = Log {
            path: path.clone(),
            file: Mutex::default(),
            to_stderr: false,
        };
        let layer = tracing_subscriber::fmt::layer().with_writer(std::sync::Arc::new(log));
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
            tracing::info!("outside");
            let _turn = tracing::info_span!("turn", session = "a", mode = "b").entered();
            let _round = tracing::info_span!("round", number = 2).entered();
            tracing::warn!("inside");
            tracing::debug!("WARN cascade_acp: too fine");
            tracing::warn!(target: "hyper", "foreign");
        });

        let log = fs::read_to_string(path).unwrap();
        let kept: Vec<_> = log
            .lines()
            .filter(|line| passes_default_filter(line))
            .collect();
        assert_eq!(kept.len(), 2, "{log}");
        assert!(kept[1].contains("round{number=2}") && kept[1].ends_with("inside"));
    }
}
