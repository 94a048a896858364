//! Loads the parts of a workspace's setup, and holds them together.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use super::candidates::{Candidates, Reach};
use super::committed::Committed;
use super::devin_files::{Settings, Subagents};
use super::ignores::Ignores;
use super::imports::Imports;
use super::policy::PolicySources;
use super::rule_sources::{RuleSource, Sources};
use super::trust::{Record, RecordError};
use super::trusted_settings::TrustedSettings;
use crate::base::globs::{self, Globs, Spelling};
use crate::base::paths;
use crate::conversation::choices::Mode;
use crate::permissions::{Grant, Policy, ResolvedPath, ToolIdentity};
use crate::settings::config::Config;
use crate::settings::domains::Domains;
use crate::settings::locations::Dirs;
use crate::settings::team::Team;

/// Where a session works. The paths are spelled as the editor gave them.
#[derive(Clone, PartialEq)]
pub struct WorkspaceRoots {
    pub cwd: PathBuf,
    pub additional: Vec<PathBuf>,
    pub saved_output: PathBuf,
    /// The one that the session began on.
    pub commit: Option<String>,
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
    /// The repository's links out of it and what its skills approve in advance, as far as the user has trusted them.
    pub trusted_approvals: Vec<String>,
    /// The user's own lists, and the hosts that the repository denies.
    pub domains: Domains,
    /// The user's own limit on the context, in tokens.
    pub compact_at: Option<u64>,
    pub subagents: Subagents,
    settings_files: Vec<PathBuf>,
    harmless_keys: Vec<String>,
    root: PathBuf,
    problems: Vec<String>,
    policy: RwLock<Arc<Policy>>,
    ignores: Ignores,
    committed: Committed,
    user_imports: Imports,
    repository_imports: Imports,
    pub(super) candidates: Candidates,
    /// Files with a secret's name, also in dependency and build folders.
    pub(super) secret_names: Candidates,
    /// The secret files that sandboxed commands may read.
    opened_secrets: RwLock<Vec<Globs>>,
    /// Each rule in the settings or granted here, and where it is from.
    pub rule_sources: Vec<RuleSource>,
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

        if let Some(repository) = paths::repository_root(&root)
            && let Ok(Some(config)) =
                crate::base::disk::read_text(&paths::git_folder(repository).join("config"))
        {
            super::secret_values::in_git_remotes(&config).for_each(crate::base::secrets::mask);
        }

        // The working folder's settings come last, so that they win.
        let (mut repository, mut settings_folders) = (Settings::default(), Vec::new());
        let mut chains = Vec::new();
        for additional in &real_roots[1..] {
            let mut chain = paths::from_repository_root(additional);
            chain.retain(|folder| !folders.contains(folder) && !settings_folders.contains(folder));
            settings_folders.extend_from_slice(&chain);
            chains.push(chain);
        }
        settings_folders.extend_from_slice(&folders);
        let mut settings = Settings::of_user(&dirs, &roots.cwd, &settings_folders);
        settings.add_team_hooks(&team.hooks);
        for chain in chains.iter().chain([&folders]) {
            repository.add_repository(&dirs, chain, settings.imports);
        }
        let mut problems = [&settings.problems[..], &repository.problems].concat();
        let record = Record::load(&dirs, &root).unwrap_or_else(|error| {
            problems.push(error.to_string());
            Record::default()
        });

        let Config {
            secret_files: configured,
            compact_at,
            ..
        } = Config::load(&dirs);
        let trusted = repository.trusted_settings == TrustedSettings::default()
            || record.trusted == Some(repository.trusted_settings.fingerprint());
        let rule_sources = Sources {
            user: &settings,
            repository: &repository,
            is_trusted: trusted,
            team: &team,
            record: &record,
            secret_files: &configured,
        }
        .list();

        // A repository may always restrict. All else in its settings needs trust.
        settings.subagents.are_off |= repository.subagents.are_off;
        settings.deny.extend(repository.deny);
        settings
            .domains
            .denied_domains
            .extend(repository.domains.denied_domains);
        settings.incomplete |= repository.incomplete;
        let offered = repository.trusted_settings;

