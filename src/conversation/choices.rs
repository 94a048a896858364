//! What a user chooses for a session: its mode, model and effort.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::base::stored_path::StoredPath;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Normal,
    AcceptEdits,
    Auto,
    Plan,
    Bypass,
}

impl Mode {
    pub fn label(self) -> &'static str {
        match self {
            Self::Normal => "Normal",
            Self::AcceptEdits => "Accept edits",
            Self::Auto => "Auto",
            Self::Plan => "Plan",
            Self::Bypass => "Bypass",
        }
    }

    /// Whether it lets anything happen unasked that `Normal` would ask about.
    pub fn is_permissive(self) -> bool {
        matches!(self, Self::AcceptEdits | Self::Auto | Self::Bypass)
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Normal => "Asks before edits and commands",
            Self::AcceptEdits => "Edits the workspace unasked; asks before commands",
            Self::Auto => "Edits the workspace and runs commands in a sandbox unasked",
            Self::Plan => "Changes nothing, and proposes a plan",
            Self::Bypass => "Asks nothing; deny rules and team policy still hold",
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// `None` leaves the choice to the account, or to the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    pub mode: Mode,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// Where the session was when these were chosen, once it has left the folder that it began in.
    pub folder: Option<StoredPath>,
}

#[derive(Debug, thiserror::Error)]
#[error("\"{word}\" is not one of {}", known.join(", "))]
pub struct UnknownChoice {
    word: String,
    known: Vec<String>,
}

/// Reads a mode or an effort as a user typed it.
pub fn parse<T: std::str::FromStr + VariantArray + ToString>(
    word: &str,
) -> Result<T, UnknownChoice> {
    word.trim()
        .replace(['_', ' '], "-")
        .parse()
        .map_err(|_| UnknownChoice {
            word: word.to_owned(),
            known: T::VARIANTS.iter().map(T::to_string).collect(),
        })
}
