//! Changes a user's file only if it still holds what the caller expects, and so that a failure leaves the old content.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::absent::is_absent;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("it changed just now; read it again")]
    Changed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What any save changes, and is quick to ask for.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(meta: &fs::Metadata) -> Self {
        Self {
            length: meta.len(),
            modified: meta.modified().ok(),
        }
    }
}

const STAGING_PREFIX: &str = ".cascade-acp-";

pub fn is_staging_name(name: &std::ffi::OsStr) -> bool {
    let rest = name
        .as_encoded_bytes()
        .strip_prefix(STAGING_PREFIX.as_bytes());
    rest.is_some_and(|id| id.len() == uuid::fmt::Simple::LENGTH)
}

/// Such a file is written in place.
pub fn is_hard_linked(path: &Path) -> bool {
    File::open(path)
        .and_then(|file| link_count(&file))
        .is_ok_and(|count| count > 1)
}

/// A new name beside `path`, for its next content to wait under.
pub fn staging_path(path: &Path) -> PathBuf {
    path.with_file_name(format!("{STAGING_PREFIX}{}", uuid::Uuid::new_v4().simple()))
}

/// Gives the file at the resolved `path` new content. Its links, owner, mode and extended attributes stay.
/// `expected` is `None` where there must be no file yet.
pub fn replace(
    path: &Path,
    expected: Option<&[u8]>,
    new: &[u8],
    staging: &Path,
) -> Result<(), WriteError> {
    let Some(expected) = expected else {
        return create(path, new, staging);
    };

    // Opening for writing makes a read-only file refuse, which a rename would not.
    let old = match OpenOptions::new().read(true).write(true).open(path) {
        Err(error) if is_absent(&error) => return Err(WriteError::Changed),
        opened => opened?,
    };
    if old.metadata()?.permissions().readonly() {
        return Err(io::Error::other("it is read-only").into());
    }
    if link_count(&old)? > 1 {
        return overwrite(&old, path, expected, new);
    }

    match rename_over(&old, path, expected, new, staging) {
        // The folder may be read-only, the file another user's, or held open by a program that lets nobody replace it.
        Err(WriteError::Io(error))
            if matches!(
                error.kind(),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
            ) =>
        {
            overwrite(&old, path, expected, new)
        }
        renamed => renamed,
    }
}

pub fn remove(path: &Path, expected: &[u8]) -> Result<(), WriteError> {
    check(path, expected)?;
    Ok(fs::remove_file(path)?)
}

fn create(path: &Path, new: &[u8], staging: &Path) -> Result<(), WriteError> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let staged = Staged::write(staging, new, None)?;
    if path.symlink_metadata().is_ok() {
        return Err(WriteError::Changed);
    }
    Ok(staged.rename_to(path)?)
}

/// All that is slow comes before the check, so that a save can hardly fall between the check and the rename.
fn rename_over(
    old: &File,
    path: &Path,
    expected: &[u8],
    new: &[u8],
    staging: &Path,
) -> Result<(), WriteError> {
    let staged = Staged::write(staging, new, Some(old))?;
    let checked = check(path, expected)?;
    staged.rename_to(path)?;
    let was_saved = old.metadata().is_ok_and(|meta| Stamp::of(&meta) != checked);
    if !was_saved {
        return Ok(());
    }

    // A save did fall in between. It went to the file that was just replaced, which is still open here.
    let mut saved = Vec::new();
    let mut reader = old;
    reader.read_to_end(&mut saved)?;
    Staged::write(staging, &saved, Some(old))?.rename_to(path)?;
    Err(WriteError::Changed)
}

