//! Sees through what may stand before a program without changing what kind of call it is.

use super::words::listed;

/// No value of these names code to load or run.
const PLAIN_VARIABLES: &str = "CI TZ LANG LC_ALL TERM COLUMNS NO_COLOR FORCE_COLOR DEBUG LOG_LEVEL PORT NODE_ENV \
    RAILS_ENV RUST_LOG RUST_BACKTRACE GOOS GOARCH GOMAXPROCS GOCACHE GOLANGCI_LINT_CACHE UV_CACHE_DIR \
    CARGO_TARGET_DIR";
/// Even `1` is a path to a variable with one of these in its name.
const PATH_LIKE: &str = "PATH HOME DIR FILE CONFIG ENV LD_ ROOT TREE PREFIX RC";
/// A switch with one of these in its name may lift a safeguard.
const SAFEGUARDS: &str = "SSL TLS FORCE DRY YES CONFIRM ALLOW UNSAFE SKIP DELETE TRACE REDACT";

/// The name and the value, if `word` sets a variable.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| is_name(name))
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_plain_assignment(word: &str) -> bool {
    assignment(word).is_some_and(|(name, value)| {
        let upper = name.to_uppercase();
        (listed(PLAIN_VARIABLES, name) && !value.starts_with("prod"))
            || (listed("0 1 true false", value)
                && !PATH_LIKE
                    .split(' ')
                    .chain(SAFEGUARDS.split(' '))
                    .any(|piece| upper.contains(piece)))
    })
}

/// `words` without `env`, `timeout`, `time` and plain variables before the program.
pub fn unwrapped(mut words: &[String]) -> &[String] {
    let is_duration = |word: &str| {
        word.trim_end_matches(['s', 'm', 'h'])
            .parse::<f32>()
            .is_ok()
    };
    loop {
        words = match words {
            [first, next, ..] if listed("env time nice", first) && !next.starts_with('-') => {
                &words[1..]
            }
            [first, _, ..] if is_plain_assignment(first) => &words[1..],
            [first, limit, _, ..] if first == "timeout" && is_duration(limit) => &words[2..],
            _ => return words,
        };
    }
}

/// Whether `words` enter a virtual environment below the current folder.
pub fn activate_environment(words: &[String]) -> bool {
    matches!(words, [source, script] if listed("source .", source)
        && script.ends_with("/bin/activate")
        && !script.starts_with('/')
        && !script.contains(".."))
}

/// The text that the substitution `cat <<'TAG' … TAG` stands for.
pub fn quoted_document(source: &str) -> Option<&str> {
    let (first, rest) = source.trim_matches([' ', '\n']).split_once('\n')?;
    let tag = first
        .strip_prefix("cat <<")?
        .trim_start()
        .strip_prefix('\'')?
        .strip_suffix('\'')?;
    let (body, last) = rest.rsplit_once('\n')?;
    // The old bash of macOS looks for the closing bracket inside the document too.
    let may_end_early =
        cfg!(target_os = "macos") && body.contains(')') && body.contains(['$', '`', '"']);
    let ends_once = last == tag && !body.lines().any(|line| line.starts_with(tag));
    (is_name(tag) && ends_once && !may_end_early).then_some(body)
}
