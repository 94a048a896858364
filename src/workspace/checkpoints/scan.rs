//! One walk over the workspace, on several threads. It brings the tree up to date, and says what differed.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::git::Blobs;
use super::left_out::LeftOut;
use super::moves::Moves;
use super::stat::{self, OpenFolder, Stat};
use super::tree::{self, Content, Entry, Folder, Leaf, Node};
use crate::base::disk;
use crate::base::text::Digest;
use crate::conversation::store::{Batch, ContentError, Contents, GitBlob, Kept};
use crate::conversation::transcript::{Change, Earlier, Form};

const MAX_ENTRIES: usize = 300_000;
const MAX_COPIED: u64 = 1 << 30;
const MAX_THREADS: usize = 8;
/// Fewer entries than this are not worth a thread.
const ENTRIES_PER_THREAD: usize = 256;

/// Why commands are not followed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("the workspace holds your whole home folder")]
    HomeFolder,
    #[error("the workspace has more than 300,000 files")]
    TooManyFiles,
    #[error("the workspace has more than 1 GiB that git does not hold")]
    TooManyBytes,
    #[error("{0}")]
    Store(String),
    #[error("the session is closed")]
    Closed,
}

impl From<ContentError> for Problem {
    fn from(error: ContentError) -> Self {
        Self::Store(error.to_string())
    }
}

#[derive(Default)]
pub struct Found {
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// What has changed or gone, and cannot be put back.
    pub not_kept: Vec<PathBuf>,
    /// What was changed once more after a kill, and so is left to the user.
    pub saved_later: Vec<PathBuf>,
    pub has_head_moved: bool,
    /// With a problem, more may have changed than is listed.
    pub problem: Option<Problem>,
}

pub enum Pass<'a> {
    /// Reads no file, so that a workspace that is too large is refused quickly.
    Count,
    /// Reads every file, and reports nothing.
    First(&'a Blobs),
    /// With the start of the last scan.
    Compare(SystemTime),
}

/// What all scans of one session work with.
pub struct Surroundings {
    pub contents: std::sync::Arc<Contents>,
    pub home: PathBuf,
    pub own_data: PathBuf,
    pub is_closed: AtomicBool,
}

pub struct Scan<'a> {
    surroundings: &'a Surroundings,
    git_folders: &'a [PathBuf],
    pass: Pass<'a>,
    started: SystemTime,
    left_out: LeftOut<'a>,
    entries: AtomicUsize,
    copied: AtomicU64,
    found: Mutex<Found>,
    moves: Mutex<Moves>,
}

impl<'a> Scan<'a> {
    pub fn new(surroundings: &'a Surroundings, git_folders: &'a [PathBuf], pass: Pass<'a>) -> Self {
        Self {
            surroundings,
            git_folders,
            pass,
            started: SystemTime::now(),
            left_out: LeftOut::new(&surroundings.own_data),
            entries: AtomicUsize::new(0),
            copied: AtomicU64::new(0),
            found: Mutex::default(),
            moves: Mutex::default(),
        }
    }

    /// Goes level by level, so that a folder is entered only once its parent has found it to be one still.
    pub fn run(self, roots: &mut [(PathBuf, Folder)]) -> Found {
        let mut level: Vec<_> = roots
            .iter_mut()
            .map(|(path, folder)| (path.clone(), folder))
            .collect();
        while !level.is_empty() {
            let threads = threads_for(
                level
                    .iter()
                    .map(|(_, folder)| folder.entries.len().max(16))
                    .sum(),
            );
            let (queue, next) = (Mutex::new(level), Mutex::new(Vec::new()));
            let work = || {
                let mut batch = Batch::new(&self.surroundings.contents);
                while self.limit_reached().is_none() {
                    let Some((path, folder)) = queue.lock().pop() else {
                        break;
                    };
                    self.visit(&path, folder, &mut batch);
                    for Entry { name, node } in &mut folder.entries {
                        if let Node::Folder(inner) = node {
                            next.lock().push((path.join(&**name), &mut **inner));
                        }
                    }
                }
                self.note_failure(batch.flush());
            };
            std::thread::scope(|scope| {
                for _ in 1..threads {
                    // Without the thread the others do its share.
                    let _ = std::thread::Builder::new().spawn_scoped(scope, work);
                }
                work();
            });
            level = next.into_inner();
        }

        let limit = self.limit_reached();
        let mut found = self.found.into_inner();
        found.problem = found.problem.or(limit);
        if let Pass::Compare(since) = self.pass {
            found
                .not_kept
                .extend(self.moves.into_inner().take_from(&mut found.changes, since));
        }
        found.changes.sort_by(|a, b| a.path.cmp(&b.path));
        found.not_kept.sort();
        found.not_kept.dedup();
        found
    }

    fn limit_reached(&self) -> Option<Problem> {
        if self.surroundings.is_closed.load(Relaxed) {
            Some(Problem::Closed)
        } else if self.entries.load(Relaxed) > MAX_ENTRIES {
            Some(Problem::TooManyFiles)
        } else if self.copied.load(Relaxed) > MAX_COPIED {
            Some(Problem::TooManyBytes)
        } else {
            None
        }
    }

