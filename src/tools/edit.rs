//! `edit`: one replacement in a file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Definition;
use super::edit_report::explain;
use super::file_edit::{Editing, FileEdit, OpenFile, Revision};
use super::output::ToolError;
use crate::permissions::ToolFamily;
use crate::workspace::edit::{self, Occurrences};

pub fn definition() -> Definition {
    Definition::of::<Editing<Edit>>(
        "edit",
        ToolFamily::Edits,
        "Replaces text in a file. old_string must occur exactly once, with its indentation: keep it as short as is \
         unique. Line ends and encoding are kept for you. Edits of one round apply in order, and the result shows \
         the new lines, so do not read the file again.",
    )
    .also_named(&["MultiEdit", "NotebookEdit", "edit_file", "str_replace"])
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    path: String,
    old_string: String,
    new_string: String,
    /// Replace every occurrence
    #[serde(default)]
    replace_all: bool,
}

impl FileEdit for Edit {
    fn paths(&self) -> Result<Vec<String>, ToolError> {
        Ok(vec![self.path.clone()])
    }

    fn revise(&self, files: &[OpenFile]) -> Result<Vec<Revision>, ToolError> {
        let file = &files[0];
        if self.old_string.is_empty() {
            if file
                .snapshot
                .content()
                .is_some_and(|content| !content.is_empty())
            {
                return Err("old_string is empty. Give the text to replace, or use write.".into());
            }
            return Ok(vec![file.overwrite(&self.new_string)?]);
        }

        let old = file.existing_content()?;
        let occurrences = if self.replace_all {
            Occurrences::All
        } else {
            Occurrences::One
        };
        let new = edit::replace(old, &self.old_string, &self.new_string, occurrences)
            .map_err(|miss| explain(&file.name, old, &self.old_string, &miss))?;
        Ok(vec![file.change_to(Some(new))])
    }

    /// In a changed file, `replace_all` might replace text that the user was not shown.
    fn survives_change(&self) -> bool {
        !self.replace_all
    }
}
