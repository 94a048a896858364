//! The kind of call that a command is, which is what "always" allows, and where it can run.

use std::path::Path;

use super::command_kind::CommandKind;
use super::git::GitCall;
use super::git_writes;
use super::offer::Offer;
use super::programs::{self, Part, base_name, without_assignments};
use super::words::{listed, uses_env};
use super::wrappers::unwrapped;
use crate::permissions::grant::Grant;
use crate::permissions::sensitive;

const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun";
const TASK_RUNNERS: &str = "make just task mise rake";
/// A script or subcommand with one of these in its name is no routine.
const GRAVE_WORDS: &str = "deploy publish release destroy delete remove rm drop reset clean purge prune wipe \
    force uninstall migrate prod production push";
const DESTROYERS: &str = "rmdir shred dd mkfs truncate kill pkill killall";
/// The sandbox keeps from these the credentials, sockets or rights that they need.
const NEED_OUTSIDE: &str =
    "gh glab docker docker-compose podman kubectl helm ssh scp sftp sudo systemctl";
const RUN_NO_PROJECT_CODE: &str =
    "git gh glab ssh scp sftp kubectl systemctl mkdir touch cp mv rm ln chmod curl wget sleep";

/// What "always" keeps for `part`. There is nothing for a destructive form, or where any code could pass.
pub fn grant_for(part: &Part) -> Option<Grant> {
    match offer(unwrapped(&part.words)) {
        Some(Offer::Kind(name)) => Some(Grant::Kind(name)),
        Some(Offer::Exact) => (!part.has_input).then(|| Grant::Command(part.words.clone())),
        Some(Offer::Nothing) => None,
        None => programs::grant_for(part),
    }
}

pub fn is_of_kind(part: &Part, kind: &str) -> bool {
    matches!(offer(unwrapped(&part.words)), Some(Offer::Kind(name)) if name == kind)
}

fn call_of(part: &Part) -> &[String] {
    without_assignments(unwrapped(&part.words))
}

fn program_of(part: &Part) -> &str {
    call_of(part).first().map_or("", String::as_str)
}

/// Whether it runs what a repository's settings name.
pub fn uses_repository(part: &Part) -> bool {
    listed("git gh", program_of(part))
}

/// Whether the sandbox is known to stop it.
pub fn needs_outside(part: &Part) -> bool {
    part.kind == CommandKind::Other
        && match GitCall::of(call_of(part)) {
            Some(call) => !listed(
                "init clone apply archive format-patch help",
                call.subcommand,
            ),
            None => listed(NEED_OUTSIDE, program_of(part)),
        }
}

/// A program that is not known counts as the project's.
pub fn runs_project_code(part: &Part) -> bool {
    !listed(RUN_NO_PROJECT_CODE, program_of(part)) && !is_of_kind(part, "docker reads")
}

/// The files from which `git` or `gh` would take a message, and so publish.
pub fn message_files(words: &[String]) -> Vec<&str> {
    let call = without_assignments(unwrapped(words));
    let takes_messages = match GitCall::of(call) {
        Some(git) => git.subcommand == "commit",
        None => matches!(call, [gh, topic, ..] if gh == "gh" && topic != "api"),
    };
    let mut files = Vec::new();
    for (at, word) in call.iter().enumerate().filter(|_| takes_messages) {
        let attached = match word.strip_prefix("--") {
            Some(name) => name.trim_start_matches("body-").strip_prefix("file"),
            None => word
                .strip_prefix('-')
                .and_then(|letters| letters.split_once('F'))
                .filter(|(before, _)| before.chars().all(|c| c.is_ascii_alphabetic()))
                .map(|(_, rest)| rest),
        };
        files.extend(match attached {
            Some("") => call.get(at + 1).map(String::as_str),
            attached => attached.map(|name| name.trim_start_matches('=')),
        });
    }
    files
}

