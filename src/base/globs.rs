//! The one dialect of path globs, for permission rules, rule triggers and search filters. `*` stays within a name.

use std::path::Path;

use globset::{Error, Glob, GlobBuilder, GlobSet};

use super::paths;

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Exact,
    /// Any letter case and Unicode form.
    Any,
}

/// Compiled patterns, of which any may match.
#[derive(Clone)]
pub struct Globs {
    set: GlobSet,
    spelling: Spelling,
}

impl Globs {
    pub fn new(patterns: &[String], spelling: Spelling) -> Result<Self, Error> {
        let set = GlobSet::new(parse(patterns, spelling)?)?;
        Ok(Self { set, spelling })
    }

    pub fn is_match(&self, path: &Path) -> bool {
        match self.spelling {
            Spelling::Exact => self.set.is_match(path),
            Spelling::Any => self
                .set
                .is_match(&*paths::fold_unicode(&path.to_string_lossy())),
        }
    }
}

/// Checks `patterns`, which costs far less than compiling them.
pub fn parse(patterns: &[String], spelling: Spelling) -> Result<Vec<Glob>, Error> {
    let parse_one = |pattern: &String| {
        let pattern = match spelling {
            Spelling::Exact => pattern.into(),
            Spelling::Any => paths::fold_unicode(pattern),
        };
        GlobBuilder::new(&pattern)
            .literal_separator(true)
            .case_insensitive(spelling == Spelling::Any)
            .build()
    };
    patterns.iter().map(parse_one).collect()
}

/// Spells out what gitignore leaves unsaid: a bare name stands at any depth, and a final `/` for all below it.
pub fn expand(pattern: &str) -> String {
    let is_bare_name = !pattern.trim_end_matches('/').contains('/');
    let above = if is_bare_name { "**/" } else { "" };
    let below = if pattern.ends_with('/') { "**" } else { "" };
    format!("{above}{}{below}", pattern.trim_start_matches("./"))
}

/// `pattern`, starting from `folder`.
pub fn under(folder: &Path, pattern: &str) -> String {
    format!("{}/{pattern}", literal(folder).trim_end_matches('/'))
}

/// `path` as a pattern that matches only itself.
pub fn literal(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        globset::escape(&text.replace('\\', "/"))
    } else {
        globset::escape(&text)
    }
}

/// Where the first wildcard of `pattern` is.
pub fn first_wildcard(pattern: &str) -> Option<usize> {
    pattern.find(['*', '?', '[', '{'])
}
