use super::*;
use crate::conversation::choices::Choices;
use crate::settings::team::Team;

fn row(uid: &str, label: &str) -> ModelRow {
    ModelRow {
        model_uid: uid.into(),
        label: label.into(),
        ..Default::default()
    }
}

fn with_info(row: ModelRow, info: wire::ModelInfo) -> ModelRow {
    ModelRow {
        model_info: Some(info),
        ..row
    }
}

/// Each entry is a key, and an order and a name unless the order is negative.
fn member(uid: &str, family: &str, entries: &[(&str, i32, &str)]) -> ModelRow {
    let entry = |&(key, order, name): &(&str, i32, &str)| wire::FamilyEntry {
        key: key.into(),
        value: (order >= 0).then(|| wire::FamilyValue {
            order,
            name: name.into(),
        }),
    };
    let family = wire::Family {
        model_family_label: family.into(),
        entries: entries.iter().map(entry).collect(),
        ..Default::default()
    };
    ModelRow {
        model_family_metadata: Some(family),
        ..row(uid, "ignored")
    }
}

fn priced(row: ModelRow, dimensions: &[(&str, f32, &str, i32)]) -> ModelRow {
    let dimension = |&(label, value, per, kind): &(&str, f32, &str, i32)| wire::Dimension {
        label: label.into(),
        value,
        denominator: per.into(),
        kind,
    };
    ModelRow {
        model_dimensions: dimensions.iter().map(dimension).collect(),
        ..row
    }
}

fn roster(rows: impl Into<Vec<ModelRow>>) -> Roster {
    fold(wire::RosterReply {
        rows: rows.into(),
        ..Default::default()
    })
}

/// Each uid as `model:effort`.
fn places(rows: impl Into<Vec<ModelRow>>) -> Vec<String> {
    let rows = rows.into();
    let roster = roster(rows.clone());
    let place = |row: &ModelRow| {
        roster.by_uid(&row.model_uid).map(|found| {
            format!(
                "{}:{}",
                found.model.id,
                found
                    .variant
                    .effort
                    .map_or("-".into(), |effort| effort.to_string())
            )
        })
    };
    rows.iter().filter_map(place).collect()
}

#[test]
fn disabled_internal_and_paired_rows_are_left_out() {
    let reason = wire::DisabledReason {
        short_reason: "Needs Max".into(),
        ..Default::default()
    };
    let display = |display_option| {
        with_info(
            row(&format!("d{display_option}"), "D"),
            wire::ModelInfo {
                display_option,
                ..Default::default()
            },
        )
    };
    let rows = [
        ModelRow {
            disabled: true,
            disabled_reason: Some(reason),
            ..row("x", "Grok 9")
        },
        display(4),
        display(6),
        display(7),
        display(9),
        display(8),
        row("fusion-a-sidekick-b", "F"),
    ];
    assert_eq!(places(rows.clone()), ["d:-"]);
    assert_eq!(
        roster(rows).find("grok").err().unwrap().to_string(),
        "grok is not available: Needs Max"
    );
}

#[test]
fn metadata_gives_efforts_and_lanes() {
    let rows = [
        member(
            "a",
            "GPT-5.5",
            &[
                ("reasoning_effort", 0, "No Thinking"),
                ("Fast Mode", -1, ""),
            ],
        ),
        member(
            "b",
            "GPT-5.5",
            &[
                ("EFFORT", 3, "X High"),
                ("Thinking", -1, ""),
                ("Speed", 0, ""),
            ],
        ),
        member(
            "c",
            "GPT-5.5",
            &[
                ("Effort", 1, "Low"),
                ("Speed", 1, ""),
                ("1M context", 1, ""),
            ],
        ),
        member("d", "GPT-5.5", &[("Effort", 2, "Max"), ("Thinking", 2, "")]),
        member("e", "Sonnet", &[("Thinking", 1, "")]),
        member("f", "Sonnet", &[]),
    ];
    assert_eq!(
        places(rows),
        [
            "gpt-5-5:off",
            "gpt-5-5:xhigh",
            "gpt-5-5-1m-fast:low",
            "gpt-5-5:off",
            "sonnet:high",
            "sonnet:off"
        ]
    );
}

