//! What a path really names.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use unicode_normalization::UnicodeNormalization;

use super::windows_paths;

const MAX_LINKS: usize = 40;

/// An environment variable that is set and not empty.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// `path` with `.` and `..` worked out by spelling alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        step(&mut tidied, part);
    }
    tidied
}

fn step(path: &mut PathBuf, part: Component) {
    match part {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        part => append(path, part),
    }
}

fn append(path: &mut PathBuf, part: Component) {
    match part {
        // Windows' `push` would take a name such as `C:x` for a drive, and start the path again.
        Component::Normal(name) if cfg!(windows) => {
            path.push("");
            path.as_mut_os_string().push(name);
        }
        part => path.push(part),
    }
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
///
/// The number of system calls is linear in the depth of the path.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = canonical(path) {
        return real;
    }

    let followed = follow_links(path, &|_| true);

    // Only the system knows the true spelling of the part that exists: its case, and long names on Windows.
    for existing in followed.ancestors().filter(|folder| folder.exists()) {
        if let Ok(mut real) = canonical(existing) {
            for missing in followed.components().skip(existing.components().count()) {
                append(&mut real, missing);
            }
            return real;
        }
    }
    followed
}

/// On Windows a long path resolves to `\\?\C:\…`, which no folder or rule starts with. `std` adds that again by itself.
fn canonical(path: &Path) -> io::Result<PathBuf> {
    let real = dunce::canonicalize(path)?;
    Ok(match real.to_str() {
        Some(text) if cfg!(windows) && !windows_paths::needs_device_prefix(text) => {
            windows_paths::without_device_prefix(text).into()
        }
        _ => real,
    })
}

/// Where the links in `path` lead. A path for which `may_look` does not hold is taken as spelled.
pub fn follow_links(path: &Path, may_look: &dyn Fn(&Path) -> bool) -> PathBuf {
    let (mut followed, mut links_left) = (PathBuf::new(), MAX_LINKS);
    walk(&mut followed, path, &mut links_left, may_look);
    followed
}

/// Walks `path` from `current` one name at a time, so that a `..` after a link leaves the link's target.
fn walk(
    current: &mut PathBuf,
    path: &Path,
    links_left: &mut usize,
    may_look: &dyn Fn(&Path) -> bool,
) {
    for part in path.components() {
        step(current, part);
        if *links_left > 0
            && may_look(current)
            && let Ok(target) = fs::read_link(&current)
        {
            *links_left -= 1;
            current.pop();
            walk(current, &target, links_left, may_look);
        }
    }
}

/// The absolute path that the model means by `path`: relative to `cwd`, under `~`, a `file:` URI or in Git's spelling.
pub fn absolute(path: &Path, cwd: &Path, home: &Path) -> PathBuf {
    if let Ok(below) = path.strip_prefix("~") {
        return home.join(below);
    }
    match path.to_str() {
        Some(text) => cwd.join(from_uri(text).map_or_else(|| native(text), with_plain_names)),
        None => cwd.join(path),
    }
}

/// `path`, with each name that does not exist replaced by the only one in its folder that differs from it just in
/// Unicode form or kind of space. A model cannot see these differences, and seldom repeats them.
pub fn respell(path: PathBuf) -> PathBuf {
    if path.symlink_metadata().is_ok() {
        return path;
    }
    let mut respelled = PathBuf::new();
    for part in path.components() {
        let twin = match part {
            Component::Normal(name) => name.to_str().and_then(|name| twin_in(&respelled, name)),
            _ => None,
        };
        append(
            &mut respelled,
            twin.as_deref().map_or(part, Component::Normal),
        );
    }
    if respelled == path { path } else { respelled }
}

fn twin_in(folder: &Path, name: &str) -> Option<OsString> {
    let has_one_spelling = name.is_ascii() && !name.contains(' ');
    if has_one_spelling || folder.join(name).symlink_metadata().is_ok() {
        return None;
    }
    let fold = |name: &str| -> String {
        let plain_space = |c| {
            if super::text::is_unusual_space(c) {
                ' '
            } else {
                c
            }
        };
        name.nfc().map(plain_space).collect()
    };
    let wanted = fold(name);
    let names = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.file_name());
    let mut twins = names.filter(|other| other.to_str().is_some_and(|other| fold(other) == wanted));
    let first = twins.next()?;
    twins.next().is_none().then_some(first)
}

