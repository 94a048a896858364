//! Finds where links lead for the paths that rules and key stores name, so that the real path is guarded too.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::paths;
use crate::permissions::sensitive::KEY_STORES;
use crate::permissions::{Anchors, Stance, file_pattern, literal_glob};

/// A file rule again with the start of its path resolved, where that differs, as `/tmp` does on macOS.
pub fn rule_through_links(rule: &str, stance: Stance, anchors: &Anchors) -> Option<String> {
    let (kind, pattern) = file_pattern(rule)?;
    let wildcard = pattern.find(['*', '?', '[', '{']);
    let literal_end = match (wildcard, stance) {
        (None, Stance::Restricts) => pattern.len(),
        _ => pattern[..wildcard.unwrap_or(pattern.len())].rfind('/')?,
    };
    let (literal, rest) = pattern.split_at(literal_end);
    if literal.is_empty() {
        return None;
    }
    let spelled = match Path::new(literal).strip_prefix("~") {
        Ok(below) => anchors.home.join(below),
        Err(_) => anchors.root.join(literal),
    };
    // A link in the workspace can be changed, so it must not widen what is allowed.
    if stance == Stance::Permits && spelled.starts_with(&anchors.root) {
        return None;
    }
    let real = paths::resolve(&spelled);
    if real == spelled && !literal.contains("//") {
        return None;
    }
    Some(format!("{kind}({}{rest})", literal_glob(&real)))
}

/// Each key store as it is spelled and as it resolves, and the files that links directly inside one lead to.
pub fn key_stores(home: &Path) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for name in KEY_STORES {
        let store = home.join(name);
        for entry in fs::read_dir(&store).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && entry.path().is_file() {
                stores.push(paths::resolve(&entry.path()));
            }
        }
        stores.extend([paths::resolve(&store), store]);
    }
    stores.dedup();
    stores
}
