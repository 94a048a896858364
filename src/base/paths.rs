//! What a path really names.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use unicode_normalization::UnicodeNormalization;

const MAX_LINKS: usize = 40;

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// `path` with `.` and `..` worked out by spelling alone.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut out, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(out.pop()),
            part => out.push(part),
        }
        out
    })
}

/// A path or pattern in one Unicode form and one case, for matchers that already ignore the case of ASCII.
pub fn fold_unicode(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.chars()
            .flat_map(char::to_lowercase)
            .nfc()
            .collect::<String>()
            .into()
    }
}

/// The file that an absolute `path` leads to, whether or not it exists. A dangling link leads to its target.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: &mut usize) -> PathBuf {
        if let Ok(real) = dunce::canonicalize(path) {
            return real;
        }
        path.components().fold(PathBuf::new(), |folder, part| {
            let next = tidy(&folder.join(part));
            match fs::read_link(&next) {
                Ok(target) if *links_left > 0 => {
                    *links_left -= 1;
                    follow(&folder.join(target), links_left)
                }
                _ if matches!(part, Component::Prefix(_)) => next,
                _ => dunce::canonicalize(&next).unwrap_or(next),
            }
        })
    }
    follow(path, &mut { MAX_LINKS })
}

/// The root of the repository that `folder` is in. An empty `.git` counts last, since the sandbox puts those up.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    let real = folder
        .ancestors()
        .find(|dir| dir.join(".git/HEAD").exists() || dir.join(".git").is_file());
    real.or_else(|| {
        folder
            .ancestors()
            .filter(|dir| dir.join(".git").exists())
            .last()
    })
}

/// `folder` and the folders above it, from the root of its repository down. Outside a repository, `folder` alone.
pub fn from_repository_root(folder: &Path) -> Vec<&Path> {
    let root = repository_root(folder).unwrap_or(folder);
    let mut chain: Vec<_> = folder
        .ancestors()
        .take_while(|dir| dir.starts_with(root))
        .collect();
    chain.reverse();
    chain
}

/// A path as the system takes it. Git's bash on Windows spells `C:/x` as `/c/x`.
pub fn native(path: &str) -> PathBuf {
    match path.as_bytes() {
        [b'/', drive, b'/', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => {
            format!("{}:{}", path[1..2].to_uppercase(), &path[2..]).into()
        }
        _ => path.into(),
    }
}

/// The path in a `file:` URI.
pub fn from_uri(uri: &str) -> Option<PathBuf> {
    let rest =
        percent_encoding::percent_decode_str(uri.strip_prefix("file://")?).decode_utf8_lossy();
    let rest = rest.strip_prefix("localhost").unwrap_or(&rest);
    Some(match rest.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => rest[1..].into(),
        [b'/', ..] | [_, b':', ..] => rest.into(),
        _ => format!("//{rest}").into(),
    })
}
