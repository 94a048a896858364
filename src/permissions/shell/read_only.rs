//! The short list of commands that only read. Options are allowed one by one, so a new one that writes or runs
//! something asks.

use super::arguments::{Arguments, KnownOptions};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommandKind {
    /// Reads its operands and changes nothing.
    Reads,
    /// Reads a git repository's names and history, and the files that its arguments name.
    GitNames,
    /// Also shows the content of files that its arguments do not name.
    GitContent,
    Other,
}

/// The digits are the value of `-U`, which is never the next word.
const GIT_HISTORY: KnownOptions = KnownOptions {
    short: "#n:pwU0123456789",
    long: GIT_LONG,
};
const GIT_LONG: &str = "short porcelain branch oneline graph decorate all stat shortstat numstat name-only \
    name-status cached staged color no-color max-count= since= until= author= grep= date= reverse no-merges follow \
    show-toplevel abbrev-ref show-current untracked-files others exclude-standard list remotes format pretty check";
/// The options that choose which changes git shows. The others only choose how.
const GIT_SELECTORS: [&str; 12] = [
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
            "#A:B:C:EFGHPchilLm:noqsvwx",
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
        "grep" if !files.is_empty() => drop(files.remove(0)),
        "ls" if files.is_empty() => files.push("."),
        _ => {}
    }
    files.extend(doubtful);
    Some((CommandKind::Reads, files))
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

fn git_subcommand(words: &[String]) -> Option<(&str, &[String])> {
    match words {
        [_, option, subcommand, arguments @ ..] if option == "--no-pager" => {
            Some((subcommand, arguments))
        }
        [_, subcommand, arguments @ ..] => Some((subcommand, arguments)),
        _ => None,
    }
}

fn git(words: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    let (subcommand, arguments) = git_subcommand(words)?;
    let short = match subcommand {
        "status" | "rev-parse" | "ls-files" => "sbualno",
        "branch" | "remote" => "arv",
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
    let asks_for_lines = parsed.has_any(&["p", "U", "check"]);
    let asks_for_names =
        parsed.has_any(&["stat", "shortstat", "numstat", "name-only", "name-status"]);
    let kind = match subcommand {
        "branch" | "remote" if !parsed.operands.is_empty() || !parsed.doubtful.is_empty() => {
            return None;
        }
        "log" if asks_for_lines => CommandKind::GitContent,
        "diff" if asks_for_lines || !asks_for_names => CommandKind::GitContent,
        "show" => CommandKind::GitContent,
        _ => CommandKind::GitNames,
    };

    // `HEAD:path` names a file, and two paths outside a repository make `git diff` a plain diff.
    let mut files = vec!["."];
    for word in parsed.operands.into_iter().chain(parsed.doubtful) {
        files.push(word);
        files.extend(word.rsplit_once(':').map(|(_, path)| path));
    }
    Some((kind, files))
}

/// What a `git diff`, `show` or `log` is about, apart from how it would print that.
pub struct GitSelection<'a> {
    pub subcommand: &'a str,
    pub options: Vec<&'a str>,
    /// The operands before any `--`: revisions, objects or paths.
    pub revisions: Vec<&'a str>,
    /// The operands after `--`, if there is one.
    pub paths: Option<Vec<&'a str>>,
}

impl<'a> GitSelection<'a> {
    pub fn of(words: &'a [String]) -> Option<Self> {
        let (subcommand, arguments) = git_subcommand(words)?;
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
