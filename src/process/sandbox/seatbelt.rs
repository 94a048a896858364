//! The sandbox on macOS.

use std::ffi::OsString;
use std::path::Path;

use tokio::process::Command;

use super::caches;
use super::visible::Visible;
use crate::base::{paths, user_environment};
use crate::permissions::{Confinement, SandboxSpec};
use crate::process;

/// A daemon acts outside the sandbox, so only those that look up users, log, or tell of the system can be reached.
/// The two `fcntl` commands change a file through a descriptor that was opened to read.
const BASE: &str = r#"(version 1)(allow default)(deny network*)(deny file-write*)(deny appleevent-send)(deny lsopen)
(deny job-creation)(deny mach-priv-task-port)(deny file-mount file-unmount)(deny user-preference-write)
(deny system-socket)(allow system-socket (socket-domain AF_UNIX))
(deny system-fcntl (fcntl-command 80 110))
(deny signal process-info*)(allow signal process-info* (target same-sandbox))
(deny mach-lookup)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.system.DirectoryService.libinfo_v1")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.system.logger") (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.PowerManagement.control"))
(allow file-write* (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))"#;
/// A JVM's loopback address does not count as localhost when it binds. Scripts expect to write `/tmp`.
const TO_WORK: &str = r#"
(allow network-bind network-inbound (local ip "*:*"))(allow network-outbound (remote ip "localhost:*"))
(allow mach-lookup (global-name "com.apple.FSEvents"))
(allow file-write* (subpath "/private/tmp"))
(deny file-write* (regex #"^/private/tmp/(com\.apple\.launchd\.|tmux-|ssh-|\.X11-unix)"))"#;
/// The developer tools' launchers remember where the tools are in `xcrun_db`.
const TO_READ: &str = r#"
(deny file-read-data)(allow file-read-data (literal "/") (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))"#;
/// Bash keeps its here-documents in `sh-thd*`. Of the terminals, a command gets only those that it opened, and cannot type
/// into them: the number is `TIOCSTI`, a name that the profiles of macOS 13 and 14.2 do not know.
const LAST: &str = r#"
(allow file-read-data file-write* (regex #"^/private/(var/)?tmp/sh-thd"))
(deny file-read-data file-write* file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow file-read-data file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(deny file-ioctl (ioctl-command 2147578994))"#;

/// `sandbox-exec`, up to the program that it is to run.
pub async fn command(spec: &SandboxSpec, temporary: &Path, cwd: &Path) -> Command {
    let mut profile = Profile {
        text: BASE.into(),
        parameters: Vec::new(),
    };
    match spec.confinement {
        Confinement::ReadOnly => {
            profile.text += TO_READ;
            let visible = Visible::find(spec, process::user_path().await);
            profile.add("allow file-read-data (subpath", &visible.paths);
            profile.add("allow file-read-data file-write* (subpath", [temporary]);
        }
        Confinement::Workspace => profile.allow_work(spec),
    }
    profile.add("deny file-read-data file-write* (subpath", &spec.hidden);
    profile.add("allow file-read-data (subpath", [&spec.saved_output]);
    profile.text += LAST;
    if let Some(terminal) = &spec.terminal {
        profile.add(
            "allow file-read-data file-write* file-ioctl (literal",
            [terminal, Path::new("/dev/tty")],
        );
    }

    let mut command = process::command("/usr/bin/sandbox-exec", cwd).await;
    command
        .args(profile.parameters)
        .args(["-p", &profile.text])
        .env("TMPDIR", temporary);
    if spec.confinement == Confinement::Workspace {
        let mut java = OsString::from("-Djava.net.preferIPv4Stack=true ");
        java.extend(user_environment::variable("JAVA_TOOL_OPTIONS"));
        command.env("JAVA_TOOL_OPTIONS", java);
    }
    command
}

/// Later rules win. Paths go in as parameters, so no name can change the profile.
struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn add(&mut self, rule: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for path in paths {
            let name = format!("P{}", self.parameters.len());
            self.text += &format!("({rule} (param \"{name}\")))");
            let mut definition = OsString::from(name + "=");
            definition.push(path.as_ref());
            self.parameters.extend(["-D".into(), definition]);
        }
    }

    fn allow_work(&mut self, spec: &SandboxSpec) {
        self.text += TO_WORK;
        self.add(
            "allow network-bind network-inbound network-outbound (subpath",
            spec.writable.iter().chain([&spec.temporary]),
        );
        // `mktemp` and the developer tools use the user's temporary folder whatever TMPDIR says.
        let system = paths::resolve(&std::env::temp_dir());
        let own = [spec.temporary.clone(), caches::private_folder(spec)];
        let writable = spec.writable.iter().chain(&own).chain([&system]);
        self.add("allow file-write* (subpath", writable);
        self.add(
            "deny file-write-unlink (literal",
            spec.pinned.iter().chain(&own),
        );
        self.add("deny file-write* (subpath", &spec.read_only);
    }
}
