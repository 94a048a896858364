//! Devin Desktop's private extensions. They are known only from other people's probes of Devin's own agent, so every
//! message is taken leniently, and none is sent to another editor.

use std::path::PathBuf;

use agent_client_protocol::v1::{ConnectionTo, schema as acp};
use agent_client_protocol::{Client, Error, UntypedMessage};
use parking_lot::Mutex;
use serde_json::{Value, json};
use uuid::Uuid;

use super::errors::invalid;
use crate::base::paths;
use crate::conversation::store::SessionId;
use crate::conversation::transcript::TurnStart;
use crate::session::steps::{Files, PlannedFile};
use crate::session::{OpenFiles, Part, Session, SessionManager};

const CLIENT_NAME: &str = "windsurf";
const PREFIX: &str = "_cognition.ai/";
const FLAGS: [&str; 3] = ["midTurnPrompts", "documentLifecycle", "sessionRename"];
const REVERT_FLAGS: [&str; 3] = ["revert", "revertHistoryRewound", "revertByUserMessageId"];
const MAX_TABS: usize = 200;

pub struct Desktop {
    has_revert: bool,
    open_files: Mutex<OpenFiles>,
}

#[derive(Clone, Copy, strum::EnumString)]
pub enum Method {
    #[strum(serialize = "session/rename")]
    Rename,
    #[strum(serialize = "revert/listSteps")]
    ListSteps,
    #[strum(serialize = "revert/preview")]
    Preview,
    #[strum(serialize = "revert/execute")]
    Revert,
}

impl Method {
    pub fn named(method: &str) -> Option<Self> {
        method.strip_prefix(PREFIX)?.parse().ok()
    }
}

impl Desktop {
    /// `None` for any other editor.
    pub fn of(request: &acp::InitializeRequest) -> Option<Self> {
        if !request
            .client_info
            .as_ref()?
            .name
            .eq_ignore_ascii_case(CLIENT_NAME)
        {
            return None;
        }
        let revert = request
            .client_capabilities
            .meta
            .as_ref()
            .and_then(|meta| meta.get("cognition.ai/revert"));
        Some(Self {
            has_revert: revert.is_some_and(|offer| *offer != false && !offer.is_null()),
            open_files: Mutex::default(),
        })
    }

    pub fn flags(&self) -> acp::Meta {
        let revert: &[&str] = if self.has_revert { &REVERT_FLAGS } else { &[] };
        FLAGS
            .iter()
            .chain(revert)
            .map(|flag| (format!("cognition.ai/{flag}"), json!(true)))
            .collect()
    }

    pub fn notified(&self, UntypedMessage { method, params }: &UntypedMessage) {
        let Some(event) = method
            .strip_prefix(PREFIX)
            .and_then(|name| name.strip_prefix("document/"))
        else {
            return;
        };
        let uri = params["uri"]
            .as_str()
            .or(params["textDocument"]["uri"].as_str());
        let files = &mut *self.open_files.lock();
        if event == "didFocus" && uri.is_some_and(|uri| uri.starts_with("untitled:")) {
            files.in_front = None;
        }
        let Some(path) = uri.and_then(paths::from_uri) else {
            return;
        };
        match event {
            "didOpen" => put_last(&mut files.tabs, path),
            "didFocus" => {
                put_last(&mut files.tabs, path.clone());
                files.in_front = Some(path);
            }
            "didClose" => {
                files.tabs.retain(|tab| *tab != path);
                files.in_front.take_if(|in_front| *in_front == path);
            }
            // A file loses the focus whenever the user types in the chat, and is still the one in front of them.
            _ => {}
        }
    }

    /// Goes with each prompt.
    pub fn open_files(&self) -> Part {
        Part::OpenFiles(self.open_files.lock().clone())
    }

    /// Tells the editor of the steps after a prompt, and returns the `_meta` of that prompt's response.
    pub fn prompt_ended(
        &self,
        session: &Session,
        connection: &ConnectionTo<Client>,
        step: Option<usize>,
    ) -> Option<acp::Meta> {
        if !self.has_revert {
            return None;
        }
        notify_steps(session, connection);
        super::shapes::meta(json!({ "cognition.ai/userMessageId": message_id(session, step?) }))
    }
}

