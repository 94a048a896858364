//! Allow, ask or deny, as a pure function of a call's declared effects. Only this module makes an [`Approval`].

mod arguments;
mod commands;
mod effect;
mod files;
mod guard;
mod programs;
mod read_only;
mod rule;
mod sandbox;
mod script;
pub mod sensitive;
#[cfg(test)]
mod tests;
pub mod tool_names;

use std::path::PathBuf;

pub use commands::CommandCap;
pub use effect::{Access, Effect, ResolvedPath, Run};
pub use programs::Nature;
pub use read_only::GitSelection;
use rule::Subject;
pub use rule::{Anchors, Grant, Rule, Stance, file_pattern, literal_glob};
pub use sandbox::SandboxSpec;
pub use script::{Script, Syntax};

use crate::conversation::choices::Mode;

#[derive(Clone, Default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// Unlike the user's, these ask in `bypass` too, and no hook answers them.
    pub team_ask: Vec<Rule>,
    /// Some restrictions could not be read, so nothing is known to be allowed.
    pub incomplete: bool,
}

impl Rules {
    fn on_reads(&self) -> impl Iterator<Item = &Rule> {
        [&self.deny, &self.ask, &self.team_ask]
            .into_iter()
            .flatten()
            .filter(|rule| rule.guards_reads())
    }
}

/// All paths are resolved.
#[derive(Clone)]
pub struct Policy {
    pub anchors: Anchors,
    pub roots: Vec<PathBuf>,
    /// Read as freely as the workspace.
    pub libraries: Vec<PathBuf>,
    /// The Devin credentials.
    pub sealed: Vec<PathBuf>,
    /// `~/.ssh` and the like, and where their links lead.
    pub key_stores: Vec<PathBuf>,
    /// Settings folders, and the targets of linked control files.
    pub control: Vec<PathBuf>,
    pub rules: Rules,
    pub command_cap: CommandCap,
    pub sandbox_required: bool,
}

/// What can change from one call to the next.
#[derive(Clone, Copy)]
pub struct Situation {
    pub mode: Mode,
    pub has_sandbox: bool,
    /// Git would print a file that the policy [conceals](Policy::conceals). Only git itself can tell.
    pub has_ignore_files: bool,
}

pub enum Verdict {
    Allow(Approval),
    Ask(Question),
    Deny(String),
}

/// Leave to have these effects and no others.
pub struct Approval {
    effects: Vec<Effect>,
    pub sandboxed: bool,
}

impl Approval {
    /// The files that a command names.
    pub fn named(&self) -> Vec<ResolvedPath> {
        self.effects
            .iter()
            .filter_map(Effect::run)
            .flat_map(|run| run.places.clone())
            .collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.effects.iter().all(Effect::changes_nothing)
    }

    pub fn covers(&self, access: Access, place: &ResolvedPath) -> bool {
        self.effects.iter().any(|effect| match effect {
            Effect::File(given, approved) => *given == access && approved.real == place.real,
            _ => false,
        })
    }
}

pub struct Question {
    pub reason: String,
    pub always: Option<Always>,
    /// No hook may answer for the user.
    pub user_only: bool,
    /// The model may not learn a file's content before the answer, not even from an error.
    pub guards_content: bool,
    approval: Approval,
}

impl Question {
    pub fn granted(self) -> Approval {
        self.approval
    }
}

/// What would let the same call through next time.
#[derive(Clone, Debug, PartialEq)]
pub enum Always {
    AcceptEdits,
    Grants(Vec<Grant>),
}

/// The ruling on one effect, or one part of a command. No ruling means that it is free.
enum Objection {
    Ask {
        reason: String,
        remedy: Option<Remedy>,
        user_only: bool,
    },
    Deny(String),
}

#[derive(Clone, PartialEq)]
enum Remedy {
    AcceptEdits,
    Grant(Grant),
}

fn ask(reason: impl Into<String>, remedy: Option<Remedy>) -> Option<Objection> {
    Some(Objection::Ask {
        reason: reason.into(),
        remedy,
        user_only: false,
    })
}

fn deny(reason: impl Into<String>) -> Option<Objection> {
    Some(Objection::Deny(reason.into()))
}

fn grant(rule: String) -> Option<Remedy> {
    Some(Remedy::Grant(Grant::Rule(rule)))
}

const PLAN_MODE: &str = "Plan mode changes nothing. Finish the plan, then call exit_plan_mode";

/// One call before the policy.
struct Case<'a> {
    policy: &'a Policy,
    tool: &'a str,
    mode: Mode,
    has_sandbox: bool,
    shows_hidden_files: bool,
}

