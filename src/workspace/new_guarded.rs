//! Sets aside the guarded files that sandboxed commands make. A sandbox can guard only what exists when it starts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::base::disk;
use crate::base::stored_path::StoredPath;
use crate::conversation::choices::Mode;
use crate::settings::project::Project;

/// What `git init` and `git clone` write. None of it runs a program.
const PLAIN_GIT_SETTINGS: [&str; 15] = [
    "repositoryformatversion",
    "filemode",
    "bare",
    "logallrefupdates",
    "ignorecase",
    "precomposeunicode",
    "symlinks",
    "objectformat",
    "refstorage",
    "fetch",
    "remote",
    "merge",
    "name",
    "email",
    "tagopt",
];

pub struct SetAside {
    pub path: PathBuf,
    /// Where it waits.
    pub kept_at: io::Result<PathBuf>,
}

/// Every method that takes a project may wait for the disk.
#[derive(Default)]
pub struct NewGuarded {
    watch: Mutex<Option<Watch>>,
}

/// Lasts from the start of a sandboxed command until none runs any more.
struct Watch {
    known: BTreeSet<PathBuf>,
    running_calls: usize,
    /// Lists `known`, and is locked, so that the next start can tell that this process was killed.
    note: (PathBuf, File),
}

impl NewGuarded {
    pub fn is_watching(&self) -> bool {
        self.watch.lock().is_some()
    }

    /// Whether a sandboxed program that still runs could write `path`, which is a guarded one.
    pub fn may_be_planted(&self, path: &Path) -> bool {
        self.watch
            .lock()
            .as_ref()
            .is_some_and(|watch| !watch.known.contains(path))
    }

    pub fn call_starts(&self, project: &Project, mode: Mode) -> io::Result<()> {
        if !self.is_watching() {
            let known = project.guarded_from_writes(mode);
            let folder = project.set_aside_folder();
            disk::create_private_dir(&folder)?;
            let path = folder.join(format!("{}.json", uuid::Uuid::now_v7().simple()));
            let mut file = disk::private().open(&path)?;
            file.lock()?;
            note(&mut file, known.iter())?;
            self.watch.lock().get_or_insert(Watch {
                known,
                running_calls: 0,
                note: (path, file),
            });
        }
        if let Some(watch) = &mut *self.watch.lock() {
            watch.running_calls += 1;
        }
        Ok(())
    }

    pub fn call_ends(&self) {
        if let Some(watch) = &mut *self.watch.lock() {
            watch.running_calls = watch.running_calls.saturating_sub(1);
        }
    }

    /// The user has approved writing `paths`. It waits for the disk.
    pub fn accept(&self, paths: &[PathBuf]) {
        if let Some(watch) = &mut *self.watch.lock() {
            let accepted: Vec<_> = paths
                .iter()
                .flat_map(|path| path.ancestors())
                .map(Path::to_owned)
                .collect();
            // Without the note, the user is only asked about them once more after a kill.
            let _ = note(&mut watch.note.1, accepted.iter());
            watch.known.extend(accepted);
        }
    }

    /// `job_runs` must be from before this is called, so that a job's last write is seen.
    pub fn set_aside(&self, project: &Project, mode: Mode, job_runs: bool) -> Vec<SetAside> {
        let Some((known, was_idle)) = self
            .watch
            .lock()
            .as_ref()
            .map(|watch| (watch.known.clone(), watch.running_calls == 0))
        else {
            return Vec::new();
        };
        let found = set_aside_unless(&known, project, mode);
        let ended = self
            .watch
            .lock()
            .take_if(|watch| was_idle && watch.running_calls == 0 && !job_runs);
        if let Some(watch) = ended {
            let _ = fs::remove_file(watch.note.0);
        }
        found
    }

    /// At the end of a session nobody can be asked, so anything new is left to the next start.
    pub fn close(&self, project: &Project, mode: Mode) {
        let watch = self.watch.lock().take();
        if let Some(watch) = watch.filter(|watch| new_among(&watch.known, project, mode).is_empty())
        {
            let _ = fs::remove_file(watch.note.0);
        }
    }

