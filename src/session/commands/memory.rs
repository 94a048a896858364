//! `/memory`: lists and removes what the model has remembered of this repository.

use crate::base::{disk, text};
use crate::session::error::Error;
use crate::session::project_setup::ProjectSetup;
use crate::settings::instructions::Memories;

pub async fn memory(setup: &ProjectSetup, arguments: &str) -> Result<String, Error> {
    let words = match arguments.split_once(char::is_whitespace) {
        None if arguments.is_empty() => None,
        Some(("forget", words)) => Some(words.to_owned()),
        _ => {
            return Err(Error::Invalid(
                "Send /memory, or /memory forget with some words of a memory.".into(),
            ));
        }
    };

    let (project, _) = setup.load(Default::default()).await;
    disk::blocking(move || {
        let memories = Memories::load(&project);
        let Some(words) = words else {
            return Ok(list(memories));
        };
        let memory = memories
            .find(&words)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        memory.forget().map_err(Error::failed)?;
        Ok(format!("Forgotten: {}", text::plain_markdown(&memory.text)))
    })
    .await
}

fn list(memories: Memories) -> String {
    if memories.all.is_empty() && memories.problems.is_empty() {
        return "There are no memories of this repository. Tell the model what to remember.".into();
    }
    let lines = memories
        .all
        .into_iter()
        .map(|memory| memory.text)
        .chain(memories.problems);
    format!(
        "{}\n\n`/memory forget WORDS` removes one.",
        text::bullets(lines)
    )
}
