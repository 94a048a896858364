//! Reads the permission rules, hooks and MCP servers that a user or a repository has set up for Devin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::jsonc;
use crate::settings::locations::Dirs;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HookSpec {
    pub event: String,
    pub matcher: String,
    pub command: String,
    pub timeout: Option<f64>,
    /// The folder of the repository's settings that name it. The user's own hooks have none.
    #[serde(serialize_with = "crate::base::stored_path::optional")]
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerSpec {
    pub name: String,
    pub command: Option<String>,
    pub args: Vec<String>,
    #[serde(serialize_with = "crate::base::stored_path::optional")]
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    #[serde(alias = "serverUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
    pub disabled_tools: Vec<String>,
}

/// What lets things happen unasked. A repository's powers wait for trust.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct TrustedSettings {
    pub allow: Vec<String>,
    pub hooks: Vec<HookSpec>,
    pub servers: Vec<ServerSpec>,
}

#[derive(Default)]
pub struct Settings {
    pub trusted_settings: TrustedSettings,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub problems: Vec<String>,
    /// A file that may hold deny rules could not be read.
    pub incomplete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigFile {
    #[serde(alias = "Permissions")]
    permissions: Option<Permissions>,
    hooks: Value,
    #[serde(rename = "mcpServers", alias = "mcp_servers")]
    servers: Value,
}

/// An unknown key is refused, since it may be a misspelt `deny`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Permissions {
    #[serde(alias = "Allow")]
    allow: Vec<String>,
    #[serde(alias = "Ask")]
    ask: Vec<String>,
    #[serde(alias = "Deny")]
    deny: Vec<String>,
}

#[derive(Deserialize)]
struct HookGroup {
    matcher: Option<String>,
    hooks: Vec<HookEntry>,
}

#[derive(Deserialize)]
struct HookEntry {
    r#type: Option<String>,
    command: Option<String>,
    timeout: Option<f64>,
}

impl Settings {
    pub fn of_user(dirs: &Dirs) -> Self {
        let devin = dirs.devin_config();
        let servers = [
            dirs.windsurf_config().join("mcp_config.json"),
            devin.join("mcp_config.json"),
        ];
        Self::read(&[devin.join("config.json")], &[], &servers)
    }

    /// `folders` run from the repository's root down to the working folder.
    pub fn of_repository(folders: &[&Path]) -> Self {
        let each = |names: &[&str]| -> Vec<_> {
            folders
                .iter()
                .flat_map(|dir| names.iter().map(|name| dir.join(name)))
                .collect()
        };
        Self::read(
            &each(&[".devin/config.json", ".devin/config.local.json"]),
            &each(&[".devin/hooks.v1.json"]),
            &each(&[
                ".mcp.json",
                ".devin/mcp_config.json",
                ".devin/mcp_config.local.json",
            ]),
        )
    }

    fn read(configs: &[PathBuf], hooks: &[PathBuf], servers: &[PathBuf]) -> Self {
        let mut settings = Self::default();
        for path in configs {
            let before = settings.problems.len();
            let file: ConfigFile = settings.parse(path);
            settings.incomplete |= settings.problems.len() > before;
            let Permissions { allow, ask, deny } = file.permissions.unwrap_or_default();
            settings.trusted_settings.allow.extend(allow);
            settings.ask.extend(ask);
            settings.deny.extend(deny);
            settings.add_hooks(path, &file.hooks);
            settings.add_servers(path, &file.servers);
        }
        for path in hooks {
            let events: Value = settings.parse(path);
            settings.add_hooks(path, events.get("hooks").unwrap_or(&events));
        }
        for path in servers {
            let file: ConfigFile = settings.parse(path);
            settings.add_servers(path, &file.servers);
        }
        settings
    }

