//! A scripted answer to one chat request.

use prost::Message;
use serde_json::{Value, json};

use super::wire::{ChatFrame, TokenUsage, ToolCall};

pub fn envelope(flags: u8, payload: &[u8]) -> Vec<u8> {
    [&[flags], &(payload.len() as u32).to_be_bytes()[..], payload].concat()
}

#[derive(Clone, Default)]
pub(super) enum End {
    /// A stop reason, usage and a clean trailer.
    #[default]
    Usual,
    Trailer(Value),
    /// The body ends with no trailer.
    Bare,
    Hang,
    Http(u16, String),
}

#[derive(Clone, Default)]
pub struct Reply {
    pub(super) bytes: Vec<u8>,
    pub(super) end: End,
}

impl Reply {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn saying(text: &str) -> Self {
        Self::new().text(text)
    }

    pub fn calling(name: &str, arguments: Value) -> Self {
        Self::new().call(name, arguments)
    }

    pub fn failing(code: &str, message: &str) -> Self {
        Self::new().frame(ChatFrame::default()).fail(code, message)
    }

    pub fn http(status: u16, body: &str) -> Self {
        Self {
            end: End::Http(status, body.into()),
            ..Self::default()
        }
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    pub fn frame(self, frame: ChatFrame) -> Self {
        self.raw(&envelope(0, &frame.encode_to_vec()))
    }

    pub fn text(self, text: &str) -> Self {
        self.frame(ChatFrame {
            delta_text: text.into(),
            ..Default::default()
        })
    }

    pub fn thinking(self, text: &str) -> Self {
        self.frame(ChatFrame {
            delta_thinking: text.into(),
            ..Default::default()
        })
    }

    pub fn signed(self, signature: &str) -> Self {
        self.frame(ChatFrame {
            message_id: "bot-own".into(),
            delta_signature: signature.into(),
            ..Default::default()
        })
    }

    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.call_as(
            &format!("toolu_{}", uuid::Uuid::new_v4().simple()),
            name,
            &arguments.to_string(),
        )
    }

    /// The arguments go in small pieces, as a model sends them.
    pub fn call_as(self, id: &str, name: &str, arguments: &str) -> Self {
        let pieces = arguments.as_bytes().chunks(20).map(|piece| ToolCall {
            arguments_json: piece.into(),
            ..Default::default()
        });
        let deltas = [ToolCall {
            id: id.into(),
            name: name.into(),
            ..Default::default()
        }]
        .into_iter()
        .chain(pieces);
        deltas.fold(self, |reply, delta| {
            reply.frame(ChatFrame {
                delta_tool_calls: vec![delta],
                ..Default::default()
            })
        })
    }

    /// Ends with `last` in place of the usual stop reason and usage.
    pub fn ending(self, last: ChatFrame) -> Self {
        Self {
            end: End::Trailer(json!({})),
            ..self.frame(last)
        }
    }

    pub fn stop(self, stop_reason: i32) -> Self {
        self.ending(ChatFrame {
            stop_reason,
            ..Default::default()
        })
    }

    pub fn fail(self, code: &str, message: &str) -> Self {
        Self {
            end: End::Trailer(json!({ "error": { "code": code, "message": message } })),
            ..self
        }
    }

    pub fn bare(self) -> Self {
        Self {
            end: End::Bare,
            ..self
        }
    }

    pub fn hang(self) -> Self {
        Self {
            end: End::Hang,
            ..self
        }
    }

    pub(super) fn body(self, request_size: usize) -> Vec<u8> {
        match &self.end {
            End::Usual => {
                let usage = TokenUsage {
                    input_tokens: request_size as u64 / 4,
                    output_tokens: 20,
                    ..Default::default()
                };
                self.ending(ChatFrame {
                    stop_reason: 2,
                    usage: Some(usage),
                    ..Default::default()
                })
                .body(request_size)
            }
            End::Trailer(trailer) => {
                [self.bytes, envelope(2, trailer.to_string().as_bytes())].concat()
            }
            End::Bare | End::Hang | End::Http(..) => self.bytes,
        }
    }
}
