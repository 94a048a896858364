//! Folds the server's rows, one for each effort and lane, into one model for each family. A lane is a faster or
//! wider-windowed edition of a family ("Fast", "1M"), and is listed as a model of its own.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::placing::{self, Placing, slug};
use super::roster::{FOLD_VERSION, Model, Prices, Roster, Unavailable, Variant, Vendor};
use super::wire::{self, DimensionKind, ModelDisplay, ModelRow};
use crate::base::text;
use crate::conversation::choices::Effort;

pub const USUAL_WINDOW: u64 = 200_000;
const USUAL_OUTPUT: u64 = 64_000;
/// The most that the Devin CLI asks for, whatever a row allows.
const MAX_OUTPUT: u64 = 128_000;
/// This family claims to take images, and ignores them.
const FAMILY_WITHOUT_IMAGES: &str = "swe-1-6";

/// The rows of one model.
struct Group {
    model: Model,
    /// The id of the same family with no lane.
    plain_id: String,
    /// The uid that the server flags as the family's default.
    flagged: Option<String>,
    has_thinking_switch: bool,
}

pub fn fold(reply: wire::RosterReply) -> Roster {
    let (disabled, rows): (Vec<_>, Vec<_>) = reply
        .rows
        .iter()
        .filter(|row| is_listed(row))
        .partition(|row| row.disabled);
    let by_uid: HashMap<_, _> = rows
        .iter()
        .map(|row| (slug(&row.model_uid), *row))
        .collect();

    let mut models = with_defaults_first(group(&rows, &by_uid));
    models.sort_by_key(|model| model.vendor);

    let account_default = reply
        .default_override_model_config
        .iter()
        .map(|model| model.model_uid.clone());
    let recommended = rows
        .iter()
        .filter(|row| row.is_recommended)
        .map(|row| row.model_uid.clone());
    Roster {
        models,
        preferred: account_default.chain(recommended).collect(),
        unavailable: disabled
            .into_iter()
            .map(|row| unavailable(row, &by_uid))
            .collect(),
        rows: reply.rows.len(),
        fold_version: FOLD_VERSION,
    }
}

fn is_listed(row: &ModelRow) -> bool {
    let is_pairing = row.model_uid.starts_with("fusion-") && row.model_uid.contains("-sidekick-");
    let display = row
        .model_info
        .as_ref()
        .map_or(0, |info| info.display_option);
    // Any other display, known or not, marks one of the server's own helpers, such as its compactor.
    let is_for_users = matches!(
        ModelDisplay::try_from(display),
        Ok(ModelDisplay::Unspecified | ModelDisplay::Router | ModelDisplay::Normal)
    );
    !row.model_uid.is_empty() && !is_pairing && is_for_users
}

fn group(rows: &[&ModelRow], by_uid: &HashMap<String, &ModelRow>) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut indexes = HashMap::new();
    for row in rows {
        let placing = place(row, by_uid);
        let name = placing.name();
        let index = *indexes.entry(slug(&name)).or_insert_with_key(|id| {
            let vendor = Vendor::of(&format!("{name} {}", row.model_uid));
            let model = Model {
                id: id.clone(),
                name,
                vendor,
                variants: Vec::new(),
            };
            groups.push(Group {
                model,
                plain_id: placing.plain_id(),
                flagged: None,
                has_thinking_switch: false,
            });
            groups.len() - 1
        });

        let group = &mut groups[index];
        group
            .model
            .variants
            .push(variant(row, placing.effort, &placing.plain_id()));
        group.has_thinking_switch |= placing.switched_on;
        let family = row.model_family_metadata.as_ref();
        if row.is_default_model_in_family
            || family.is_some_and(|family| family.is_default_model_in_family)
        {
            group.flagged = Some(row.model_uid.clone());
        }
    }
    for group in groups.iter_mut().filter(|group| group.has_thinking_switch) {
        for variant in &mut group.model.variants {
            variant.effort.get_or_insert(Effort::Off);
        }
    }
    groups
}

/// The server lists the lowest effort first, and often flags no default. Then a lane starts as its plain family does,
/// and any other model near medium.
fn with_defaults_first(mut groups: Vec<Group>) -> Vec<Model> {
    let mut starting_efforts = HashMap::new();
    for group in &mut groups {
        group.sort_around(Effort::Medium);
        starting_efforts.insert(
            group.model.id.clone(),
            group.model.variants.first().and_then(|first| first.effort),
        );
    }
    for group in &mut groups {
        if let Some(Some(effort)) = starting_efforts.get(&group.plain_id) {
            group.sort_around(*effort);
        }
    }
    groups.into_iter().map(|group| group.model).collect()
}