/// Whether `path` is one of `folders`, or below one.
pub fn is_under(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// The root of the repository that `folder` is in. An empty `.git` counts last, since the sandbox puts those up.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    let mut outermost = None;
    for dir in folder.ancestors() {
        let Ok(git) = dir.join(".git").metadata() else {
            continue;
        };
        if git.is_file() || dir.join(".git/HEAD").exists() {
            return Some(dir);
        }
        outermost = Some(dir);
    }
    outermost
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

/// A path as the system takes it. Git's bash on Windows spells `C:/x` as `/c/x`, and the temporary folder as `/tmp`.
pub fn native(path: &str) -> PathBuf {
    if !cfg!(windows) {
        return path.into();
    }
    with_plain_names(match windows_paths::below_tmp(path) {
        Some(below) => env::temp_dir().join(below),
        None => windows_paths::from_bash_drive(path).map_or_else(|| path.into(), PathBuf::from),
    })
}

fn with_plain_names(path: PathBuf) -> PathBuf {
    match path.to_str() {
        Some(text) if cfg!(windows) => windows_paths::with_plain_names(text).into(),
        _ => path,
    }
}

/// A path for the model. On Windows it has forward slashes, since bash drops backslashes.
pub fn shown(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) && !text.starts_with(r"\\?\") {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// Whether Windows would reach `path` through a network share or a device that none of `known` is on.
pub fn is_on_other_share(path: &Path, known: impl IntoIterator<Item = impl AsRef<Path>>) -> bool {
    let share_of = |path: &Path| windows_paths::share(&path.to_string_lossy());
    if !cfg!(windows) {
        return false;
    }
    let share = share_of(path);
    share.is_some() && known.into_iter().all(|own| share_of(own.as_ref()) != share)
}

/// Whether Windows may take `path` for a file on a local drive, which no rule on that drive would match.
pub fn may_lead_to_own_drive(path: &Path) -> bool {
    let computer = || env::var("COMPUTERNAME").unwrap_or_default();
    cfg!(windows) && windows_paths::may_lead_to_own_drive(&path.to_string_lossy(), &computer())
}

/// Whether two spellings that differ at most in letter case name one folder.
pub fn is_same_in_any_case(one: &Path, other: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    one == other
        || (folded(one) == folded(other) && (cfg!(windows) || resolve(one) == resolve(other)))
}

/// The path in a `file:` URI.
pub fn from_uri(uri: &str) -> Option<PathBuf> {
    let rest = uri
        .strip_prefix("file:")
        .filter(|rest| rest.starts_with('/'))?;
    // Java leaves out the empty host.
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    let rest = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
    let rest = rest.strip_prefix("localhost").unwrap_or(&rest);
    Some(match rest.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => rest[1..].into(),
        [b'/', ..] | [_, b':', ..] => rest.into(),
        _ => format!("//{rest}").into(),
    })
}

/// Where the repository that is checked out in `folder` keeps its objects.
pub fn git_folder(folder: &Path) -> PathBuf {
    let own = folder.join(".git");
    let pointer = if own.is_file() {
        std::fs::read_to_string(&own).unwrap_or_default()
    } else {
        String::new()
    };
    match pointer.strip_prefix("gitdir:") {
        Some(elsewhere) => resolve(&folder.join(elsewhere.trim())),
        None => own,
    }
}

/// The git folder that all worktrees of the repository at `root` share.
pub fn common_git_folder(root: &Path) -> PathBuf {
    let own = git_folder(root);
    own.join(
        std::fs::read_to_string(own.join("commondir"))
            .unwrap_or_default()
            .trim(),
    )
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_missing_file_resolves_through_the_links_on_its_way() {
        let folder = tempfile::tempdir().unwrap();
        let root = resolve(folder.path());
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("short")).unwrap();
        symlink(root.join("short/gone"), root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        for (given, real) in [
            ("short/new/file", "a/b/new/file"),
            ("short/../new", "a/new"),
            ("new/../short", "a/b"),
            ("dangling", "a/b/gone"),
            ("loop/file", "loop/file"),
        ] {
            assert_eq!(
                resolve(&root.join(given)).as_os_str(),
                root.join(real).as_os_str()
            );
        }
        let outside_short = |path: &Path| !path.starts_with(root.join("short"));
        assert_eq!(
            follow_links(&root.join("dangling"), &outside_short),
            root.join("short/gone")
        );
    }
}