        if trusted {
            settings.trusted_settings.extend(offered.clone());
        } else {
            repository
                .ask
                .iter_mut()
                .for_each(|file| file.unless.clear());
        }
        settings.ask.extend(repository.ask);

        let mut opened_secrets = Vec::new();
        for pattern in configured.iter().chain(&record.secret_files) {
            let spellings = if Path::new(pattern).has_root() {
                vec![pattern.clone()]
            } else {
                folders
                    .iter()
                    .map(|folder| globs::under(folder, pattern))
                    .collect()
            };
            match Globs::new(&spellings, Spelling::Exact) {
                Ok(globs) => opened_secrets.push(globs),
                Err(error) => problems.push(format!(
                    "In sandbox.secret_files, \"{pattern}\" is ignored: {}.",
                    error.kind()
                )),
            }
        }

        let sources = PolicySources {
            tools,
            dirs: &dirs,
            team: &team,
            settings: &settings,
            folders: &folders,
            settings_folders: &settings_folders,
            roots: &real_roots,
            saved_output: paths::resolve(&roots.saved_output),
        };
        let mut policy = sources.build(&mut problems);
        policy.grant(&record.grants);

        Self {
            ignores: Ignores::new(&dirs, &real_roots),
            user_imports: settings.imports,
            repository_imports: repository.imports,
            committed: Committed::new(&root, roots.commit.clone()),
            compact_at,
            candidates: Candidates::new(Reach::Sources),
            secret_names: Candidates::new(Reach::AllButGit),
            opened_secrets: RwLock::new(opened_secrets),
            trusted_approvals: record.trusted_approvals,
            rule_sources,
            policy: RwLock::new(Arc::new(policy)),
            trusted_settings: settings.trusted_settings,
            domains: settings.domains,
            subagents: settings.subagents,
            settings_files: [settings.files, repository.files].concat(),
            harmless_keys: [settings.harmless_keys, repository.harmless_keys].concat(),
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

    /// The settings, hook and MCP files that were read.
    pub fn settings_files(&self) -> &[PathBuf] {
        &self.settings_files
    }

    /// For each file, a line with the keys that only another agent's own program has a use for.
    pub fn harmless_keys(&self) -> &[String] {
        &self.harmless_keys
    }

    /// An ignore file is read when its folder is first touched, so these grow during a turn.
    pub fn ignore_file_problems(&self) -> Vec<String> {
        self.ignores.problems()
    }

    /// Where a path from the model leads.
    pub fn place(&self, path: impl AsRef<Path>) -> ResolvedPath {
        let absolute = paths::absolute(path.as_ref(), &self.roots.cwd, &self.dirs.home);
        if let Some(real) = self.on_other_share(&absolute) {
            let given = paths::tidy(&absolute);
            return ResolvedPath {
                given_differs: given != real,
                given,
                real,
                ignored: false,
                is_as_committed: false,
            };
        }
        let mut place = self.ignores.resolve(&paths::respell(absolute));
        place.is_as_committed = self.committed.is_unchanged_env_file(&place.real);
        place
    }

    /// The place of a path that a walk found, which has no links in it.
    pub fn found(&self, real: PathBuf) -> ResolvedPath {
        ResolvedPath {
            given: real.clone(),
            given_differs: false,
            ignored: self.ignores.cover(&real),
            is_as_committed: self.committed.is_unchanged_env_file(&real),
            real,
        }
    }

    /// Whether the model may hear that a path exists. A secret file's name is no secret.
    pub fn may_name(&self, real: &Path, mode: Mode) -> bool {
        let place = ResolvedPath {
            given: real.to_owned(),
            given_differs: false,
            ignored: self.ignores.cover(real),
            is_as_committed: false,
            real: real.to_owned(),
        };
        let policy = self.policy();
        policy.may_show(&place, mode) || policy.is_only_secret(&place, mode)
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
            paths::shown(relative)
        }
    }

