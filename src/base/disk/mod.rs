//! Reading small files, and writing files so that a failure leaves the old content.

mod absent;
mod replace;

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

pub use absent::is_absent;
pub use replace::{WriteError, is_hard_linked, is_staging_name, remove, replace, staging_path};

use crate::base::{paths, text};

/// The largest settings, rules or skill file.
pub const SMALL_FILE_MEBIBYTES: u64 = 4;

/// Runs file work off the runtime's thread. A panic in `work` continues in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The text of a settings or rules file with `\n` line ends, or `None` if no such file is there.
pub fn read_text(path: &Path) -> io::Result<Option<String>> {
    read_text_up_to(path, SMALL_FILE_MEBIBYTES)
}

pub fn read_text_up_to(path: &Path, mebibytes: u64) -> io::Result<Option<String>> {
    Ok(read_up_to(path, mebibytes)?.map(|bytes| {
        text::decode(&bytes)
            .replace("\r\n", "\n")
            .replace('\r', "\n")
    }))
}

pub fn read_small(path: &Path) -> io::Result<Option<Vec<u8>>> {
    read_up_to(path, SMALL_FILE_MEBIBYTES)
}

fn read_up_to(path: &Path, mebibytes: u64) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Ok(meta) if !meta.is_file() => Ok(None),
        Ok(meta) if meta.len() > mebibytes << 20 => Err(io::Error::other(format!(
            "the file is larger than {mebibytes} MiB"
        ))),
        Ok(_) => fs::read(path).map(Some),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Makes folders that only the user can enter. On Windows the profile folder's access list does that.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options that create a file which only the user can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).write(true);
    options
}

/// Atomically writes a file that only the user can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = paths::resolve(path);
    let folder = path.parent().unwrap_or(&path);
    create_private_dir(folder)?;
    let mut staged =
        tempfile::Builder::new().make_in(folder, |path| private().create_new(true).open(path))?;
    staged.write_all(bytes)?;
    staged.as_file().sync_data()?;
    // The standard rename also works on Windows while the target is open.
    fs::rename(staged.into_temp_path(), path)
}

/// The permission bits. Windows has only whether a file, but not a folder, can be written.
pub fn mode_of(meta: &fs::Metadata) -> Option<u32> {
    cfg_select! {
        unix => { Some(std::os::unix::fs::PermissionsExt::mode(&meta.permissions()) & 0o7777) }
        _ => { meta.is_file().then(|| if meta.permissions().readonly() { 0o444 } else { 0o666 }) }
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    cfg_select! {
        unix => { fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)) }
        _ => {
            let mut permissions = fs::metadata(path)?.permissions();
            permissions.set_readonly(mode & 0o200 == 0);
            fs::set_permissions(path, permissions)
        }
    }
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::symlink(target, link) }
        _ => {
            if link.with_file_name(target).is_dir() {
                std::os::windows::fs::symlink_dir(target, link)
            } else {
                std::os::windows::fs::symlink_file(target, link)
            }
        }
    }
}
