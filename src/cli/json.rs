//! What `--json` prints. Scripts depend on these names, so they are spelled out here and derived from no other type.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::image::Image;
use crate::base::stored_path::StoredPath;
use crate::cascade::account::report;
use crate::cascade::{Model, Plan};
use crate::conversation::host::{Event, Stage};
use crate::conversation::store::SessionId;
use crate::conversation::transcript::{
    CallView, Change, Diff, Effects, Kind, Outcome, PlanEntry, PlanStatus, Prompt, Seen,
};
use crate::session::{Error, Stop};

/// A line of `run --json`. `None` for an event that only an editor has use for.
pub fn event(event: &Event) -> Option<Value> {
    let (name, data) = match *event {
        Event::User(user) => ("user", prompt(user)),
        Event::Text(text) => ("text", json!(text)),
        Event::Thought(text) => ("thought", json!(text)),
        Event::Reply(text) => ("reply", json!(text)),
        Event::Notice { text, .. } => ("notice", json!({ "text": text })),
        Event::Failure(text) => ("failure", json!(text)),
        Event::Call { key, view } => (
            "call",
            json!({ "key": key.as_str(), "view": call_view(view) }),
        ),
        Event::Running { key } => ("running", json!({ "key": key.as_str() })),
        Event::Output { key, piece, .. } => {
            ("output", json!({ "key": key.as_str(), "piece": piece }))
        }
        Event::Progress { key, text } => ("progress", json!({ "key": key.as_str(), "text": text })),
        Event::Done { key, outcome } => (
            "done",
            json!({ "key": key.as_str(), "outcome": call_outcome(outcome) }),
        ),
        Event::Plan(entries) => ("plan", entries.iter().map(plan_entry).collect()),
        Event::Usage {
            used,
            window,
            dollars,
        } => (
            "usage",
            json!({ "used": used, "window": window, "dollars": dollars }),
        ),
        Event::Compaction { key, stage } => (
            "compaction",
            json!({ "key": key.as_str(), "stage": compaction_stage(stage) }),
        ),
        Event::Title(title) => ("title", json!(title)),
        Event::Options(_) | Event::Commands(_) | Event::Settled => return None,
    };
    Some(json!({ "event": name, "data": data }))
}

/// The last line of `run --json`.
pub fn end(session: Option<SessionId>, result: &Result<Stop, Error>) -> Value {
    let (name, value) = match result {
        Ok(Stop::EndTurn) => ("stop", json!("end_turn")),
        Ok(Stop::MaxTokens) => ("stop", json!("max_tokens")),
        Ok(Stop::Refusal) => ("stop", json!("refusal")),
        Ok(Stop::Stuck) => ("stop", json!("stuck")),
        Ok(Stop::Cancelled) => ("stop", json!("cancelled")),
        Err(error) => ("error", json!(error.to_string())),
    };
    let session = session.map(|id| id.to_string());
    json!({ "event": "end", "data": { "session": session, name: value } })
}

/// All of `usage --json`.
pub fn usage(plan: &Plan) -> Value {
    let quotas = plan.quotas.iter().map(|quota| json!({ "period": quota.period, "percent_left": quota.percent_left, "resets_at": quota.resets_at }));
    let balances = plan.balances.iter().map(
        |balance| json!({ "name": balance.name, "amount": balance.amount, "limit": balance.limit }),
    );
    json!({
        "user": plan.user,
        "name": plan.name,
        "quotas": quotas.collect::<Value>(),
        "balances": balances.collect::<Value>(),
    })
}

/// An element of `models --json`.
pub fn model(model: &Model, is_default: bool) -> Option<Value> {
    let variant = model.variants.first()?;
    let prices = variant.prices.map(
        |prices| json!({ "input": prices.input, "cached": prices.cached, "output": prices.output }),
    );
    Some(json!({
        "id": model.id,
        "name": model.name,
        "vendor": <&str>::from(model.vendor),
        "default": is_default,
        "window": variant.window,
        "images": variant.images,
        "efforts": report::efforts(model),
        "prices": prices,
    }))
}

/// `object` without its fields that are null.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Null in place of an empty list.
fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() {
        Value::Null
    } else {
        items.iter().map(convert).collect()
    }
}

fn path(path: &Path) -> Value {
    json!(StoredPath(path.to_owned()))
}

fn prompt(prompt: &Prompt) -> Value {
    without_nulls(json!({
        "typed": prompt.typed,
        "expanded": prompt.expanded,
        "images": list(&prompt.images, image),
    }))
}

fn image(image: &Image) -> Value {
    json!({ "mime": image.mime, "base64": image.base64 })
}

fn call_view(view: &CallView) -> Value {
    let kind = match view.kind {
        Kind::Read => "read",
        Kind::Edit => "edit",
        Kind::Search => "search",
        Kind::Execute => "execute",
        Kind::Think => "think",
        Kind::Fetch => "fetch",
        Kind::SwitchMode => "switch_mode",
        Kind::Other => "other",
    };
    without_nulls(json!({
        "title": view.title,
        "kind": kind,
        "locations": list(&view.locations, |location| path(location)),
        "line": view.line,
        "detail": view.detail,
    }))
}

fn call_outcome(outcome: &Outcome) -> Value {
    let plan: Option<Value> = outcome
        .plan
        .as_ref()
        .map(|entries| entries.iter().map(plan_entry).collect());
    without_nulls(json!({
        "failed": outcome.failed().then_some(true),
        "text": outcome.text,
        "images": list(&outcome.images, image),
        "diffs": list(&outcome.diffs, diff),
        "effects": effects(&outcome.effects),
        "shown": list(&outcome.seen, seen),
        "plan": plan,
        "exit_code": outcome.exit_code,

    }))
}

fn diff(diff: &Diff) -> Value {
    json!({ "path": path(&diff.path), "old": diff.old, "new": diff.new })
}

fn effects(effects: &Effects) -> Value {
    if *effects == Effects::default() {
        return Value::Null;
    }
    without_nulls(json!({
        "changes": effects.changes.iter().map(change).collect::<Value>(),
        "lasting": effects.lasting,
        "job": effects.job,
    }))
}

fn change(change: &Change) -> Value {
    json!({ "path": path(&change.path), "after": change.after, "mode": change.mode })
}

fn seen(seen: &Seen) -> Value {
    without_nulls(json!({
        "path": path(&seen.path),
        "version": seen.version.as_str(),
        "missing": list(&seen.missing, |lines| json!({ "start": lines.start, "end": lines.end })),
    }))
}

fn plan_entry(entry: &PlanEntry) -> Value {
    let status = match entry.status {
        PlanStatus::Pending => "pending",
        PlanStatus::InProgress => "in_progress",
        PlanStatus::Completed => "completed",
    };
    json!({ "content": entry.content, "status": status })
}

fn compaction_stage(stage: Stage) -> Value {
    match stage {
        Stage::Started => json!("started"),
        Stage::Done(summary) => json!({ "done": summary }),
        Stage::Failed(why) => json!({ "failed": why }),
        Stage::Cancelled => json!("cancelled"),
    }
}
