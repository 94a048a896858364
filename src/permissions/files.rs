//! The policy on reading and writing files.

use super::judge::{AlwaysOffer, Finding, Judge, PLAN_MODE};
use super::path::{Access, ResolvedPath};
use super::policy::PathClass;
use super::rule::Subject;
use crate::base::{globs, paths};
use crate::conversation::choices::Mode;

impl Judge<'_> {
    /// What holds in every mode.
    pub fn file_restriction(&self, access: Access, path: &ResolvedPath) -> Option<Finding> {
        match self.policy.classify(access, path) {
            PathClass::Credentials => Some(Finding::deny("That file holds the user's credentials")),
            PathClass::Ignored => Some(Finding::deny(format!(
                "An ignore file puts {} off limits",
                path.given.display()
            ))),
            _ => self
                .restriction(Subject::File(access, path))
                .or_else(|| self.other_name_for_a_drive(path)),
        }
    }

    fn other_name_for_a_drive(&self, path: &ResolvedPath) -> Option<Finding> {
        if !paths::may_lead_to_own_drive(&path.real)
            || paths::is_under(&path.real, &self.policy.roots)
        {
            return None;
        }
        let name = path.real.display();
        let reason =
            format!("{name} may be a local file by another name, so rules cannot be applied to it");
        Some(Finding::ask_user_only(reason, None))
    }

    pub fn file(&self, access: Access, path: &ResolvedPath) -> Option<Finding> {
        match self.file_restriction(access, path) {
            denial @ Some(Finding::Deny(_)) => return denial,
            _ if access == Access::Write && self.mode == Mode::Plan => {
                return Some(Finding::deny(PLAN_MODE));
            }
            question @ Some(_) => return question,
            None => {}
        }
        if self.mode == Mode::Bypass || self.policy.rules.incomplete {
            return self.unreadable_rules();
        }

        let name = path.real.display();
        let subject = Subject::File(access, path);
        match self.policy.classify(access, path) {
            PathClass::Secret => Some(Finding::ask(format!("{name} may hold secrets"), None)),
            PathClass::Control => Some(Finding::ask(
                format!("{name} can grant or run things"),
                None,
            )),
            PathClass::Workspace if access == Access::Write && self.mode == Mode::Normal => self
                .ask_unless_allowed(
                    subject,
                    "It changes a file".into(),
                    Some(AlwaysOffer::AcceptEdits),
                ),
            PathClass::Workspace | PathClass::Library => None,
            // The last two were denied above.
            PathClass::Outside | PathClass::Credentials | PathClass::Ignored => {
                // A rule covers all that is below its path, so none is offered for the home folder or above.
                let always = if self.policy.pattern_roots.home.starts_with(&path.real) {
                    None
                } else {
                    Some(AlwaysOffer::rule(format!(
                        "{access:?}({})",
                        globs::literal(&path.real)
                    )))
                };
                self.ask_unless_allowed(subject, format!("{name} is outside the workspace"), always)
            }
        }
    }
}
