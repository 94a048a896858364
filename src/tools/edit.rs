//! `edit`: one replacement in a file.

use std::sync::OnceLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::revision::{self, Revision};
use super::{Context, Declared, Definition, Tool};
use crate::base::text::Digest;
use crate::conversation::transcript::{Diff, Kind, Outcome};
use crate::permissions::Approval;
use crate::workspace::edit::{self, Occurrences};

pub fn definition() -> Definition {
    Definition::of::<Edit>(
        "edit",
        "Replaces text in a file. old_string must occur exactly once, with its indentation: keep it as short as is \
         unique. Line ends and encoding are kept for you. Edits of one round apply in order, and the result shows \
         the new lines, so do not read the file again.",
    )
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Edit {
    path: String,
    old_string: String,
    new_string: String,
    /// Replace every occurrence
    #[serde(default)]
    replace_all: bool,
    /// For `replace_all`, the file as it was when the user was asked.
    #[serde(skip)]
    shown: OnceLock<Option<Digest>>,
}

impl Edit {
    async fn revise(
        &self,
        cx: &Context<'_>,
        approval: Option<&Approval>,
    ) -> Result<Revision, String> {
        let snapshot = revision::snapshot(cx, &self.path, approval).await?;
        if self.old_string.is_empty() {
            if snapshot
                .content()
                .is_some_and(|content| !content.is_empty())
            {
                return Err("old_string is empty. Give the text to replace, or use write.".into());
            }
            return Revision::overwriting(cx, snapshot, &self.new_string).await;
        }
        let version = snapshot
            .content()
            .filter(|_| self.replace_all)
            .map(Digest::of);
        if *self.shown.get_or_init(|| version.clone()) != version {
            return Err(format!(
                "{} changed while the user was asked, so other text might be replaced. Make the call again.",
                self.path
            ));
        }
        let Self {
            path,
            old_string,
            new_string,
            replace_all,
            ..
        } = self.clone();
        let occurrences = if replace_all {
            Occurrences::All
        } else {
            Occurrences::One
        };
        let revise = move |file: &[u8]| {
            edit::replace(file, &old_string, &new_string, occurrences)
                .map_err(|miss| revision::explain(&path, file, &old_string, &miss))
        };
        Revision::of(snapshot, revise).await
    }
}

#[async_trait]
impl Tool for Edit {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let place = cx.place(&self.path);
        Ok(Declared::new(
            Kind::Edit,
            format!("Edit {}", cx.name(&place)),
            revision::effects(place),
        ))
    }

    async fn preview(&self, cx: &Context<'_>) -> Result<Vec<Diff>, String> {
        Ok(vec![self.revise(cx, None).await?.diff()])
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let lock = revision::lock(cx, [&self.path]).await?;
        Ok(revision::commit(cx, &lock, vec![self.revise(cx, Some(approval)).await?]).await)
    }
}
