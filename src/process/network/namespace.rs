//! The network namespace that a session's commands share.
//!
//! Its holder is this binary, which bubblewrap starts inside. It sends its process id, and then answers each byte, an
//! address family, with a new socket. A socket stays in the namespace that made it, whoever uses it. The holder ends
//! when its channel closes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;
use tokio::process::Command;
use tokio::time::timeout;

use super::{ports, syscalls};
use crate::base::{disk, text};
use crate::process::{self, ProcessTree};

pub const ARGUMENT: &str = "--internal-network";
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_COMPLAINT: u64 = 1000;

pub struct Namespace {
    /// The holder's folder in `/proc`.
    folder: PathBuf,
    /// `None` once the holder has failed to answer.
    channel: Mutex<Option<UnixStream>>,
    to_enter: Arc<[OwnedFd]>,
    _holder: Mutex<ProcessTree>,
}

impl Namespace {
    pub async fn create() -> io::Result<Self> {
        // Any other user may only enter a network from the user namespace that owns it.
        let (options, kinds): (&[&str], &[&str]) = if rustix::process::geteuid().is_root() {
            (&["--unshare-net"], &["net"])
        } else {
            (&["--unshare-user", "--unshare-net"], &["user", "net"])
        };
        let (mut channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(Some(PATIENCE))?;
        let mut command = process::command("bwrap", Path::new("/")).await;
        // The binary goes in as an open file, which still works after an update has replaced it.
        command
            .args(options)
            .args(["--cap-drop", "ALL", "--dev-bind", "/", "/"])
            .args(["/proc/self/fd/1", ARGUMENT])
            .stdin(OwnedFd::from(theirs))
            .stdout(File::open("/proc/self/exe")?)
            .stderr(Stdio::piped());
        let mut holder = ProcessTree::spawn(command)?;

        let greeting = disk::blocking(move || {
            let mut id = [0; 4];
            channel.read_exact(&mut id)?;
            io::Result::Ok((channel, u32::from_ne_bytes(id)))
        });
        let Ok((channel, id)) = greeting.await else {
            let mut said = String::from("its helper did not answer. ");
            if let Some(stderr) = holder.stderr() {
                let mut stderr = stderr.take(MAX_COMPLAINT);
                let _ = timeout(Duration::from_secs(1), stderr.read_to_string(&mut said)).await;
            }
            return Err(io::Error::other(text::one_line(&said, 200)));
        };
        let folder = PathBuf::from(format!("/proc/{id}"));
        let to_enter = kinds
            .iter()
            .map(|kind| File::open(folder.join("ns").join(kind)).map(OwnedFd::from))
            .collect::<io::Result<_>>()?;
        let namespace = Self {
            folder,
            channel: Mutex::new(Some(channel)),
            to_enter,
            _holder: Mutex::new(holder),
        };
        // Had the holder ended, its id might have named a process outside by now.
        disk::blocking(move || namespace.ask_for(libc::AF_INET).map(|_| namespace)).await
    }

    pub fn admit(&self, command: &mut Command) {
        syscalls::enter_first(command, self.to_enter.clone());
    }

    pub async fn socket(self: Arc<Self>, address: SocketAddr) -> io::Result<TcpSocket> {
        let family = match address {
            SocketAddr::V4(_) => libc::AF_INET,
            SocketAddr::V6(_) => libc::AF_INET6,
        };
        let socket = disk::blocking(move || self.ask_for(family)).await?;
        let socket = socket.ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }

    /// Fails if the holder has stopped. Blocks.
    pub fn listening_ports(&self) -> io::Result<BTreeSet<u16>> {
        Ok(ports::listening(
            self.ask_for(libc::AF_NETLINK)?,
            &self.folder,
        ))
    }

    fn ask_for(&self, family: i32) -> io::Result<Option<OwnedFd>> {
        let mut channel = self.channel.lock();
        let answer = channel.as_ref().and_then(|mut channel| {
            channel.write_all(&[family as u8]).ok()?;
            syscalls::receive(channel).ok()
        });
        answer.ok_or_else(|| {
            // A late answer would be taken for the next one.
            *channel = None;
            io::Error::other("the sandbox's network has stopped")
        })
    }
}

/// The holder's side.
pub fn hold() -> io::Result<()> {
    let mut channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    channel.write_all(&std::process::id().to_ne_bytes())?;
    let mut family = [0];
    while channel.read_exact(&mut family).is_ok() {
        match syscalls::socket(family[0].into()) {
            Ok(socket) => syscalls::send(&channel, &socket)?,
            Err(_) => channel.write_all(&[0])?,
        }
    }
    Ok(())
}
