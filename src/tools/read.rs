//! `read`: a page of a file, a folder's listing, or an image.

use std::fs::File;
use std::io::{BufRead, BufReader};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Declared, Definition, Tool};
use crate::base::disk;
use crate::base::image::Image;
use crate::base::text::Digest;
use crate::conversation::transcript::{Kind, Outcome, Seen};
use crate::permissions::{Access, Approval, Effect, ResolvedPath};
use crate::workspace::page::{self, Page};
use crate::workspace::{Error, Snapshot, edit};

/// Smaller files are paged in less time than it takes to hand them to another thread.
const MAX_INLINE: usize = 64 << 10;

const NOT_UTF8: &str = "[This file is not UTF-8, so some characters show wrongly or as \u{fffd}. Only ASCII text in it can be \
    edited.]";

pub fn definition() -> Definition {
    Definition::of::<Read>(
        "read",
        "Reads a file as numbered lines, up to 2,000 lines or 50 KiB at a time. Also lists a folder, and shows an \
         image. The number and tab before each line are not part of the file.",
    )
}

#[derive(Clone, Deserialize, JsonSchema)]
struct Read {
    /// Absolute, or relative to the working folder
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let place = cx.place(&self.path);
        let mut declared = Declared::new(
            Kind::Read,
            format!("Read {}", cx.name(&place)),
            vec![Effect::File(Access::Read, place)],
        );
        declared.view.line = self.offset.and_then(|line| line.try_into().ok());
        Ok(declared)
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let place = cx.approved(&self.path, Access::Read, approval)?;
        let (this, project, real) = (self.clone(), cx.turn.project.clone(), place.real.clone());
        let result = match cx
            .until_cancelled(cx.turn.workspace.snapshot(&place))
            .await?
        {
            Ok(snapshot) if snapshot.content().is_none() => {
                Err(format!("it does not exist. {}", look_alike(cx, &place)))
            }
            Ok(snapshot)
                if snapshot
                    .content()
                    .is_some_and(|bytes| bytes.len() <= MAX_INLINE && !Image::is_image(bytes)) =>
            {
                self.whole(&snapshot)
            }
            Ok(snapshot) => disk::blocking(move || this.whole(&snapshot)).await,
            Err(Error::Folder) => {
                let listing = disk::blocking(move || {
                    page::listing(&real, |path| !project.found(path.into()).ignored)
                })
                .await;
                listing
                    .map(Outcome::success)
                    .map_err(|error| error.to_string())
            }
            Err(Error::TooLarge) => {
                let stream = move || {
                    this.page(BufReader::new(
                        File::open(real).map_err(|error| error.to_string())?,
                    ))
                };
                cx.until_cancelled(disk::blocking(stream))
                    .await?
                    .map(|page| Outcome::success(page.text))
            }
            Err(error) => Err(error.to_string()),
        };
        result.map_err(|cause| format!("Cannot read {}: {cause}", cx.name(&place)))
    }
}

impl Read {
    fn whole(&self, snapshot: &Snapshot) -> Result<Outcome, String> {
        let bytes = snapshot.content().unwrap_or_default();
        if Image::is_image(bytes) {
            return Ok(Outcome {
                images: vec![Image::from_bytes(bytes)?],
                ..Outcome::success("The image is attached.")
            });
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let mut page = self.page(text.as_bytes())?;
        if is_malformed || edit::is_iso_2022(text.as_bytes()) {
            page.text = format!("{}\n{NOT_UTF8}", page.text.trim_end_matches('\n'));
        }

        let mut missing = Vec::new();
        missing.push(1..self.first_line());
        missing.extend(page.incomplete.iter().map(|line| *line..line + 1));
        missing.extend(page.next.map(|next| next..usize::MAX));
        missing.retain(|lines| !lines.is_empty());
        let narrow = |line: usize| u32::try_from(line).unwrap_or(u32::MAX);
        let missing = missing
            .into_iter()
            .map(|lines| narrow(lines.start)..narrow(lines.end))
            .collect();
        let seen = Seen {
            path: snapshot.place.real.clone(),
            version: Digest::of(bytes),
            missing,
        };
        Ok(Outcome {
            seen: vec![seen],
            ..Outcome::success(page.text)
        })
    }

    fn first_line(&self) -> usize {
        self.offset.unwrap_or(1).max(1)
    }

    /// The page, with its text as the model reads it.
    fn page(&self, mut reader: impl BufRead) -> Result<Page, String> {
        if reader.fill_buf().is_ok_and(page::is_binary) {
            return Err("it is a binary file. Use a command that knows its format.".into());
        }
        let first = self.first_line();
        let limit = self
            .limit
            .filter(|limit| *limit > 0)
            .map_or(page::MAX_LINES, |limit| limit.min(page::MAX_LINES));
        let mut page = page::lines(reader, first, limit).map_err(|error| error.to_string())?;
        if let Some(next) = page.next {
            page.text += &format!("[There is more. Go on with offset {next}.]");
        } else if page.text.is_empty() && first == 1 {
            page.text = "(empty file)".into();
        } else if page.text.is_empty() {
            return Err(format!("it has fewer than {first} lines."));
        }
        Ok(page)
    }
}

/// Saves a round where the model has only the case or the extension wrong.
fn look_alike(cx: &Context, place: &ResolvedPath) -> String {
    let siblings = place
        .real
        .parent()
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let same_stem = |path: &std::path::PathBuf| {
        path.file_stem()
            .zip(place.real.file_stem())
            .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    match siblings
        .filter(same_stem)
        .map(|path| cx.turn.project.found(path))
        .find(|sibling| !sibling.ignored)
    {
        Some(sibling) => format!("Did you mean {}?", cx.name(&sibling)),
        None => "Find it with glob.".into(),
    }
}
