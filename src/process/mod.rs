//! Child processes: their environment, their whole tree, their output and the sandbox.

mod capture;
mod git;
pub mod hooks;
mod jobs;
mod placeholder;
mod sandbox;
mod shell;
mod tree;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;

pub use git::files_shown_by_git;
pub use jobs::{Job, JobEnd, Jobs};
pub use placeholder::Placeholder;
pub use sandbox::{SandboxGuard, sandbox_problem};
pub use shell::{Shell, user_path};
use tokio::process::Command;
pub use tree::ProcessTree;

use crate::base::secrets;

/// Nothing may wait for a person: there is no terminal to answer from.
const NO_PROMPTS: [(&str, &str); 9] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("TERM", "dumb"),
];
/// These would open a prompt, or make `cd` go somewhere other than where the policy looked.
const UNSET: [&str; 3] = ["GIT_ASKPASS", "SSH_ASKPASS", "CDPATH"];

/// Where every child starts from: no token in its environment, and none of the protocol's pipes.
fn bare_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, value) in std::env::vars_os() {
        if secrets::KEY_VARIABLES.iter().any(|key| name == *key)
            || secrets::appear_in(&value.to_string_lossy())
        {
            command.env_remove(name);
        }
    }
    command
        .env("PATH", shell::inherited_path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// A command that runs in `cwd` with the user's own PATH.
pub async fn command(program: impl AsRef<OsStr>, cwd: &Path) -> Command {
    let path = user_path().await;
    // Windows finds `npx.cmd` only by its full name.
    let mut command = match which::which_in(&program, Some(path), cwd) {
        Ok(found) => bare_command(found),
        Err(_) => bare_command(program),
    };
    command
        .current_dir(cwd)
        .env("PATH", path)
        .env("PWD", cwd)
        .envs(NO_PROMPTS);
    for name in UNSET {
        command.env_remove(name);
    }
    command
}

/// Opens `address` in the user's browser, if there is one. The browser is theirs, so it outlives us.
pub fn open_browser(address: &str) {
    let mut command = match crate::base::paths::variable("BROWSER") {
        Some(browser) => bare_command(browser),
        None if cfg!(target_os = "macos") => bare_command("open"),
        None if cfg!(windows) => {
            let mut command = bare_command("rundll32");
            command.arg("url.dll,FileProtocolHandler");
            command
        }
        None => bare_command("xdg-open"),
    };
    if let Err(error) = command.arg(address).spawn() {
        tracing::info!(%error, "no browser was opened");
    }
}