    /// What the commands of an agent that was killed have left.
    pub fn set_aside_after_kill(project: &Project, mode: Mode) -> Vec<SetAside> {
        let mut found = Vec::new();
        for entry in fs::read_dir(project.set_aside_folder())
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = entry.path();
            if let Ok(file) = File::open(&path)
                && path.is_file()
                && file.try_lock().is_ok()
            {
                let lists = serde_json::Deserializer::from_reader(io::BufReader::new(&file))
                    .into_iter::<Vec<StoredPath>>();
                let lists: Vec<_> = lists.map_while(Result::ok).collect();
                // With no list, no command had started yet.
                if !lists.is_empty() {
                    let known = lists.into_iter().flatten();
                    found.extend(set_aside_unless(
                        &known.map(|stored| stored.0).collect(),
                        project,
                        mode,
                    ));
                }
                let _ = fs::remove_file(path);
            }
        }
        found
    }
}

impl SetAside {
    pub fn put_back(&self) -> io::Result<()> {
        let Ok(kept_at) = &self.kept_at else {
            return Ok(());
        };
        if self.path.symlink_metadata().is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        fs::rename(kept_at, &self.path)
    }
}

fn note<'a>(file: &mut File, paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
    file.write_all(&serde_json::to_vec(
        &paths.cloned().map(StoredPath).collect::<Vec<_>>(),
    )?)
}

fn new_among(known: &BTreeSet<PathBuf>, project: &Project, mode: Mode) -> Vec<PathBuf> {
    let now = project.guarded_from_writes(mode);
    now.difference(known)
        .filter(|path| !is_plain_repository(path))
        .cloned()
        .collect()
}

fn set_aside_unless(known: &BTreeSet<PathBuf>, project: &Project, mode: Mode) -> Vec<SetAside> {
    let move_away = |path: &Path| {
        let id = uuid::Uuid::now_v7().simple().to_string();
        let folder = project.set_aside_folder().join("files");
        disk::create_private_dir(&folder)?;
        // On another disk it stays where it is, under a name that no program looks for.
        let (away, beside) = (
            folder.join(&id),
            path.with_file_name(format!("set-aside-{id}")),
        );
        fs::rename(path, &away)
            .map(|()| away)
            .or_else(|_| fs::rename(path, &beside).map(|()| beside))
    };
    new_among(known, project, mode)
        .into_iter()
        .map(|path| SetAside {
            kept_at: move_away(&path),
            path,
        })
        .collect()
}

/// A `.git` folder with no hooks and no settings of its own.
fn is_plain_repository(path: &Path) -> bool {
    let is_real = |path: &Path| path.symlink_metadata().is_ok_and(|meta| !meta.is_symlink());
    let has = |name: &str| path.join(name).symlink_metadata().is_ok();
    if !path.ends_with(".git")
        || !is_real(path)
        || !is_real(&path.join("config"))
        || ["commondir", "config.worktree", "modules", "worktrees"]
            .into_iter()
            .any(has)
    {
        return false;
    }
    let only_samples = |mut hooks: fs::ReadDir| {
        hooks.all(|hook| {
            hook.is_ok_and(|hook| hook.path().extension().is_some_and(|end| end == "sample"))
        })
    };
    if has("hooks")
        && !(is_real(&path.join("hooks"))
            && fs::read_dir(path.join("hooks")).is_ok_and(only_samples))
    {
        return false;
    }
    let Ok(Some(config)) = disk::read_text(&path.join("config")) else {
        return false;
    };
    config
        .lines()
        .map(str::trim)
        .all(|line| match line.split_once('=') {
            _ if line.contains('\\') => false,
            None => {
                line.is_empty()
                    || ["[core]", "[user]", "[extensions]", "[remote \"origin\"]"].contains(&line)
                    || (line.starts_with("[branch \"") && line.find(']') == Some(line.len() - 1))
            }
            Some((key, value)) if key.trim() == "url" => value.trim().starts_with("https://"),
            Some((key, value)) if key.trim() == "remote" => value.trim() == "origin",
            Some((key, _)) => PLAIN_GIT_SETTINGS.contains(&&*key.trim().to_lowercase()),
        })
}
