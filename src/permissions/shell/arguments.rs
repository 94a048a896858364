//! Splits a program's arguments into options and operands, as `getopt` does.

/// The options that a program may be given. Any other makes [`Arguments::parse`] fail.
#[derive(Clone, Copy)]
pub struct KnownOptions {
    /// Letters. One that takes a value is followed by `:`, and `#` admits a count such as `-20`.
    pub short: &'static str,
    /// Names, with spaces between. One that takes the next word as its value ends in `=`.
    pub long: &'static str,
}

pub struct GivenOption<'a> {
    /// The letter or the name, without dashes. A count is `#`.
    pub name: &'a str,
    /// The word that holds it, and the next one if that is its value.
    pub words: &'a [String],
}

#[derive(Default)]
pub struct Arguments<'a> {
    pub options: Vec<GivenOption<'a>>,
    pub operands: Vec<&'a str>,
    /// How many of the operands come before `--`, if there is one.
    pub separator: Option<usize>,
    /// Words that another system's program takes for operands. BSD's read no option after the first operand, and an
    /// old form of `tail -c` takes no value.
    pub doubtful: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn parse(words: &'a [String], known: KnownOptions) -> Option<Self> {
        let mut parsed = Self::default();
        let mut rest = words;
        while let Some(word) = rest.first() {
            // A lone dash is an operand.
            if parsed.separator.is_some() || word == "-" || !word.starts_with('-') {
                parsed.operands.push(word);
                rest = &rest[1..];
                continue;
            }

            let (names, length) = match word.strip_prefix("--") {
                Some("") => {
                    parsed.separator = Some(parsed.operands.len());
                    (Vec::new(), 1)
                }
                Some(option) => long_option(option, known.long)?,
                None => short_options(&word[1..], known.short)?,
            };
            let (own, after) = rest.split_at_checked(length)?;
            let doubtful = if parsed.operands.is_empty() {
                &own[1..]
            } else {
                own
            };
            parsed.doubtful.extend(doubtful.iter().map(String::as_str));
            parsed.options.extend(
                names
                    .into_iter()
                    .map(|name| GivenOption { name, words: own }),
            );
            rest = after;
        }
        Some(parsed)
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.options
            .iter()
            .any(|option| names.contains(&option.name))
    }
}

/// The option's name, and how many words it takes up.
fn long_option<'a>(option: &'a str, known: &str) -> Option<(Vec<&'a str>, usize)> {
    let name = option.split('=').next()?;
    let entry = known
        .split_whitespace()
        .find(|entry| entry.trim_end_matches('=') == name)?;
    let takes_next_word = entry.ends_with('=') && !option.contains('=');
    Some((vec![name], if takes_next_word { 2 } else { 1 }))
}

/// The letters in a word such as `-inA3`, and how many words they take up.
fn short_options<'a>(letters: &'a str, known: &str) -> Option<(Vec<&'a str>, usize)> {
    if known.contains('#') && letters.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some((vec!["#"], 1));
    }
    let mut names = Vec::new();
    for (at, letter) in letters.char_indices() {
        if !letter.is_ascii_alphanumeric() {
            return None;
        }
        let (_, after) = known.split_once(letter)?;
        names.push(&letters[at..=at]);
        if after.starts_with(':') {
            return Some((names, if at + 1 == letters.len() { 2 } else { 1 }));
        }
    }
    Some((names, 1))
}
