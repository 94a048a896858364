//! The policy on reading and writing files.

use std::path::{Path, PathBuf};

use super::rule::{Subject, literal_glob};
use super::{
    Access, Case, Objection, PLAN_MODE, Policy, Remedy, ResolvedPath, ask, deny, grant, sensitive,
};
use crate::conversation::choices::Mode;

fn under(folders: &[PathBuf], path: &Path) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

impl Policy {
    fn is_sealed(&self, place: &ResolvedPath) -> bool {
        under(&self.sealed, &place.real) || sensitive::is_process_memory(&place.real)
    }

    fn is_secret(&self, place: &ResolvedPath) -> bool {
        place
            .spellings()
            .any(|path| sensitive::is_secret(path) || under(&self.key_stores, path))
    }

    /// Only the part below the workspace counts, since a workspace may itself lie under such a folder.
    fn is_control(&self, place: &ResolvedPath) -> bool {
        let below_root = |path: &Path| {
            self.roots
                .iter()
                .find_map(|root| path.strip_prefix(root).ok().map(sensitive::is_control))
        };
        under(&self.control, &place.real)
            || below_root(&place.real).unwrap_or_else(|| sensitive::is_control(&place.real))
            || below_root(&place.given).unwrap_or(false)
    }

    fn restricts(&self, access: Access, place: &ResolvedPath, mode: Mode) -> bool {
        let case = Case {
            policy: self,
            tool: "",
            mode,
            has_sandbox: false,
            shows_hidden_files: false,
        };
        case.file_restriction(access, place).is_some()
    }

    /// Whether a search or a sandboxed command must pass over a file, since nobody is asked about each one.
    pub fn conceals(&self, place: &ResolvedPath, mode: Mode) -> bool {
        self.restricts(Access::Read, place, mode) || (mode != Mode::Bypass && self.is_secret(place))
    }

    /// The paths that restrictions on reading spell out, wherever they are.
    pub fn guarded_paths(&self) -> Vec<PathBuf> {
        self.rules
            .on_reads()
            .filter_map(|rule| rule.spelled_path.clone())
            .collect()
    }

    /// Whether a sandboxed command may not write a file of the workspace.
    pub fn freezes(&self, place: &ResolvedPath, mode: Mode) -> bool {
        self.restricts(Access::Write, place, mode) || self.is_control(place)
    }
}

impl Case<'_> {
    /// What holds in every mode.
    pub(super) fn file_restriction(
        &self,
        access: Access,
        place: &ResolvedPath,
    ) -> Option<Objection> {
        if self.policy.is_sealed(place) {
            deny("That file holds the user's credentials")
        } else if place.ignored {
            deny(format!(
                "An ignore file puts {} off limits",
                place.given.display()
            ))
        } else {
            self.restriction(Subject::File(access, place))
        }
    }

    pub(super) fn file(&self, access: Access, place: &ResolvedPath) -> Option<Objection> {
        let Policy {
            roots,
            libraries,
            anchors,
            ..
        } = self.policy;
        let name = place.real.display();
        let subject = Subject::File(access, place);
        let restriction = self.file_restriction(access, place);
        match access {
            _ if matches!(restriction, Some(Objection::Deny(_))) => restriction,
            Access::Write if self.mode == Mode::Plan => deny(PLAN_MODE),
            _ if restriction.is_some() => restriction,
            _ if self.mode == Mode::Bypass || self.doubt().is_some() => self.doubt(),
            Access::Read if self.policy.is_secret(place) => {
                ask(format!("{name} may hold secrets"), None)
            }
            Access::Write if self.policy.is_control(place) => {
                ask(format!("{name} can grant or run things"), None)
            }
            Access::Read if under(roots, &place.real) || under(libraries, &place.real) => None,
            Access::Write if under(roots, &place.real) && self.mode != Mode::Normal => None,
            Access::Write if under(roots, &place.real) => self.unless_allowed(
                subject,
                "It changes a file".into(),
                Some(Remedy::AcceptEdits),
            ),
            Access::Read | Access::Write => {
                // A rule covers all that is below its path, so none is offered for the home folder or above.
                let remedy = grant(format!("{access:?}({})", literal_glob(&place.real)))
                    .filter(|_| !anchors.home.starts_with(&place.real));
                self.unless_allowed(subject, format!("{name} is outside the workspace"), remedy)
            }
        }
    }
}
