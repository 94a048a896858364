//! Programs that are used to read. Nothing here is proof: a sandbox that cannot write is the guard, and this only keeps
//! out of it what would fail there, and finds the files that a command names.

use super::command_kind::CommandKind;
use super::git;
use super::words::{has_option, listed, uses_env};
use super::wrappers::{assignment, unwrapped};

const NAME_NO_FILES: &str = "echo printf pwd true false : which type uname whoami id basename dirname tr seq \
    date expr nproc read break continue exit";
const READ_OPERANDS: &str = "cat head tail ls wc nl tac rev cut paste join comm column fold fmt expand od hexdump \
    strings diff cmp file stat du readlink realpath test [ md5sum sha1sum sha256sum sha512sum shasum cksum base64 \
    zcat sort tree uniq xxd";
const TOOLCHAINS: &str = "node npm pnpm yarn bun deno python python3 pip pip3 uv poetry ruby gem bundle perl php java \
    javac go cargo rustc rustup gcc g++ cc clang make cmake git gh docker dotnet swift tsc rg jq bash mise";

type Reading<'a> = Option<(CommandKind, Vec<&'a str>)>;

/// If `words` look as if they only read: what they show, and the files that they name.
pub fn examine(words: &[String]) -> Reading<'_> {
    let words = unwrapped(words);
    if words
        .iter()
        .all(|word| assignment(word).is_some_and(|(name, _)| !steers_programs(name)))
    {
        return Some((CommandKind::Searches, Vec::new()));
    }
    let (program, arguments) = words.split_first()?;
    let texts: Vec<_> = arguments.iter().map(String::as_str).collect();
    let has = |letters: &str, names: &str| has_option(arguments, letters, names);
    let mentions = |pieces: &[&str]| {
        texts
            .iter()
            .any(|word| pieces.iter().any(|piece| word.contains(piece)))
    };
    let files = match (program.as_str(), &texts[..]) {
        (name, ["--version" | "-V"]) if listed(TOOLCHAINS, name) => Vec::new(),
        ("node" | "npm" | "ruby" | "php", ["-v"])
        | ("java", ["-version"])
        | ("go", ["version"]) => Vec::new(),
        ("go", ["env", names @ ..]) if !names.is_empty() && !has("wu", "") => Vec::new(),
        ("go", ["doc", ..] | ["list", "-m", "-f", ..]) | ("command", ["-v", ..]) => Vec::new(),
        ("set", [option, ..]) if listed("-e -u -eu -eo -euo -o", option) => Vec::new(),
        ("IFS=", ["read", ..]) => Vec::new(),
        ("git", _) => return git::unproven_read(words),
        ("find", _) => return find(arguments),
        ("xargs", _) => return inner(after_xargs_options(arguments)),
        ("sort" | "tree" | "base64", _) if has("o", "output compress-program") => return None,
        ("uniq" | "xxd", _) if operands(arguments, "fswlcg", "").len() > 1 => return None,
        ("date", _) if has("s", "set") => return None,
        ("tail", _) if has("fF", "follow") => return None,
        ("rg", _) if has("", "pre") => return None,
        ("fd", _) if has("xX", "exec exec-batch") => return None,
        ("sed" | "yq", _) if has("i", "in-place inplace") => return None,
        ("awk" | "gawk", _)
            if has("if", "file") || texts.iter().any(|word| awk_does_more(word)) =>
        {
            return None;
        }
        ("sed", _) if has("f", "file") || texts.iter().any(|word| sed_does_more(word)) => {
            return None;
        }
        ("jq" | "yq", _) if mentions(&["ENV"]) || texts.iter().any(|word| uses_env(word)) => {
            return None;
        }
        ("rg", _) if has("", "files") => operands(arguments, "gtTd", SEARCH_VALUES),
        ("grep" | "egrep" | "fgrep", _) => after_program(arguments, "ABCemd", SEARCH_VALUES),
        ("rg" | "fd", _) => after_program(arguments, "ABCEMTdegjmrt", SEARCH_VALUES),
        ("sed", _) => after_program(arguments, "e", "expression"),
        ("awk" | "gawk", _) => after_program(arguments, "Fv", ""),
        ("jq" | "yq", _) => after_program(arguments, "", "arg argjson indent"),
        ("cut" | "paste", _) => operands(arguments, "d", "delimiter"),
        ("sort" | "join", _) => operands(arguments, "t", ""),
        ("column", _) => operands(arguments, "s", ""),
        (name, _) if listed(READ_OPERANDS, name) => operands(arguments, "", ""),
        (name, _) if listed(NAME_NO_FILES, name) => Vec::new(),
        _ => return None,
    };
    Some((CommandKind::Searches, files))
}

