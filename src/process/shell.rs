//! The shell that runs commands, and the PATH that the user's own terminal has.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::ProcessTree;
use crate::base::paths;
use crate::permissions::Syntax;

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LOGIN_OUTPUT: u64 = 1 << 20;

pub struct Shell {
    pub program: PathBuf,
    pub syntax: Syntax,
}

impl Shell {
    /// Bash where there is one, whatever the login shell is: models write it, and the policy parses it.
    pub fn get() -> &'static Self {
        static SHELL: LazyLock<Shell> = LazyLock::new(|| {
            let posix = |program| Shell {
                program,
                syntax: Syntax::Posix,
            };
            if !cfg!(windows) {
                return posix(installed("bash").next().unwrap_or_else(|| "/bin/sh".into()));
            }
            // The `bash` on a Windows PATH is usually WSL's, which sees other files. Git's is the one to use.
            let installers = [
                r"C:\Program Files\Git\cmd\git.exe".into(),
                env::home_dir()
                    .unwrap_or_default()
                    .join(r"scoop\apps\git\current\cmd\git.exe"),
            ];
            let beside = |git: PathBuf| {
                git.ancestors()
                    .skip(2)
                    .take(2)
                    .map(|dir| dir.join("bin/bash.exe"))
                    .find(|path| path.is_file())
            };
            let bash = installed("git").chain(installers).find_map(beside);
            bash.map(posix).unwrap_or_else(|| Shell {
                program: installed("pwsh")
                    .next()
                    .unwrap_or_else(|| "powershell.exe".into()),
                syntax: Syntax::PowerShell,
            })
        });
        &SHELL
    }

    pub fn name(&self) -> String {
        self.program
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Has `command`, which starts this shell, run `script`.
    pub(super) fn pass(&self, script: &str, command: &mut Command) {
        match self.syntax {
            // Git's bash halves the backslashes of an argument, and would run other text than was judged.
            Syntax::Posix if cfg!(windows) => command
                .env("CASCADE_ACP_SCRIPT", script)
                .args(["-c", "eval \"$CASCADE_ACP_SCRIPT\""]),
            Syntax::Posix => command.args(["-c", "--", script]),
            Syntax::PowerShell => {
                let script =
                    format!("[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); {script}");
                command.args(["-NoProfile", "-NonInteractive", "-Command", &script])
            }
        };
    }

    pub async fn command(&self, script: &str, cwd: &Path) -> Command {
        let mut command = super::command(&self.program, cwd).await;
        self.pass(script, &mut command);
        command
    }
}

/// A PATH of the absolute ones among `folders`. A relative or empty entry would let a repository supply its own `ls`,
/// and so would a PATH with no entry at all.
fn absolute_path_list(folders: impl Iterator<Item = PathBuf>) -> OsString {
    match env::join_paths(folders.filter(|folder| folder.is_absolute())) {
        Ok(path) if !path.is_empty() => path,
        _ if cfg!(windows) => r"C:\Windows\System32".into(),
        _ => "/usr/bin:/bin".into(),
    }
}

/// The agent's own PATH, without its relative entries.
pub(super) fn inherited_path() -> OsString {
    absolute_path_list(env::split_paths(&env::var_os("PATH").unwrap_or_default()))
}

fn installed(program: &'static str) -> impl Iterator<Item = PathBuf> {
    which::which_in_global(program, Some(inherited_path()))
        .into_iter()
        .flatten()
}

/// The login shell's PATH, behind any folders that only ours has (an active virtual environment, say).
pub async fn user_path() -> &'static OsString {
    static PATH: OnceCell<OsString> = OnceCell::const_new();
    PATH.get_or_init(async || {
        let inherited = inherited_path();
        let Ok(Some(login)) = tokio::time::timeout(LOGIN_SHELL_TIMEOUT, login_path()).await else {
            return inherited;
        };
        let login: Vec<_> = env::split_paths(&login).collect();
        let own = env::split_paths(&inherited).filter(|dir| !login.contains(dir));
        absolute_path_list(own.chain(login.iter().cloned()))
    })
    .await
}

async fn login_path() -> Option<String> {
    const MARK: &str = "cascade-acp-path";
    let mut command = super::bare_command(paths::variable("SHELL").filter(|_| cfg!(unix))?);
    // Interactive too, since version managers set themselves up in the rc files.
    command
        .args([
            "-l",
            "-i",
            "-c",
            &format!("echo; echo {MARK}; /usr/bin/printenv PATH"),
        ])
        .stdout(Stdio::piped());
    // A profile may put `.` in the PATH and then run programs, so it must not start in a repository.
    command.current_dir(
        env::home_dir()
            .filter(|home| home.is_dir())
            .unwrap_or_else(|| "/".into()),
    );
    let mut tree = ProcessTree::spawn(command).ok()?;
    let mut lines = BufReader::new(tree.stdout()?.take(MAX_LOGIN_OUTPUT)).split(b'\n');
    while !lines.next_segment().await.ok()??.ends_with(MARK.as_bytes()) {}
    let path = String::from_utf8(lines.next_segment().await.ok()??).ok();
    // What a profile starts, such as an ssh agent, belongs to the user.
    if tree.wait().await.is_ok() {
        tree.release();
    }
    path
}
