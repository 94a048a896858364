//! A small ACP client that drives the real binary over its stdio.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::PATIENCE;

/// Returns the kind of option to pick, or `None` to leave the request unanswered.
type Decide = Box<dyn FnMut(&Value) -> Option<&'static str>>;

pub struct Editor {
    pub child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Everything that the agent has sent.
    pub received: Vec<Value>,
    responses: HashMap<u64, Result<Value, Value>>,
    last_id: u64,
    pub decide: Decide,
    /// Unsaved text by path.
    pub buffers: HashMap<PathBuf, String>,
    /// What the editor does to a text as it saves it.
    pub format: fn(&str) -> String,
    pub watch: Box<dyn FnMut(&Value)>,
    /// A method whose requests get no answer.
    pub ignores: &'static str,
    /// A method whose requests get an error.
    pub refuses: &'static str,
}

impl Editor {
    pub fn launch(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, lines) = std::sync::mpsc::sync_channel(1024);
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let (received, responses, buffers) = Default::default();
        let (decide, watch): (Decide, _) =
            (Box::new(|_| Some("allow_once")), Box::new(|_: &Value| {}));
        Self {
            stdin: child.stdin.take(),
            child,
            lines,
            received,
            responses,
            last_id: 0,
            decide,
            buffers,
            format: str::to_owned,
            watch,
            ignores: "",
            refuses: "",
        }
    }

    pub fn initialize(&mut self, capabilities: Value) -> Value {
        self.request(
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": capabilities }),
        )
        .unwrap()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn start(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn finish(&mut self, id: u64) -> Result<Value, Value> {
        self.until("a response", |editor| editor.responses.contains_key(&id));
        self.responses.remove(&id).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.start(method, params);
        self.finish(id)
    }

    /// Handles the agent's messages until `condition` holds.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut heard = Instant::now();
        while !condition(self) {
            match self.lines.recv_timeout(Duration::from_millis(5)) {
                Ok(line) => {
                    heard = Instant::now();
                    self.handle(serde_json::from_str(&line).expect("stdout holds only JSON"));
                }
                Err(RecvTimeoutError::Timeout) => {
                    assert!(heard.elapsed() < PATIENCE, "waited in vain for {what}");
                }
                Err(RecvTimeoutError::Disconnected) => panic!("the agent ended before {what}"),
            }
        }
    }

    fn refuse(&mut self, request: &Value, why: &str) {
        self.send(json!({ "id": request["id"], "error": { "code": -32603, "message": why } }));
    }

    /// Answers the newest request of the method that it [`ignores`](Self::ignores) after all.
    pub fn answer_late(&mut self) {
        let method = std::mem::take(&mut self.ignores);
        let at = self
            .received
            .iter()
            .rposition(|message| message["method"] == method);
        let request = self.received.remove(at.unwrap());
        self.handle(request);
    }

    fn handle(&mut self, message: Value) {
        assert_eq!(message["jsonrpc"], "2.0");
        (self.watch)(&message);
        let params = &message["params"];
        let path = || PathBuf::from(params["path"].as_str().unwrap());
        let result = match (message["method"].as_str(), message["id"].as_u64()) {
            (None, Some(id)) => {
                self.responses.insert(id, message.get("result").cloned().ok_or_else(|| message["error"].clone()));
                None
            }
            (Some(method), _) if method == self.ignores => None,
            (Some(method), _) if method == self.refuses => {
                self.refuse(&message, "invalid path");
                None
            }
(Some("session/request_permission"), _) => (self.decide)(params).map(|kind| {
                let option = params["options"].as_array().unwrap().iter().find(|option| option["kind"] == kind || option["optionId"] == kind);
                json!({
                    "outcome": { "outcome": "selected", "optionId": option.map_or(&json!("not offered"), |option| &option["optionId"]) },
                })
            }),
            (Some("fs/read_text_file"), _) => {
                let text = self.buffers.get(&path()).cloned();
                let text = text.or_else(|| std::fs::read_to_string(path()).ok());
                if text.is_none() {
                    self.refuse(&message, "no such file");
                }
                text.map(|text| json!({ "content": text }))
            }
            (Some("fs/write_text_file"), _) => {
                self.buffers.remove(&path());
                std::fs::write(path(), (self.format)(params["content"].as_str().unwrap())).unwrap();
                Some(json!({}))
            }
            (Some("elicitation/create"), _) => {
                Some(json!({
                    "action": "accept",
                    "content": { "answer": params["requestedSchema"]["properties"]["answer"]["enum"][1] },
                }))
            }
            _ => None,
        };
        if let Some(result) = result {
            self.send(json!({ "id": message["id"], "result": result }));
        }
        self.received.push(message);
    }

    pub fn params_of(&self, method: &str) -> Vec<&Value> {
        self.received
            .iter()
            .filter(|message| message["method"] == method)
            .map(|message| &message["params"])
            .collect()
    }

    pub fn permissions(&self) -> Vec<&Value> {
        self.params_of("session/request_permission")
    }

    /// Closes stdin, as an editor does.
    pub fn quit(&mut self) -> ExitStatus {
        self.stdin = None;
        while self.lines.recv_timeout(PATIENCE).is_ok() {}
        self.child.wait().unwrap()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// A field of Linux's `/proc/<pid>/status`, such as `VmRSS`, in MiB.
    pub fn memory(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))
            .unwrap_or_default();
        let kib = status
            .split_once(field)
            .and_then(|(_, rest)| rest.split_whitespace().nth(1)?.parse().ok());
        kib.map_or(f64::NAN, |kib: f64| kib / 1024.0)
    }

    /// `method` is `session/new`, `session/load` or `session/resume`.
    pub fn open(mut self, method: &str, cwd: &Path, mut params: Value) -> Result<Session, Value> {
        params["cwd"] = json!(cwd);
        params["mcpServers"] = params.get("mcpServers").cloned().unwrap_or(json!([]));
        let response = self.request(method, params.clone())?;
        let id = response["sessionId"]
            .as_str()
            .or(params["sessionId"].as_str())
            .unwrap()
            .to_owned();
        Ok(Session { editor: self, id })
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.quit();
    }
}

