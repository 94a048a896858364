//! How a call is shown and what came of it, as they are stored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Change, Seen, is_default};
use crate::base::image::Image;
use crate::base::text;

/// How a call appears in the editor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallView {
    pub title: String,
    pub kind: Kind,
    #[serde(
        default,
        skip_serializing_if = "is_default",
        with = "crate::base::stored_path::list"
    )]
    pub locations: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// All that a user must see to approve it, where the title cannot hold that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<String>,
}

impl CallView {
    pub fn new(kind: Kind, title: &str) -> Self {
        Self {
            title: text::one_line(title, 120),
            kind,
            locations: Vec::new(),
            line: None,
            detail: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Read,
    Edit,
    Search,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    /// What the model reads.
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    #[serde(skip_serializing_if = "is_default")]
    pub diffs: Vec<Diff>,
    #[serde(skip_serializing_if = "is_default")]
    pub effects: Effects,
    /// Format 1's `seen` is passed over, since it took a file's last page for all of it.
    #[serde(skip_serializing_if = "is_default", rename = "shown")]
    pub seen: Vec<Seen>,
    #[serde(skip_serializing_if = "is_default")]
    pub plan: Option<Vec<PlanEntry>>,
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// The turn ends here, since the model has asked something in the chat.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_user: bool,
    /// A redirect: the call goes on with these arguments, which are judged anew. Never stored.
    #[serde(skip)]
    pub follow_with: Option<serde_json::Value>,
}

impl Outcome {
    pub fn success(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self {
            failed: true,
            ..Self::success(text)
        }
    }
}

/// What a call did to the world, for `/undo`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    pub changes: Vec<Change>,
    /// Commands and MCP calls, which cannot be taken back.
    pub lasting: Vec<String>,
    /// The id of the job that it started.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    #[serde(with = "crate::base::stored_path")]
    pub path: PathBuf,
    pub old: Option<String>,
    pub new: String,
}

impl Diff {
    pub fn unified(&self) -> String {
        let name = self.path.display().to_string();
        let mut config = similar::TextDiff::configure();
        let diff = config
            .timeout(std::time::Duration::from_secs(1))
            .diff_lines(self.old.as_deref().unwrap_or(""), &self.new);
        diff.unified_diff().header(&name, &name).to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlanEntry {
    #[serde(alias = "step")]
    pub content: String,
    pub status: PlanStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    #[serde(alias = "todo")]
    Pending,
    #[serde(alias = "in-progress")]
    InProgress,
    #[serde(alias = "done")]
    Completed,
}
