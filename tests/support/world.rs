//! A throwaway home, workspace and mock, and the agent started in them.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::wire::{ChatMessage, ChatRequest};
use super::{Editor, Mock, Reply, Session, TOOL};

const INHERITED: [&str; 9] = [
    "PATH",
    "TMPDIR",
    "PATHEXT",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "TEMP",
    "TMP",
    "ProgramFiles",
];

pub struct World {
    pub mock: Mock,
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The agent's program and its first arguments.
    pub program: Vec<OsString>,
    pub env: Vec<(&'static str, String)>,
    _root: tempfile::TempDir,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// All the text that a request puts before the model.
pub fn text_of(request: &ChatRequest) -> String {
    let messages = request.messages.iter().map(|message| &*message.prompt);
    [&*request.system_prompt]
        .into_iter()
        .chain(messages)
        .collect::<Vec<_>>()
        .join("\n")
}

impl World {
    pub fn of(program: impl Into<OsString>) -> Self {
        // The sandbox on macOS may write all of the temporary folder, so it would fail its trial in there.
        let parent = if cfg!(target_os = "macos") {
            "/var/tmp".into()
        } else {
            std::env::temp_dir()
        };
        let (root, mock) = (tempfile::tempdir_in(parent).unwrap(), Mock::start());
        let [home, cwd] =
            ["home", "work"].map(|name| dunce::canonicalize(root.path()).unwrap().join(name));
        [&home, &cwd]
            .into_iter()
            .for_each(|folder| fs::create_dir(folder).unwrap());
        let env = vec![
            ("DEVIN_API_KEY", mock.key()),
            ("CASCADE_ACP_BASE_URL", mock.url.clone()),
            ("CASCADE_ACP_AUTH_URL", mock.url.clone()),
        ];
        Self {
            mock,
            home,
            cwd,
            program: vec![program.into()],
            env,
            _root: root,
        }
    }

    pub fn unset(&mut self, name: &str) {
        self.env.retain(|(set, _)| *set != name);
    }

    /// `~/` leads to the home folder, and the agent's own folder is `~/agent`.
    pub fn path(&self, name: &str) -> PathBuf {
        let (folder, rest) = name
            .strip_prefix("~/")
            .map_or((&self.cwd, name), |rest| (&self.home, rest));
        folder.join(rest.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program[0]);
        command
            .args(&self.program[1..])
            .current_dir(&self.cwd)
            .env_clear();
        command.envs(std::env::vars_os().filter(|(name, _)| {
            INHERITED
                .iter()
                .any(|wanted| name.eq_ignore_ascii_case(wanted))
        }));
        command.envs([
            ("HOME", &self.home),
            ("USERPROFILE", &self.home),
            ("CASCADE_ACP_HOME", &self.path("~/agent")),
        ]);
        if cfg!(windows) {
            // Where the other systems have them, so that a test names one path.
            command.env("APPDATA", self.home.join(".config"));
            command.env("LOCALAPPDATA", self.home.join(".local").join("share"));
        }
        command.env("BROWSER", "true").envs(self.env.clone());
        command
    }

    pub fn editor(&self, capabilities: Value) -> Editor {
        let mut editor = Editor::launch(self.command());
        editor.initialize(capabilities);
        editor
    }

    pub fn session(&self) -> Session {
        self.session_with(json!({}), json!({}))
    }

    pub fn session_with(&self, capabilities: Value, params: Value) -> Session {
        self.editor(capabilities)
            .open("session/new", &self.cwd, params)
            .unwrap()
    }

    /// Loads a session in a new process.
    pub fn load(&self, id: &str) -> Result<Session, Value> {
        self.editor(json!({}))
            .open("session/load", &self.cwd, json!({ "sessionId": id }))
    }

    pub fn transcript(&self, id: &str) -> PathBuf {
        self.path(&format!("~/agent/sessions/{id}/transcript.jsonl"))
    }

    pub fn run(&self, arguments: &[&str], stdin: &str) -> Ran {
        let mut child = self
            .command()
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The command may end without reading.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
        let output = child.wait_with_output().unwrap();
        Ran {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Has the model make each call in a round of its own, and returns the results that it was sent.
    #[track_caller]
    pub fn use_tools<const N: usize>(
        &self,
        session: &mut Session,
        calls: [(&str, Value); N],
    ) -> [ChatMessage; N] {
        self.mock
            .script(calls.map(|(name, arguments)| Reply::calling(name, arguments)));
        session.say("Go on.");
        self.last_results()
    }

    pub fn last_results<const N: usize>(&self) -> [ChatMessage; N] {
        let results: Vec<_> = self
            .mock
            .last_round()
            .messages
            .into_iter()
            .filter(|message| message.source == TOOL)
            .collect();
        std::array::from_fn(|index| results[results.len() - N + index].clone())
    }

    pub fn files_under(folder: &Path) -> Vec<PathBuf> {
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .build();
        walk.flatten()
            .map(ignore::DirEntry::into_path)
            .filter(|path| path.is_file())
            .collect()
    }
}

impl Drop for World {
    /// Whatever else a test asserts, no request may be one that Cascade refuses, and the script must be used up.
    fn drop(&mut self) {
        let refused = std::mem::take(&mut self.mock.state().refused);
        assert!(
            refused.is_empty() || std::thread::panicking(),
            "Cascade would refuse: {refused:?}"
        );
        let unused = self.mock.state().script.len();
        assert!(
            unused == 0 || std::thread::panicking(),
            "{unused} scripted answers were never asked for"
        );
    }
}
