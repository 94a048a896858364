//! A workspace as it is set up now: its settings, ignore files, trust and grants, and the policy that they make.

mod sandbox;

mod ignores;
mod links;
mod record;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignores::Ignores;
use parking_lot::RwLock;
use record::Record;
use settings::Settings;
pub use settings::{HookSpec, ServerSpec, TrustedSettings};

use crate::base::paths;
use crate::base::text::Digest;
use crate::permissions::sensitive::CONTROL_NAMES;
use crate::permissions::{Anchors, Grant, Policy, ResolvedPath, Rule, Rules, Stance};

use crate::settings::locations::Dirs;
use crate::settings::team::Team;

/// Under the home folder: sources that package managers downloaded.
const SOURCE_CACHES: [&str; 7] = [
    ".cargo/registry/src",
    ".cargo/git/checkouts",
    ".rustup/toolchains",
    "go/pkg/mod",
    ".m2/repository",
    ".gradle/caches/modules-2",
    ".nuget/packages",
];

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

pub fn user_skill_folders(dirs: &Dirs) -> [PathBuf; 3] {
    [
        dirs.devin_config(),
        dirs.home.join(".agents"),
        dirs.windsurf_config(),
    ]
    .map(|dir| dir.join("skills"))
}

pub const RULE_FOLDERS: [&str; 2] = [".devin/rules", ".windsurf/rules"];
pub const SKILL_FOLDERS: [&str; 4] = [
    ".devin/skills",
    ".agents/skills",
    ".windsurf/skills",
    ".claude/skills",
];