    fn parse<T: DeserializeOwned + Default>(&mut self, path: &Path) -> T {
        jsonc::read(path)
            .map_err(|error| {
                self.problems
                    .push(format!("This file cannot be used: {error}"))
            })
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn report(&mut self, path: &Path, what: &str, cause: impl std::fmt::Display) {
        self.problems.push(format!(
            "{}: {what} cannot be used: {cause}",
            path.display()
        ));
    }

    fn add_hooks(&mut self, path: &Path, events: &Value) {
        for (event, groups) in events
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["$schema", "version"].contains(&key.as_str()))
        {
            let what = format!("a {event} hook");
            let groups = Vec::<HookGroup>::deserialize(groups)
                .map_err(|error| self.report(path, &what, error));
            for HookGroup { matcher, hooks } in groups.unwrap_or_default() {
                for HookEntry {
                    r#type,
                    command,
                    timeout,
                } in hooks
                {
                    match command
                        .filter(|_| r#type.is_none_or(|kind| kind.eq_ignore_ascii_case("command")))
                    {
                        Some(command) => {
                            let matcher = matcher.clone().unwrap_or_default();
                            self.trusted_settings.hooks.push(HookSpec {
                                event: event.clone(),
                                matcher,
                                command,
                                timeout,
                                folder: folder_of(path),
                            });
                        }
                        None => self.report(path, &what, "only hooks of type \"command\" run here"),
                    }
                }
            }
        }
    }

    fn add_servers(&mut self, path: &Path, servers: &Value) {
        for (name, server) in servers.as_object().into_iter().flatten() {
            match ServerSpec::deserialize(spelled_out(server)) {
                Ok(spec) => self.trusted_settings.servers.push(ServerSpec {
                    name: name.clone(),
                    cwd: folder_of(path)
                        .into_iter()
                        .chain(spec.cwd)
                        .reduce(|base, own| base.join(own)),
                    ..spec
                }),
                // Only the end of the error, since its start quotes the value, which may be a key.
                Err(error) => self.report(
                    path,
                    &format!("the MCP server {name}"),
                    format!(
                        "a field should be {}",
                        error
                            .to_string()
                            .rsplit("expected ")
                            .next()
                            .unwrap_or_default()
                    ),
                ),
            }
        }
    }
}

/// The project folder that a settings file belongs to, if it is a repository's.
fn folder_of(file: &Path) -> Option<PathBuf> {
    let parent = file.parent()?;
    if parent.ends_with(".devin") {
        parent.parent()
    } else {
        file.ends_with(".mcp.json").then_some(parent)
    }
    .map(Path::to_owned)
}

/// A variable or header, without its value where that is some service's key.
fn assignment((name, value): (&String, &String)) -> String {
    let is_key = [
        "TOKEN",
        "KEY",
        "SECRET",
        "PASSWORD",
        "AUTHORIZATION",
        "COOKIE",
    ]
    .iter()
    .any(|word| name.to_uppercase().contains(word));
    format!(
        "{name}={}",
        if is_key && !value.contains("${") {
            "…"
        } else {
            value
        }
    )
}

/// People write a port or a switch bare, where a process can only be given text.
fn spelled_out(server: &Value) -> Value {
    let mut server = server.clone();
    for field in server
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
    {
        let values: Vec<_> = match field {
            Value::Array(values) => values.iter_mut().collect(),
            Value::Object(values) => values.values_mut().collect(),
            _ => Vec::new(),
        };
        values
            .into_iter()
            .filter(|value| value.is_number() || value.is_boolean())
            .for_each(|value| *value = value.to_string().into());
    }
    server
}

impl TrustedSettings {
    /// Each one as a line that shows all that it would run.
    pub fn lines(&self) -> Vec<String> {
        let rules = self.allow.iter().map(|rule| format!("allow {rule}"));
        let hooks = self
            .hooks
            .iter()
            .map(|hook| format!("{} hook: {}", hook.event, hook.command));
        let servers = self.servers.iter().map(|server| {
            let pairs = server.env.iter().chain(&server.headers).map(assignment);
            let words: Vec<_> = pairs
                .chain(
                    server
                        .command
                        .iter()
                        .chain(&server.args)
                        .chain(&server.url)
                        .cloned(),
                )
                .collect();
            let folder = server
                .cwd
                .as_ref()
                .map(|cwd| format!(" (in {})", cwd.display()))
                .unwrap_or_default();
            format!("MCP server {}: {}{folder}", server.name, words.join(" "))
        });
        rules
            .chain(hooks)
            .chain(servers)
            .map(|line| crate::base::text::reveal_hidden(&line))
            .collect()
    }
}
