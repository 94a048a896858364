//! The account's models, one for each family, and how a user's choice finds one.

use serde::{Deserialize, Serialize};

use super::placing::slug;
use crate::conversation::choices::{Choices, Effort};
use crate::conversation::transcript::Usage;
use crate::settings::team::Team;

/// To be raised whenever the same rows would fold differently, so that no cached roster keeps the old result.
pub(super) const FOLD_VERSION: u32 = 2;

/// Why a name leads to no model.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LookupError {
    #[error("{name} is not available: {reason}")]
    Unavailable { name: String, reason: String },
    #[error("This account has no model named {0}")]
    Unknown(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub models: Vec<Model>,
    /// Uids to start on, the most preferred first.
    pub(super) preferred: Vec<String>,
    pub(super) unavailable: Vec<Unavailable>,
    /// How many rows the server sent.
    pub rows: usize,
    #[serde(default)]
    pub(super) fold_version: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Unavailable {
    pub id: String,
    pub uid: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub id: String,
    pub name: String,
    pub vendor: Vendor,
    /// Never empty. The family's default comes first.
    pub variants: Vec<Variant>,
}

/// A model at one effort, which has a uid of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub uid: String,
    pub effort: Option<Effort>,
    pub window: u64,
    pub max_output: u64,
    pub images: bool,
    pub parallel_calls: bool,
    /// No chat uid: each prompt needs an assignment.
    pub routes: bool,
    pub prices: Option<Prices>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

impl Prices {
    /// Cache writes have no listed price, and are counted as input.
    pub fn of(&self, usage: &Usage) -> f64 {
        let fresh = usage.input as f64 + usage.cache_write as f64;
        (fresh * self.input
            + usage.cache_read as f64 * self.cached
            + usage.output as f64 * self.output)
            / 1e6
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
pub enum Vendor {
    Cognition,
    Anthropic,
    OpenAI,
    Google,
    Moonshot,
    #[strum(serialize = "xAI")]
    Xai,
    DeepSeek,
    Zhipu,
    Other,
}

impl Vendor {
    pub fn of(name: &str) -> Self {
        let known = |word| match word {
            "swe" | "adaptive" | "fusion" => Some(Self::Cognition),
            "claude" | "fable" | "opus" | "sonnet" | "haiku" => Some(Self::Anthropic),
            "gpt" | "codex" | "o3" | "o4" => Some(Self::OpenAI),
            "gemini" => Some(Self::Google),
            "kimi" => Some(Self::Moonshot),
            "grok" => Some(Self::Xai),
            "deepseek" => Some(Self::DeepSeek),
            "glm" => Some(Self::Zhipu),
            _ => None,
        };
        slug(name).split('-').find_map(known).unwrap_or(Self::Other)
    }
}

#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub model: &'a Model,
    pub variant: &'a Variant,
}

impl Model {
    pub fn efforts(&self) -> Vec<Option<Effort>> {
        let efforts: std::collections::BTreeSet<_> =
            self.variants.iter().map(|variant| variant.effort).collect();
        efforts.into_iter().collect()
    }

    /// The first number in the name that is a version: 5.5 in "GPT-5.5", and none in "GPT-OSS 120B".
    fn version(&self) -> Vec<u32> {
        let number = |word: &str| {
            word.trim_start_matches(['K', 'V'])
                .split('.')
                .map(|part| part.parse().ok())
                .collect()
        };
        self.name
            .split([' ', '-'])
            .find_map(number)
            .unwrap_or_default()
    }

    fn selected(&self) -> Option<Selected<'_>> {
        self.variants.first().map(|variant| Selected {
            model: self,
            variant,
        })
    }
}

impl<'a> Selected<'a> {
    pub fn at(self, effort: Option<Effort>) -> Option<Self> {
        let variant = [self.variant]
            .into_iter()
            .chain(&self.model.variants)
            .find(|variant| variant.effort == effort)?;
        Some(Self { variant, ..self })
    }
}

impl std::fmt::Display for Selected<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.model.name)?;
        self.variant
            .effort
            .map_or(Ok(()), |effort| write!(f, " ({effort})"))
    }
}

