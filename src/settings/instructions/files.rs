//! Finds and reads the Markdown files that instructions come in.

use std::path::{Path, PathBuf};

use super::front_matter::Document;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::settings::project::Project;

const MAX_FILE: usize = 256 << 10;
const MAX_DEPTH: usize = 8;

/// The entries of `folder`, in order. Names are compared without case, as on the systems where most are written.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

pub fn is_named(path: &Path, name: &str) -> bool {
    path.file_name()
        .is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

pub fn markdown_under(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .follow_links(true)
        .max_depth(Some(MAX_DEPTH))
        .sort_by_file_path(Path::cmp);
    walk.build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| is_markdown(path))
        .collect()
}

pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub struct Reader<'a> {
    pub project: &'a Project,
    pub problems: Vec<String>,
}

impl Reader<'_> {
    pub fn report(&mut self, path: &Path, cause: impl std::fmt::Display) {
        self.problems
            .push(format!("{} cannot be used: {cause}.", path.display()));
    }

    /// `None` for a file that is missing, empty, off limits or reported.
    pub fn text(&mut self, path: &Path) -> Option<String> {
        if self.project.leaves_out(path) {
            return None;
        }
        let source = disk::read_text(path)
            .map_err(|error| self.report(path, error))
            .ok()??;
        let place = self.project.place(path);
        // A cloned repository could link its rules to any file of the user's.
        let leads_outside = place.real.file_name() != path.file_name()
            && !is_markdown(&place.real)
            && !place.real.starts_with(self.project.root());
        let cause = match source.len() {
            _ if !self.project.policy().may_show(&place, Mode::Normal) => {
                "an ignore file or a rule puts it off limits"
            }
            _ if leads_outside => {
                "it is a link to a file outside the workspace that is not Markdown"
            }
            _ if source.contains('\0') => "it is not text",
            0..=MAX_FILE => return Some(source.trim().to_owned()).filter(|text| !text.is_empty()),
            _ => "it is larger than 256 KiB",
        };
        self.report(path, cause);
        None
    }

    pub fn document(&mut self, path: &Path) -> Option<Document> {
        Document::parse(&self.text(path)?)
            .map_err(|cause| self.report(path, cause))
            .ok()
    }
}
