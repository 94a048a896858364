//! The policy on commands.

use super::effect::Run;
use super::judge::{AlwaysOffer, Ask, Finding, Judge, PLAN_MODE};
use super::path::Access;
use super::policy::CommandCap;
use super::rule::Subject;
use super::shell::{CommandKind, Part, programs};
use crate::conversation::choices::Mode;

impl Judge<'_> {
    pub fn sandboxes(&self, run: &Run) -> bool {
        self.has_sandbox
            && (self.policy.sandbox_required
                || (self.mode == Mode::Auto && !run.unsandboxed && !self.is_harmless(run)))
    }

    /// It needs no sandbox, where git would take the hidden files for changed ones.
    fn is_harmless(&self, run: &Run) -> bool {
        run.script.changes_nothing()
            && run
                .script
                .parts
                .iter()
                .all(|part| self.only_reads(part, run))
            && run
                .places
                .iter()
                .all(|place| self.file(Access::Read, place).is_none())
    }

    pub fn command(&self, run: &Run) -> Vec<Finding> {
        let mut findings = self.command_restrictions(run);
        if self.runs_unasked(run) {
            return findings;
        }
        for mut finding in self.command_questions(run) {
            if let Finding::Ask(ask) = &mut finding {
                // Accepting edits would not let a command through.
                ask.always
                    .take_if(|offer| *offer == AlwaysOffer::AcceptEdits);
                if self.policy.command_cap != CommandCap::Any {
                    ask.user_only = true;
                    ask.reason = Some(match &ask.reason {
                        Some(reason) => format!("{reason} (your team limits unasked commands)"),
                        None => "Your team limits unasked commands".into(),
                    });
                }
            }
            findings.push(finding);
        }
        findings
    }

    /// What holds in every mode, also in the sandbox.
    fn command_restrictions(&self, run: &Run) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.mode == Mode::Plan && !run.script.changes_nothing() {
            findings.push(Finding::deny(PLAN_MODE));
        } else if self.policy.sandbox_required && !self.has_sandbox {
            findings.push(Finding::deny(
                "The user's team requires a sandbox for commands, and this machine has none",
            ));
        } else if self.policy.sandbox_required && run.unsandboxed {
            findings.push(Finding::deny(
                "The user's team requires a sandbox for every command",
            ));
        }

        for part in run.script.parts.iter().chain(&run.script.guessed_parts) {
            findings.extend(self.restriction(Subject::Command(part)));
        }
        for (file, path) in run.script.files.iter().zip(&run.places) {
            findings.extend(self.file_restriction(file.access, path));
        }
        findings.extend(self.unreadable_rules());
        // The sandbox is no help here: git has its own copy of what is staged or committed.
        if self.shows_hidden_files {
            findings.push(Finding::ask(
                "It may show a file that holds secrets or is off limits",
                None,
            ));
        }
        findings
    }

    fn runs_unasked(&self, run: &Run) -> bool {
        let cap = self.policy.command_cap;
        match self.mode {
            Mode::Bypass if cap == CommandCap::Any => true,
            Mode::Auto if !self.can_undo && !run.script.changes_nothing() => false,
            Mode::Bypass | Mode::Auto => {
                self.sandboxes(run) && matches!(cap, CommandCap::Any | CommandCap::Safe)
            }
            _ => false,
        }
    }

    /// What stands against a command that the mode alone does not let run.
    fn command_questions(&self, run: &Run) -> Vec<Finding> {
        let cap = self.policy.command_cap;
        let mut findings = Vec::new();
        if cap == CommandCap::Nothing {
            findings.push(Finding::ask("Your team has every command ask", None));
        }
        if self.mode == Mode::Auto && self.has_sandbox && run.unsandboxed {
            findings.push(Finding::ask("It asks to run outside the sandbox", None));
        }
        // Only a rule for the whole tool can cover what is not literal.
        if !run.script.literal && !self.is_allowed(Subject::Tool(self.tool)) {
            let reason = "It uses a variable, a wildcard or other shell syntax, so it cannot be checked in advance";
            findings.push(Finding::ask(reason, None));
        }

        for part in &run.script.parts {
            let is_free = cap != CommandCap::Listed && self.only_reads(part, run);
            if !is_free && !self.is_allowed(Subject::Command(part)) {
                let always = programs::grant_for(part).map(AlwaysOffer::Grant);
                findings.push(Finding::Ask(Ask {
                    always,
                    ..Ask::default()
                }));
            }
        }

        // A redirect overwrites a file unread and beyond undo, so no mode accepts it as an edit.
        let mut for_files = *self;
        if self.mode != Mode::Plan {
            for_files.mode = Mode::Normal;
        }
        for (file, path) in run.script.files.iter().zip(&run.places) {
            if file.certain {
                findings.extend(for_files.file(file.access, path));
            }
        }
        findings
    }

    fn only_reads(&self, part: &Part, run: &Run) -> bool {
        match part.kind {
            CommandKind::Reads => true,
            CommandKind::GitNames | CommandKind::GitContent => run.git_is_ordinary,
            CommandKind::Other => false,
        }
    }
}
