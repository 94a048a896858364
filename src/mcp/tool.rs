//! One tool of an MCP server: its spec for the model, a call of it, and the call's result as an outcome.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock,
    JsonObject, ProgressNotificationParam, ResourceContents, ServerResult,
};
use rmcp::service::{PeerRequestOptions, ServiceError};
use rmcp::{Peer, RoleClient};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::base::image::Image;
use crate::base::{disk, text};

use crate::conversation::transcript::{Audience, Outcome, ToolSpec};

/// Counted from the last sign of progress.
const SILENCE: Duration = Duration::from_secs(300);
/// A server over HTTP can go away without a sign, so it is pinged while a call waits.
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// In a row. One may be a gateway's transient failure.
const MAX_FAILED_PINGS: usize = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const MAX_DESCRIPTION: usize = 4000;
const MAX_TEXT: usize = 50 << 10;
const MAX_IMAGES: usize = 8;

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("The MCP server {server} {status}.")]
    Unavailable { server: String, status: String },
    #[error("The MCP server {server} refused the call: {message}.")]
    Refused { server: String, message: String },
    #[error("The MCP server {server} sent a reply that is no tool result.")]
    NoToolResult { server: String },
    #[error("The MCP server {server} was silent for 5 minutes.")]
    Silent { server: String },
    #[error("The MCP server was told to stop, since the user cancelled.")]
    Cancelled,
}

#[derive(Clone)]
pub struct McpTool {
    /// As the model knows it.
    pub name: String,
    pub server: Arc<Server>,
    pub tool: Arc<rmcp::model::Tool>,
}

impl McpTool {
    pub fn read_only(&self) -> bool {
        self.tool
            .annotations
            .as_ref()
            .is_some_and(|hints| hints.read_only_hint == Some(true))
    }

    pub fn spec(&self) -> ToolSpec {
        let mut schema = (*self.tool.input_schema).clone();
        schema.shift_remove("$schema");
        schema.insert("type".into(), "object".into());
        schema
            .entry("properties")
            .or_insert_with(|| serde_json::json!({}));
        let description = text::head(
            self.tool.description.as_deref().unwrap_or(&self.tool.name),
            MAX_DESCRIPTION,
        )
        .to_owned();
        ToolSpec {
            name: self.name.clone(),
            description,
            schema: schema.into(),
            audience: Audience::Every,
        }
    }

    /// Calls the tool. `progress` gets a line for the user whenever the server reports some.
    pub async fn call(
        &self,
        arguments: JsonObject,
        progress: &watch::Sender<String>,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CallError> {
        let name = || self.server.spec.name.clone();
        let unavailable = |status| CallError::Unavailable {
            server: name(),
            status,
        };
        let peer = self
            .server
            .peer()
            .ok_or_else(|| unavailable(self.server.status()))?;
        let mut updates = self.server.progress.subscribe();

        let request = CallToolRequest::new(
            CallToolRequestParams::new(self.tool.name.clone()).with_arguments(arguments),
        );
        let sending = peer.send_cancellable_request(
            ClientRequest::CallToolRequest(request),
            PeerRequestOptions::no_options(),
        );
        let sent = cancel
            .run_until_cancelled(sending)
            .await
            .ok_or(CallError::Cancelled)?;
        let mut handle = sent.map_err(|_| unavailable(self.server.lost()))?;

        let (mut next_progress, mut deadline) = (Instant::now(), Instant::now() + SILENCE);
        let mut vanished = std::pin::pin!(until_pings_fail(&peer));
        let reply = loop {
            let gave_up = tokio::select! {
                reply = &mut handle.rx => break reply,
                () = &mut vanished, if self.server.is_over_http() => return Err(unavailable(self.server.lost())),
                update = updates.recv() => {
                    deadline = Instant::now() + SILENCE;
                    if let Ok(update) = update
                        && update.progress_token == handle.progress_token
                        && Instant::now() >= next_progress
                    {
                        next_progress = Instant::now() + PROGRESS_INTERVAL;
                        progress.send_replace(progress_line(update));
                    }
                    continue;
                }
                () = sleep_until(deadline) => CallError::Silent { server: name() },
                () = cancel.cancelled() => CallError::Cancelled,
            };
            tokio::spawn(handle.cancel(Some("cancelled".into())));
            return Err(gave_up);
        };

        match reply {
            Ok(Ok(ServerResult::CallToolResult(result))) => {
                self.server.answered();
                Ok(disk::blocking(move || outcome(result)).await)
            }
            Ok(Ok(_)) => Err(CallError::NoToolResult { server: name() }),
            Ok(Err(ServiceError::McpError(error))) => {
                self.server.answered();
                Err(CallError::Refused {
                    server: name(),
                    message: text::clip(&error.message, MAX_TEXT).into_owned(),
                })
            }
            Ok(Err(_)) | Err(_) => Err(unavailable(self.server.lost())),
        }
    }
}

/// A refusal of a ping is an answer too.
async fn until_pings_fail(peer: &Peer<RoleClient>) {
    let mut failed_pings = 0;
    while failed_pings < MAX_FAILED_PINGS {
        sleep(PING_INTERVAL).await;
        match peer
            .send_request(ClientRequest::PingRequest(Default::default()))
            .await
        {
            Ok(_) | Err(ServiceError::McpError(_)) => failed_pings = 0,
            Err(_) => failed_pings += 1,
        }
    }
}

fn progress_line(update: ProgressNotificationParam) -> String {
    let total = update
        .total
        .map(|total| format!(" of {total}"))
        .unwrap_or_default();
    let message = update.message.unwrap_or_default();
    text::one_line(&format!("{}{total} {message}", update.progress), 200)
}

fn outcome(result: CallToolResult) -> Outcome {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(block) if images.len() < MAX_IMAGES => {
                match Image::from_base64(&block.data) {
                    Ok(image) => images.push(image),
                    Err(why) => texts.push(format!("[An image was left out: {why}]")),
                }
            }
            ContentBlock::ResourceLink(link) => {
                texts.push(format!("[Resource {}: {}]", link.name, link.uri))
            }
            ContentBlock::Resource(ref block)
                if let ResourceContents::TextResourceContents { text, .. } = &block.resource =>
            {
                texts.push(text.clone())
            }
            _ => texts.push("[Content that cannot be shown here was left out.]".into()),
        }
    }
    // A server is meant to repeat structured content as text, and then once is enough.
    let repeats = |value: &serde_json::Value| {
        // A plain result is often wrapped, as in `{"result": "…"}`.
        let only_field = value
            .as_object()
            .filter(|fields| fields.len() == 1)
            .and_then(|fields| fields.values().next());
        texts.iter().any(|text| {
            only_field.is_some_and(|field| field == text)
                || serde_json::from_str::<serde_json::Value>(text).is_ok_and(|said| said == *value)
        })
    };
    let structured = result.structured_content.filter(|value| !repeats(value));
    texts.extend(structured.map(|value| value.to_string()));
    let text = texts.join("\n");
    let text = text::clip(&text, MAX_TEXT);
    let mut outcome = if result.is_error == Some(true) {
        Outcome::failure(text)
    } else {
        Outcome::success(text)
    };
    outcome.images = images;
    outcome
}
