//! The short list of commands that only read. Options are allowed one by one, so a new one that writes or runs
//! something asks.

use super::arguments::{Arguments, KnownOptions};
use super::command_kind::CommandKind;
use super::git::GitCall;
use super::words::uses_env;

/// The digits are the value of `-U`, which is never the next word.
const GIT_HISTORY: KnownOptions = KnownOptions {
    short: "#n:pwMS:G:iU0123456789",
    long: GIT_LONG,
};
const GIT_LONG: &str = "short porcelain branch oneline graph decorate all stat shortstat numstat name-only \
    name-status cached staged color no-color max-count= since= until= author= grep= date= reverse no-merges follow \
    show-toplevel abbrev-ref show-current untracked-files others exclude-standard list remotes format pretty check \
    left-right cherry-pick first-parent merges diff-filter= no-patch unified word-diff abbrev-commit abbrev no-ext-diff \
    find-renames summary quiet exit-code count verify git-dir git-common-dir is-inside-work-tree symbolic-full-name \
    ignored modified deleted is-ancestor tags always no-decorate";
const GIT_GREP: KnownOptions = KnownOptions {
    short: "#A:B:C:EFGHIPce:hilnovw",
    long: "cached line-number ignore-case",
};
/// The options that choose which changes git shows. The others only choose how.
const GIT_SELECTORS: [&str; 23] = [
    "tags",
    "remotes",
    "S",
    "G",
    "i",
    "M",
    "find-renames",
    "cherry-pick",
    "first-parent",
    "merges",
    "diff-filter",
    "#",
    "n",
    "all",
    "cached",
    "staged",
    "max-count",
    "since",
    "until",
    "author",
    "grep",
    "no-merges",
    "follow",
];

/// If `words` only read: what they show, and every word that may name a file.
pub fn examine(words: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    let (program, arguments) = words.split_first()?;
    let (short, long) = match program.as_str() {
        "echo" | "pwd" | "true" | "false" | "which" | "uname" | "whoami" | "basename"
        | "dirname" | "tr" => {
            return Some((CommandKind::Reads, Vec::new()));
        }
        // With an option it sets a variable, and so does `%n`.
        "printf"
            if arguments
                .first()
                .is_some_and(|format| is_plain_format(format)) =>
        {
            return Some((CommandKind::Reads, Vec::new()));
        }
        "jq" if arguments.iter().any(|word| {
            uses_env(word)
                || ["ENV", "import", "include"]
                    .iter()
                    .any(|name| word.contains(name))
        }) =>
        {
            return None;
        }
        "jq" => ("cenrsS", "raw-output compact-output"),
        "nl" => ("b:", ""),
        "cut" => ("c:d:f:", ""),
        "base64" => ("d", "decode"),
        "git" => return git(words),
        "find" => return find(arguments),
        "sed" => return sed(arguments),
        "cd" => ("", ""),
        "ls" => ("1aAdFhilpRrSst", "all color"),
        "cat" => ("AbensvT", "number"),
        "head" | "tail" => ("#c:n:q", "lines= bytes="),
        "wc" => ("clmwL", "lines words bytes"),
        "sort" => ("fhk:nruV", "numeric-sort reverse unique"),
        "uniq" => ("cdiu", "count"),
        "grep" => (
            "#A:B:C:EFGHPachilLm:noqsvwx",
            "color ignore-case line-number count invert-match",
        ),
        _ => return None,
    };
    let Arguments {
        operands: mut files,
        doubtful,
        ..
    } = Arguments::parse(arguments, KnownOptions { short, long })?;
    match program.as_str() {
        // It writes to its second operand.
        "uniq" if !files.is_empty() => return None,
        // Its first operand is the pattern.
        "grep" | "jq" if !files.is_empty() => drop(files.remove(0)),
        "ls" if files.is_empty() => files.push("."),
        _ => {}
    }
    files.extend(doubtful);
    Some((CommandKind::Reads, files))
}

fn is_plain_format(format: &str) -> bool {
    !format.starts_with('-')
        && format
            .split('%')
            .skip(1)
            .all(|rest| rest.starts_with(['s', 'd']))
}

