//! The policy on commands.

use serde::{Deserialize, Serialize};

use super::rule::Subject;
use super::script::Part;
use super::{Case, Nature, Objection, PLAN_MODE, Remedy, Run, ask, deny, programs};
use crate::conversation::choices::Mode;

/// Which commands a team lets run unasked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandCap {
    #[default]
    Any,
    /// Those that an allow rule names, that only read, or that run in the sandbox.
    Safe,
    /// Those that an allow rule names.
    Listed,
    Nothing,
}

impl Case<'_> {
    pub(super) fn sandboxes(&self, run: &Run) -> bool {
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
                .all(|place| self.file(super::Access::Read, place).is_none())
    }

    pub(super) fn command(&self, run: &Run) -> Vec<Objection> {
        let parts = &run.script.parts;
        let files = || run.script.files.iter().zip(&run.places);
        let mut found = Vec::from_iter(self.refusal(run));
        for part in parts.iter().chain(&run.script.guessed_parts) {
            found.extend(self.restriction(Subject::Command(part)));
        }
        found.extend(files().filter_map(|(file, place)| self.file_restriction(file.access, place)));
        found.extend(self.doubt());
        // The sandbox is no help here: git has its own copy of what is staged or committed.
        if self.shows_hidden_files {
            found.extend(ask(
                "It may show a file that holds secrets or is off limits",
                None,
            ));
        }

        let cap = self.policy.command_cap;
        let unasked = match self.mode {
            Mode::Bypass if cap == CommandCap::Any => true,
            Mode::Bypass | Mode::Auto => {
                self.sandboxes(run) && matches!(cap, CommandCap::Any | CommandCap::Safe)
            }
            _ => false,
        };
        if unasked {
            return found;
        }
        let mut asks = Vec::new();
        if cap == CommandCap::Nothing {
            asks.extend(ask("Your team has every command ask", None));
        }
        if self.mode == Mode::Auto && self.has_sandbox && run.unsandboxed {
            asks.extend(ask("It asks to run outside the sandbox", None));
        }
        // Only a rule for the whole tool can cover what is not literal.
        if !run.script.literal && !self.is_allowed(Subject::Tool(self.tool)) {
            asks.extend(ask(
                "The shell decides only as it runs what this command does",
                None,
            ));
        }
        for part in parts
            .iter()
            .filter(|part| !self.is_allowed(Subject::Command(part)))
        {
            if cap == CommandCap::Listed || !self.only_reads(part, run) {
                asks.extend(ask(
                    "It runs a command",
                    programs::grant_for(part).map(Remedy::Grant),
                ));
            }
        }
        // A redirect overwrites a file unread and beyond undo, so it is no mere edit.
        let as_normal = Case {
            mode: if self.mode == Mode::Plan {
                Mode::Plan
            } else {
                Mode::Normal
            },
            ..*self
        };
        for (file, place) in files().filter(|(file, _)| file.certain) {
            asks.extend(as_normal.file(file.access, place));
        }
        found.extend(asks.into_iter().map(|objection| match objection {
            Objection::Ask {
                reason,
                remedy,
                user_only,
            } => Objection::Ask {
                reason: if cap == CommandCap::Any {
                    reason
                } else {
                    format!("{reason} (your team limits unasked commands)")
                },
                remedy: remedy.filter(|remedy| *remedy != Remedy::AcceptEdits),
                user_only: user_only || cap != CommandCap::Any,
            },
            refusal @ Objection::Deny(_) => refusal,
        }));
        found
    }

    fn refusal(&self, run: &Run) -> Option<Objection> {
        if self.mode == Mode::Plan && !run.script.changes_nothing() {
            deny(PLAN_MODE)
        } else if self.policy.sandbox_required && !self.has_sandbox {
            deny("The user's team requires a sandbox for commands, and this machine has none")
        } else if self.policy.sandbox_required && run.unsandboxed {
            deny("The user's team requires a sandbox for every command")
        } else {
            None
        }
    }

    fn only_reads(&self, part: &Part, run: &Run) -> bool {
        match part.nature {
            Nature::Reads => true,
            Nature::GitNames | Nature::GitContent => run.git_is_ordinary,
            Nature::Other => false,
        }
    }
}
