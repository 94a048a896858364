//! What is known about particular programs: which name files, which run others, and how narrow a rule can be.

use super::command_kind::CommandKind;
use super::words::listed;
use super::{read_only, readers, wrappers};
use crate::permissions::grant::Grant;
use crate::permissions::path::Access;

/// One simple command. Assignments before the program count as words, since they change what it does.
#[derive(Clone, Debug)]
pub struct Part {
    pub words: Vec<String>,
    pub kind: CommandKind,
    /// It may get input from a pipe, a file or a here-document.
    pub has_input: bool,
}

const SHELLS: &str = "sh bash zsh dash ksh fish su";
const WRAPPERS: &str = "env sudo doas xargs nohup time timeout nice ionice setsid stdbuf command builtin exec eval \
    source . watch find npx bunx pnpx uvx ssh busybox strace chroot flock parallel pwsh powershell cmd trap \
    runuser taskset unshare nsenter caffeinate";
/// Any argument of these may be a whole command line.
const TAKE_COMMAND_LINES: &str =
    "trap watch ssh parallel tmux screen pwsh powershell cmd hyperfine concurrently";
const INTERPRETERS: &str =
    "node nodejs python ruby perl php deno bun lua tsx ts-node awk osascript";
/// Their operands are files. The second list also changes them.
const FILE_READERS: &str = "cat head tail less more grep egrep rg sed awk cut sort uniq wc nl tac od xxd strings \
    base64 diff cmp jq cp tar zip source . get-content gc select-string";
const FILE_WRITERS: &str = "rm mv tee touch truncate chmod mkdir rmdir ln del remove-item set-content add-content out-file";
/// With one of these subcommands, any further arguments make the same kind of call.
const BUILD_TOOLS: &str =
    "cargo go npm pnpm yarn bun deno dotnet mvn gradle gradlew swift make mix flutter";
const ROUTINE_SUBCOMMANDS: &str =
    "test build check clippy fmt lint vet doc bench nextest typecheck compile verify";
const CHECKERS: &str = "pytest jest vitest mocha tsc eslint prettier ruff mypy pyright black rspec phpunit ctest \
    gofmt gofumpt goimports golangci-lint staticcheck biome oxlint stylelint markdownlint flake8 pylint isort rubocop \
    shellcheck shfmt rustfmt clang-format actionlint tox";

