//! Keeps what the last editor offered in `initialize`, for `doctor --report`.

use std::path::Path;

use serde_json::Value;

use crate::base::{disk, secrets, text};

const MAX_WORD: usize = 80;
const MAX_FILE: usize = 16 << 10;

pub fn save(file: &Path, params: &Value) {
    let mut offer = without_values(params);
    // Of all its texts, only these are known to be no secret.
    for field in ["name", "version"] {
        if let Some(word) = params["clientInfo"][field].as_str() {
            offer["clientInfo"][field] = text::one_line(word, MAX_WORD).into();
        }
    }
    if params["protocolVersion"].is_number() {
        offer["protocolVersion"] = params["protocolVersion"].clone();
    }

    let offer = secrets::scrub(text::head(&format!("{offer:#}"), MAX_FILE)).into_owned();
    if disk::read_text(file).ok().flatten().as_ref() != Some(&offer)
        && let Err(error) = disk::write_private(file, offer.as_bytes())
    {
        tracing::warn!(%error, "the editor's offer was not kept");
    }
}

fn without_values(value: &Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Number(_) => "(a number)".into(),
        Value::String(_) => "(a text)".into(),
        Value::Array(items) => items.iter().map(without_values).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (text::one_line(name, MAX_WORD), without_values(field)))
            .collect(),
    }
}
