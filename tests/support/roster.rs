//! A made-up roster.

use super::wire::*;

pub const DEFAULT_UID: &str = "claude-opus-5-medium";

pub fn row(uid: &str, label: &str) -> ModelRow {
    let price = |label: &str, value| Dimension {
        label: label.into(),
        value,
        denominator: "1M tokens".into(),
        kind: 1,
    };
    let features = ModelFeatures {
        supports_images: true,
        supports_tool_calls: true,
        supports_parallel_tool_calls: true,
    };
    ModelRow {
        model_uid: uid.into(),
        label: label.into(),
        model_info: Some(ModelInfo {
            max_tokens: 200_000,
            max_output_tokens: 64_000,
            model_features: Some(features),
            ..Default::default()
        }),
        model_dimensions: vec![
            price("Input", 5.0),
            price("Cached input", 0.5),
            price("Output", 25.0),
        ],
        ..Default::default()
    }
}

pub fn family(label: &str, stem: &str) -> [ModelRow; 3] {
    ["Low", "Medium", "High"].map(|effort| {
        let entry = FamilyEntry {
            key: "Effort".into(),
            value: Some(FamilyValue {
                order: 0,
                name: effort.into(),
            }),
        };
        let family = Family {
            model_family_label: label.into(),
            entries: vec![entry],
            // As in half of the real families, so the lowest effort comes first and nothing says where to start.
            is_default_model_in_family: false,
        };
        ModelRow {
            model_family_metadata: Some(family),
            ..row(
                &format!("{stem}-{}", effort.to_lowercase()),
                &format!("{label} {effort}"),
            )
        }
    })
}

pub fn usual() -> Vec<ModelRow> {
    let with = |uid, label, info: ModelInfo| ModelRow {
        model_info: Some(info),
        ..row(uid, label)
    };
    let others = [
        with(
            "kimi-k2",
            "Kimi K2",
            ModelInfo {
                max_tokens: 20_000,
                max_output_tokens: 4_000,
                ..Default::default()
            },
        ),
        with(
            "wide",
            "Wide",
            ModelInfo {
                max_tokens: 100_000_000,
                max_output_tokens: 384_000,
                ..Default::default()
            },
        ),
        with(
            "adaptive",
            "Adaptive",
            ModelInfo {
                is_model_router: true,
                ..Default::default()
            },
        ),
    ];
    [
        family("Claude Opus 5", "claude-opus-5"),
        family("GPT-5.5", "gpt-5-5"),
        family("Gemini 3", "gemini-3"),
        others,
    ]
    .concat()
}

/// As many rows as a paid account gets.
pub fn full() -> Vec<ModelRow> {
    let families = (0..200).flat_map(|n| family(&format!("Filler {n}"), &format!("filler-{n}")));
    let pairings = (0..700).map(|n| row(&format!("fusion-filler-{n}-sidekick-filler"), "Fusion"));
    usual()
        .into_iter()
        .chain(families)
        .chain(pairings)
        .collect()
}