const SEARCH_VALUES: &str = "regexp glob iglob type type-not include exclude exclude-dir max-count max-depth \
    context after-context before-context replace sort max-columns";

/// Setting one of these changes what a later program is, or which repository git reads.
fn steers_programs(name: &str) -> bool {
    listed("PATH HOME CDPATH", name) || name.starts_with("GIT_") || name.starts_with("LD_")
}

/// Whether an `awk` program may run commands, write files or read the environment.
fn awk_does_more(program: &str) -> bool {
    let without_strings: String = program.split('"').step_by(2).collect();
    let redirects = without_strings.split("print").skip(1).any(|rest| {
        rest.split([';', '}', '\n'])
            .next()
            .is_some_and(|statement| statement.contains(['|', '>']))
    });
    redirects
        || ["system", "ENVIRON", "getline"]
            .iter()
            .any(|name| program.contains(name))
}

/// Whether a `sed` script seems to use `e`, `r` or `w`, as a command or a flag.
fn sed_does_more(script: &str) -> bool {
    script
        .split([';', '{', '}', '\n', '/', '|', '#'])
        .any(|piece| {
            let command =
                piece.trim_start_matches(|c: char| c.is_ascii_digit() || " ,$!gp".contains(c));
            listed("e r w", command.split(' ').next().unwrap_or(command))
        })
}

/// The words that are neither options nor the values of `letters` and `names`.
fn operands<'a>(arguments: &'a [String], letters: &str, names: &str) -> Vec<&'a str> {
    let (mut found, mut words) = (Vec::new(), arguments.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let takes_next = match word.strip_prefix("--") {
            Some("") => break,
            Some(name) => listed(names, name),
            None if word.starts_with('-') && word != "-" => {
                word.find(|c| letters.contains(c)) == Some(word.len() - 1)
            }
            None => {
                found.push(word);
                false
            }
        };
        if takes_next {
            words.next();
        }
    }
    found.extend(words);
    found
}

/// The operands after the pattern or script, which comes first unless an option gave it.
fn after_program<'a>(arguments: &'a [String], letters: &str, names: &str) -> Vec<&'a str> {
    let is_given = arguments.iter().any(|word| {
        word == "-f"
            || (letters.contains('e')
                && !word.starts_with("--")
                && word.starts_with('-')
                && word.ends_with('e')
                && !word.starts_with("-t"))
            || (letters.contains('e')
                && listed(
                    "-e -ne --regexp --expression",
                    word.split('=').next().unwrap_or(word),
                ))
    });
    operands(arguments, letters, names)
        .into_iter()
        .skip(usize::from(!is_given))
        .collect()
}

fn after_xargs_options(mut words: &[String]) -> &[String] {
    while let Some(option) = words.first().filter(|word| word.starts_with('-')) {
        let length = if listed("-I -n -P -L -d -s", option) {
            2
        } else {
            1
        };
        words = words.get(length..).unwrap_or_default();
    }
    words
}

/// A program that another starts. Git is left out, since what it would show cannot be asked beforehand.
fn inner(words: &[String]) -> Reading<'_> {
    let starts_more = unwrapped(words)
        .first()
        .is_some_and(|program| listed("git xargs find", program));
    if starts_more { None } else { examine(words) }
}

fn find(arguments: &[String]) -> Reading<'_> {
    let mut files: Vec<_> = arguments
        .iter()
        .map(String::as_str)
        .skip_while(|word| listed("-L -H -P", word))
        .take_while(|word| !word.starts_with(['-', '(', '!']))
        .collect();
    for (at, word) in arguments.iter().enumerate() {
        if listed("-delete -ok -okdir -fls", word) || word.starts_with("-fprint") {
            return None;
        }
        if listed("-exec -execdir", word) {
            let call = arguments[at + 1..]
                .split(|word| word == ";" || word == "+")
                .next()?;
            files.extend(inner(call)?.1);
        }
    }
    Some((CommandKind::Searches, files))
}
