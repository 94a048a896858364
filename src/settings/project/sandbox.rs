//! Works out what the sandbox must hide and keep read-only, from the same policy that judges the file tools.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::loaded::Project;
use super::trust::workspace_key;
use crate::base::paths;
use crate::conversation::choices::Mode;
use crate::permissions::Confinement;
use crate::permissions::sensitive::CONTROL_NAMES;
use crate::permissions::{Policy, ResolvedPath, SandboxSpec};
use crate::settings::locations::Kind;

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
    pub fn sandbox_spec(
        &self,
        confinement: Confinement,
        mode: Mode,
        named: &[ResolvedPath],
    ) -> SandboxSpec {
        let policy = self.policy();

        let mut private = [policy.key_stores.clone(), policy.guarded_paths()].concat();
        for kind in [Kind::Sessions, Kind::Logs, Kind::McpServers] {
            private.extend(self.dirs.user_paths(kind));
        }
        let mut hidden: Vec<_> = private.iter().map(|path| paths::resolve(path)).collect();
        hidden.extend(policy.credentials.clone());
        for path in named {
            if !policy.may_show(path, mode) {
                hidden.push(path.real.clone());
            }
        }

        // These are guarded whether or not they exist, so that a command cannot make them.
        let mut read_only = Vec::new();
        for root in &policy.roots {
            read_only.extend(CONTROL_NAMES.map(|name| paths::resolve(&root.join(name))));
        }
        read_only.extend(policy.control.clone());
        read_only.retain(|path| paths::is_under(path, &policy.roots));

        let scratch = self.dirs.own(Kind::SandboxScratch);
        let spec = Mutex::new(SandboxSpec {
            confinement,
            readable: [&policy.roots[..], &policy.libraries].concat(),
            writable: policy.roots.clone(),
            read_only,
            hidden,
            pinned: BTreeSet::new(),
            saved_output: paths::resolve(&self.roots.saved_output),
            scratch: paths::resolve(&scratch.join(workspace_key(self.root()).as_str())),
        });
        self.guard_existing_files(&policy, mode, &spec);
        let mut spec = spec.into_inner();
        spec.pinned = self.folders_to_pin(&policy, mode, &spec);
        spec
    }

    fn guard_existing_files(&self, policy: &Policy, mode: Mode, spec: &Mutex<SandboxSpec>) {
        let mut walk = WalkBuilder::new(self.root());
        for root in &policy.roots[1..] {
            walk.add(root);
        }
        walk.standard_filters(false).build_parallel().run(|| {
            Box::new(|entry| {
                let entry = match entry {
                    Ok(entry) if entry.depth() > 0 => entry,
                    _ => return WalkState::Continue,
                };
                let is_generated = GENERATED.iter().any(|name| entry.file_name() == *name);
                let path = if entry.path_is_symlink() {
                    self.place(entry.path())
                } else {
                    self.found(entry.into_path())
                };
                // Builds need these folders even where an ignore file keeps the model out of them.
                if (is_generated && path.real.is_dir()) || is_virtual_environment(&path.real) {
                    return WalkState::Skip;
                }
                if !policy.may_show(&path, mode) {
                    spec.lock().hidden.push(path.real);
                } else if !policy.sandbox_may_write(&path, mode)
                    && paths::is_under(&path.real, &policy.roots)
                {
                    spec.lock().read_only.push(path.real);
                } else {
                    return WalkState::Continue;
                }
                WalkState::Skip
            })
        });
    }

    /// A file that is guarded for where it is, and not for its name, would be free once a folder above it is renamed.
    fn folders_to_pin(&self, policy: &Policy, mode: Mode, spec: &SandboxSpec) -> BTreeSet<PathBuf> {
        let elsewhere = self.root().join("elsewhere");
        let moved = |path: &Path| self.found(elsewhere.join(path.file_name().unwrap_or_default()));
        let hidden = spec
            .hidden
            .iter()
            .filter(|path| policy.may_show(&moved(path), mode));
        let read_only = spec
            .read_only
            .iter()
            .filter(|path| policy.sandbox_may_write(&moved(path), mode));

        let mut pinned = BTreeSet::new();
        for path in hidden.chain(read_only) {
            for folder in path.ancestors().skip(1).map(Path::to_owned) {
                if paths::is_under(&folder, &policy.roots)
                    && !policy.roots.contains(&folder)
                    && folder.is_dir()
                {
                    pinned.insert(folder);
                }
            }
        }
        pinned
    }
}

fn is_virtual_environment(path: &Path) -> bool {
    path.ends_with(".env") && path.join("pyvenv.cfg").is_file()
}