/// An editor with one session in view.
pub struct Session {
    pub editor: Editor,
    pub id: String,
}

impl Session {
    pub fn begin(&mut self, prompt: impl Into<Value>) -> u64 {
        let blocks = match prompt.into() {
            Value::String(text) => json!([{ "type": "text", "text": text }]),
            blocks => blocks,
        };
        self.editor.start(
            "session/prompt",
            json!({ "sessionId": self.id, "prompt": blocks }),
        )
    }

    /// The stop reason, or the error.
    pub fn end(&mut self, id: u64) -> Result<String, Value> {
        self.editor
            .finish(id)
            .map(|response| response["stopReason"].as_str().unwrap().to_owned())
    }

    pub fn attempt(&mut self, prompt: impl Into<Value>) -> Result<String, Value> {
        let id = self.begin(prompt);
        self.end(id)
    }

    /// Runs a turn that must end well, and returns the text that it showed.
    #[track_caller]
    pub fn say(&mut self, prompt: impl Into<Value>) -> String {
        let before = self.editor.received.len();
        assert_eq!(self.attempt(prompt), Ok("end_turn".into()));
        let updates = self.editor.received[before..]
            .iter()
            .map(|message| &message["params"]["update"]);
        updates
            .filter(|update| update["sessionUpdate"] == "agent_message_chunk")
            .filter_map(|update| update["content"]["text"].as_str())
            .collect()
    }

    /// Runs a turn that must fail, and returns its error's message.
    #[track_caller]
    pub fn fail(&mut self, prompt: impl Into<Value>) -> String {
        self.attempt(prompt).unwrap_err()["message"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub fn cancel(&mut self) {
        self.editor
            .send(json!({ "method": "session/cancel", "params": { "sessionId": self.id } }));
    }

    pub fn set(&mut self, option: &str, value: &str) -> &mut Self {
        self.editor
            .request(
                "session/set_config_option",
                json!({ "sessionId": self.id, "configId": option, "value": value }),
            )
            .unwrap();
        self
    }

    pub fn answer_with(&mut self, kind: &'static str) -> &mut Self {
        self.editor.decide = Box::new(move |_| Some(kind));
        self
    }

    pub fn until_shown(&mut self, text: &str) {
        self.editor.until(text, |editor| {
            editor
                .received
                .last()
                .is_some_and(|message| message.to_string().contains(text))
        });
    }

    pub fn updates(&self, kind: &str) -> Vec<&Value> {
        let own = self
            .editor
            .params_of("session/update")
            .into_iter()
            .filter(|params| params["sessionId"] == self.id);
        own.map(|params| &params["update"])
            .filter(|update| {
                update["sessionUpdate"]
                    .as_str()
                    .is_some_and(|name| name.starts_with(kind))
            })
            .collect()
    }

    pub fn joined(&self, kind: &str) -> String {
        self.updates(kind)
            .iter()
            .filter_map(|update| update["content"]["text"].as_str())
            .collect()
    }

    pub fn text(&self) -> String {
        self.joined("agent_message_chunk")
    }

    /// Each call as the editor shows it now.
    pub fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for update in self.updates("tool_call") {
            match calls
                .iter_mut()
                .rfind(|call| call["toolCallId"] == update["toolCallId"])
            {
                Some(call) => call
                    .as_object_mut()
                    .unwrap()
                    .extend(update.as_object().unwrap().clone()),
                None if update["sessionUpdate"] == "tool_call" => calls.push(update.clone()),
                None => panic!("a call was updated before it was announced"),
            }
        }
        calls
    }

    /// The newest state of an option.
    pub fn option(&self, id: &str) -> Value {
        let lists = self
            .editor
            .received
            .iter()
            .flat_map(|message| [&message["result"], &message["params"]["update"]]);
        let newest = lists
            .filter_map(|holder| holder["configOptions"].as_array())
            .next_back()
            .unwrap();
        newest
            .iter()
            .find(|option| option["id"] == id)
            .cloned()
            .unwrap_or_default()
    }
}