impl Policy {
    pub fn judge(&self, tool: &str, effects: &[Effect], situation: Situation) -> Verdict {
        let Situation {
            mode,
            has_sandbox,
            has_ignore_files,
        } = situation;
        let case = Case {
            policy: self,
            tool,
            mode,
            has_sandbox,
            shows_hidden_files: has_ignore_files,
        };
        let by_effect: Vec<_> = effects
            .iter()
            .map(|effect| (effect, case.objections(effect)))
            .collect();
        let guards_content = by_effect.iter().any(|(effect, found)| {
            matches!(effect, Effect::File(Access::Read, _)) && !found.is_empty()
        });
        let by_name = case.restriction(Subject::Tool(tool));
        let (mut reasons, mut remedies, mut user_only_asks) = (Vec::new(), Vec::new(), false);
        for objection in by_name
            .into_iter()
            .chain(by_effect.into_iter().flat_map(|(_, found)| found))
        {
            match objection {
                Objection::Deny(reason) => return Verdict::Deny(reason),
                Objection::Ask {
                    reason,
                    remedy,
                    user_only,
                } => {
                    reasons.push(reason);
                    remedies.push(remedy);
                    user_only_asks |= user_only;
                }
            }
        }
        let sandboxed = effects
            .iter()
            .filter_map(Effect::run)
            .any(|run| case.sandboxes(run));
        let approval = Approval {
            effects: effects.to_vec(),
            sandboxed,
        };
        // The gravest reason is one that no rule would remove.
        match reasons
            .into_iter()
            .nth(remedies.iter().position(Option::is_none).unwrap_or(0))
        {
            None => Verdict::Allow(approval),
            Some(reason) => Verdict::Ask(Question {
                reason,
                always: always(remedies),
                user_only: user_only_asks,
                guards_content,
                approval,
            }),
        }
    }
}

fn always(remedies: Vec<Option<Remedy>>) -> Option<Always> {
    let remedies: Vec<_> = remedies.into_iter().collect::<Option<_>>()?;
    if remedies.iter().all(|remedy| *remedy == Remedy::AcceptEdits) {
        return Some(Always::AcceptEdits);
    }
    let mut grants = Vec::new();
    for remedy in remedies {
        let Remedy::Grant(grant) = remedy else {
            return None;
        };
        if !grants.contains(&grant) {
            grants.push(grant);
        }
    }
    Some(Always::Grants(grants))
}

impl Case<'_> {
    fn objections(&self, effect: &Effect) -> Vec<Objection> {
        let objection = match effect {
            Effect::Run(run) => return self.command(run),
            Effect::File(access, place) => self.file(*access, place),
            Effect::Fetch(url) => {
                let host = url.host_str().unwrap_or_default();
                let remedy = grant(format!("Fetch(domain:{})", globset::escape(host)));
                self.restriction(Subject::Url(url)).or_else(|| {
                    self.unless_allowed(Subject::Url(url), format!("It contacts {host}"), remedy)
                })
            }
            Effect::Mcp { read_only: false } if self.mode == Mode::Plan => deny(PLAN_MODE),
            Effect::Mcp { .. } => self.unless_allowed(
                Subject::Tool(self.tool),
                "It calls an MCP server".into(),
                grant(self.tool.into()),
            ),
            Effect::LeavePlan if self.mode == Mode::Plan => Some(Objection::Ask {
                reason: "It leaves plan mode".into(),
                remedy: Some(Remedy::AcceptEdits),
                user_only: true,
            }),
            Effect::WebSearch | Effect::Delegate | Effect::Session | Effect::LeavePlan => None,
        };
        objection.into_iter().collect()
    }

    /// What the deny and ask rules say.
    fn restriction(&self, subject: Subject) -> Option<Objection> {
        let rules = &self.policy.rules;
        let first = |rules: &[Rule]| {
            rules
                .iter()
                .find(|rule| rule.matches(subject))
                .map(|rule| rule.text.clone())
        };
        if let Some(rule) = first(&rules.deny) {
            return deny(format!("The deny rule {rule} forbids this"));
        }
        if let Some(rule) = first(&rules.team_ask) {
            return Some(Objection::Ask {
                reason: format!("Your team's rule {rule} asks"),
                remedy: None,
                user_only: true,
            });
        }
        let rule = first(&rules.ask).filter(|_| self.mode != Mode::Bypass);
        rule.and_then(|rule| ask(format!("The rule {rule} asks"), None))
    }

    fn doubt(&self) -> Option<Objection> {
        let reason = "Some permission rules could not be read, so everything asks".to_owned();
        self.policy.rules.incomplete.then_some(Objection::Ask {
            reason,
            remedy: None,
            user_only: true,
        })
    }

    fn is_allowed(&self, subject: Subject) -> bool {
        self.policy
            .rules
            .allow
            .iter()
            .any(|rule| rule.matches(subject) || rule.matches(Subject::Tool(self.tool)))
    }

    fn unless_allowed(
        &self,
        subject: Subject,
        reason: String,
        remedy: Option<Remedy>,
    ) -> Option<Objection> {
        self.doubt().or_else(|| {
            ask(reason, remedy).filter(|_| self.mode != Mode::Bypass && !self.is_allowed(subject))
        })
    }
}
