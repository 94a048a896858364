//! What the file system says of an entry, without opening it.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::conversation::transcript::Form;

const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

pub struct Stat {
    /// `None` for a pipe, socket or device.
    pub form: Option<Form>,
    pub size: u64,
    pub mode: Option<u16>,
    /// Differs after any change. On Unix it holds the time of the last change of status, which no program can set.
    pub stamp: u64,
    pub changed: SystemTime,
    /// Stays with a file that is moved.
    pub identity: u32,
}

impl Stat {
    pub fn of(path: &Path) -> io::Result<Self> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        OpenFolder::open(folder)?.stat(name)
    }

    /// FAT and older file systems count in hundredths of a second at best.
    pub fn has_coarse_clock(&self) -> bool {
        let time = self.changed.duration_since(SystemTime::UNIX_EPOCH);
        time.unwrap_or_default()
            .subsec_nanos()
            .is_multiple_of(10_000_000)
    }

    /// Whether a change after `now` is sure to show in the stamp. Within one tick of the file's clock it need not.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        let tick = if self.has_coarse_clock() {
            COARSE_TICK
        } else {
            FINE_TICK
        };
        self.changed < now - tick
    }
}

/// Whether what is at `path` was made before `time`, under whichever name.
pub fn is_older(path: &Path, time: SystemTime) -> bool {
    let is_old = |at: io::Result<SystemTime>| at.is_ok_and(|at| at < time - FINE_TICK);
    // NTFS gives a new file the creation time of one that had its name in the last 15 seconds.
    path.symlink_metadata().is_ok_and(|meta| {
        is_old(meta.created()) && (cfg!(unix) || meta.is_dir() || is_old(meta.modified()))
    })
}

fn stamp(facts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    facts.hash(&mut hasher);
    hasher.finish()
}

/// Asking by name within an open folder spares the kernel the walk along each path.
#[cfg(unix)]
pub struct OpenFolder(std::os::fd::OwnedFd);

#[cfg(unix)]
impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        use rustix::fs::{AtFlags, FileType};
        let raw = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let form = match FileType::from_raw_mode(raw.st_mode) {
            FileType::RegularFile => Some(Form::File),
            FileType::Symlink => Some(Form::Link),
            FileType::Directory => Some(Form::Folder),
            _ => None,
        };
        let times = (
            raw.st_mtime,
            raw.st_mtime_nsec,
            raw.st_ctime,
            raw.st_ctime_nsec,
        );
        let changed = Duration::new(raw.st_ctime.max(0) as u64, raw.st_ctime_nsec as u32);
        Ok(Stat {
            form,
            size: raw.st_size as u64,
            mode: u16::try_from(u64::from(raw.st_mode) & 0o7777).ok(),
            stamp: stamp((times, raw.st_size, raw.st_ino, raw.st_mode)),
            changed: SystemTime::UNIX_EPOCH + changed,
            identity: raw.st_ino as u32,
        })
    }
}

/// The times in a folder's own listing can lag behind the file's, so each file is asked.
#[cfg(windows)]
pub struct OpenFolder(std::path::PathBuf);

#[cfg(windows)]
impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.metadata()?;
        Ok(Self(path.to_owned()))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        let meta = self.0.join(name).symlink_metadata()?;
        let form = if meta.is_symlink() {
            Form::Link
        } else if meta.is_dir() {
            Form::Folder
        } else {
            Form::File
        };
        let (changed, mode) = (meta.modified()?, crate::base::disk::mode_of(&meta));
        Ok(Stat {
            form: Some(form),
            size: meta.len(),
            mode: mode.and_then(|mode| u16::try_from(mode).ok()),
            stamp: stamp((changed, meta.created().ok(), meta.len(), mode)),
            changed,
            identity: stamp(meta.created().ok()) as u32,
        })
    }
}
