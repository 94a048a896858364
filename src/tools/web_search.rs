//! `web_search`: a search through the account.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::base::text;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Approval, Effect};

pub const NAME: &str = "web_search";
const MAX_SUMMARY: usize = 2000;
const MAX_RESULT: usize = 30 << 10;

pub fn definition() -> Definition {
    Definition::of::<WebSearch>(
        NAME,
        "Searches the web, and gives titles, addresses and summaries.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct WebSearch {
    query: String,
}

#[async_trait]
impl Tool for WebSearch {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        Ok(Declared::new(
            Kind::Fetch,
            format!("Search the web for {}", self.query),
            vec![Effect::WebSearch],
        ))
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        let search = async {
            cx.client
                .api
                .search(&cx.client.jwt().await?, &self.query)
                .await
        };
        let (summary, hits) = cx
            .until_cancelled(search)
            .await?
            .map_err(|error| format!("The search failed: {error}"))?;
        let hits = hits.iter().map(|hit| {
            format!(
                "{}\n{}\n{}",
                hit.title,
                hit.url,
                text::head(&hit.summary, MAX_SUMMARY)
            )
        });
        let found = [summary]
            .into_iter()
            .chain(hits)
            .collect::<Vec<_>>()
            .join("\n\n");
        Ok(Outcome::success(if found.trim().is_empty() {
            "Nothing was found."
        } else {
            text::head(found.trim(), MAX_RESULT)
        }))
    }
}