/// `/usr/bin/Python3.12` and `python.exe` are both `python`.
pub fn base_name(word: &str) -> String {
    let name = word
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .to_lowercase();
    let name = [".exe", ".cmd", ".bat"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
        .unwrap_or(&name);
    if name.starts_with("python") {
        "python"
    } else {
        name
    }
    .to_owned()
}

/// Whether the program is one of those above, by whatever path it is called.
pub fn is_known(program: &str) -> bool {
    [
        SHELLS,
        WRAPPERS,
        INTERPRETERS,
        FILE_READERS,
        FILE_WRITERS,
        BUILD_TOOLS,
        CHECKERS,
    ]
    .iter()
    .any(|list| listed(list, &base_name(program)))
}

pub fn without_assignments(words: &[String]) -> &[String] {
    let assigns = |word: &&String| {
        word.split_once('=')
            .is_some_and(|(name, _)| !name.contains('/'))
    };
    &words[words.iter().take_while(assigns).count()..]
}

/// Each run of `words` that may be a program and its arguments.
fn invocations(words: &[String]) -> impl Iterator<Item = &[String]> {
    let words = without_assignments(words);
    let wraps = words
        .first()
        .is_some_and(|program| listed(WRAPPERS, &base_name(program)));
    let starts = if wraps {
        words.len()
    } else {
        words.len().min(1)
    };
    // The words of `find` before its first action are paths and tests.
    let first_inner = match words.first() {
        Some(program) if base_name(program) == "find" => words
            .iter()
            .position(|word| listed("-exec -execdir -ok -okdir", word))
            .unwrap_or(words.len()),
        _ => 0,
    };
    (0..starts)
        .filter(move |start| *start == 0 || *start > first_inner)
        .map(move |start| &words[start..])
}

/// Whether `words` may run what `rule` names: also by another path, behind a wrapper, or with options in between.
pub fn may_invoke(words: &[String], rule: &[String]) -> bool {
    let Some((program, wanted)) = rule.split_first() else {
        return true;
    };
    let program = base_name(program);
    invocations(words)
        .filter(|call| fits(&program, &base_name(&call[0])))
        .any(|call| {
            let (options, subcommands): (Vec<_>, Vec<_>) =
                wanted.iter().partition(|word| word.starts_with('-'));
            let mut subcommands = subcommands.into_iter().peekable();
            let mut after_option = false;
            for word in &call[1..] {
                // A word after an option may be its value.
                if subcommands.next_if(|next| fits(next, word)).is_none()
                    && !word.starts_with('-')
                    && !after_option
                {
                    break;
                }
                after_option = word.starts_with('-');
            }
            subcommands.peek().is_none() && options.iter().all(|option| has_option(call, option))
        })
}

/// Whether `word` is `wanted`, in which `*` stands for any text.
pub fn fits(wanted: &str, word: &str) -> bool {
    let Some((start, rest)) = wanted.split_once('*') else {
        return wanted == word;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = word
        .strip_prefix(start)
        .and_then(|word| word.strip_suffix(end));
    between
        .and_then(|between| {
            middle
                .split('*')
                .try_fold(between, |left, piece| Some(left.split_once(piece)?.1))
        })
        .is_some()
}

/// Short options count letter by letter, so `-rf` is also `-fr` and `-r -f`.
fn has_option(call: &[String], option: &str) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    call.iter()
        .any(|word| fits(option, word.split('=').next().unwrap_or(word)) || word == option)
        || (is_short(option)
            && option.chars().all(|letter| {
                call.iter()
                    .any(|word| is_short(word) && word.contains(letter))
            }))
}

/// Whether `words` start a shell, which would run its input.
pub fn start_a_shell(words: &[String]) -> bool {
    invocations(words).any(|call| listed(SHELLS, &base_name(&call[0])))
}

/// The scripts that `words` hand to another shell.
pub fn inner_scripts(words: &[String]) -> Vec<String> {
    let script = |call: &[String]| match base_name(&call[0]).as_str() {
        "eval" => Some(vec![call[1..].join(" ")]),
        shell if listed(SHELLS, shell) => {
            let option = call
                .iter()
                .position(|word| word.starts_with('-') && word.contains('c'))?;
            Some(
                call[option..]
                    .iter()
                    .filter(|word| !word.starts_with('-'))
                    .take(3)
                    .cloned()
                    .collect(),
            )
        }
        _ => None,
    };
    invocations(words).find_map(script).unwrap_or_default()
}

/// The command lines that `words` may hand to a wrapper as one quoted word.
pub fn quoted_commands(words: &[String]) -> Vec<String> {
    for call in invocations(words) {
        let arguments = &call[1..];
        let found = match base_name(&call[0]).as_str() {
            "env" => from_option_on(arguments, 'S', "--split-string"),
            "flock" | "script" | "runuser" | "su" => from_option_on(arguments, 'c', "--command"),
            "npx" => from_option_on(arguments, 'c', "--call"),
            name if listed(TAKE_COMMAND_LINES, name) => arguments
                .iter()
                .filter(|word| word.contains([' ', '\t', '\n', ';', '&', '|']))
                .cloned()
                .collect(),
            _ => continue,
        };
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

/// The value of an option and all the words after it, as one line. Empty without that option.
fn from_option_on(arguments: &[String], short: char, long: &str) -> Vec<String> {
    for (at, word) in arguments.iter().enumerate() {
        let attached = if let Some(rest) = word.strip_prefix(long) {
            rest.trim_start_matches('=')
        } else if word.starts_with('-')
            && !word.starts_with("--")
            && let Some((_, rest)) = word.split_once(short)
        {
            rest
        } else {
            continue;
        };
        return vec![format!("{attached} {}", arguments[at + 1..].join(" "))];
    }
    Vec::new()
}

/// Whether `words` run as commands what a pipe or a substitution gives them.
pub fn run_their_input(words: &[String]) -> bool {
    let program = without_assignments(words).first();
    start_a_shell(words) || program.is_some_and(|program| listed("eval source .", program))
}

pub fn take_arguments_from_input(words: &[String]) -> bool {
    invocations(words).any(|call| listed("xargs parallel", &base_name(&call[0])))
}

/// The texts that `words` may print, where they spell those out.
pub fn printed_texts(words: &[String]) -> Vec<String> {
    let Some(call) =
        invocations(words).find(|call| listed("echo printf yes", &base_name(&call[0])))
    else {
        return Vec::new();
    };
    let texts: Vec<_> = call[1..]
        .iter()
        .skip_while(|word| word.starts_with('-'))
        .map(|word| word.replace("\\n", "\n"))
        .collect();
    match texts.split_first() {
        Some((format, values)) if base_name(&call[0]) == "printf" => {
            let filled = values
                .iter()
                .fold(format.clone(), |text, value| text.replacen("%s", value, 1));
            [&[filled], values].concat()
        }
        _ => vec![texts.join(" ")],
    }
}

pub fn changes_folder(words: &[String]) -> bool {
    invocations(words).any(|call| listed("cd pushd popd", &call[0]))
}

/// What `words` do, and the files that they name.
pub fn examine(words: &[String]) -> (CommandKind, Vec<(&str, Access)>) {
    if let Some((kind, operands)) = read_only::examine(words).or_else(|| readers::examine(words)) {
        return (
            kind,
            operands
                .into_iter()
                .map(|name| (name, Access::Read))
                .collect(),
        );
    }
    let is_file_program = |call: &&[String]| {
        listed(FILE_WRITERS, &base_name(&call[0])) || listed(FILE_READERS, &base_name(&call[0]))
    };
    let Some(call) = invocations(words).find(is_file_program) else {
        return (CommandKind::Other, Vec::new());
    };
    let (program, names): (_, Vec<_>) = (base_name(&call[0]), operands(&call[1..]).collect());
    let read = if listed(FILE_READERS, &program) {
        &names[..]
    } else {
        &[]
    };
    let read = read.iter().map(|name| (*name, Access::Read));
    let written = match program.as_str() {
        "cp" => &names[names.len().saturating_sub(1)..],
        "sed" if has_option(call, "-i") => &names[..],
        program if listed(FILE_WRITERS, program) => &names[..],
        _ => &[],
    };
    (
        CommandKind::Other,
        read.chain(written.iter().map(|name| (*name, Access::Write)))
            .collect(),
    )
}

fn operands(arguments: &[String]) -> impl Iterator<Item = &str> {
    let dashes = arguments
        .iter()
        .position(|word| word == "--")
        .unwrap_or(arguments.len());
    let before = arguments[..dashes]
        .iter()
        .filter(|word| !word.starts_with('-'));
    before
        .chain(arguments.iter().skip(dashes + 1))
        .map(String::as_str)
}

/// The narrowest rule worth keeping for `words`, or `None` where any rule would let arbitrary code through.
pub fn grant_for(part: &Part) -> Option<Grant> {
    let words = wrappers::unwrapped(&part.words);
    // The same words may do anything with another input.
    let exact = || {
        if part.has_input {
            None
        } else {
            Some(Grant::Command(part.words.clone()))
        }
    };
    let call = without_assignments(words);
    let program = base_name(call.first()?);
    let argument = |index: usize| call.get(index).map_or("", String::as_str);
    let is_operand =
        |index: usize| !argument(index).is_empty() && !argument(index).starts_with('-');
    let length = match program.as_str() {
        name if listed(CHECKERS, name) => 1,
        name if listed(BUILD_TOOLS, name) && listed(ROUTINE_SUBCOMMANDS, argument(1)) => 2,
        "npm" | "pnpm" | "yarn" | "bun" if argument(1) == "run" && is_operand(2) => 3,
        "npx" | "bunx" | "uvx" | "pnpm" | "yarn" if listed(CHECKERS, argument(1)) => 2,
        "uv" | "poetry" | "pipenv" | "bundle" | "pnpm"
            if listed("run exec", argument(1)) && listed(CHECKERS, argument(2)) =>
        {
            3
        }
        "python"
            if argument(1) == "-m"
                && (listed(CHECKERS, argument(2)) || argument(2) == "unittest") =>
        {
            3
        }
        name if listed(INTERPRETERS, name) || listed(SHELLS, name) => {
            let is_script =
                is_operand(1) && argument(1).contains('.') && !argument(1).contains([' ', '{']);
            if !is_script {
                return None;
            }
            // A script with subcommands, as `manage.py` has, is granted one at a time.
            if is_operand(2) && !argument(2).contains(['/', '.']) {
                3
            } else {
                2
            }
        }
        name if listed(WRAPPERS, name) => return None,
        _ => return exact(),
    };
    let prefix = &words[..words.len() - call.len() + length];
    let spellable = prefix
        .iter()
        .all(|word| !word.contains(|c: char| c.is_whitespace() || "\"'*:".contains(c)));
    if spellable {
        Some(Grant::Rule(format!("Exec({})", prefix.join(" "))))
    } else {
        exact()
    }
}
