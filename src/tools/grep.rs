//! `grep`: a search of file contents.

use async_trait::async_trait;
use grep_regex::RegexMatcherBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::base::disk;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Access, Approval, Effect};
use crate::workspace::search::{Names, Scope};

const MAX_CONTEXT: usize = 20;

pub fn definition() -> Definition {
    Definition::of::<Grep>(
        "grep",
        "Searches file contents with a Rust regex, line by line. Gives up to 200 matching lines, by file. \
         Skips binary files and what git ignores.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct Grep {
    pattern: String,
    /// A folder or file; the working folder by default
    #[serde(default)]
    path: String,
    /// Only files that match, such as *.{ts,tsx}
    glob: Option<String>,
    /// Lines to show around each match
    #[serde(default)]
    context: usize,
    #[serde(default)]
    ignore_case: bool,
    /// List the files, without lines
    #[serde(default)]
    files_only: bool,
}

/// Runs `search` over what is approved under `path`.
pub async fn search(
    cx: &Context<'_>,
    approval: &Approval,
    path: &str,
    names: Option<&str>,
    search: impl FnOnce(&Scope) -> String + Send + 'static,
) -> Result<Outcome, String> {
    let root = cx.approved(path, Access::Read, approval)?.real;
    if !root.exists() {
        return Err(format!(
            "{path} does not exist. Search from a folder above it."
        ));
    }
    let names = names
        .filter(|names| !names.is_empty())
        .map(Names::new)
        .transpose()?;
    let scope = Scope {
        project: cx.turn.project.clone(),
        root,
        names,
        mode: cx.journal.mode(),
        cancel: cx.cancel.clone(),
    };
    cx.until_cancelled(disk::blocking(move || search(&scope)))
        .await
        .map(Outcome::success)
}

#[async_trait]
impl Tool for Grep {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let place = cx.place(&self.path);
        let within = Some(cx.name(&place))
            .filter(|name| name != ".")
            .map(|name| format!(" in {name}"))
            .unwrap_or_default();
        Ok(Declared::new(
            Kind::Search,
            format!("Search for {}{within}", self.pattern),
            vec![Effect::File(Access::Read, place)],
        ))
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let mut builder = RegexMatcherBuilder::new();
        builder
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'));
        let pattern = builder.build(&self.pattern).map_err(|error| {
            format!("The pattern is not a valid regex. Escape ( [ {{ and the like.\n{error}")
        })?;
        let (files_only, context) = (self.files_only, self.context.min(MAX_CONTEXT));
        let look = move |scope: &Scope| {
            if files_only {
                scope.files(Some(&pattern))
            } else {
                scope.lines(&pattern, context)
            }
        };
        search(cx, approval, &self.path, self.glob.as_deref(), look).await
    }
}
