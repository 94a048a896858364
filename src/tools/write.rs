//! `write`: a new file, or all of one that was read.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::revision::{self, Revision};
use super::{Context, Declared, Definition, Tool};
use crate::conversation::transcript::{Diff, Kind, Outcome};
use crate::permissions::{Access, Approval, Effect};

pub fn definition() -> Definition {
    Definition::of::<Write>(
        "write",
        "Makes a file, and its folders, or replaces all of a file that you have read. To change part of a file, use \
         edit.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Write {
    path: String,
    content: String,
}

impl Write {
    async fn revise(
        &self,
        cx: &Context<'_>,
        approval: Option<&Approval>,
    ) -> Result<Revision, String> {
        Revision::overwriting(
            cx,
            revision::snapshot(cx, &self.path, approval).await?,
            &self.content,
        )
        .await
    }
}

#[async_trait]
impl Tool for Write {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let place = cx.place(&self.path);
        Ok(Declared::new(
            Kind::Edit,
            format!("Write {}", cx.name(&place)),
            vec![Effect::File(Access::Write, place)],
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