#[test]
fn without_metadata_the_label_decides_and_thinking_pairs_at_one_price() {
    let at = |row, input| priced(row, &[("Input", input, "", 1), ("Output", 2.0, "", 1)]);
    let rows = [
        row("swe-1-7", "SWE-1.7 Max"),
        row("glm-5-2", "GLM-5.2 (X High)"),
        row("MODEL_PRIVATE_11", "Claude Haiku 4.5"),
        at(row("k-thinking", "K Thinking"), 1.0),
        at(row("k", "K"), 1.0),
        at(row("q", "Q"), 1.0),
        at(row("q-thinking", "Q Thinking"), 9.0),
    ];
    assert_eq!(
        places(rows),
        [
            "swe-1-7:max",
            "glm-5-2:xhigh",
            "claude-haiku-4-5:-",
            "k:high",
            "k:off",
            "q:-",
            "q-thinking:-"
        ]
    );
}

#[test]
fn a_short_name_means_the_newest_plain_family() {
    let labels = [
        "Claude Opus 4.10",
        "Claude Opus 4.9",
        "Claude Opus 4.10 Fast",
        "Claude Sonnet 4",
        "GPT-5.6 Sol",
        "GPT-5.7 Codex",
        "GPT-OSS 120B",
    ];
    let roster = roster(labels.map(|label| row(&format!("UID {label}"), label)));
    let found = [
        "opus",
        "Claude",
        "gpt",
        "codex",
        "gpt-5.6-sol",
        "UID GPT-OSS 120B",
    ]
    .map(|name| roster.find(name).unwrap().model.id.as_str());
    assert_eq!(
        found,
        [
            "claude-opus-4-10",
            "claude-sonnet-4",
            "gpt-5-6-sol",
            "gpt-5-7-codex",
            "gpt-5-6-sol",
            "gpt-oss-120b"
        ]
    );
}

#[test]
fn the_default_is_the_first_allowed_of_team_account_and_recommended() {
    let rows = vec![
        row("first", "A Low"),
        ModelRow {
            is_default_model_in_family: true,
            ..row("member", "A High")
        },
        ModelRow {
            is_recommended: true,
            ..row("good", "B")
        },
        row("account", "C"),
        row("team", "D"),
    ];
    let roster = fold(wire::RosterReply {
        rows,
        default_override_model_config: Some(wire::DefaultModel {
            model_uid: "account".into(),
        }),
    });
    let default = |allowed: &str| {
        let team = Team {
            default_model: "team".into(),
            models: allowed.split_whitespace().map(String::from).collect(),
            ..Team::default()
        };
        roster
            .clone()
            .for_team(&team)
            .select(&Choices::default())
            .unwrap()
            .variant
            .uid
            .clone()
    };
    assert_eq!(
        ["", "account good", "good member", "first member"].map(default),
        ["team", "account", "good", "member"]
    );
}

#[test]
fn windows_images_and_routers_follow_their_fields() {
    let info = wire::ModelInfo {
        max_tokens: 2,
        ..Default::default()
    };
    let of = |row: ModelRow| roster([row]).models.remove(0).variants.remove(0);
    let windows = [
        ModelRow {
            max_tokens: 1,
            ..with_info(row("a", "A"), info.clone())
        },
        with_info(row("a", "A"), info),
        row("a", "A"),
    ];
    assert_eq!(windows.map(|row| of(row).window), [1, 2, 200_000]);
    let sighted = |label| ModelRow {
        supports_images: true,
        ..row("a", label)
    };
    let overridden = with_info(
        sighted("A"),
        wire::ModelInfo {
            model_features: Some(Default::default()),
            ..Default::default()
        },
    );
    assert_eq!(
        [sighted("A"), overridden, sighted("SWE-1.6")].map(|row| of(row).images),
        [true, false, false]
    );
    let router = |harness_uids| {
        with_info(
            row("a", "A"),
            wire::ModelInfo {
                display_option: 3,
                harness_uids,
                ..Default::default()
            },
        )
    };
    assert_eq!(
        [router(vec![]), router(vec!["fusion".into()])].map(|row| of(row).routes),
        [true, false]
    );
}

