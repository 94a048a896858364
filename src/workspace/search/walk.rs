//! Walks a folder, and reports the first hits in path order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grep_regex::RegexMatcher;
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::names::Names;
use super::scanner::{Found, MAX_HITS, Scanner, Wanted};
use crate::conversation::choices::Mode;
use crate::settings::project::Project;

const MAX_BYTES: usize = 40 << 10;
const MAX_THREADS: usize = 8;

pub struct Scope {
    pub project: Arc<Project>,
    /// Resolved, and approved for reading.
    pub root: PathBuf,
    pub names: Option<Names>,
    pub mode: Mode,
    pub cancel: CancellationToken,
}

/// The first files in path order, whichever thread came to them first.
#[derive(Default)]
struct Results {
    first: BTreeMap<PathBuf, Found>,
    held: usize,
    hits: usize,
    files: usize,
}

impl Results {
    fn is_full_before(&self, path: &Path) -> bool {
        self.held >= MAX_HITS
            && self
                .first
                .last_key_value()
                .is_some_and(|(last, _)| last.as_path() < path)
    }

    fn add(&mut self, path: PathBuf, found: Found) {
        (self.hits, self.held, self.files) = (
            self.hits + found.hits,
            self.held + found.hits,
            self.files + 1,
        );
        self.first.insert(path, found);
        while let Some(last) = self
            .first
            .last_entry()
            .filter(|last| self.held - last.get().hits >= MAX_HITS)
        {
            self.held -= last.remove().hits;
        }
    }
}

impl Scope {
    /// The files that match by name, and by `pattern` if there is one.
    pub fn files(&self, pattern: Option<&RegexMatcher>) -> String {
        let results = self.walk(0, |scanner, path, _| match pattern {
            Some(pattern) => scanner.scan(pattern, path, Wanted::Presence),
            None => Found {
                hits: 1,
                lines: Vec::new(),
            },
        });
        let mut lines: Vec<_> = results
            .first
            .keys()
            .map(|path| self.project.shorten(path))
            .collect();
        match results.files {
            0 => lines.push("No files match. Files that git ignores are not searched.".into()),
            total if total > lines.len() => lines.push(format!(
                "[{} of {total} files. Narrow the pattern or the path.]",
                lines.len()
            )),
            _ => {}
        }
        lines.join("\n")
    }

    pub fn lines(&self, pattern: &RegexMatcher, context: usize) -> String {
        let results = self.walk(context, |scanner, path, results| {
            let is_too_late = results.lock().is_full_before(path);
            scanner.scan(
                pattern,
                path,
                if is_too_late {
                    Wanted::Count
                } else {
                    Wanted::Lines
                },
            )
        });
        let (mut report, mut shown) = (String::new(), 0);
        'files: for (path, found) in &results.first {
            report.extend([&self.project.shorten(path), "\n"]);
            for (line, is_hit) in &found.lines {
                if (*is_hit && shown == MAX_HITS) || report.len() > MAX_BYTES {
                    break 'files;
                }
                shown += usize::from(*is_hit);
                report.extend([line, "\n"]);
            }
        }
        match results.hits {
            0 => "No matches. Files that git ignores are not searched.".into(),
            total if total > shown => format!(
                "{report}[{shown} of {total} matches in {} files. Narrow the pattern or the path.]",
                results.files
            ),
            _ => report,
        }
    }

    fn walk(
        &self,
        context: usize,
        look: impl Fn(&mut Scanner, &Path, &Mutex<Results>) -> Found + Sync,
    ) -> Results {
        let results = Mutex::new(Results::default());
        let policy = self.project.policy();
        // In a repository, as for git, no ignore file above it counts.
        let in_repository = crate::base::paths::repository_root(&self.root).is_some();
        let mut walk = WalkBuilder::new(&self.root);
        let threads = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_THREADS);
        walk.hidden(false)
            .ignore(false)
            .require_git(in_repository)
            .threads(threads)
            .filter_entry(|entry| entry.file_name() != ".git");
        walk.build_parallel().run(|| {
            let mut scanner = Scanner::new(context);
            let (results, policy, look) = (&results, &policy, &look);
            Box::new(move |entry| {
                if let Ok(entry) = entry
                    && entry.file_type().is_some_and(|kind| kind.is_file())
                    && (entry.depth() == 0 || self.admits(entry.path()))
                {
                    let found = look(&mut scanner, entry.path(), results);
                    // Judging only the files with hits is much cheaper, and the others leave no trace.
                    if found.hits > 0
                        && (entry.depth() == 0
                            || policy.may_show(&self.project.found(entry.path().into()), self.mode))
                    {
                        results.lock().add(entry.into_path(), found);
                    }
                }
                if self.cancel.is_cancelled() {
                    WalkState::Quit
                } else {
                    WalkState::Continue
                }
            })
        });
        results.into_inner()
    }

    fn admits(&self, path: &Path) -> bool {
        self.names
            .as_ref()
            .is_none_or(|names| names.admit(path, &self.root, self.project.root()))
    }
}
