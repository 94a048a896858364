//! What a user sends, and the prompt that it becomes.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use futures::StreamExt;

use crate::agent::{LinkedFile, Message, OpenFiles};
use crate::base::image::Image;
use crate::base::{disk, paths};
use crate::conversation::transcript::{Prompt, mention};

/// Each takes a core, and tens of MiB while it is scaled.
const MAX_IMAGES_AT_ONCE: usize = 4;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum Part {
    Text(String),
    ResourceLink {
        uri: String,
    },
    Embedded {
        uri: String,
        text: String,
    },
    /// In base64.
    Image(String),
    /// What the editor has open as the message is sent.
    #[serde(skip)]
    OpenFiles(OpenFiles),
    /// Something that no model here can take, such as audio.
    #[serde(skip)]
    Unsupported(String),
}

#[derive(Clone)]
pub struct Input(pub Vec<Part>);

/// The lines that a fragment names: `L5`, `L5:9`, `L5-9` or `L5-L9`.
fn lines_in(fragment: &str) -> Option<RangeInclusive<usize>> {
    let range = fragment.strip_prefix('L')?;
    let (first, last) = range.split_once([':', '-']).unwrap_or((range, range));
    let first = first.parse::<usize>().ok()?.max(1);
    let last: usize = last.trim_start_matches('L').parse().ok()?;
    Some(first..=last.max(first))
}

fn linked_file(uri: &str) -> Option<LinkedFile> {
    let (address, fragment) = uri.split_once('#').unwrap_or((uri, ""));
    // A link to a symbol names it in a query.
    let path = paths::from_uri(address.split('?').next()?)?;
    Some(LinkedFile {
        path,
        lines: lines_in(fragment),
    })
}

impl Part {
    fn says_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.trim() == b.trim(),
            (Self::Image(a), Self::Image(b)) => a == b,
            (
                Self::ResourceLink { uri: a } | Self::Embedded { uri: a, .. },
                Self::ResourceLink { uri: b } | Self::Embedded { uri: b, .. },
            ) => a == b,

            _ => false,
        }
    }
}

/// The name and the rest, if `text` starts like a slash command.
pub(super) fn slash(text: &str) -> Option<(String, &str)> {
    let text = text.trim().strip_prefix('/')?;
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((name.to_lowercase(), rest.trim()))
}

impl Input {
    pub(super) fn slash(&self) -> Option<(String, &str)> {
        if let Part::Text(text) = self.0.first()? {
            slash(text)
        } else {
            None
        }
    }

    /// The parts that the user wrote or attached, and that can be sent.
    pub(super) fn content(&self) -> impl Iterator<Item = &Part> {
        self.0
            .iter()
            .filter(|part| !matches!(part, Part::OpenFiles(_) | Part::Unsupported(_)))
    }

    /// Whether the user has sent the same message again.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.content().count() == other.content().count()
            && self
                .content()
                .zip(other.content())
                .all(|(a, b)| a.says_the_same(b))
    }

    fn linked_files(&self) -> Vec<LinkedFile> {
        let mut linked = HashSet::new();
        let file = |part: &Part| match part {
            Part::ResourceLink { uri } if linked.insert(uri.clone()) => linked_file(uri),
            _ => None,
        };
        self.0.iter().filter_map(file).collect()
    }

    pub(super) async fn into_message(self) -> Message {
        let linked_files = self.linked_files();
        let (mut prompt, mut attached, mut problems) =
            (Prompt::default(), String::new(), Vec::new());
        let mut images = Vec::new();
        let mut open_files = None;
        let mut say = |text: &str| {
            let touches = prompt.typed.ends_with(|c: char| !c.is_whitespace())
                && text.starts_with(|c: char| !c.is_whitespace());
            prompt.typed.extend([if touches { " " } else { "" }, text]);
        };
        for part in self.0 {
            match part {
                Part::Text(text) => say(&text),
                Part::ResourceLink { uri } => {
                    say(&mention::spelled(&uri));
                    prompt.mentions.push(uri);
                }
                Part::Embedded { uri, text } => {
                    say(&mention::spelled(&uri));
                    attached += &format!(
                        "\n\n<attached from=\"{}\">\n{text}\n</attached>",
                        mention::readable(&uri)
                    );
                    prompt.mentions.push(uri);
                }
                Part::Image(data) => images.push(disk::blocking(move || Image::from_base64(&data))),
                Part::OpenFiles(files) => open_files = Some(files),
                Part::Unsupported(what) => problems.push(format!(
                    "An attachment was left out: {what} cannot be sent."
                )),
            }
        }
        for checked in futures::stream::iter(images)
            .buffered(MAX_IMAGES_AT_ONCE)
            .collect::<Vec<_>>()
            .await
        {
            match checked {
                Ok(image) => prompt.images.push(image),
                Err(why) => problems.push(format!("An attachment was left out: {why}.")),
            }
        }
        attached.extend(problems.iter().map(|problem| format!("\n[{problem}]")));
        prompt.expanded = (!attached.is_empty()).then(|| format!("{}{attached}", prompt.typed));
        Message {
            prompt: prompt.into(),
            open_files,
            linked_files,
            problems,
        }
    }
}
