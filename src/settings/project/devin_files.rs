//! Reads the permission rules, hooks and MCP servers that a user or a repository has set up for Devin.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::imports::Imports;
use super::trusted_settings::{HookSpec, ServerSpec, TrustedSettings};
use crate::base::jsonc;
use crate::settings::domains::Domains;
use crate::settings::locations::{self, Dirs, Kind};

#[derive(Default)]
pub struct Settings {
    pub trusted_settings: TrustedSettings,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub domains: Domains,
    pub imports: Imports,
    pub problems: Vec<String>,
    /// A file that may hold deny rules could not be read.
    pub incomplete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigFile {
    #[serde(alias = "Permissions")]
    permissions: Option<Permissions>,
    sandbox: Option<Domains>,
    read_config_from: Option<Imports>,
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
#[serde(
    untagged,
    expecting = "it has neither a list of `hooks` nor a `command`"
)]
enum HookGroup {
    Matched {
        matcher: Option<String>,
        hooks: Vec<HookEntry>,
    },
    /// As Windsurf has it.
    Single {
        command: String,
        working_directory: Option<PathBuf>,
    },
}

#[derive(Deserialize)]
struct HookEntry {
    r#type: Option<String>,
    command: Option<String>,
    timeout: Option<f64>,
}

struct SettingsFile<'a> {
    path: PathBuf,
    /// The folder of the repository that it belongs to. The user's own files have none.
    folder: Option<&'a Path>,
}

impl Settings {
    pub fn of_user(dirs: &Dirs) -> Self {
        Self::read(Imports::default(), &dirs.home, |kind| {
            dirs.user_paths(kind)
                .into_iter()
                .map(|path| SettingsFile { path, folder: None })
                .collect()
        })
    }

    /// `folders` run from the repository's root down to the working folder.
    pub fn of_repository(folders: &[&Path], imports: Imports) -> Self {
        Self::read(imports, folders.first().unwrap_or(&Path::new("")), |kind| {
            let mut files = Vec::new();
            for folder in folders {
                for name in locations::project_names(kind) {
                    files.push(SettingsFile {
                        path: folder.join(name),
                        folder: Some(folder),
                    });
                }
            }
            files
        })
    }

    /// A team's hooks are guards, so everything asks while they cannot be read.
    pub fn add_team_hooks(&mut self, source: &str) {
        if source.trim().is_empty() {
            return;
        }
        let file = SettingsFile {
            path: "Your team's policy".into(),
            folder: None,
        };
        let known_problems = self.problems.len();
        match serde_json::from_str::<Value>(source) {
            Ok(events) => self.add_hooks(&file, events.get("hooks").unwrap_or(&events)),
            Err(error) => self.report(&file, "its hooks", error),
        }
        self.incomplete |= self.problems.len() > known_problems;
    }

    fn read<'a>(
        imports: Imports,
        top: &Path,
        files_of: impl Fn(Kind) -> Vec<SettingsFile<'a>>,
    ) -> Self {
        let mut settings = Self {
            imports,
            ..Self::default()
        };
        for file in files_of(Kind::DevinConfig) {
            let Some(config) = settings.parse::<ConfigFile>(&file) else {
                settings.incomplete = true;
                continue;
            };
            let Permissions { allow, ask, deny } = config.permissions.unwrap_or_default();
            settings.trusted_settings.allow.extend(allow);
            settings.ask.extend(ask);
            settings.deny.extend(deny);
            settings.domains.extend(config.sandbox.unwrap_or_default());
            settings.imports = settings
                .imports
                .then(config.read_config_from.unwrap_or_default());
            settings.add_hooks(&file, &config.hooks);
            settings.add_servers(&file, &config.servers);
        }
        let imports = settings.imports;
        let files_of = |kind| {
            let mut files = files_of(kind);
            files.retain(|file| {
                !imports.leave_out(file.path.strip_prefix(top).unwrap_or(&file.path))
            });
            files
        };
        for file in files_of(Kind::ImportedHooks) {
            if let Some(config) = settings.parse::<Value>(&file) {
                settings.add_hooks(&file, &config["hooks"]);
            }
        }
        for file in files_of(Kind::Hooks) {
            if let Some(events) = settings.parse::<Value>(&file) {
                settings.add_hooks(&file, events.get("hooks").unwrap_or(&events));
            }
        }
        for file in files_of(Kind::McpServers) {
            if let Some(config) = settings.parse::<ConfigFile>(&file) {
                settings.add_servers(&file, &config.servers);
            }
        }
        settings
    }

    /// The default for a missing file, and `None` for a broken one, which is reported.
    fn parse<T: DeserializeOwned + Default>(&mut self, file: &SettingsFile) -> Option<T> {
        match jsonc::read(&file.path) {
            Ok(value) => Some(value.unwrap_or_default()),
            Err(error) => {
                self.problems
                    .push(format!("This file cannot be used: {error}"));
                None
            }
        }
    }

    fn report(&mut self, file: &SettingsFile, what: &str, cause: impl std::fmt::Display) {
        self.problems.push(format!(
            "{}: {what} cannot be used: {cause}",
            file.path.display()
        ));
    }

    fn add_hooks(&mut self, file: &SettingsFile, events: &Value) {
        for (event, groups) in events.as_object().into_iter().flatten() {
            if event == "$schema" || event == "version" {
                continue;
            }
            let what = format!("a {event} hook");
            let groups = Vec::<HookGroup>::deserialize(groups).unwrap_or_else(|error| {
                self.report(file, &what, error);
                Vec::new()
            });
            for group in groups {
                let mut folder = file.folder.map(Path::to_owned);
                let (matcher, hooks) = match group {
                    HookGroup::Matched { matcher, hooks } => (matcher, hooks),
                    HookGroup::Single {
                        command,
                        working_directory,
                    } => {
                        if let Some(own) = working_directory {
                            folder = Some(folder.unwrap_or_default().join(own));
                        }
                        (
                            None,
                            vec![HookEntry {
                                r#type: None,
                                command: Some(command),
                                timeout: None,
                            }],
                        )
                    }
                };
                for hook in hooks {
                    let is_command = hook
                        .r#type
                        .is_none_or(|kind| kind.eq_ignore_ascii_case("command"));
                    match hook.command {
                        Some(command) if is_command => self.trusted_settings.hooks.push(HookSpec {
                            event: event.clone(),
                            matcher: matcher.clone().unwrap_or_default(),
                            command,
                            timeout: hook.timeout,
                            folder: folder.clone(),
                        }),
                        _ => self.report(file, &what, "only hooks of type \"command\" run here"),
                    }
                }
            }
        }
    }

    fn add_servers(&mut self, file: &SettingsFile, servers: &Value) {
        for (name, server) in servers.as_object().into_iter().flatten() {
            match ServerSpec::deserialize(spelled_out(server)) {
                Ok(mut spec) => {
                    spec.name = name.clone();
                    if let Some(folder) = file.folder {
                        spec.cwd = Some(
                            spec.cwd
                                .map_or_else(|| folder.to_owned(), |own| folder.join(own)),
                        );
                    }
                    self.trusted_settings.servers.push(spec);
                }
                Err(error) => {
                    // Only the end of the error, since its start quotes the value, which may be a key.
                    let error = error.to_string();
                    let expected = error.rsplit("expected ").next().unwrap_or_default();
                    self.report(
                        file,
                        &format!("the MCP server {name}"),
                        format!("a field should be {expected}"),
                    );
                }
            }
        }
    }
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
