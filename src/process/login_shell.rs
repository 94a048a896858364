//! The PATH that the user's own terminal has.

use std::env;
use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::OnceCell;

use super::ProcessTree;
use super::environment::{absolute_path_list, bare_command, inherited_path};
use crate::base::paths;

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_LOGIN_OUTPUT: u64 = 1 << 20;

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
    if !cfg!(unix) {
        return None;
    }
    let mut command = bare_command(paths::variable("SHELL")?);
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