/// Fails unless the file holds `expected`, and was not saved while it was compared.
fn check(path: &Path, expected: &[u8]) -> Result<Stamp, WriteError> {
    let compare = || -> io::Result<Option<Stamp>> {
        let before = Stamp::of(&fs::metadata(path)?);
        let is_same = before.length == expected.len() as u64
            && fs::read(path)? == expected
            && Stamp::of(&fs::metadata(path)?) == before;
        Ok(is_same.then_some(before))
    };
    match compare() {
        Ok(Some(stamp)) => Ok(stamp),
        Err(error) if !is_absent(&error) => Err(error.into()),
        _ => Err(WriteError::Changed),
    }
}

/// Writes in place, for a file that a rename would harm. A failed write is rolled back.
fn overwrite(mut file: &File, path: &Path, old: &[u8], new: &[u8]) -> Result<(), WriteError> {
    check(path, old)?;
    let mut put = |from: usize, content: &[u8]| {
        file.seek(SeekFrom::Start(from as u64))?;
        file.write_all(&content[from..])?;
        file.set_len(content.len() as u64)
    };
    // Growing first means that a full disk fails before any old byte is gone.
    let grown = if new.len() > old.len() {
        put(old.len(), new)
    } else {
        Ok(())
    };
    Ok(grown
        .and_then(|()| put(0, new))
        .inspect_err(|_| drop(put(0, old)))?)
}

/// New content that is whole on the disk, and waits for its rename. Dropping it removes it.
struct Staged<'a> {
    file: File,
    path: &'a Path,
    has_name: bool,
}

impl<'a> Staged<'a> {
    fn write(path: &'a Path, content: &[u8], like: Option<&File>) -> io::Result<Self> {
        let mut staged = match unnamed::open_beside(path) {
            Some(file) => Self {
                file,
                path,
                has_name: false,
            },
            None => Self {
                file: File::create_new(path)?,
                path,
                has_name: true,
            },
        };
        if let Some(old) = like {
            copy_attributes(old, &staged.file)?;
        }
        staged.file.write_all(content)?;
        // A network file system tells of a full disk only here.
        staged.file.sync_data()?;
        Ok(staged)
    }

    fn rename_to(mut self, target: &Path) -> io::Result<()> {
        if !self.has_name {
            unnamed::link(&self.file, self.path)?;
            self.has_name = true;
        }
        fs::rename(self.path, target)?;
        self.has_name = false;
        Ok(())
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if self.has_name {
            let _ = fs::remove_file(self.path);
        }
    }
}

/// A file that has no name while it is written, so that a kill leaves nothing. Only Linux has them.
mod unnamed {
    use super::{File, Path, io};

    pub fn open_beside(path: &Path) -> Option<File> {
        cfg_select! {
            target_os = "linux" => {
                use rustix::fs::{Mode, OFlags};
                if !Path::new("/proc/self/fd").is_dir() {
                    return None;
                }
                let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
                rustix::fs::open(path.parent()?, flags, Mode::from_raw_mode(0o666)).ok().map(File::from)
            }
            _ => {
                let _ = path;
                None
            }
        }
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        cfg_select! {
            target_os = "linux" => {
                use rustix::fs::{AtFlags, CWD};
                let source = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
                Ok(rustix::fs::linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
            }
            _ => {
                let _ = (file, path);
                Err(io::ErrorKind::Unsupported.into())
            }
        }
    }
}

#[cfg(unix)]
fn link_count(file: &File) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?))
}

#[cfg(windows)]
fn link_count(file: &File) -> io::Result<u64> {
    Ok(winapi_util::file::information(file)?.number_of_links())
}

fn copy_attributes(old: &File, new: &File) -> io::Result<()> {
    let meta = old.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        use xattr::FileExt;
        let made = new.metadata()?;
        if (made.uid(), made.gid()) != (meta.uid(), meta.gid()) {
            fchown(new, Some(meta.uid()), Some(meta.gid()))?;
        }
        for name in old.list_xattr().into_iter().flatten() {
            // Some attributes belong to the system, which sets them itself.
            if let Ok(Some(value)) = old.get_xattr(&name) {
                let _ = new.set_xattr(&name, &value);
            }
        }
    }
    new.set_permissions(meta.permissions())
}
