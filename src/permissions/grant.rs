//! What "always allow" keeps.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Rule(String),
    /// These words and no more, which a prefix rule cannot say.
    Command(Vec<String>),
    /// Every call of a kind, such as everyday git. No destructive form is of any kind.
    Kind(String),
    /// It may also leave the sandbox.
    Unsandboxed(Box<Grant>),
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rule(rule) => f.write_str(rule),
            Self::Command(words) => write!(f, "exactly `{}`", words.join(" ")),
            Self::Kind(name) => f.write_str(name),
            Self::Unsandboxed(grant) => write!(f, "{grant} outside the sandbox"),
        }
    }
}