    /// The scan goes on, since the earlier contents of what it finds are kept already.
    fn note_failure(&self, kept: Result<(), ContentError>) {
        if let Err(error) = kept {
            self.found.lock().problem.get_or_insert(error.into());
        }
    }

    fn visit(&self, path: &Path, folder: &mut Folder, batch: &mut Batch) {
        let opened = OpenFolder::open(path).and_then(|open| {
            self.list(path, &open, folder, batch)?;
            Ok(open)
        });
        let open = match opened {
            Ok(open) => open,
            Err(error) if disk::is_absent(&error) => {
                self.empty(path, std::mem::take(folder), batch);
                return;
            }
            // What it holds stays as it was last seen.
            Err(_) => return,
        };

        self.entries.fetch_add(folder.entries.len(), Relaxed);
        for entry in &mut folder.entries {
            let stat = match open.stat(&entry.name) {
                Ok(stat) => Some(stat),
                Err(error) if disk::is_absent(&error) => None,
                Err(_) => continue,
            };
            if stat
                .as_ref()
                .is_some_and(|stat| is_unchanged(&entry.node, stat))
            {
                continue;
            }
            if self.limit_reached().is_some() {
                break;
            }
            self.update(&path.join(&*entry.name), &mut entry.node, stat, batch);
            folder.saved = None;
        }
        folder
            .entries
            .retain(|entry| !matches!(entry.node, Node::Absent));
    }

