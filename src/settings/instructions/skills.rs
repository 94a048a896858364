//! Skills and workflows, which become slash commands, and subagent profiles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{self, Reader};
use super::placeholders;
use crate::base::text;
use crate::settings::locations::Kind;

const MAX_DESCRIPTION: usize = 1024;

pub struct Skill {
    pub path: PathBuf,
    pub description: String,
    pub hint: Option<String>,
    /// The model is told of a skill. A workflow runs only when the user calls it.
    pub model_may_use: bool,
    /// Permission rules that hold from when it is used until the turn ends.
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    body: String,
}

#[derive(Clone, Default)]
pub struct Profile {
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    pub tools: AllowedTools,
}

#[derive(Clone, Default, PartialEq)]
pub enum AllowedTools {
    #[default]
    All,
    ThoseThatRead,
    /// In lower case. A name may end with `*`.
    Named(Vec<String>),
}

impl Skill {
    /// The prompt for `/name arguments`.
    pub fn expand(&self, name: &str, arguments: &str) -> String {
        let body = placeholders::fill(&self.body, arguments);
        let mut prompt = format!(
            "The user ran /{name}. Follow these steps, from {}:\n\n{body}",
            self.path.display()
        );
        if !arguments.is_empty() {
            // The model can then fill in whatever placeholder was left alone.
            prompt += &format!(
                "\n\nThe user adds: {arguments}\nBy number: {}",
                placeholders::numbered(arguments)
            );
        }
        prompt
    }
}

fn command_name(name: &str) -> String {
    text::one_line(name, 64)
        .replace([' ', '/'], "-")
        .to_lowercase()
}

impl Reader<'_> {
    /// Of two with one name, the one nearer the working folder wins.
    pub fn skills(&mut self, folders: &[&Path]) -> BTreeMap<String, Skill> {
        let dirs = &self.project.dirs;
        let workflows = dirs
            .all_paths(Kind::Workflows, folders)
            .into_iter()
            .flat_map(|folder| files::markdown_under(&folder))
            .map(|path| (files::stem(&path), path, false));
        let skills = dirs
            .all_paths(Kind::Skills, folders)
            .into_iter()
            .flat_map(|folder| files::entries(&folder))
            .filter_map(|folder| {
                let path = files::entries(&folder)
                    .into_iter()
                    .find(|path| files::is_named(path, "SKILL.md"))?;
                Some((
                    folder.file_name()?.to_string_lossy().into_owned(),
                    path,
                    true,
                ))
            });
        let mut found = BTreeMap::new();
        for (name, path, is_skill) in workflows.chain(skills).collect::<Vec<_>>() {
            let Some(document) = self.document(&path) else {
                continue;
            };
            let name = match document.word("name") {
                Some(own) if is_skill => own,
                _ => name,
            };
            let description = document
                .text("description")
                .unwrap_or_else(|| document.body.lines().next().unwrap_or(&name).to_owned());
            let (triggers, permissions) =
                (document.list("triggers"), document.nested("permissions"));
            let is_for_model =
                triggers.is_empty() || triggers.iter().any(|who| who.eq_ignore_ascii_case("model"));
            let (mut ask, deny) = (permissions.list("ask"), permissions.list("deny"));
            if document.text("permissions").is_some()
                && ask.is_empty()
                && deny.is_empty()
                && permissions.list("allow").is_empty()
            {
                self.report(&path, "its permissions are not lists under allow, ask and deny, so every call asks while it runs");
                ask.push("*".into());
            }
            let skill = Skill {
                path,
                ask,
                deny,
                description: text::one_line(&description, MAX_DESCRIPTION),
                hint: document.text("argument-hint"),
                model_may_use: is_skill
                    && is_for_model
                    && document
                        .word("disable-model-invocation")
                        .is_none_or(|word| !word.eq_ignore_ascii_case("true")),
                body: document.body,
            };
            found.insert(command_name(&name), skill);
        }
        found
    }

    pub fn profiles(&mut self, folders: &[&Path]) -> BTreeMap<String, Profile> {
        let own = self.project.dirs.all_paths(Kind::Profiles, folders);
        let read = |path: PathBuf| {
            let document = self.document(&path)?;
            let named_by = match path.parent() {
                Some(folder) if files::is_named(&path, "AGENT.md") => folder,
                _ => &path,
            };
            let names: Vec<String> = [document.list("allowed-tools"), document.list("tools")]
                .concat()
                .join(" ")
                .split_whitespace()
                .map(str::to_lowercase)
                .collect();
            let tools = if names.is_empty() {
                AllowedTools::All
            } else {
                AllowedTools::Named(names)
            };
            let description = text::one_line(
                &document.text("description").unwrap_or_default(),
                MAX_DESCRIPTION,
            );
            let (name, model) = (
                document
                    .word("name")
                    .unwrap_or_else(|| files::stem(named_by)),
                document.word("model"),
            );
            Some((
                command_name(&name),
                Profile {
                    description,
                    prompt: document.body,
                    model: model.filter(|model| model != "inherit"),
                    tools,
                },
            ))
        };
        own.into_iter()
            .flat_map(|folder| files::markdown_under(&folder))
            .filter_map(read)
            .collect()
    }
}
