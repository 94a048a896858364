//! Small questions about a command's words.

pub fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Whether a `jq` filter calls `env`, as opposed to naming a field.
pub fn uses_env(filter: &str) -> bool {
    filter
        .split(|c: char| !c.is_alphanumeric() && !"._/-".contains(c))
        .any(|word| listed("env strenv", word.split('.').next().unwrap_or(word)))
}

pub fn has_option(arguments: &[String], letters: &str, names: &str) -> bool {
    arguments.iter().any(|word| match word.strip_prefix("--") {
        Some(name) => listed(names, name.split('=').next().unwrap_or(name)),
        None => word.strip_prefix('-').is_some_and(|given| {
            given
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .any(|c| letters.contains(c))
        }),
    })
}
