//! Commands that look as if they only read, where the parser cannot prove it. A sandbox that cannot write guards them.

use super::effect::Run;
use super::grant::Grant;
use super::judge::{AlwaysOffer, Finding, Judge};
use super::path::{Access, ResolvedPath};
use super::policy::CommandCap;
use crate::base::globs;
use crate::conversation::choices::Mode;

impl Judge<'_> {
    /// Whether the sandbox can stand in for a proof.
    pub fn guards_reading(&self, run: &Run) -> bool {
        let cap = self.policy.command_cap;
        // Git runs what a planted repository's settings name. It can be asked what it would print only outside a sandbox.
        let git_is_safe = !run.script.uses_git()
            || (run.git_is_ordinary
                && !(self.policy.sandbox_required && run.script.shows_git_content()));
        self.has_sandbox
            && !run.unsandboxed
            && run.is_unproven_read()
            && git_is_safe
            && (cap == CommandCap::Safe || (cap == CommandCap::Any && self.mode != Mode::Bypass))
    }

    /// Whether a command that reads names a file which asks. Temporary files may exist only in the sandbox.
    pub fn reads_what_asks(&self, run: &Run) -> bool {
        let asks = |place: &ResolvedPath| {
            let is_scratch =
                place.given.starts_with("/tmp") && self.policy.may_show(place, self.mode);
            !is_scratch && self.file(Access::Read, place).is_some()
        };
        run.script.seems_to_read() && run.places.iter().any(asks)
    }

    /// What stands against reading the files that a command names.
    pub fn reading_questions(&self, run: &Run) -> Vec<Finding> {
        let question = |at: usize| {
            let finding = self.file(Access::Read, &run.places[at])?;
            Some(self.opening_folder(finding, run, at))
        };
        (0..run.places.len()).filter_map(question).collect()
    }

    /// Widens an offer to read the command's file number `at` to its repository or folder.
    pub fn opening_folder(&self, mut finding: Finding, run: &Run, at: usize) -> Finding {
        if let Finding::Ask(ask) = &mut finding
            && let Some(AlwaysOffer::Grant(Grant::Rule(rule))) = &mut ask.always
            && let Some(Some(folder)) = run.surroundings.get(at)
            && !self.policy.pattern_roots.home.starts_with(folder)
        {
            *rule = format!("Read({})", globs::literal(folder));
        }
        finding
    }
}
