//! The sandbox on macOS.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::paths;
use crate::permissions::SandboxSpec;

/// Later rules win. Paths go in as parameters, so no name can change the profile.
pub fn arguments(spec: &SandboxSpec, temporary: &Path) -> Vec<OsString> {
    let mut profile = String::from(
        r#"(version 1)(allow default)(deny network*)(deny file-write*)(deny appleevent-send)(deny lsopen)
(allow network-bind network-inbound (local ip "localhost:*"))(allow network-outbound (remote ip "localhost:*"))
(deny signal process-info*)(allow signal process-info* (target same-sandbox))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.coreservices.launchservicesd"))
(allow file-write* (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow file-write* (regex #"^/private/(var/)?tmp/sh-thd"))"#,
    );
    let mut arguments = Vec::new();
    // `mktemp` and the developer tools use the user's temporary folder whatever TMPDIR says, and bash's
    // here-documents use `/tmp/sh-thd*`.
    let (system, temporary) = (system_temporary(), temporary.to_owned());
    let sockets = spec.writable.iter().chain([&temporary]).map(|path| {
        (
            "allow network-bind network-inbound network-outbound (subpath",
            path,
        )
    });
    let writable = spec
        .writable
        .iter()
        .chain([&spec.scratch, &system])
        .map(|path| ("allow file-write* (subpath", path));
    let read_only = spec
        .read_only
        .iter()
        .map(|path| ("deny file-write* (subpath", path));
    let hidden = spec
        .hidden
        .iter()
        .map(|path| ("deny file-read-data file-write* (subpath", path));
    let pinned = spec
        .pinned
        .iter()
        .map(|path| ("deny file-write-unlink (literal", path));
    let saved_output = ("allow file-read-data (subpath", &spec.saved_output);
    for (index, (rule, path)) in sockets
        .chain(writable)
        .chain(pinned)
        .chain(read_only)
        .chain(hidden)
        .chain([saved_output])
        .enumerate()
    {
        profile += &format!("({rule} (param \"P{index}\")))");
        let mut definition = OsString::from(format!("P{index}="));
        definition.push(path);
        arguments.extend(["-D".into(), definition]);
    }
    arguments.extend(["-p".into(), profile.into()]);
    arguments
}

pub fn system_temporary() -> PathBuf {
    paths::resolve(&std::env::temp_dir())
}
