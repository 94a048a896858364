//! The OS sandbox: bubblewrap on Linux, `sandbox-exec` on macOS, and none on Windows.

mod bubblewrap;
mod seatbelt;

use crate::process;
use std::io;
use std::path::Path;

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::shell::Shell;
use crate::base::{disk, paths, text};
use crate::permissions::SandboxSpec;

/// What a program prints when the sandbox stops it, in lower case.
const SIGNS: [&str; 16] = [
    "cross-device",
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "network is unreachable",
    "could not resolve",
    "name resolution",
    "name or service not known",
    "connection refused",
    "failed to connect",
    "offline",
    "erofs",
    "enotfound",
    "eai_again",
    "econnrefused",
];
const CACHE_VARIABLES: [&str; 7] = [
    "XDG_CACHE_HOME",
    "npm_config_cache",
    "GOCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "CCACHE_DIR",
    "CLANG_MODULE_CACHE_PATH",
];
/// These lead to services that would act for the command, outside the sandbox.
const SOCKET_VARIABLES: [&str; 4] = [
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "DISPLAY",
];

/// Each guarded path is a mount, and a thousand of them take seconds.
const MAX_GUARDED: usize = 1000;

/// Held while a sandboxed command runs.
pub struct SandboxGuard {
    /// How a failure that the sandbox caused would show in the output, in lower case.
    pub(super) signs: Vec<String>,
}

/// Why this machine has no sandbox, if it has none. Found by trying it once.
pub async fn sandbox_problem() -> Option<&'static str> {
    static PROBLEM: OnceCell<Option<String>> = OnceCell::const_new();
    let probe = async || {
        let (program, arguments, advice): (_, &[&str], _) = match std::env::consts::OS {
            "linux" => (
                "bwrap",
                &[
                    "--ro-bind",
                    "/",
                    "/",
                    "--proc",
                    "/proc",
                    "--unshare-net",
                    "--unshare-pid",
                    "true",
                ],
                "install bubblewrap",
            ),
            "macos" => (
                "/usr/bin/sandbox-exec",
                &["-p", "(version 1)(allow default)", "/usr/bin/true"],
                "it comes with macOS",
            ),
            _ => return Some("this system has none that the agent can use".to_owned()),
        };
        let mut command = process::command(program, Path::new("/")).await;
        match command
            .args(arguments)
            .stderr(std::process::Stdio::piped())
            .output()
            .await
        {
            Ok(output) if output.status.success() => None,
            Ok(output) => Some(text::one_line(
                &String::from_utf8_lossy(&output.stderr),
                200,
            )),
            Err(_) => Some(format!("{program} was not found; {advice}")),
        }
    };
    PROBLEM.get_or_init(probe).await.as_deref()
}

impl SandboxSpec {
    pub async fn command(&self, script: &str, cwd: &Path) -> io::Result<(Command, SandboxGuard)> {
        if self.read_only.len() + self.hidden.len() + self.pinned.len() > MAX_GUARDED {
            return Err(io::Error::other(
                "rules and ignore files name over 1,000 separate paths, which is more than it can guard",
            ));
        }
        // A socket's path has 104 bytes on macOS, so the folder there must have a short one.
        let temporary = if cfg!(target_os = "macos") {
            seatbelt::system_temporary().join("cascade-acp")
        } else {
            self.scratch.join("tmp")
        };
        let caches = self.scratch.join("cache");
        disk::create_private_dir(&temporary)?;
        disk::create_private_dir(&caches)?;

        let mut command;
        if cfg!(target_os = "macos") {
            command = process::command("/usr/bin/sandbox-exec", cwd).await;
            command
                .args(seatbelt::arguments(self, &temporary))
                .env("TMPDIR", &temporary);
        } else {
            command = process::command("bwrap", cwd).await;
            command
                .args(bubblewrap::arguments(self, &temporary, cwd))
                .env("TMPDIR", "/tmp");
        }
        let shell = Shell::get();
        shell.pass(
            script,
            command.arg(&shell.program).env("CARGO_NET_OFFLINE", "true"),
        );
        command.envs(CACHE_VARIABLES.map(|name| (name, caches.join(name.to_lowercase()))));
        for name in SOCKET_VARIABLES {
            command.env_remove(name);
        }
        let names = self
            .hidden
            .iter()
            .filter(|path| paths::is_under(path, &self.writable));
        let names =
            names.filter_map(|path| Some(path.file_name()?.to_string_lossy().to_lowercase()));
        Ok((
            command,
            SandboxGuard {
                signs: SIGNS.map(String::from).into_iter().chain(names).collect(),
            },
        ))
    }
}
