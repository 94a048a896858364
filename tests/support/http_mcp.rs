//! An MCP server over streamable HTTP with one tool, which gives an image. The mock serves it at `/mcp`.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub fn answer(body: &[u8]) -> Response {
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "test", "version": "1" },
            })
        }
        Some("tools/list") => {
            json!({ "tools": [{ "name": "draw", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => {
            json!({ "content": [{ "type": "text", "text": "Drawn." }, super::image_block(&super::png(4, 4))] })
        }
        Some(_) => return StatusCode::ACCEPTED.into_response(),
        None => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    (
        [("content-type", "application/json")],
        json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string(),
    )
        .into_response()
}