impl Group {
    /// The flagged row goes first, then the nearest to `wanted`, and of two as near, the one that reasons more. All are
    /// sorted, since a team's policy may take the first away.
    fn sort_around(&mut self, wanted: Effort) {
        self.model.variants.sort_by_key(|variant| {
            let distance = variant
                .effort
                .map_or(1, |effort| (effort as u8).abs_diff(wanted as u8));
            (
                self.flagged.as_ref() != Some(&variant.uid),
                distance,
                Reverse(variant.effort),
            )
        });
    }
}

fn unavailable(row: &ModelRow, by_uid: &HashMap<String, &ModelRow>) -> Unavailable {
    let mut reasons = row
        .disabled_reason
        .iter()
        .flat_map(|reason| [&reason.description, &reason.short_reason]);
    let reason = reasons
        .find(|text| !text.is_empty())
        .map_or("it is disabled for this account", |reason| reason);
    Unavailable {
        id: slug(&place(row, by_uid).name()),
        uid: row.model_uid.clone(),
        reason: text::one_line(reason, 300),
    }
}

fn place(row: &ModelRow, by_uid: &HashMap<String, &ModelRow>) -> Placing {
    if let Some(placing) = placing::by_metadata(row) {
        return placing;
    }
    let twin = slug(&row.model_uid)
        .strip_suffix("-thinking")
        .and_then(|plain| by_uid.get(plain));
    match twin.filter(|twin| prices(twin) == prices(row)) {
        Some(twin) => place(twin, by_uid).with_thinking_on(),
        None => placing::by_label(row),
    }
}

pub fn variant(row: &ModelRow, effort: Option<Effort>, family: &str) -> Variant {
    let absent = wire::ModelInfo::default();
    let info = row.model_info.as_ref().unwrap_or(&absent);
    let positive = |count: i32| u64::try_from(count).ok().filter(|count| *count > 0);
    let is_router = info.display_option() == ModelDisplay::Router || info.is_model_router;
    Variant {
        uid: row.model_uid.clone(),
        effort,
        window: positive(row.max_tokens)
            .or(positive(info.max_tokens))
            .unwrap_or(USUAL_WINDOW),
        max_output: positive(info.max_output_tokens)
            .unwrap_or(USUAL_OUTPUT)
            .min(MAX_OUTPUT),
        images: info
            .model_features
            .as_ref()
            .map_or(row.supports_images, |features| features.supports_images)
            && family.trim_end_matches("-fast") != FAMILY_WITHOUT_IMAGES,
        parallel_calls: info
            .model_features
            .as_ref()
            .is_none_or(|features| features.supports_parallel_tool_calls),
        routes: is_router && info.harness_uids.is_empty(),
        prices: prices(row),
    }
}

fn prices(row: &ModelRow) -> Option<Prices> {
    let price = |label: &str| {
        let own = row
            .model_dimensions
            .iter()
            .take_while(|dimension| !dimension.label.to_lowercase().contains("sidekick"));
        let mut priced = own.filter(|dimension| {
            matches!(
                dimension.kind(),
                DimensionKind::Cost | DimensionKind::RoughCost
            ) && dimension.value.is_finite()
        });
        let dimension =
            priced.find(|dimension| dimension.label.trim().eq_ignore_ascii_case(label))?;
        // Rounded, since the wire's f32 cannot hold 0.3.
        Some((f64::from(dimension.value) * 1e12 / tokens_per(&dimension.denominator)).round() / 1e6)
    };
    let input = price("input")?;
    Some(Prices {
        input,
        cached: price("cached input").unwrap_or(input),
        output: price("output")?,
    })
}

/// Reads "1M tokens" and "1K tokens". A million is the usual.
fn tokens_per(denominator: &str) -> f64 {
    let text = denominator.to_lowercase().replace([',', ' '], "");
    let text = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let scale = match unit.chars().next() {
        Some('m') => 1e6,
        Some('k') => 1e3,
        _ => 1.0,
    };
    number
        .parse()
        .ok()
        .filter(|number: &f64| *number > 0.0)
        .map_or(1e6, |number| number * scale)
}

#[cfg(test)]
mod tests;