pub async fn answer(
    method: Method,
    id: SessionId,
    params: &Value,
    manager: &SessionManager,
    connection: &ConnectionTo<Client>,
) -> Result<Value, Error> {
    match method {
        Method::Rename => {
            let title = params["title"].as_str().unwrap_or_default();
            manager.rename(id, title).await?;
            Ok(json!({}))
        }
        Method::ListSteps => {
            let session = &manager.get(id)?;
            Ok(json!({ "steps": describe(session, session.saved_steps().await?) }))
        }
        Method::Preview => {
            let session = &manager.get(id)?;
            preview(session, target(params, session).await?).await
        }
        Method::Revert => {
            let session = &manager.get(id)?;
            // `force` changes nothing: a file that has changed since is never overwritten.
            let files = if params["skipFileUndo"] == true {
                Files::Leave
            } else {
                Files::PutBack
            };
            revert(session, connection, target(params, session).await?, files).await
        }
    }
}

async fn preview(session: &Session, number: usize) -> Result<Value, Error> {
    let preview = session.preview_revert(number).await?;
    let file = |file: &PlannedFile| {
        json!({
            "path": file.path.to_string_lossy(),
            "action": file.action.to_string(),
            "additions": file.added_lines,
            "deletions": file.removed_lines,
        })
    };
    let warning = |what| {
        let description = format!(
            "Only files in the workspace are put back. Whatever else this did stays: {what}"
        );
        json!({ "toolName": "exec", "description": description })
    };
    let conflict = |path: &PathBuf| json!({ "path": path.to_string_lossy() });
    Ok(json!({
        "fileActions": preview.files.iter().map(file).collect::<Value>(),
        "irreversibleWarnings": preview.lasting.iter().map(warning).collect::<Value>(),
        "conflicts": preview.conflicts.iter().map(conflict).collect::<Value>(),
    }))
}

async fn revert(
    session: &Session,
    connection: &ConnectionTo<Client>,
    number: usize,
    files: Files,
) -> Result<Value, Error> {
    let done = session.revert(number, files).await?;
    let id = session.id.to_string();
    let rewound = json!({
        "sessionId": id,
        "revertTargetNodeId": number,
        "firstRemovedUserMessageId": message_id(session, number),
    });
    notify(connection, "revert/historyRewound", rewound);
    notify_steps(session, connection);

    let outcomes = done.iter().map(
        |(path, action)| json!({ "path": path.to_string_lossy(), "action": action.to_string() }),
    );
    // No copy is made, since `/redo` brings the turns back.
    Ok(json!({ "forkedSessionId": id, "outcomes": outcomes.collect::<Value>() }))
}

/// The number of the first step that a revert takes back.
async fn target(params: &Value, session: &Session) -> Result<usize, Error> {
    let node = &params["targetNodeId"];
    let node = node.as_u64().or_else(|| node.as_str()?.parse().ok());
    let is_named = |number: &usize| match params["userMessageId"].as_str() {
        Some(id) => id == message_id(session, *number),
        None => node == Some(*number as u64),
    };
    let steps = session.saved_steps().await?;
    steps
        .into_iter()
        .map(|step| step.number)
        .find(is_named)
        .ok_or_else(|| invalid("The conversation has no such message."))
}

/// A node is the point before the step of its number.
fn describe(session: &Session, steps: Vec<TurnStart>) -> Value {
    let describe = |(index, step): (usize, TurnStart)| {
        let id = message_id(session, step.number);
        json!({
            "stepId": id,
            "stepNumber": index + 1,
            "kind": "prompt",
            "userMessageId": id,
            "revertTargetNodeId": step.number,
            "forkTargetNodeId": step.number + 1,
            "summary": step.summary,
        })
    };
    steps.into_iter().enumerate().map(describe).collect()
}

fn notify_steps(session: &Session, connection: &ConnectionTo<Client>) {
    let steps = describe(session, session.steps());
    let params = json!({ "sessionId": session.id.to_string(), "steps": steps });
    notify(connection, "revert/stepsUpdated", params);
}

fn message_id(session: &Session, number: usize) -> String {
    Uuid::new_v5(&session.id.0, format!("prompt {number}").as_bytes()).to_string()
}

fn notify(connection: &ConnectionTo<Client>, name: &str, params: Value) {
    // It fails only once the editor has gone.
    let _ = connection.send_notification(UntypedMessage {
        method: format!("{PREFIX}{name}"),
        params,
    });
}

fn put_last(tabs: &mut Vec<PathBuf>, path: PathBuf) {
    tabs.retain(|tab| *tab != path);
    tabs.push(path);
    if tabs.len() > MAX_TABS {
        tabs.remove(0);
    }
}
