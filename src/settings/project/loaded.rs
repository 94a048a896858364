//! Loads the parts of a workspace's setup, and holds them together.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use super::devin_files::Settings;
use super::ignores::Ignores;
use super::policy::PolicySources;
use super::trust::{Record, RecordError};
use super::trusted_settings::TrustedSettings;
use crate::base::paths;
use crate::permissions::ToolIdentity;
use crate::permissions::{Grant, Policy, ResolvedPath};
use crate::settings::locations::Dirs;
use crate::settings::team::Team;

/// Where a session works. The paths are spelled as the editor gave them.
#[derive(Clone, PartialEq)]
pub struct WorkspaceRoots {
    pub cwd: PathBuf,
    pub additional: Vec<PathBuf>,
    pub saved_output: PathBuf,
}

pub struct Project {
    pub roots: WorkspaceRoots,
    pub dirs: Arc<Dirs>,
    pub team: Arc<Team>,
    /// The user's own, and the repository's if they are trusted.
    pub trusted_settings: TrustedSettings,
    /// The repository's, trusted or not.
    pub offered: TrustedSettings,
    pub trusted: bool,
    root: PathBuf,
    problems: Vec<String>,
    policy: RwLock<Arc<Policy>>,
    ignores: Ignores,
}

impl Project {
    pub fn load(
        dirs: Arc<Dirs>,
        roots: WorkspaceRoots,
        team: Arc<Team>,
        tools: &'static [ToolIdentity],
    ) -> Self {
        let root = paths::resolve(&roots.cwd);
        let mut real_roots = vec![root.clone()];
        real_roots.extend(roots.additional.iter().map(|path| paths::resolve(path)));
        let folders = paths::from_repository_root(&root);

        let mut settings = Settings::of_user(&dirs);
        let repository = Settings::of_repository(&folders);
        let mut problems = [&settings.problems[..], &repository.problems].concat();
        let record = Record::load(&dirs, &root).unwrap_or_else(|error| {
            problems.push(error.to_string());
            Record::default()
        });

        // A repository may always restrict. All else in its settings needs trust.
        settings.ask.extend(repository.ask);
        settings.deny.extend(repository.deny);
        settings.incomplete |= repository.incomplete;
        let offered = repository.trusted_settings;
        let trusted =
            offered == TrustedSettings::default() || record.trusted == Some(offered.fingerprint());
        if trusted {
            settings.trusted_settings.extend(offered.clone());
        }

        let sources = PolicySources {
            tools,
            dirs: &dirs,
            team: &team,
            settings: &settings,
            folders: &folders,
            roots: &real_roots,
            saved_output: paths::resolve(&roots.saved_output),
        };
        let mut policy = sources.build(&mut problems);
        policy.grant(&record.grants);

        Self {
            ignores: Ignores::new(&dirs, &real_roots),
            policy: RwLock::new(Arc::new(policy)),
            trusted_settings: settings.trusted_settings,
            roots,
            dirs,
            team,
            offered,
            trusted,
            root,
            problems,
        }
    }

    /// The working folder, resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    pub fn problems(&self) -> Vec<String> {
        [self.problems.clone(), self.ignores.problems()].concat()
    }

    /// An ignore file is read when its folder is first touched, so these grow during a turn.
    pub fn ignore_file_problems(&self) -> Vec<String> {
        self.ignores.problems()
    }

    /// Where a path from the model leads.
    pub fn place(&self, path: impl AsRef<Path>) -> ResolvedPath {
        self.ignores.resolve(&paths::absolute(
            path.as_ref(),
            &self.roots.cwd,
            &self.dirs.home,
        ))
    }

    /// The place of a path that a walk found, which has no links in it.
    pub fn found(&self, real: PathBuf) -> ResolvedPath {
        ResolvedPath {
            given: real.clone(),
            given_differs: false,
            ignored: self.ignores.cover(&real),
            real,
        }
    }

    /// `path` as short as it can be said from the working folder.
    pub fn shorten(&self, path: &Path) -> String {
        let relative = path
            .strip_prefix(&self.roots.cwd)
            .or_else(|_| path.strip_prefix(&self.root))
            .unwrap_or(path);
        if relative.as_os_str().is_empty() {
            ".".into()
        } else {
            relative.display().to_string()
        }
    }

    /// Keeps "always allow" rules. They hold from now on even if they cannot be saved.
    pub fn grant(&self, grants: &[Grant]) -> Result<(), RecordError> {
        Arc::make_mut(&mut self.policy.write()).grant(grants);
        Record::update(&self.dirs, &self.root, |record| {
            record.grants.extend_from_slice(grants)
        })
    }

    /// Trusts the repository's settings as they are now, from the next [`load`](Self::load) on.
    pub fn trust(&self) -> Result<(), RecordError> {
        Record::update(&self.dirs, &self.root, |record| {
            record.trusted = Some(self.offered.fingerprint())
        })
    }

    /// Takes back the trust, and every "always allow".
    pub fn revoke(&self) -> Result<(), RecordError> {
        Record::update(&self.dirs, &self.root, |record| {
            (record.trusted, record.grants) = (None, Vec::new())
        })
    }
}