impl Roster {
    /// Whether this version would have folded the server's rows the same way.
    pub fn has_current_fold(&self) -> bool {
        self.fold_version == FOLD_VERSION
    }

    pub fn is_allowed_by(&self, team: &Team) -> bool {
        let allowed: std::collections::HashSet<_> = team.models.iter().collect();
        let mut variants = self.models.iter().flat_map(|model| &model.variants);
        allowed.is_empty() || variants.all(|variant| allowed.contains(&variant.uid))
    }

    /// What is left of the roster under a team's policy.
    pub fn for_team(mut self, team: &Team) -> Self {
        self.preferred.insert(0, team.default_model.clone());
        if team.models.is_empty() {
            return self;
        }

        for model in &mut self.models {
            for variant in model
                .variants
                .extract_if(.., |variant| !team.models.contains(&variant.uid))
            {
                let reason = "your team does not allow it".to_owned();
                self.unavailable.push(Unavailable {
                    id: model.id.clone(),
                    uid: variant.uid,
                    reason,
                });
            }
        }
        self.models.retain(|model| !model.variants.is_empty());
        self
    }

    pub fn by_uid(&self, uid: &str) -> Option<Selected<'_>> {
        let mut all = self.models.iter().flat_map(|model| {
            model
                .variants
                .iter()
                .map(move |variant| Selected { model, variant })
        });
        all.find(|selected| selected.variant.uid.eq_ignore_ascii_case(uid))
    }

    pub fn default_model(&self) -> Option<Selected<'_>> {
        self.preferred
            .iter()
            .find_map(|uid| self.by_uid(uid))
            .or_else(|| self.models.first()?.selected())
    }

    /// The model that `name` means: an id, a uid, or a short name for the newest such family.
    pub fn find(&self, name: &str) -> Result<Selected<'_>, LookupError> {
        let wanted = slug(name);
        let by_id = self
            .models
            .iter()
            .find(|model| model.id == wanted)
            .and_then(Model::selected);
        if let Some(found) = by_id.or_else(|| self.by_uid(name.trim())) {
            return Ok(found);
        }
        let refusal = |entry: &Unavailable| LookupError::Unavailable {
            name: name.to_owned(),
            reason: entry.reason.clone(),
        };
        if let Some(entry) = self
            .unavailable
            .iter()
            .find(|entry| entry.id == wanted || entry.uid == name)
        {
            return Err(refusal(entry));
        }
        let has_codex = self.models.iter().any(|model| model.id.contains("codex"));
        let words = match wanted.as_str() {
            "claude" => "-sonnet-".to_owned(),
            // Newer GPT families have taken the place of Codex.
            "codex" if !has_codex => "-gpt-".to_owned(),
            words => format!("-{words}-"),
        };
        let fits = |id: &str| format!("-{id}-").contains(&words);
        // "gpt" means a Codex model only if there is no other. Then the newest wins, and then the plainest name.
        let rank = |model: &&Model| {
            (
                wanted != "gpt" || !model.id.contains("codex"),
                model.version(),
                std::cmp::Reverse(model.id.len()),
            )
        };
        let newest = self
            .models
            .iter()
            .filter(|model| fits(&model.id))
            .max_by_key(rank)
            .and_then(Model::selected);
        newest.ok_or_else(
            || match self.unavailable.iter().find(|entry| fits(&entry.id)) {
                Some(entry) => refusal(entry),
                None => LookupError::Unknown(name.to_owned()),
            },
        )
    }

    /// What a session uses. A model or effort that has gone gives way to the default.
    pub fn select(&self, choices: &Choices) -> Option<Selected<'_>> {
        let chosen = match choices.model.as_deref().map(|name| self.find(name)) {
            Some(Ok(chosen)) => chosen,
            Some(Err(_)) => return self.default_model(),
            None => self.default_model()?,
        };
        Some(
            choices
                .effort
                .and_then(|effort| chosen.at(Some(effort)))
                .unwrap_or(chosen),
        )
    }
}