#[test]
fn prices_are_scaled_and_end_at_the_sidekick() {
    let dimensions = [
        ("Input", 9.0, "", 3),
        ("Input", 0.003, "1K tokens", 2),
        ("Output", 15.0, "1M tokens", 1),
        ("Sidekick", 0.0, "", 0),
        ("Cached input", 1.0, "", 1),
    ];
    assert_eq!(
        prices(&priced(row("a", "A"), &dimensions)),
        Some(Prices {
            input: 3.0,
            cached: 3.0,
            output: 15.0
        })
    );
}

#[test]
fn every_kind_of_fast_lane_is_a_model_of_its_own() {
    let rows = [
        member(
            "sol-low",
            "GPT-6 Sol",
            &[("Effort", 0, "Low"), ("Speed", 0, "Standard")],
        ),
        member("sol-low-priority", "GPT-6 Sol", &[("Effort", 0, "Low")]),
        member(
            "a",
            "GPT-6 Sol",
            &[("Effort", 0, "Low"), ("Speed", 2, "Ultrafast")],
        ),
        member(
            "sol-high-ultrafast",
            "GPT-6 Sol",
            &[("Effort", 0, "High"), ("Fast Mode", 1, "")],
        ),
        member("swe-2-lightning", "SWE-2 Lightning", &[]),
        row("b", "GPT-5.4 High Fast"),
        row("gpt-5-4-low-priority", "GPT-5.4 Low"),
        row("c", "SWE-1.7 Lightning Max"),
        row("d", "Opus 4 Low 1M"),
    ];
    let expected = [
        "gpt-6-sol:low",
        "gpt-6-sol-fast:low",
        "gpt-6-sol-ultrafast:low",
        "gpt-6-sol-ultrafast:high",
        "swe-2-lightning:-",
        "gpt-5-4-fast:high",
        "gpt-5-4-fast:low",
        "swe-1-7-fast:max",
        "opus-4-1m:low",
    ];
    assert_eq!(places(rows), expected);
}

#[test]
fn a_lane_starts_as_its_plain_family_and_the_rest_near_medium() {
    let labels = [
        "A None",
        "A Low",
        "A Medium",
        "A High",
        "B Low",
        "B High",
        "C Low Fast",
        "C Medium Fast",
        "C Max Fast",
        "C Medium",
        "C Max",
        "D Minimal 1M",
        "D Medium 1M",
    ];
    let roster = roster(labels.map(|label| ModelRow {
        is_default_model_in_family: label == "C Max",
        ..row(label, label)
    }));
    let start = |roster: &Roster, id| roster.find(id).unwrap().variant.uid.clone();
    assert_eq!(
        ["a", "b", "c", "c-fast", "d-1m"].map(|id| start(&roster, id)),
        ["A Medium", "B High", "C Max", "C Max Fast", "D Medium 1M"]
    );
    let team = Team {
        models: vec!["A None".into(), "A High".into()],
        ..Team::default()
    };
    assert_eq!(start(&roster.for_team(&team), "a"), "A High");
}

#[test]
fn codex_means_the_newest_gpt_where_no_family_has_that_name() {
    let roster = roster([row("a", "GPT-5.5"), row("b", "GPT-6 Sol")]);
    assert_eq!(roster.find("codex").unwrap().model.id, "gpt-6-sol");
}
