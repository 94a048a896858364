//! The ignore files that put paths off limits. Each is read when its folder is first touched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use crate::base::{disk, paths};
use crate::permissions::ResolvedPath;
use crate::settings::locations::{self, Dirs, Kind};

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error("it is not UTF-8")]
    NotText,
    #[error(transparent)]
    BadPattern(#[from] ignore::Error),
}

struct List {
    folder: PathBuf,
    /// `None` if the file cannot be used. Then it hides its whole folder: it never turns into "allow".
    patterns: Option<Gitignore>,
}

pub struct Ignores {
    /// The user's own list, once for each root.
    global: Vec<List>,
    /// For each folder, its own lists and those of the folders above it.
    by_folder: Mutex<HashMap<PathBuf, Arc<Vec<Arc<List>>>>>,
    problems: Mutex<Vec<String>>,
}

impl Ignores {
    pub fn new(dirs: &Dirs, roots: &[PathBuf]) -> Self {
        let mut ignores = Self {
            global: Vec::new(),
            by_folder: Mutex::default(),
            problems: Mutex::default(),
        };
        for file in dirs.user_paths(Kind::IgnoreFile) {
            for root in roots {
                let list = ignores.read(&file, root);
                ignores.global.extend(list);
            }
        }
        ignores
    }

    fn read(&self, file: &Path, folder: &Path) -> Option<List> {
        let report = |problem: String| {
            self.problems
                .lock()
                .push(format!("{}: {problem}", file.display()))
        };
        let bytes = disk::read_small(file).transpose()?;
        let patterns = match bytes
            .map_err(Unusable::from)
            .and_then(|bytes| compile(&bytes, report))
        {
            Ok(patterns) if patterns.is_empty() => return None,
            Ok(patterns) => Some(patterns),
            Err(cause) => {
                report(format!("{cause}, so its whole folder is off limits"));
                None
            }
        };
        Some(List {
            folder: folder.to_owned(),
            patterns,
        })
    }

    /// The lists that hold in `folder`. Each folder's files are looked for once.
    fn lists(&self, folder: &Path) -> Arc<Vec<Arc<List>>> {
        let mut lists = Arc::default();
        let mut unread = Vec::new();
        for folder in folder.ancestors() {
            if let Some(known) = self.by_folder.lock().get(folder) {
                lists = known.clone();
                break;
            }
            unread.push(folder);
        }

        for folder in unread.into_iter().rev() {
            for name in locations::project_names(Kind::IgnoreFile) {
                if let Some(own) = self.read(&folder.join(name), folder) {
                    Arc::make_mut(&mut lists).push(Arc::new(own));
                }
            }
            self.by_folder
                .lock()
                .insert(folder.to_owned(), lists.clone());
        }
        lists
    }

    /// Where the `absolute` path leads, and whether an ignore file covers it by either spelling.
    pub fn resolve(&self, absolute: &Path) -> ResolvedPath {
        let (given, real) = (paths::tidy(absolute), paths::resolve(absolute));
        ResolvedPath {
            given_differs: given != absolute && paths::resolve(&given) != real,
            ignored: self.cover(&real) || (given != real && self.cover(&given)),
            is_as_committed: false,
            given,
            real,
        }
    }

    pub fn cover(&self, path: &Path) -> bool {
        let lists = path
            .parent()
            .map(|folder| self.lists(folder))
            .unwrap_or_default();
        self.global.iter().any(|list| list.covers(path))
            || lists.iter().any(|list| list.covers(path))
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().clone()
    }
}

impl List {
    fn covers(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.folder) else {
            return false;
        };
        if below.as_os_str().is_empty() {
            return false;
        }
        let Some(patterns) = &self.patterns else {
            return true;
        };
        patterns
            .matched_path_or_any_parents(
                &*paths::fold_unicode(&below.to_string_lossy()),
                path.is_dir(),
            )
            .is_ignore()
    }
}

fn compile(bytes: &[u8], report: impl Fn(String)) -> Result<Gitignore, Unusable> {
    // This follows a byte order mark, and guesses nothing.
    let (source, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if source.contains('\0') {
        return Err(Unusable::NotText);
    }
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true)?;
    for line in source
        .split(['\r', '\n'])
        .filter(|line| !line.starts_with('#'))
    {
        // In such a file, even bytes that happen to be valid UTF-8 may mean something else.
        let pattern = if is_damaged && !line.is_ascii() {
            if line.starts_with('!') {
                report(
                    "it is not UTF-8, so an exception in it is left out. Save it as UTF-8.".into(),
                );
                continue;
            }
            let wider = widened(line);
            report(format!(
                "it is not UTF-8, so a line in it hides all of `{wider}`. Save it as UTF-8."
            ));
            wider
        } else {
            paths::fold_unicode(line).into_owned()
        };
        builder.add_line(None, &pattern)?;
    }
    Ok(builder.build()?)
}

/// A pattern that covers `line` in whatever encoding it was written. Each name is cut at its first unknown character,
/// since in some encodings the bytes after one belong to it.
fn widened(line: &str) -> String {
    let widen = |name: &str| match name.find(|c: char| !c.is_ascii()) {
        Some(unknown) => format!(
            "{}*",
            name[..unknown]
                .split(['*', '[', '{', '\\'])
                .next()
                .unwrap_or_default()
        ),
        None => name.to_owned(),
    };
    line.split('/').map(widen).collect::<Vec<_>>().join("/")
}
