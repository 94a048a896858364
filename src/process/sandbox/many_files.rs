//! Hides many files at once on Linux.
//!
//! Bubblewrap reads the whole mount table again for each mount, so hundreds of them take seconds. This binary makes
//! them first, in a mount namespace of its own, and then becomes bubblewrap, which inherits them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tokio::sync::OnceCell;

use crate::process;

const ARGUMENT: &str = "--internal-hide";
/// Below this, bubblewrap alone is as quick.
pub const MANY: usize = 50;

/// What goes before bubblewrap's command line to cover `files` with `empty`, if this system lets us.
pub async fn launcher(empty: &Path, files: &[PathBuf]) -> Option<Vec<OsString>> {
    static WORKS: OnceCell<bool> = OnceCell::const_new();
    // An upgrade may have removed it.
    let program = env::current_exe().ok().filter(|path| path.is_file())?;
    let probe = async || {
        let mut command = process::command(&program, Path::new("/")).await;
        command.arg(ARGUMENT).arg(empty);
        command.args(["--", "bwrap", "--ro-bind", "/", "/", "true"]);
        command.status().await.is_ok_and(|status| status.success())
    };
    if !*WORKS.get_or_init(probe).await {
        return None;
    }
    let mut words = vec![program.into(), ARGUMENT.into(), empty.into()];
    words.extend(files.iter().map(Into::into));
    words.push("--".into());
    Some(words)
}

/// If this process was started as that launcher, does its job and never returns.
pub fn hide_files_if_asked() {
    #[cfg(target_os = "linux")]
    if env::args_os().nth(1).is_some_and(|word| word == ARGUMENT) {
        let Err(error) = linux::run(env::args_os().skip(2));
        // In bubblewrap's words, so that the command is tried again if a file had just gone.
        eprintln!("bwrap: Can't hide files: {error}");
        std::process::exit(1);
    }
}

#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "the standard library has no mounts or namespaces"
)]
mod linux {
    use std::convert::Infallible;
    use std::ffi::{CStr, CString, OsString, c_char, c_int, c_ulong, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::CommandExt;
    use std::path::{Path, PathBuf};
    use std::{fs, io, ptr};

    use rustix::process::{getegid, geteuid};

    const CLONE_NEWNS: c_int = 0x2_0000;
    const CLONE_NEWUSER: c_int = 0x1000_0000;
    const MS_RDONLY: c_ulong = 1;
    const MS_NOSUID_NODEV: c_ulong = 2 | 4;
    const MS_REMOUNT: c_ulong = 0x20;
    const MS_BIND: c_ulong = 0x1000;
    const MS_REC: c_ulong = 0x4000;
    const MS_SLAVE: c_ulong = 0x8_0000;
    const MNT_DETACH: c_int = 2;

    unsafe extern "C" {
        safe fn unshare(flags: c_int) -> c_int;
        fn umount2(target: *const c_char, flags: c_int) -> c_int;
        fn mount(
            source: *const c_char,
            target: *const c_char,
            kind: *const c_char,
            flags: c_ulong,
            data: *const c_void,
        ) -> c_int;
    }

    pub fn run(mut words: impl Iterator<Item = OsString>) -> io::Result<Infallible> {
        let empty = PathBuf::from(words.next().ok_or(io::ErrorKind::InvalidInput)?);
        let folder = c_path(empty.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        enter_namespace()?;

        // On a read-only file system, the file stays empty whatever flags its mounts get.
        mount_on(c"tmpfs", &folder, MS_NOSUID_NODEV)?;
        fs::write(&empty, "")?;
        mount_on(c"tmpfs", &folder, MS_REMOUNT | MS_RDONLY | MS_NOSUID_NODEV)?;
        let empty = c_path(&empty)?;
        for file in words.by_ref().take_while(|word| word != "--") {
            mount_on(&empty, &c_path(Path::new(&file))?, MS_BIND)?;
        }
        // It may lie in a cache, and a folder with a mount in it takes no overlay.
        // SAFETY: the string outlives the call.
        checked(unsafe { umount2(folder.as_ptr(), MNT_DETACH) })?;

        let program = words.next().ok_or(io::ErrorKind::InvalidInput)?;
        Err(std::process::Command::new(program).args(words).exec())
    }

    fn enter_namespace() -> io::Result<()> {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        if unshare(CLONE_NEWNS) != 0 {
            checked(unshare(CLONE_NEWUSER | CLONE_NEWNS))?;
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        // Or else the mounts would spread to the user's own view.
        mount_on(c"none", c"/", MS_REC | MS_SLAVE)
    }

    fn mount_on(source: &CStr, target: &CStr, flags: c_ulong) -> io::Result<()> {
        let (source, target, kind) = (source.as_ptr(), target.as_ptr(), c"tmpfs".as_ptr());
        // SAFETY: the strings outlive the call, and the data may be null. Only a new mount looks at the kind.
        checked(unsafe { mount(source, target, kind, flags, ptr::null()) })
    }

    fn c_path(path: &Path) -> io::Result<CString> {
        Ok(CString::new(path.as_os_str().as_bytes())?)
    }

    fn checked(result: c_int) -> io::Result<()> {
        match result {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
