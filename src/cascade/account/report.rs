//! The account in words, for the chat and the command line alike.

use super::AccountClient;
use crate::base::text;
use crate::cascade::{Error, ErrorKind, Model, Plan, Roster, Variant};

pub use crate::cascade::plan::local_time as time;

/// An error with the step that the user can take next.
pub fn advice(error: &Error) -> String {
    let next = match error.kind {
        ErrorKind::Credentials => "Sign in with /login, or run `cascade-acp login`.",
        ErrorKind::Quota => {
            "The work so far is kept: choose another model with /model, or carry on after the reset."
        }
        ErrorKind::RateLimit(_) => "Try again after that, or choose another model with /model.",
        ErrorKind::Transient | ErrorKind::Empty => {
            "Try again in a moment. `cascade-acp doctor` checks the connection."
        }
        ErrorKind::Model => "Choose another model with /model.",
        ErrorKind::Overflow | ErrorKind::TooLarge => {
            "Send less at once, or choose a model with a larger window."
        }
        ErrorKind::Outdated => {
            "Set \"client_version\" in config.json to the current version of the Devin CLI."
        }
        ErrorKind::Policy => {
            "If your next message is refused too, /undo takes back the turn that set the filter off."
        }
        ErrorKind::Invalid { .. } => "If it happens again, try /compact or another model.",
        ErrorKind::Other => return error.message.clone(),
    };
    with_next_step(error, next)
}

/// For a limit that stopped a turn, and whose reset is known.
pub fn advice_to_wait(error: &Error) -> String {
    with_next_step(
        error,
        "The work so far is kept. Send /wait to go on by itself after the reset (`run --wait` in a script), or choose another model with /model.",
    )
}

fn with_next_step(error: &Error, next: &str) -> String {
    let message = error.message.strip_suffix('.').unwrap_or(&error.message);
    format!("{message}. {next}")
}

pub fn status(client: &AccountClient, plan: &Plan) -> Vec<String> {
    vec![
        format!("Signed in as {} through {}", plan.user, client.source),
        format!("Plan: {}", plan.name),
    ]
}

pub fn plan(plan: &Plan) -> Vec<String> {
    let quotas = plan.quotas.iter().map(ToString::to_string);
    [format!("Plan: {}", plan.name)]
        .into_iter()
        .chain(quotas)
        .chain(plan.balances.iter().map(ToString::to_string))
        .collect()
}

/// A line for a model picker.
pub fn variant(variant: &Variant) -> String {
    match variant.prices {
        _ if variant.routes => "Chooses a model for each prompt".into(),
        Some(prices) => format!(
            "{} context, ${} in / ${} out per 1M tokens",
            text::rounded(variant.window),
            prices.input,
            prices.output
        ),
        None => format!("{} context", text::rounded(variant.window)),
    }
}

pub fn efforts(model: &Model) -> Vec<String> {
    model
        .efforts()
        .into_iter()
        .flatten()
        .map(|effort| effort.to_string())
        .collect()
}

/// Every model as a row. `current` is marked.
pub fn models(roster: &Roster, current: Option<&Model>) -> String {
    let heading = [
        "",
        "MODEL",
        "WINDOW",
        "IMAGES",
        "$/1M IN, CACHED, OUT",
        "EFFORTS",
    ]
    .map(String::from)
    .to_vec();
    let row = |model: &Model| {
        let variant = model.variants.first()?;
        Some(vec![
            if current == Some(model) { "*" } else { "" }.into(),
            model.id.clone(),
            text::rounded(variant.window),
            if variant.images { "yes" } else { "no" }.into(),
            variant.prices.map_or("-".into(), |prices| {
                format!("{}, {}, {}", prices.input, prices.cached, prices.output)
            }),
            efforts(model).join(" "),
        ])
    };
    text::table(
        &[heading]
            .into_iter()
            .chain(roster.models.iter().filter_map(row))
            .collect::<Vec<_>>(),
    )
}
