//! The shell that runs commands.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tokio::process::Command;

use super::environment::installed;
use crate::permissions::Syntax;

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
