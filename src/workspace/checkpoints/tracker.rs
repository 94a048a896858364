//! Decides when to scan, and whose changes a scan finds: the agent's while a call or a job runs, or else the user's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::index::Index;
use super::recovery::{self, Recovered};
use super::scan::{Found, Problem, Surroundings};
use crate::base::text::Digest;
use crate::base::{disk, paths};
use crate::conversation::store::{ContentError, Contents, TurnLog};

use crate::settings::locations::Dirs;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    CallStarts,
    CallEnds,
    BetweenCalls,
}

pub struct Checkpoints {
    pub turn_log: TurnLog,
    surroundings: Surroundings,
    /// Held for a whole scan, so it is taken only on the blocking pool.
    state: Mutex<State>,
    is_watching: AtomicBool,
}

#[derive(Default)]
struct State {
    roots: Vec<PathBuf>,
    /// `None` until it is needed.
    index: Option<Result<Index, Problem>>,
    /// Subagents' calls overlap.
    running_calls: usize,
}

impl Checkpoints {
    pub fn new(contents: Arc<Contents>, dirs: &Dirs, session_folder: &Path) -> Self {
        Self {
            turn_log: TurnLog::new(session_folder),
            surroundings: Surroundings {
                contents,
                home: paths::resolve(&dirs.home),
                own_data: paths::resolve(&dirs.data),
                is_closed: AtomicBool::new(false),
            },
            state: Mutex::default(),
            is_watching: AtomicBool::new(false),
        }
    }

    /// Whether what changes now is taken as the agent's.
    pub fn is_watching(&self) -> bool {
        self.is_watching.load(Relaxed)
    }

    /// The disk may have room again.
    pub fn forget_store_problem(&self) {
        if let Some(mut state) = self.state.try_lock() {
            state
                .index
                .take_if(|index| matches!(index, Err(Problem::Store(_))));
        }
    }

    /// Makes the index in the background.
    pub fn prefetch(self: &Arc<Self>, roots: &[PathBuf]) {
        let (this, roots) = (self.clone(), roots.to_vec());
        tokio::task::spawn_blocking(move || {
            // Whoever holds the lock makes the index.
            let Some(mut state) = this.state.try_lock() else {
                return;
            };
            if !this.is_watching() {
                let _ = this.index(&mut state, roots);
            }
        });
    }

    /// Why a command could not be undone. Waits for the index.
    pub async fn problem(self: &Arc<Self>, roots: &[PathBuf]) -> Option<Problem> {
        let (this, roots) = (self.clone(), roots.to_vec());
        disk::blocking(move || this.index(&mut this.state.lock(), roots).err()).await
    }

    /// Returns what the agent has changed since the last look. From here on it watches if a call or a job runs.
    pub async fn look(
        self: &Arc<Self>,
        roots: &[PathBuf],
        moment: Moment,
        job_runs: bool,
    ) -> Found {
        let (this, roots) = (self.clone(), roots.to_vec());
        disk::blocking(move || this.look_now(roots, moment, job_runs)).await
    }

    pub async fn covers(self: &Arc<Self>, path: &Path) -> bool {
        let (this, path) = (self.clone(), path.to_owned());
        disk::blocking(
            move || matches!(&this.state.lock().index, Some(Ok(index)) if index.covers(&path)),
        )
        .await
    }

    /// The followed files that have one of these contents. Waits for the disk.
    pub fn files_holding(&self, roots: &[PathBuf], digests: &[&Digest]) -> Vec<(PathBuf, Digest)> {
        let state = &mut self.state.lock();
        self.index(state, roots.to_vec())
            .map(|index| index.files_holding(digests))
            .unwrap_or_default()
    }

    /// What a turn that was killed had done. Only for whoever holds the session's file.
    pub async fn recover(self: &Arc<Self>) -> Option<Recovered> {
        let this = self.clone();
        disk::blocking(move || Some(recovery::recover(this.turn_log.read()?, &this.surroundings)))
            .await
    }

    /// Ends a first pass that is still under way.
    pub fn close(&self) {
        self.surroundings.is_closed.store(true, Relaxed);
    }

    fn index<'a>(
        &self,
        state: &'a mut State,
        roots: Vec<PathBuf>,
    ) -> Result<&'a mut Index, Problem> {
        if state.roots != roots {
            (state.roots, state.index) = (roots, None);
        }
        let index = state
            .index
            .get_or_insert_with(|| Index::build(&state.roots, &self.surroundings));
        index.as_mut().map_err(|problem| problem.clone())
    }

    fn look_now(&self, roots: Vec<PathBuf>, moment: Moment, job_runs: bool) -> Found {
        let state = &mut *self.state.lock();
        match moment {
            Moment::CallStarts => state.running_calls += 1,
            Moment::CallEnds => state.running_calls = state.running_calls.saturating_sub(1),
            Moment::BetweenCalls => {}
        }
        let will_watch = state.running_calls > 0 || job_runs;
        let was_watching = self.is_watching.swap(will_watch, Relaxed);
        let contents = &self.surroundings.contents;
        if !was_watching {
            state.index.take_if(|index| {
                index
                    .as_ref()
                    .is_ok_and(|index| contents.trims().ok() != Some(index.trims))
            });
        }
        let index = match self.index(state, roots) {
            Ok(index) => index,
            Err(problem) => {
                return Found {
                    problem: Some(problem),
                    ..Found::default()
                };
            }
        };

        let mut found = index.scan(&self.surroundings);
        if !was_watching {
            found = Found {
                problem: found.problem,
                ..Found::default()
            };
        }
        let mut note = || {
            self.turn_log.add_changes(&found.changes)?;
            let baseline = if will_watch && found.problem.is_none() {
                Some(index.save(contents)?)
            } else {
                None
            };
            Ok(self.turn_log.set_baseline(baseline)?)
        };
        let noted: Result<(), ContentError> = note();
        found.problem = found.problem.or(noted.err().map(Problem::from));
        if let Some(problem) = &found.problem {
            state.index = Some(Err(problem.clone()));
        }
        found
    }

    /// A turn that ends by a panic leaves calls that never ended.
    pub async fn forget_running_calls(self: &Arc<Self>) {
        let this = self.clone();
        disk::blocking(move || this.state.lock().running_calls = 0).await;
    }
}
