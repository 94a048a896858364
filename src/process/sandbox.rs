//! The OS sandbox: bubblewrap on Linux, `sandbox-exec` on macOS, and none on Windows.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::placeholder::Placeholder;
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
    _placeholders: Vec<Placeholder>,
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
        let mut command = super::command(program, Path::new("/")).await;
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
            system_temporary().join("cascade-acp")
        } else {
            self.scratch.join("tmp")
        };
        let caches = self.scratch.join("cache");
        disk::create_private_dir(&temporary)?;
        disk::create_private_dir(&caches)?;
        let mut placeholders = Vec::new();
        let mut command;
        if cfg!(target_os = "macos") {
            command = super::command("/usr/bin/sandbox-exec", cwd).await;
            command
                .args(self.seatbelt(&temporary))
                .env("TMPDIR", &temporary);
        } else {
            placeholders.extend(
                self.read_only
                    .iter()
                    .filter_map(|path| Placeholder::at(path)),
            );
            command = super::command("bwrap", cwd).await;
            command
                .args(self.bubblewrap(&temporary, cwd))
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
                _placeholders: placeholders,
            },
        ))
    }

    /// Later mounts cover earlier ones.
    fn bubblewrap(&self, temporary: &Path, cwd: &Path) -> Vec<OsString> {
        // `/run` holds the sockets of Docker, D-Bus and the like, and on NixOS the programs.
        let base = "--die-with-parent --unshare-net --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / \
                    --dev /dev --proc /proc --tmpfs /run --ro-bind-try /run/current-system /run/current-system";
        let mut arguments: Vec<OsString> = base.split_whitespace().map(Into::into).collect();
        let mut add = |option: &str, paths: &[&Path]| {
            arguments.push(option.into());
            arguments.extend(paths.iter().map(Into::into));
        };
        add("--bind", &[temporary, Path::new("/tmp")]);
        for path in self
            .writable
            .iter()
            .chain([&self.scratch])
            .chain(&self.pinned)
        {
            add("--bind", &[path, path]);
        }
        for path in &self.read_only {
            add("--ro-bind-try", &[path, path]);
        }

        let in_hidden_folder = |path: &Path| {
            self.hidden
                .iter()
                .any(|other| other != path && path.starts_with(other))
        };
        let hidden =
            self.hidden.iter().cloned().chain(
                listening_sockets().filter(|socket| !paths::is_under(socket, &self.writable)),
            );
        let hidden: BTreeSet<_> = hidden
            .filter(|path| path.exists() && !in_hidden_folder(path))
            .collect();
        let (folders, files): (Vec<_>, Vec<_>) = hidden.iter().partition(|path| path.is_dir());
        for file in files {
            add("--ro-bind", &[Path::new("/dev/null"), file]);
        }
        // An empty file system hides a folder. It turns read-only once the saved output, which may lie inside, is mounted.
        for folder in &folders {
            add("--tmpfs", &[folder]);
        }
        add("--ro-bind-try", &[&self.saved_output, &self.saved_output]);
        for folder in &folders {
            add("--remount-ro", &[folder]);
        }

        add("--chdir", &[cwd]);
        add("--", &[]);
        arguments
    }

    /// Later rules win. Paths go in as parameters, so no name can change the profile.
    fn seatbelt(&self, temporary: &Path) -> Vec<OsString> {
        let mut profile = String::from(
            r#"(version 1)(allow default)(deny network*)(deny file-write*)(deny appleevent-send)(deny lsopen)
(allow network-bind network-inbound (local ip "localhost:*"))(allow network-outbound (remote ip "localhost:*"))
(deny signal process-info*)(allow signal process-info* (target same-sandbox))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.coreservices.launchservicesd"))
(allow file-write* (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow file-write* (regex #"^/private/(var/)?tmp/sh-thd"))"#,
        );
        let mut arguments = Vec::new();
        // `mktemp` and the developer tools use the user's temporary folder whatever TMPDIR says, and bash's
        // here-documents use `/tmp/sh-thd*`.
        let (system, temporary) = (system_temporary(), temporary.to_owned());
        let sockets = self.writable.iter().chain([&temporary]).map(|path| {
            (
                "allow network-bind network-inbound network-outbound (subpath",
                path,
            )
        });
        let writable = self
            .writable
            .iter()
            .chain([&self.scratch, &system])
            .map(|path| ("allow file-write* (subpath", path));
        let read_only = self
            .read_only
            .iter()
            .map(|path| ("deny file-write* (subpath", path));
        let hidden = self
            .hidden
            .iter()
            .map(|path| ("deny file-read-data file-write* (subpath", path));
        let pinned = self
            .pinned
            .iter()
            .map(|path| ("deny file-write-unlink (literal", path));
        let saved_output = ("allow file-read-data (subpath", &self.saved_output);
        for (index, (rule, path)) in sockets
            .chain(writable)
            .chain(pinned)
            .chain(read_only)
            .chain(hidden)
            .chain([saved_output])
            .enumerate()
        {
            profile += &format!("({rule} (param \"P{index}\")))");
            let mut definition = OsString::from(format!("P{index}="));
            definition.push(path);
            arguments.extend(["-D".into(), definition]);
        }
        arguments.extend(["-p".into(), profile.into()]);
        arguments
    }
}

fn system_temporary() -> PathBuf {
    paths::resolve(&std::env::temp_dir())
}

/// Unix sockets that the covered `/run` and `/tmp` do not hide. A read-only mount does not stop a connection.
fn listening_sockets() -> impl Iterator<Item = PathBuf> {
    let table =
        String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let named: std::collections::HashSet<_> = table
        .lines()
        .filter_map(|line| Some(&line[line.find(" /")? + 1..]))
        .collect();
    let sockets: Vec<_> = named
        .into_iter()
        .filter_map(|path| fs::canonicalize(path).ok())
        .collect();
    sockets.into_iter().filter(|socket| {
        !["/run", "/tmp", "/dev"]
            .iter()
            .any(|covered| socket.starts_with(covered))
    })
}
