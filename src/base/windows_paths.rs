//! How Windows reads the spelling of a path. Nothing here touches the disk, and all of it runs on any system.

const SEPARATORS: [char; 2] = ['/', '\\'];
/// After a name, these mean the file or folder itself.
const OWN_STREAMS: [&str; 2] = ["::$", ":$i30"];

/// `C:/x` for the `/c/x` of Git's bash.
pub fn from_bash_drive(path: &str) -> Option<String> {
    match path.as_bytes() {
        [b'/', drive] | [b'/', drive, b'/', ..] if drive.is_ascii_alphabetic() => Some(format!(
            "{}:/{}",
            path[1..2].to_uppercase(),
            path.get(3..).unwrap_or_default()
        )),
        _ => None,
    }
}

/// What follows `/tmp`, which Git's bash takes for the user's temporary folder.
pub fn below_tmp(path: &str) -> Option<&str> {
    match path.strip_prefix("/tmp")? {
        "" => Some(""),
        rest if rest.starts_with('/') => Some(rest.trim_start_matches('/')),
        _ => None,
    }
}

/// What follows `\\?\` or `\\.\`.
fn after_device_prefix(path: &str) -> Option<&str> {
    path.strip_prefix(SEPARATORS)?
        .strip_prefix(['/', '\\', '?'])?
        .strip_prefix(['?', '.'])?
        .strip_prefix(SEPARATORS)
}

/// `C:\x` for `\\?\C:\x`, which is how Windows resolves a long path.
pub fn without_device_prefix(path: &str) -> &str {
    let is_on_drive = |rest: &&str| matches!(rest.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    after_device_prefix(path)
        .filter(is_on_drive)
        .unwrap_or(path)
}

/// Whether a name in it ends in a dot or a space, so that only a `\\?\` path reaches it.
pub fn needs_device_prefix(path: &str) -> bool {
    path.split(SEPARATORS)
        .any(|name| name.ends_with(['.', ' ']))
}

/// `path` without what Windows drops from the end of a name: `key. ` and `key::$DATA` both make the file `key`.
pub fn with_plain_names(path: &str) -> String {
    let mut plain = String::new();
    for piece in without_device_prefix(path).split_inclusive(SEPARATORS) {
        let (name, separator) = piece.split_at(piece.trim_end_matches(SEPARATORS).len());
        let lower = name.to_ascii_lowercase();
        let end = OWN_STREAMS.iter().find_map(|stream| lower.find(stream));
        let name = &name[..end.unwrap_or(name.len())];
        plain += match name.trim_end_matches(['.', ' ']) {
            "" if name.trim_end() == ".." => "..",
            "" if !name.is_empty() => ".",
            trimmed => trimmed,
        };
        plain += separator;
    }
    plain
}

/// The `host/share` of a network path, or the like for a device, in one spelling. `None` for a path on a drive.
pub fn share(path: &str) -> Option<String> {
    let path = without_device_prefix(path)
        .replace('\\', "/")
        .to_lowercase();
    let rest = match after_device_prefix(&path).and_then(|rest| rest.strip_prefix("unc/")) {
        Some(rest) => rest,
        None => path.strip_prefix("//").or(path.strip_prefix("/??/"))?,
    };
    let names: Vec<_> = rest.split('/').take(2).collect();
    Some(names.join("/"))
}

/// Whether `path` may be another name for a file on a drive of this `computer`: a device, a share of its own or
/// of a bare address, or a whole drive that some host shares, as in `c$`.
pub fn may_lead_to_own_drive(path: &str, computer: &str) -> bool {
    let Some(share) = share(path) else {
        return false;
    };
    let (host, name) = share.split_once('/').unwrap_or((&share, ""));
    let first_label = host.split(['.', '@']).next().unwrap_or_default();
    path.replace('\\', "/").starts_with("/??/")
        || ["", "?", "localhost"].contains(&first_label)
        || is_address(host)
        || first_label.eq_ignore_ascii_case(computer)
        || matches!(name.as_bytes(), [_, b'$'] | b"admin$")
}

/// `host` may end in WebDAV's `@port`.
fn is_address(host: &str) -> bool {
    let host = host.split('@').next().unwrap_or_default();
    host.contains(':')
        || host.trim_end_matches('.').ends_with(".ipv6-literal.net")
        || matches!(url::Host::parse(host), Ok(url::Host::Ipv4(_)))
}

/// Whether `path` is on a volume that is named by its id, as the target of a folder that a disk is mounted on is.
pub fn is_on_volume(path: &str) -> bool {
    share(path).is_some_and(|share| share.starts_with("?/volume{"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_share_is_that_share() {
        for path in [
            r"\\host\share",
            "//HOST/Share/a/b",
            r"\/host\share\..\..",
            r"\\?\UNC\host\share\a",
            r"\\.\unc\host\share",
            r"\??\UNC\host\share\a",
        ] {
            assert_eq!(share(path).as_deref(), Some("host/share"), "{path}");
        }
        assert!(share(r"\\?\GLOBALROOT\Device\Mup\host\share").is_some());
        for path in [r"C:\a", r"\\?\C:\a", r"\\.\c:\a", r"\a", "a//b", ""] {
            assert_eq!(share(path), None, "{path}");
        }
    }

    #[test]
    fn other_names_for_a_drive_are_known() {
        for path in [
            r"\\?\Volume{1}\a",
            r"\\.\GLOBALROOT\Device\HarddiskVolume3\a",
            r"\??\Volume{1}\a",
            "//localhost/Users/a",
            r"\\127.0.0.2\Users",
            r"\\192.168.1.7@80\Users",
            r"\\0x7f000001\Users",
            r"\\[::1]\Users",
            r"\\0--1.ipv6-literal.net\Users",
            r"\\Desk.example.com\Users",
            r"\\?\UNC\10.0.0.5\C$\a",
        ] {
            assert!(may_lead_to_own_drive(path, "DESK"), "{path}");
        }
        for path in [
            r"C:\c$",
            r"\\files\team\a",
            r"\\wsl$\Ubuntu",
            r"\\wsl.localhost\Ubuntu",
        ] {
            assert!(!may_lead_to_own_drive(path, "DESK"), "{path}");
        }
    }

    #[test]
    fn names_lose_what_windows_drops() {
        for (given, plain) in [
            (r"C:\keys.\a.pem. .", r"C:\keys\a.pem"),
            ("a /.env::$DATA", "a/.env"),
            ("keys:$I30:$INDEX_ALLOCATION/a", "keys/a"),
            ("./a/../.. /.../b/", "./a/../.././b/"),
            (r"\\?\C:\a.", r"C:\a"),
            (r"\\host\share\é", r"\\host\share\é"),
        ] {
            assert_eq!(with_plain_names(given), plain);
        }
    }

    #[test]
    fn only_whole_names_are_a_drive_or_tmp() {
        assert_eq!(from_bash_drive("/c").unwrap(), "C:/");
        assert_eq!(from_bash_drive("/d/a/**").unwrap(), "D:/a/**");
        assert_eq!(from_bash_drive("/cd/a"), None);
        assert_eq!(
            ["/tmp", "/tmp//a", "/tmpl"].map(below_tmp),
            [Some(""), Some("a"), None]
        );
    }
}
