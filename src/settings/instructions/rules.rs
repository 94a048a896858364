//! Rules files, and when each applies.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};

use super::Instruction;
use super::files::{self, Reader};
use crate::settings::project::RULE_FOLDERS;

const ALWAYS_ON: [&str; 5] = [
    "AGENTS.md",
    "AGENTS.local.md",
    "AGENT.md",
    "CLAUDE.md",
    ".windsurfrules",
];

pub enum Trigger {
    Always,
    /// Compiled when a file is first touched, since that is most of the cost of loading a rule.
    Glob(Vec<Glob>, OnceLock<GlobSet>),
    /// The model reads the file when this description fits its task.
    Model(String),
    /// The user mentions `@name`.
    Manual,
}

pub struct Rule {
    pub path: PathBuf,
    /// The folder that it holds for.
    pub base: PathBuf,
    pub trigger: Trigger,
    pub guidance: Instruction,
}

impl Rule {
    /// The file and when to read it, for a rule that the model chooses.
    pub fn description(&self) -> Option<(&PathBuf, &String)> {
        match &self.trigger {
            Trigger::Model(description) => Some((&self.path, description)),
            _ => None,
        }
    }

    pub fn applies_to(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base)
            .is_ok_and(|below| match &self.trigger {
                Trigger::Always => true,
                Trigger::Glob(globs, set) => {
                    globs.iter().any(|glob| may_match(glob, below))
                        && set
                            .get_or_init(|| GlobSet::new(globs).unwrap_or_default())
                            .is_match(below)
                }
                Trigger::Model(_) | Trigger::Manual => false,
            })
    }
}

impl Reader<'_> {
    pub fn user_rules(&mut self) -> Vec<Rule> {
        let (dirs, root) = (&self.project.dirs, self.project.root());
        let own = files::entries(&dirs.devin_config())
            .into_iter()
            .filter(|path| files::is_named(path, "AGENTS.md"));
        let always: Vec<_> = own
            .chain([dirs.windsurf_config().join("memories/global_rules.md")])
            .collect();
        self.rules(root, &always, &[dirs.home.join(".devin/rules")])
    }

    pub fn rules_of(&mut self, folder: &Path) -> Vec<Rule> {
        let entries = files::entries(folder);
        let named = ALWAYS_ON
            .iter()
            .flat_map(|name| entries.iter().filter(|path| files::is_named(path, name)))
            .cloned();
        let always: Vec<_> = named
            .chain([folder.join(".devin/global_rules.md")])
            .collect();
        self.rules(folder, &always, &RULE_FOLDERS.map(|name| folder.join(name)))
    }

    fn rules(&mut self, base: &Path, always: &[PathBuf], triggered: &[PathBuf]) -> Vec<Rule> {
        let nested = !self.project.root().starts_with(base);
        let scope = if nested {
            format!(" for files under {}", self.project.shorten(base))
        } else {
            String::new()
        };
        let rule = |path: &Path, trigger, scope: &str, body: &str| Rule {
            path: path.into(),
            base: base.into(),
            trigger,
            guidance: Instruction::rule(path, scope, body),
        };
        let mut rules: Vec<_> = always
            .iter()
            .filter_map(|path| Some(rule(path, Trigger::Always, &scope, &self.text(path)?)))
            .collect();
        for path in triggered
            .iter()
            .flat_map(|folder| files::markdown_under(folder))
        {
            let Some(document) = self
                .document(&path)
                .filter(|document| !document.body.is_empty())
            else {
                continue;
            };
            let (globs, description) = (document.list("globs"), document.text("description"));
            let named = document
                .word("trigger")
                .map(|word| word.to_lowercase().replace(['-', '_', ' '], ""));
            let trigger = match (named.as_deref(), description) {
                (Some("glob" | "globs") | None, _) if !globs.is_empty() => {
                    parse_globs(&globs).map(|globs| Trigger::Glob(globs, OnceLock::new()))
                }
                (Some("modeldecision") | None, Some(description)) => {
                    Ok(Trigger::Model(description))
                }
                (Some("alwayson" | "always") | None, _) => Ok(Trigger::Always),
                (Some("manual"), _) => Ok(Trigger::Manual),
                (Some("glob" | "globs"), _) => {
                    Err("its trigger is glob, and it has no globs".to_owned())
                }
                (Some("modeldecision"), None) => {
                    Err("its trigger is model_decision, and it has no description".to_owned())
                }
                (Some(_), _) => Err(
                    "its trigger is none of always_on, glob, model_decision and manual".to_owned(),
                ),
            };
            match trigger {
                Ok(trigger @ Trigger::Glob(..)) => rules.push(rule(
                    &path,
                    trigger,
                    &format!(" for {}", globs.join(", ")),
                    &document.body,
                )),
                Ok(trigger) => rules.push(rule(&path, trigger, &scope, &document.body)),
                Err(cause) => self.report(&path, cause),
            }
        }
        rules
    }
}

/// Whether `path` is in the folder that `glob` starts with, which spares most rules from being compiled at all.
fn may_match(glob: &Glob, path: &Path) -> bool {
    let first = glob
        .glob()
        .split('/')
        .next()
        .filter(|first| !first.contains(['*', '?', '[', '{', '\\']));
    first.is_none_or(|first| path.starts_with(first))
}

fn parse_globs(patterns: &[String]) -> Result<Vec<Glob>, String> {
    let glob = |pattern: &String| {
        let anywhere = if pattern.trim_end_matches('/').contains('/') {
            ""
        } else {
            "**/"
        };
        let below = if pattern.ends_with('/') { "**" } else { "" };
        GlobBuilder::new(&format!(
            "{anywhere}{}{below}",
            pattern.trim_start_matches("./").trim_start_matches('/')
        ))
        .literal_separator(true)
        .build()
    };
    patterns
        .iter()
        .map(glob)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| error.to_string())
}