impl Project {
    pub fn load(dirs: Arc<Dirs>, roots: WorkspaceRoots, team: Arc<Team>) -> Self {
        let root = paths::resolve(&roots.cwd);

        let folders = paths::from_repository_root(&root);
        let (user, repository) = (Settings::of_user(&dirs), Settings::of_repository(&folders));
        let mut problems = [user.problems, repository.problems].concat();
        let record = Record::load(&dirs, &root)
            .map_err(|error| problems.push(error))
            .unwrap_or_default();
        let offered = repository.trusted_settings;
        let trusted =
            offered == TrustedSettings::default() || record.trusted == Some(fingerprint(&offered));
        let mut trusted_settings = user.trusted_settings;
        if trusted {
            trusted_settings.allow.extend(offered.allow.clone());
            trusted_settings.hooks.extend(offered.hooks.clone());
            trusted_settings.servers.extend(offered.servers.clone());
        }

        // A relative restriction holds from the repository's root and from the working folder alike.
        let anchors: Vec<_> = folders
            .iter()
            .rev()
            .map(|dir| Anchors {
                root: dir.to_path_buf(),
                home: dirs.home.clone(),
            })
            .collect();
        let mut incomplete = user.incomplete || repository.incomplete;
        let mut parse = |lists: &[&Vec<String>], stance: Stance| -> Vec<Rule> {
            let anchors = &anchors[..if stance == Stance::Permits {
                1
            } else {
                anchors.len()
            }];
            let mut rules = Vec::new();
            for text in lists.iter().copied().flatten() {
                for anchors in anchors {
                    match Rule::parse(text, stance, anchors) {
                        Ok(rule) => rules.push(rule),
                        Err(error) => {
                            incomplete |= stance == Stance::Restricts;
                            problems.push(format!("In the permission settings, {error}."));
                            break;
                        }
                    }
                    if let Some(resolved) = links::rule_through_links(text, stance, anchors) {
                        rules.extend(Rule::parse(&resolved, stance, anchors));
                    }
                }
            }
            rules
        };
        let mut allow = parse(&[&trusted_settings.allow, &team.allow], Stance::Permits);
        allow.extend(
            record
                .grants
                .iter()
                .filter_map(|grant| Rule::granted(grant, &anchors[0])),
        );
        let ask = parse(&[&user.ask, &repository.ask], Stance::Restricts);
        let deny = parse(
            &[&user.deny, &repository.deny, &team.deny],
            Stance::Restricts,
        );
        let team_ask = parse(&[&team.ask], Stance::Restricts);
        if incomplete {
            problems.push(
                "Until the permission rules can be read, every file and command asks first.".into(),
            );
        }

        let resolved = |paths: Vec<PathBuf>| {
            paths
                .iter()
                .map(|path| paths::resolve(path))
                .collect::<Vec<_>>()
        };
        let existing = |paths: Vec<PathBuf>| {
            resolved(paths.into_iter().filter(|path| path.exists()).collect())
        };
        let real_roots = [vec![root.clone()], resolved(roots.additional.clone())].concat();
        let ignores = Ignores::new(&dirs.home, &real_roots);
        // A repository's skill folders are not resolved: a link there must not open what it points to.
        let skills_above = folders.iter().flat_map(|dir| {
            SKILL_FOLDERS
                .iter()
                .chain(&RULE_FOLDERS)
                .map(|name| dir.join(name))
        });
        let user_skills = user_skill_folders(&dirs)
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let libraries = existing(
            SOURCE_CACHES
                .iter()
                .chain(&RULE_FOLDERS)
                .map(|cache| dirs.home.join(cache))
                .chain(user_skills)
                .collect(),
        );
        let linked_control = CONTROL_NAMES
            .iter()
            .map(|name| root.join(name))
            .filter(|path| path.is_symlink());
        let settings_folders = [
            dirs.config.clone(),
            dirs.data.clone(),
            dirs.devin_config(),
            dirs.windsurf_config(),
        ];
        let policy = Policy {
            libraries: [
                libraries,
                skills_above.collect(),
                vec![paths::resolve(&roots.saved_output)],
            ]
            .concat(),
            sealed: resolved(
                [dirs.auth_file(), dirs.checkpoints()]
                    .into_iter()
                    .chain(dirs.devin_credentials())
                    .collect(),
            ),
            key_stores: links::key_stores(&dirs.home),
            control: resolved(settings_folders.into_iter().chain(linked_control).collect()),
            rules: Rules {
                allow,
                ask,
                deny,
                team_ask,
                incomplete,
            },
            command_cap: team.command_cap,
            sandbox_required: team.sandbox_required,
            anchors: anchors[0].clone(),
            roots: real_roots,
        };
        Self {
            roots,
            dirs,
            team,
            trusted_settings,
            offered,
            trusted,
            root,
            problems,
            policy: RwLock::new(Arc::new(policy)),
            ignores,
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
        let path = path.as_ref();
        let absolute = match path.strip_prefix("~") {
            Ok(rest) => self.dirs.home.join(rest),
            Err(_) => self.roots.cwd.join(
                path.to_str()
                    .map(|text| paths::from_uri(text).unwrap_or_else(|| paths::native(text)))
                    .as_deref()
                    .unwrap_or(path),
            ),
        };
        let mut place = ResolvedPath {
            given: paths::tidy(&absolute),
            real: paths::resolve(&absolute),
            ignored: false,
        };
        let ignored = place.spellings().any(|path| self.ignores.cover(path));
        place.ignored = ignored;
        place
    }

    /// The place of a path that a walk found, which has no links in it.
    pub fn found(&self, real: PathBuf) -> ResolvedPath {
        ResolvedPath {
            given: real.clone(),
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
    pub fn grant(&self, grants: &[Grant]) -> Result<(), String> {
        let mut current = self.policy.write();
        let policy = Arc::make_mut(&mut current);
        policy.rules.allow.extend(
            grants
                .iter()
                .filter_map(|grant| Rule::granted(grant, &policy.anchors)),
        );
        Record::update(&self.dirs, &self.root, |record| {
            record.grants.extend_from_slice(grants)
        })
    }

    /// Trusts the repository's powers as they are now, from the next [`load`](Self::load) on.
    pub fn trust(&self) -> Result<(), String> {
        Record::update(&self.dirs, &self.root, |record| {
            record.trusted = Some(fingerprint(&self.offered))
        })
    }

    /// Takes back the trust, and every "always allow".
    pub fn revoke(&self) -> Result<(), String> {
        Record::update(&self.dirs, &self.root, |record| {
            (record.trusted, record.grants) = (None, Vec::new())
        })
    }
}

fn fingerprint(trusted_settings: &TrustedSettings) -> Digest {
    Digest::of(serde_json::json!(trusted_settings).to_string())
}