/// Only `sed -n 10,20p`, with which models read part of a file.
fn sed(arguments: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    let [quiet, script, files @ ..] = arguments else {
        return None;
    };
    let lines = script.strip_suffix('p')?;
    if quiet != "-n"
        || !lines
            .chars()
            .all(|c| c.is_ascii_digit() || ",$".contains(c))
    {
        return None;
    }
    Some((
        CommandKind::Reads,
        Arguments::parse(
            files,
            KnownOptions {
                short: "",
                long: "",
            },
        )?
        .operands,
    ))
}

fn find(arguments: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    const TESTS: &str = "-name -iname -path -ipath -type -maxdepth -mindepth -not -o -a -or -and -prune -print -empty";
    if arguments
        .iter()
        .any(|word| word.starts_with('-') && !TESTS.split(' ').any(|test| test == word))
    {
        return None;
    }
    let roots = arguments
        .iter()
        .take_while(|word| !word.starts_with('-'))
        .map(String::as_str);
    Some((CommandKind::Reads, roots.chain(["."]).collect()))
}

fn git(words: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    let call = GitCall::of(words)?;
    let GitCall {
        subcommand,
        arguments,
        ..
    } = call;
    let mut files: Vec<_> = call.folder.into_iter().chain(["."]).collect();
    if call.only_lists() {
        return Some((CommandKind::GitNames, files));
    }
    if subcommand == "grep" {
        Arguments::parse(arguments, GIT_GREP)?;
        return Some((CommandKind::GitContent, files));
    }
    let short = match subcommand {
        "status" | "rev-parse" | "ls-files" => "sbualno",
        "remote" => "v",
        "merge-base" | "rev-list" | "ls-tree" | "describe" | "check-ignore" => "#rdtqvn",
        "blame" => "npwL:",
        "log" | "diff" | "show" => GIT_HISTORY.short,
        _ => return None,
    };
    let parsed = Arguments::parse(
        arguments,
        KnownOptions {
            short,
            long: GIT_LONG,
        },
    )?;
    let asks_for_lines = parsed.has_any(&["p", "U", "unified", "word-diff", "check", "S", "G"]);
    let asks_for_names =
        parsed.has_any(&["stat", "shortstat", "numstat", "name-only", "name-status"]);
    let kind = match subcommand {
        "remote" if !parsed.operands.is_empty() || !parsed.doubtful.is_empty() => {
            return None;
        }
        "log" if asks_for_lines => CommandKind::GitContent,
        "diff" if asks_for_lines || !asks_for_names => CommandKind::GitContent,
        "show" => CommandKind::GitContent,
        _ => CommandKind::GitNames,
    };

    // `HEAD:path` names a file, and two paths outside a repository make `git diff` a plain diff.
    for word in parsed.operands.into_iter().chain(parsed.doubtful) {
        files.push(word);
        files.extend(word.rsplit_once(':').map(|(_, path)| path));
    }
    Some((kind, files))
}

/// What a `git diff`, `show` or `log` is about, apart from how it would print that.
pub struct GitSelection<'a> {
    pub subcommand: &'a str,
    /// For `grep`, all of its arguments.
    pub options: Vec<&'a str>,
    /// The operands before any `--`: revisions, objects or paths.
    pub revisions: Vec<&'a str>,
    /// The operands after `--`, if there is one.
    pub paths: Option<Vec<&'a str>>,
}

impl<'a> GitSelection<'a> {
    pub fn of(words: &'a [String]) -> Option<Self> {
        let GitCall {
            subcommand,
            arguments,
            ..
        } = GitCall::of(words)?;
        if subcommand == "grep" {
            let options = arguments.iter().map(String::as_str).collect();
            let revisions = Arguments::parse(arguments, GIT_GREP)?.operands;
            return Some(Self {
                subcommand,
                options,
                revisions,
                paths: None,
            });
        }
        let Arguments {
            options,
            mut operands,
            separator,
            ..
        } = Arguments::parse(arguments, GIT_HISTORY)?;
        let selectors = options
            .iter()
            .filter(|option| GIT_SELECTORS.contains(&option.name));
        let options = selectors
            .flat_map(|option| option.words)
            .map(String::as_str)
            .collect();
        let paths = separator.map(|at| operands.split_off(at));
        Some(Self {
            subcommand,
            options,
            revisions: operands,
            paths,
        })
    }
}
