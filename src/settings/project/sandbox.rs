//! Works out what the sandbox must hide and freeze, from the same policy that judges the file tools.

use std::path::Path;

use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::{Project, record};
use crate::base::paths;
use crate::conversation::choices::Mode;
use crate::permissions::sensitive::CONTROL_NAMES;
use crate::permissions::{ResolvedPath, SandboxSpec};

/// Made by tools, too large to look through for each command, and full of test keys.
const GENERATED: [&str; 8] = [
    "node_modules",
    "target",
    "dist",
    "build",
    ".venv",
    "venv",
    "__pycache__",
    ".gradle",
];

impl Project {
    /// `named` are the files that the command names. Walks the workspace, so it belongs off the runtime's thread.
    pub fn sandbox_spec(&self, mode: Mode, named: &[ResolvedPath]) -> SandboxSpec {
        let policy = self.policy();
        let dirs = &self.dirs;
        let stores = policy.key_stores.iter().cloned();
        let private = [
            dirs.sessions(),
            dirs.logs(),
            dirs.devin_config().join("mcp_config.json"),
            dirs.windsurf_config().join("mcp_config.json"),
        ];
        let in_workspace =
            |path: &std::path::PathBuf| policy.roots.iter().any(|root| path.starts_with(root));
        let control = policy
            .roots
            .iter()
            .flat_map(|root| CONTROL_NAMES.map(|name| paths::resolve(&root.join(name))));
        let mut sandbox_spec = SandboxSpec {
            writable: policy.roots.clone(),
            pinned: Default::default(),
            read_only: control
                .chain(policy.control.clone())
                .filter(in_workspace)
                .collect(),
            saved_output: paths::resolve(&self.roots.saved_output),
            hidden: stores
                .chain(private)
                .chain(policy.guarded_paths())
                .map(|path| paths::resolve(&path))
                .chain(policy.sealed.clone())
                .collect(),
            scratch: paths::resolve(
                &dirs
                    .cache
                    .join("sandbox")
                    .join(record::workspace_key(self.root()).as_str()),
            ),
        };
        sandbox_spec.hidden.extend(
            named
                .iter()
                .filter(|place| policy.conceals(place, mode))
                .map(|place| place.real.clone()),
        );
        let sandbox_spec = Mutex::new(sandbox_spec);
        let mut walk = WalkBuilder::new(self.root());
        policy.roots[1..]
            .iter()
            .fold(&mut walk, |walk, root| walk.add(root));
        walk.standard_filters(false).build_parallel().run(|| {
            Box::new(|entry| {
                let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0) else {
                    return WalkState::Continue;
                };
                let is_generated = GENERATED.iter().any(|name| entry.file_name() == *name);
                let place = if entry.path_is_symlink() {
                    self.place(entry.path())
                } else {
                    self.found(entry.into_path())
                };
                // Builds need these folders even where an ignore file keeps the model out of them.
                if (is_generated && place.real.is_dir()) || is_virtual_environment(&place.real) {
                    return WalkState::Skip;
                }
                if policy.conceals(&place, mode) {
                    sandbox_spec.lock().hidden.push(place.real);
                } else if policy.freezes(&place, mode) && in_workspace(&place.real) {
                    sandbox_spec.lock().read_only.push(place.real);
                } else {
                    return WalkState::Continue;
                }
                WalkState::Skip
            })
        });
        let mut sandbox_spec = sandbox_spec.into_inner();
        let moved = |path: &Path| {
            self.found(
                self.root()
                    .join("elsewhere")
                    .join(path.file_name().unwrap_or_default()),
            )
        };
        let hidden = sandbox_spec
            .hidden
            .iter()
            .filter(|path| !policy.conceals(&moved(path), mode));
        let by_path = hidden.chain(
            sandbox_spec
                .read_only
                .iter()
                .filter(|path| !policy.freezes(&moved(path), mode)),
        );
        let folders = by_path.flat_map(|path| path.ancestors().skip(1).map(Path::to_owned));
        sandbox_spec.pinned = folders
            .filter(|folder| {
                in_workspace(folder) && !policy.roots.contains(folder) && folder.is_dir()
            })
            .collect();
        sandbox_spec
    }
}

fn is_virtual_environment(path: &Path) -> bool {
    path.ends_with(".env") && path.join("pyvenv.cfg").is_file()
}