    /// Adds the names that are new, and takes out those that are gone.
    fn list(
        &self,
        path: &Path,
        open: &OpenFolder,
        folder: &mut Folder,
        batch: &mut Batch,
    ) -> io::Result<()> {
        let stat = open.stat(".".as_ref())?;
        if folder.listed == Some(stat.stamp) {
            return Ok(());
        }
        let mut names: Vec<Box<OsStr>> = Vec::new();
        for entry in fs::read_dir(path)?.take(MAX_ENTRIES + 1) {
            names.push(entry?.file_name().into());
        }
        if names.len() > MAX_ENTRIES {
            self.entries.fetch_add(names.len(), Relaxed);
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let was_repository = std::mem::replace(
            &mut folder.is_repository,
            names.iter().any(|name| **name == *".git"),
        );
        if was_repository && !folder.is_repository {
            self.not_kept(&path.join(".git"));
        } else if folder.is_repository && !was_repository {
            self.moves.lock().repositories.push(path.to_owned());
        }
        names.retain(|name| **name != *".git" && !disk::is_staging_name(name));
        names.sort_unstable();

        // This goes by the listing, since a name that now differs in letter case may still be found by asking for it.
        let mut old = std::mem::replace(&mut folder.entries, Vec::with_capacity(names.len()))
            .into_iter()
            .peekable();
        let mut gone = Vec::new();
        for name in names {
            gone.extend(std::iter::from_fn(|| {
                old.next_if(|entry| entry.name < name)
            }));
            let known = old.next_if(|entry| entry.name == name);
            folder.entries.push(known.unwrap_or(Entry {
                name,
                node: Node::Absent,
            }));
        }
        for entry in gone.into_iter().chain(old) {
            self.removed(&path.join(&*entry.name), entry.node, batch);
            folder.saved = None;
        }
        // FAT, and Windows on a share, do not always touch a folder when a name in it changes.
        let is_reliable = cfg!(unix) && !stat.has_coarse_clock() && stat.is_settled(self.started);
        folder.listed = is_reliable.then_some(stat.stamp);
        Ok(())
    }

    fn update(&self, path: &Path, node: &mut Node, stat: Option<Stat>, batch: &mut Batch) {
        let Some((form, stat)) = stat.and_then(|stat| Some((stat.form?, stat))) else {
            return self.removed(path, std::mem::replace(node, Node::Absent), batch);
        };
        match node {
            Node::Folder(folder) if form == Form::Folder => {
                self.report(Change::of_folder(
                    path,
                    Some(folder.mode.map(u32::from)),
                    Some(stat.mode.map(u32::from)),
                ));
                folder.mode = stat.mode;
            }
            Node::Leaf(old) if old.form == form => {
                let new = self.read(path, form, &stat, Some(old.content), batch);
                self.compare(path, Some(old), Some(&new), batch);
                *old = new;
            }
            _ => {
                self.removed(path, std::mem::replace(node, Node::Absent), batch);
                *node = self.added(path, form, &stat, batch);
            }
        }
    }

    fn added(&self, path: &Path, form: Form, stat: &Stat, batch: &mut Batch) -> Node {
        if form != Form::Folder {
            let leaf = self.read(path, form, stat, None, batch);
            self.compare(path, None, Some(&leaf), batch);
            return Node::Leaf(leaf);
        }
        if self.left_out.has_folder(path) {
            if matches!(self.pass, Pass::Compare(since) if stat::is_older(path, since)) {
                self.not_kept(path);
            }
            return Node::LeftOut;
        }
        self.report(Change::of_folder(
            path,
            None,
            Some(stat.mode.map(u32::from)),
        ));
        Node::Folder(Box::new(Folder {
            mode: stat.mode,
            ..Folder::default()
        }))
    }

    fn removed(&self, path: &Path, node: Node, batch: &mut Batch) {
        match node {
            Node::Absent => {}
            Node::LeftOut => self.not_kept(path),
            Node::Leaf(leaf) => self.compare(path, Some(&leaf), None, batch),
            Node::Folder(folder) => {
                self.report(Change::of_folder(
                    path,
                    Some(folder.mode.map(u32::from)),
                    None,
                ));
                self.empty(path, *folder, batch);
            }
        }
    }

    fn empty(&self, path: &Path, folder: Folder, batch: &mut Batch) {
        if folder.is_repository {
            self.not_kept(&path.join(".git"));
        }
        for entry in folder.entries {
            self.removed(&path.join(&*entry.name), entry.node, batch);
        }
    }

    /// `stat` is from before the read, so a write during the read shows in the next scan.
    fn read(
        &self,
        path: &Path,
        form: Form,
        stat: &Stat,
        old: Option<Content>,
        batch: &mut Batch,
    ) -> Leaf {
        let mut is_settled = stat.is_settled(self.started);
        let is_followed = old.is_some_and(|old| old != Content::NotKept);
        let content = if self.left_out.has_file(path, stat.size, is_followed) {
            Content::NotKept
        } else if matches!(self.pass, Pass::Count) {
            is_settled = false;
            Content::Unread {
                size: stat.size as u32,
            }
        } else {
            match if form == Form::Link {
                tree::link_content(path)
            } else {
                fs::read(path)
            } {
                Ok(bytes) => self.keep(bytes, old, batch),
                Err(_) => {
                    is_settled = false;
                    Content::NotKept
                }
            }
        };
        let mode = stat.mode.filter(|_| form == Form::File);
        Leaf {
            form,
            mode,
            stamp: stat.stamp,
            identity: stat.identity,
            is_settled,
            content,
        }
    }

    fn keep(&self, bytes: Vec<u8>, old: Option<Content>, batch: &mut Batch) -> Content {
        let digest = Digest::of(&bytes);
        if let Some(old) = old.filter(|old| old.digest().as_ref() == Some(&digest)) {
            return old;
        }
        if let Pass::First(blobs) = self.pass
            && let Some((blob, repository)) = blobs.find(&bytes)
        {
            return Content::InGit {
                digest: digest.to_bytes(),
                blob,
                repository,
            };
        }
        self.copied.fetch_add(bytes.len() as u64, Relaxed);
        let content = Content::Stored(digest.to_bytes());
        self.note_failure(batch.add(digest, Kept::Bytes(bytes)));
        content
    }

    fn compare(&self, path: &Path, old: Option<&Leaf>, new: Option<&Leaf>, batch: &mut Batch) {
        let Some(either) = old
            .or(new)
            .filter(|_| matches!(self.pass, Pass::Compare(_)))
        else {
            return;
        };
        self.moves.lock().note(path, old, new);
        if old
            .iter()
            .chain(&new)
            .any(|leaf| leaf.content == Content::NotKept)
        {
            if old.map(|leaf| leaf.stamp) != new.map(|leaf| leaf.stamp) {
                self.not_kept(path);
            }
            return;
        }
        if old.map(|leaf| (leaf.content, leaf.mode)) == new.map(|leaf| (leaf.content, leaf.mode)) {
            return;
        }
        if let Some(Content::InGit {
            digest,
            blob,
            repository,
        }) = old.map(|leaf| leaf.content)
            && let Some(git_folder) = self.git_folders.get(usize::from(repository))
        {
            let blob = GitBlob {
                git_folder: git_folder.clone(),
                id: hex::encode(blob),
            };
            self.note_failure(batch.add(Digest::from_bytes(&digest), Kept::InGit(blob)));
        }
        self.report(Change {
            path: path.to_owned(),
            form: either.form,
            before: old
                .and_then(|leaf| leaf.content.digest())
                .map(Earlier::Stored),
            after: new.and_then(|leaf| leaf.content.digest()),
            mode: old.and_then(|leaf| leaf.mode).map(u32::from),
            mode_after: new.and_then(|leaf| leaf.mode).map(u32::from),
        });
    }

    fn report(&self, change: Change) {
        if matches!(self.pass, Pass::Compare(_)) {
            self.found.lock().changes.push(change);
        }
    }

    fn not_kept(&self, path: &Path) {
        self.found.lock().not_kept.push(path.to_owned());
    }
}

fn is_unchanged(node: &Node, stat: &Stat) -> bool {
    match node {
        Node::Absent => false,
        Node::Leaf(leaf) => leaf.is_settled && leaf.stamp == stat.stamp,
        Node::Folder(folder) => stat.form == Some(Form::Folder) && folder.mode == stat.mode,
        Node::LeftOut => stat.form == Some(Form::Folder),
    }
}

fn threads_for(entries: usize) -> usize {
    // Asking reads files on Linux.
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    (entries / ENTRIES_PER_THREAD).clamp(1, MAX_THREADS.min(*CORES))
}
