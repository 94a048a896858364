//! One call of an MCP tool, and its result as an outcome.

use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock,
    JsonObject, ResourceContents, ServerResult,
};
use rmcp::service::{PeerRequestOptions, ServiceError};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::McpTool;
use crate::base::image::Image;
use crate::base::{disk, text};

use crate::conversation::transcript::Outcome;

/// Counted from the last sign of progress.
const SILENCE: Duration = Duration::from_secs(300);
/// A server over HTTP can go away without a sign, so it is pinged while a call waits.
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// In a row. One may be a gateway's passing fault.
const MAX_FAILED_PINGS: usize = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const MAX_TEXT: usize = 50 << 10;
const MAX_IMAGES: usize = 8;

impl McpTool {
    pub async fn call(
        &self,
        arguments: JsonObject,
        progress_text: &tokio::sync::watch::Sender<String>,
        cancel: &CancellationToken,
    ) -> Result<Outcome, String> {
        let failed = |cause: &dyn std::fmt::Display| {
            format!("The MCP server {} {cause}.", self.server.spec.name)
        };
        let peer = self.server.peer().map_err(|status| failed(&status))?;
        let mut progress = self.server.progress.subscribe();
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
            .ok_or_else(|| failed(&"was not called"))?;
        let mut handle = sent.map_err(|_| failed(&self.server.lost()))?;
        let (mut next_progress, mut deadline) = (Instant::now(), Instant::now() + SILENCE);
        let mut vanished = std::pin::pin!(async {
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
        });
        let why = loop {
            tokio::select! {
                reply = &mut handle.rx => return match reply {
                    Ok(Ok(ServerResult::CallToolResult(result))) => {
                        self.server.answered();
                        Ok(disk::blocking(move || outcome(result)).await)
                    }
                    Ok(Ok(_)) => Err(failed(&"sent a reply that is no tool result")),
                    Ok(Err(ServiceError::McpError(error))) => {
                        self.server.answered();
                        Err(failed(&format!("refused the call: {}", text::clip(&error.message, MAX_TEXT))))
                    }
                    Ok(Err(_)) | Err(_) => Err(failed(&self.server.lost())),
                },
                () = &mut vanished, if self.server.is_over_http() => return Err(failed(&self.server.lost())),
                update = progress.recv() => {
                    deadline = Instant::now() + SILENCE;
                    let own = update.ok().filter(|update| update.progress_token == handle.progress_token);
                    if let Some(update) = own.filter(|_| Instant::now() >= next_progress) {
                        next_progress = Instant::now() + PROGRESS_INTERVAL;
                        let total = update.total.map(|total| format!(" of {total}")).unwrap_or_default();
                        let text = format!("{}{total} {}", update.progress, update.message.unwrap_or_default());
                        progress_text.send_replace(text::one_line(&text, 200));
                    }
                }
                () = sleep_until(deadline) => break "was silent for 5 minutes",
                () = cancel.cancelled() => break "was told to stop, since the user cancelled",
            }
        };
        tokio::spawn(handle.cancel(Some("cancelled".into())));
        Err(failed(&why))
    }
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
        texts.iter().any(|text| {
            serde_json::from_str::<serde_json::Value>(text).is_ok_and(|said| said == *value)
        })
    };
    let structured = result.structured_content.filter(|value| !repeats(value));
    texts.extend(structured.map(|value| value.to_string()));
    Outcome {
        failed: result.is_error == Some(true),
        images,
        ..Outcome::success(text::clip(&texts.join("\n"), MAX_TEXT))
    }
}