fn is_grave(word: &str) -> bool {
    word.split(|c: char| !c.is_alphanumeric()).any(|piece| {
        listed(GRAVE_WORDS, piece) || piece.ends_with("clean") || piece.starts_with("drop")
    })
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// `None` where a rule for the first words serves.
fn offer(words: &[String]) -> Option<Offer> {
    let call = without_assignments(words);
    let offer = offer_for_call(call)?;
    let names_a_secret = || {
        call.iter().any(|word| {
            sensitive::is_secret(Path::new(word.rsplit(['=', '@']).next().unwrap_or(word)))
        })
    };
    Some(match offer {
        Offer::Kind(_) if call.len() < words.len() || names_a_secret() => Offer::Exact,
        offer => offer,
    })
}

fn offer_for_call(call: &[String]) -> Option<Offer> {
    let words: Vec<_> = call.iter().map(String::as_str).collect();
    let (&program, arguments) = words.split_first()?;
    let kind = |name: String| Some(Offer::Kind(name));
    let is_routine = !arguments.iter().any(|word| is_grave(word));
    let has_no = |options: &str| {
        !arguments
            .iter()
            .any(|word| options.split(' ').any(|option| word.starts_with(option)))
    };
    let stays_here = !arguments
        .iter()
        .any(|word| word.starts_with('/') || word.contains(".."));
    match (program, arguments) {
        ("git", _) => {
            Some(GitCall::of(call).map_or(Offer::Nothing, |call| git_writes::offer(&call)))
        }
        ("sleep", _) => kind("sleep".into()),
        ("gh", _) => Some(github(arguments)),
        ("rm", _)
            if arguments
                .iter()
                .any(|word| word.starts_with('-') && word.contains(['r', 'R'])) =>
        {
            Some(Offer::Nothing)
        }
        _ if listed(DESTROYERS, &base_name(program)) || arguments.contains(&"--force") => {
            Some(Offer::Nothing)
        }
        ("docker" | "podman" | "kubectl" | "helm", _) if !is_routine => Some(Offer::Nothing),
        (
            "docker" | "podman",
            ["ps" | "images" | "logs" | "version" | "info", ..] | ["compose", "ps" | "logs", ..],
        ) => kind(format!("{program} reads")),
        ("mkdir", _)
            if stays_here
                && !arguments
                    .iter()
                    .any(|word| word.starts_with('.') || word.contains("/.")) =>
        {
            kind("mkdir in the workspace".into())
        }
        ("go", ["mod", "tidy" | "download" | "verify" | "why" | "graph", ..] | ["list", ..])
            if has_no("-toolexec --toolexec") =>
        {
            kind("go mod and go list".into())
        }
        (name, ["view" | "info" | "ls" | "list" | "outdated" | "why", ..])
            if listed(PACKAGE_MANAGERS, name) && has_no("--reg") =>
        {
            kind(format!("{name} queries"))
        }
        (name, ["install" | "i" | "ci", options @ ..])
            if listed(PACKAGE_MANAGERS, name) && options.iter().all(|option| {
                listed(
                    "--frozen-lockfile --immutable --silent --ignore-scripts --no-audit --no-fund",
                    option,
                )
            }) =>
        {
            kind(format!("{name} install"))
        }
        (
            name,
            ["run", script, ..]
            | ["--filter", _, "run", script, ..]
            | [
                "--filter",
                _,
                script @ ("build" | "test" | "lint" | "typecheck"),
                ..,
            ],
        ) if listed(PACKAGE_MANAGERS, name) && is_subcommand(script) => {
            if is_routine && has_no("--script-shell --node-options --prefix") {
                kind(format!("{name} scripts"))
            } else {
                Some(Offer::Exact)
            }
        }
        ("mise", [action, ..]) if *action != "run" => Some(Offer::Exact),
        (name, _)
            if listed(TASK_RUNNERS, name)
                && is_routine
                && arguments.iter().all(|word| {
                    (is_subcommand(word) && *word != "install") || word.starts_with("-j")
                }) =>
        {
            kind(format!("{name} tasks"))
        }
        ("go", ["run", tool, rest @ ..]) if tool.starts_with("./") || *tool == "." => {
            own_tool(&format!("go run {tool}"), rest)
        }
        ("cargo", ["run", "--", rest @ ..]) => own_tool("cargo run", rest),
        (tool, rest)
            if tool.contains('/')
                && !tool.starts_with('/')
                && !tool.contains("..")
                && !programs::is_known(tool) =>
        {
            own_tool(tool, rest)
        }
        _ => None,
    }
}

fn own_tool(tool: &str, arguments: &[&str]) -> Option<Offer> {
    Some(match arguments.first() {
        _ if arguments.iter().any(|word| is_grave(word)) => Offer::Exact,
        Some(subcommand) if is_subcommand(subcommand) => {
            Offer::Kind(format!("{tool} {subcommand}"))
        }
        _ => Offer::Kind(format!("{tool} with no subcommand")),
    })
}

fn github(arguments: &[&str]) -> Offer {
    let reads = || Offer::Kind("gh reads".into());
    match arguments {
        _ if arguments
            .iter()
            .any(|word| uses_env(word) || word.contains("$ENV")) =>
        {
            Offer::Nothing
        }
        ["auth", "status"] | ["search" | "status", ..] => reads(),
        ["api", rest @ ..] => {
            let only_gets = rest.iter().all(|word| {
                let name = word.split('=').next().unwrap_or(word);
                !word.contains("://")
                    && (!word.starts_with('-')
                        || listed(
                            "--jq -q --paginate --slurp --template -t -i --include -H",
                            name,
                        ))
                    && !word.to_lowercase().contains("method-override")
            });
            if only_gets { reads() } else { Offer::Nothing }
        }
        [topic, action, ..]
            if listed("pr issue run repo release workflow label", topic)
                && listed("view list diff checks status watch", action) =>
        {
            reads()
        }
        [
            topic @ ("pr" | "issue"),
            action @ ("create" | "edit" | "comment" | "ready"),
            rest @ ..,
        ] if !rest.iter().any(|word| word.starts_with("--delete")) => {
            Offer::Kind(format!("gh {topic} {action}"))
        }
        _ => Offer::Nothing,
    }
}
