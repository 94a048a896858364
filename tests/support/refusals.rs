//! What Cascade, or a vendor behind it, is known to refuse in a chat request.

use std::collections::HashSet;

use base64::Engine;
use serde_json::Value;

use super::wire::{ChatMessage, ChatRequest, ModelRow};
use super::{ASSISTANT, TOOL, USER};

macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        bool::then_some($condition, ()).ok_or_else(|| format!($($why)+))?
    };
}

fn is_plain(name: &str, max: usize) -> bool {
    (1..=max).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

pub fn check(request: &ChatRequest, roster: &[ModelRow]) -> Result<(), String> {
    let uid = &request.chat_model_uid;
    let info = roster
        .iter()
        .find(|row| row.model_uid == *uid)
        .and_then(|row| row.model_info.as_ref());
    let info = info
        .filter(|info| !info.is_model_router)
        .ok_or(format!("{uid} is no chat uid"))?;
    let sampling = request.configuration.ok_or("no configuration")?;
    require!(
        request
            .metadata
            .as_ref()
            .is_some_and(|metadata| metadata.ide_type == "chisel"),
        "another identity"
    );
    require!(
        request.request_type == 5 && request.cascade_id.parse::<uuid::Uuid>().is_ok(),
        "no Cascade request"
    );
    require!(
        sampling.num_completions * sampling.max_tokens * sampling.max_newlines * sampling.top_k > 0,
        "a setting is 0"
    );
    require!(
        sampling.temperature * sampling.top_p > 0.0,
        "a setting is 0"
    );
    require!(
        info.max_output_tokens == 0 || sampling.max_tokens <= info.max_output_tokens as u64,
        "too many output tokens"
    );
    require!(
        sampling.max_tokens <= 128_000,
        "more output tokens than the Devin CLI asks for"
    );
    require!(
        request.execution_id.parse::<uuid::Uuid>().is_ok(),
        "no execution id"
    );
    require!(!request.system_prompt.trim().is_empty(), "no system prompt");
    let mut names = HashSet::new();
    for tool in &request.tools {
        let schema: Value =
            serde_json::from_str(&tool.json_schema_string).map_err(|error| error.to_string())?;
        require!(
            is_plain(&tool.name, 64) && names.insert(&tool.name),
            "the tool name {}",
            tool.name
        );
        require!(schema["type"] == "object", "the schema of {}", tool.name);
        let has_parts = ["oneOf", "anyOf", "allOf"]
            .iter()
            .any(|keyword| schema.get(keyword).is_some());
        require!(
            !uid.contains("claude") || !has_parts,
            "Claude refuses the top of {schema}"
        );
        require!(
            !uid.contains("gpt") || !has_bare_array(&schema),
            "GPT refuses an array with no items in {schema}"
        );
        let too_rich = [
            "\"type\":[",
            "\"$ref\"",
            "\"const\"",
            "\"oneOf\"",
            "\"additionalProperties\"",
        ];
        require!(
            !uid.contains("gemini")
                || !too_rich
                    .iter()
                    .any(|part| tool.json_schema_string.contains(part)),
            "Gemini refuses {schema}"
        );
    }
    for image in request.messages.iter().flat_map(|message| &message.images) {
        let start = base64::prelude::BASE64_STANDARD
            .decode(&image.base64_data[..32])
            .map_err(|error| error.to_string())?;
        require!(
            info.model_features
                .is_some_and(|features| features.supports_images),
            "an image for {uid}"
        );
        require!(
            image::guess_format(&start)
                .is_ok_and(|format| format.to_mime_type() == image.mime_type),
            "an image of another type"
        );
    }
    for message in &request.messages {
        let is_signed =
            !message.signature.is_empty() || !message.gemini_thought_signature.is_empty();
        let signer = &message.signature_model_uid;
        require!(
            !is_signed || family_of(signer, roster) == family_of(uid, roster),
            "{uid} got a signature of {signer:?}"
        );
    }
    if uid.contains("claude") {
        let mut ids = HashSet::new();
        let mut calls = request
            .messages
            .iter()
            .flat_map(|message| &message.tool_calls);
        require!(
            calls.all(|call| is_plain(&call.id, 40) && ids.insert(&call.id)),
            "Claude refuses a call id"
        );
        require!(
            request
                .messages
                .iter()
                .filter(|message| message.prompt_cache_options.is_some())
                .count()
                <= 1,
            "several cache marks"
        );
    }
    history(&request.messages)
}

fn family_of<'a>(uid: &'a str, roster: &'a [ModelRow]) -> &'a str {
    let family = roster
        .iter()
        .find(|row| row.model_uid == uid)
        .and_then(|row| row.model_family_metadata.as_ref());
    family.map_or(uid, |family| &family.model_family_label)
}

fn has_bare_array(schema: &Value) -> bool {
    match schema {
        Value::Object(keywords) => {
            let types = &schema["type"];
            let is_array = types == "array"
                || types
                    .as_array()
                    .is_some_and(|names| names.contains(&"array".into()));
            (is_array && !keywords.contains_key("items")) || keywords.values().any(has_bare_array)
        }
        Value::Array(schemas) => schemas.iter().any(has_bare_array),
        _ => false,
    }
}

fn history(messages: &[ChatMessage]) -> Result<(), String> {
    require!(
        messages.last().is_some_and(|last| last.source != ASSISTANT),
        "the history does not end on the user's side"
    );
    require!(
        !messages.windows(3).any(|run| run[0].source != TOOL
            && run.iter().all(|message| message.source == run[0].source)),
        "three in a row"
    );
    let mut open = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        require!(
            !message.prompt.trim().is_empty() || !message.tool_calls.is_empty(),
            "message {index} is empty"
        );
        if message.source == TOOL {
            require!(
                open.extract_if(.., |id| *id == &message.tool_call_id)
                    .count()
                    == 1,
                "message {index} answers no call"
            );
            continue;
        }
        require!(
            [USER, ASSISTANT].contains(&message.source) && open.is_empty(),
            "message {index} follows an unanswered call"
        );
        for call in &message.tool_calls {
            require!(
                serde_json::from_slice(&call.arguments_json)
                    .is_ok_and(|value: Value| value.is_object()),
                "arguments that are no object"
            );
            open.push(&call.id);
        }
    }
    require!(open.is_empty(), "the last calls have no result");
    Ok(())
}
