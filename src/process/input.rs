//! The way into an interactive job: a terminal on Unix, and a plain pipe on Windows.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::ProcessTree;
use super::typed::Typed;
use crate::permissions::Confinement;

/// How long a job may leave its input unread, once the system's buffer is full.
const MAX_STALL: Duration = Duration::from_secs(1);

/// What a command needs to start as a job that takes input.
pub struct Interactive {
    pub cwd: PathBuf,
    pub sandbox: Option<Confinement>,
    #[cfg(unix)]
    terminal: super::terminal::Terminal,
}

impl Interactive {
    pub fn new(cwd: PathBuf, sandbox: Option<Confinement>) -> io::Result<Self> {
        Ok(Self {
            cwd,
            sandbox,
            #[cfg(unix)]
            terminal: super::terminal::Terminal::open()?,
        })
    }

    pub fn device(&self) -> Option<PathBuf> {
        cfg_select! {
            unix => { Some(self.terminal.device.clone()) }
            _ => { None }
        }
    }

    #[cfg(unix)]
    pub(super) fn spawn(
        self,
        mut command: Command,
    ) -> io::Result<(ProcessTree, ChildStdout, JobInput)> {
        let super::terminal::Terminal { ours, theirs, .. } = self.terminal;
        command
            .stdin(theirs.try_clone()?)
            .stdout(theirs.try_clone()?)
            .stderr(theirs);
        let writer = ChildStdin::from_std(ours.try_clone()?.into())?;
        let reader = ChildStdout::from_std(ours.into())?;
        // Under bubblewrap, the command claims the terminal once it is inside.
        let tree = if self.sandbox.is_some() && cfg!(target_os = "linux") {
            ProcessTree::spawn(command)?
        } else {
            ProcessTree::spawn_on_terminal(command)?
        };
        Ok((tree, reader, JobInput::new(writer, self.cwd, self.sandbox)))
    }

    #[cfg(windows)]
    pub(super) fn spawn(
        self,
        mut command: Command,
    ) -> io::Result<(ProcessTree, ChildStdout, JobInput)> {
        command.stdin(std::process::Stdio::piped());
        let (mut tree, reader) = super::launch::spawn_with_one_pipe(command)?;
        let writer = tree.stdin().ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((tree, reader, JobInput::new(writer, self.cwd, self.sandbox)))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("The job's input is closed.")]
    Closed,
    #[error(
        "The job was sent other input meanwhile, so this was not sent. Look at its output first."
    )]
    Overtaken,
    #[error("The job is not reading its input: only the first {0} bytes were sent.")]
    NotReading(usize),
    #[cfg(unix)]
    #[error(
        "Nothing was sent: this job's terminal would cut a line longer than {0} bytes. Put the text in a file."
    )]
    LineTooLong(usize),
    #[error(
        "On Windows a job has a pipe and no terminal, so Ctrl-C and keys that erase cannot be sent. End the line, or stop the job."
    )]
    NoTerminal,
}

pub struct JobInput {
    /// Where the job started.
    pub cwd: PathBuf,
    pub sandbox: Option<Confinement>,
    writer: tokio::sync::Mutex<Option<ChildStdin>>,
    /// With the number of writes so far.
    typed: Mutex<(Typed, u64)>,
}

impl JobInput {
    fn new(writer: ChildStdin, cwd: PathBuf, sandbox: Option<Confinement>) -> Self {
        Self {
            cwd,
            sandbox,
            writer: Some(writer).into(),
            typed: Mutex::default(),
        }
    }

    /// The unfinished line, and a count that changes with each write.
    pub fn typed(&self) -> (Typed, u64) {
        self.typed.lock().clone()
    }

    /// Sends `keys`, in which `\n` is Enter, unless the count from [`typed`](Self::typed) is no longer `writes`.
    /// Safe to cancel.
    pub async fn send(&self, keys: &str, writes: u64) -> Result<(), InputError> {
        let mut slot = self.writer.lock().await;
        let writer = slot.as_mut().ok_or(InputError::Closed)?;
        if self.typed.lock().1 != writes {
            return Err(InputError::Overtaken);
        }
        #[cfg(unix)]
        if let Some(limit) = super::terminal::line_limit(&*writer)
            && keys.split('\n').any(|line| line.len() > limit)
        {
            return Err(InputError::LineTooLong(limit));
        }
        // A pipe would pass on the text that rules and hooks took for erased.
        if cfg!(windows) && keys.contains(['\x03', '\x08', '\x15', '\x7f']) {
            return Err(InputError::NoTerminal);
        }

        let closes = cfg!(windows) && keys.ends_with('\x04');
        let keys = if closes {
            &keys[..keys.len() - 1]
        } else {
            keys
        };
        // Programs that read single keys know Enter only as a carriage return.
        let raw = if cfg!(unix) {
            keys.replace('\n', "\r")
        } else {
            keys.to_owned()
        };
        let mut sent = 0;
        while sent < raw.len() {
            let count = match timeout(MAX_STALL, writer.write(&raw.as_bytes()[sent..])).await {
                Ok(Ok(count)) if count > 0 => count,
                Ok(_) => return Err(InputError::Closed),
                Err(_) => return Err(InputError::NotReading(sent)),
            };
            let mut typed = self.typed.lock();
            typed
                .0
                .add(&keys[keys.floor_char_boundary(sent)..keys.floor_char_boundary(sent + count)]);
            typed.1 += 1;
            sent += count;
        }
        if closes {
            let _ = timeout(MAX_STALL, writer.flush()).await;
            *slot = None;
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        *self.writer.lock().await = None;
    }
}