    /// Whether `read_config_from` turns this rule, skill or profile off. A repository decides only for its own.
    pub fn leaves_out(&self, path: &Path) -> bool {
        let top = paths::repository_root(&self.root).unwrap_or(&self.root);
        let below = path
            .strip_prefix(top)
            .or(path.strip_prefix(&self.dirs.home))
            .unwrap_or(path);
        let (by_user, by_repository) = (
            self.user_imports.leave_out(below),
            self.repository_imports.leave_out(below),
        );
        if by_user != by_repository && self.is_from_repository(path) {
            by_repository
        } else {
            by_user
        }
    }

    /// Whether a repository of the workspace brought this file, rather than the user.
    pub fn is_from_repository(&self, path: &Path) -> bool {
        let policy = self.policy();
        policy.roots.iter().any(|root| {
            // A home folder under version control is still the user's own.
            let top = paths::repository_root(root).filter(|top| !self.dirs.home.starts_with(top));
            let top = top.unwrap_or(root);
            // So are its hidden folders, in a session that works there.
            let is_users = self.dirs.home.starts_with(top)
                && path
                    .strip_prefix(&self.dirs.home)
                    .is_ok_and(|below| below.to_string_lossy().starts_with('.'));
            path.starts_with(top) && !is_users
        })
    }

    pub(super) fn change_policy(&self, change: impl FnOnce(&mut Policy)) {
        change(Arc::make_mut(&mut self.policy.write()));
        // Other files may be guarded now.
        self.candidates.forget();
    }

    /// Keeps "always allow" rules. They hold from now on even if they cannot be saved.
    pub fn grant(&self, grants: &[Grant]) -> Result<(), RecordError> {
        Arc::make_mut(&mut self.policy.write()).grant(grants);
        Record::update(&self.dirs, &self.root, |record| {
            record.grants.extend_from_slice(grants)
        })
    }

    /// Takes back one "always allow", as it is listed. Returns whether there was one.
    pub fn forget(&self, rule: &str) -> Result<bool, RecordError> {
        let mut was_known = false;
        Record::update(&self.dirs, &self.root, |record| {
            let count = record.grants.len() + record.secret_files.len();
            record.grants.retain(|grant| grant.to_string() != rule);
            record.secret_files.retain(|pattern| pattern != rule);
            was_known = record.grants.len() + record.secret_files.len() < count;
        })?;
        Ok(was_known)
    }

    /// Lets sandboxed commands read these secret files until the turn ends.
    pub fn open_secrets(&self, files: &[PathBuf]) {
        let patterns: Vec<_> = files.iter().map(|file| globs::literal(file)).collect();
        self.opened_secrets
            .write()
            .extend(Globs::new(&patterns, Spelling::Exact));
    }

    pub fn always_open_secrets(&self, files: &[PathBuf]) -> Result<(), RecordError> {
        self.open_secrets(files);
        Record::update(&self.dirs, &self.root, |record| {
            record
                .secret_files
                .extend(files.iter().map(|file| globs::literal(file)))
        })
    }

    pub(super) fn is_opened(&self, secret: &Path) -> bool {
        self.opened_secrets
            .read()
            .iter()
            .any(|globs| globs.is_match(secret))
    }

    /// Trusts the repository's settings as they are now, from the next [`load`](Self::load) on.
    pub fn trust(&self, approvals: Vec<String>) -> Result<(), RecordError> {
        Record::update(&self.dirs, &self.root, |record| {
            record.trusted = Some(self.offered.fingerprint());
            record.trusted_approvals = approvals;
        })
    }

    /// Takes back the trust, and every "always allow".
    pub fn revoke(&self) -> Result<(), RecordError> {
        Record::update(&self.dirs, &self.root, |record| {
            (
                record.trusted,
                record.trusted_approvals,
                record.grants,
                record.secret_files,
            ) = Default::default()
        })
    }
}
