//! The parser ends on any input, and sees all that bash would run.

use proptest::prelude::*;

use super::*;

#[test]
fn nesting_up_to_the_limit_fits_the_parsers_stack() {
    for (open, close) in [
        ("$(x ')' ", ")"),
        ("( x ')'; ", " )"),
        ("${a:-'}'", "}"),
        ("if ", "; then x; fi"),
    ] {
        assert!(
            !script(&format!("{}x{}", open.repeat(1990), close.repeat(1990)))
                .parts
                .is_empty()
        );
    }
}

#[cfg(target_os = "linux")]
const PIECES: [&str; 34] = [
    "one", "two", "one ", "two ", " ", " ", ";", " && ", " || ", " | ", "\n", "'", "\"", "\\",
    "\\\n", "$", "$(", "`", "(", ")", "{ ", "; }", "#", ",", "=", "x", "<<<", "<<E\n", "\nE\n",
    "!", "~", "{", "}", "\t",
];

const NESTING: [&str; 31] = [
    "(",
    "((",
    ")",
    "))",
    "$(",
    "$((",
    "${a",
    "${a:-",
    "}",
    "a[",
    "$[",
    "]",
    "<(",
    "@(",
    "')'",
    "\"",
    "'",
    "`",
    "\\",
    " ",
    "\n",
    ";",
    "{ ",
    "case a in a) ",
    " esac",
    "[[ a =~ ",
    "eval ",
    "<<",
    "<<E ",
    "<<'' ",
    "a=",
];

proptest! {
    #![proptest_config(crate::seeded())]
    /// A pattern that the parser cannot finish shows as a test that does not end.
    #[test]
    fn no_repeated_pattern_keeps_the_parser_busy(open in prop::collection::vec(prop::sample::select(&NESTING[..]), 1..5), close in prop::collection::vec(prop::sample::select(&NESTING[..]), 0..3), times in 1..40usize) {
        script(&(open.concat().repeat(times) + &close.concat().repeat(times)));
    }

    /// Bash itself says what it ran. With no PATH every program is "not found", which reports its words.
    #[cfg(target_os = "linux")]
    #[test]
    fn nothing_runs_that_was_not_judged(commands in prop::collection::vec(prop::collection::vec(prop::sample::select(&PIECES[..]), 1..9), 8)) {
        for command in commands.iter().map(|pieces| format!("one {}", pieces.concat())) {
            let script = script(&command);
            if !script.literal {
                continue;
            }
            let report = r#"command_not_found_handle() { printf -v all '%s\37' "$@"; printf '%s\36' "${all//$'\n'/$'\35'}" >&3; }; PATH=/nowhere; exec 3>&1 >/dev/null 2>&1"#;
            let ran = std::process::Command::new("bash").arg("-c").arg(format!("{report}\n{command}")).env("HOME", "/home").output().unwrap().stdout;
            for words in String::from_utf8(ran).unwrap().replace('\u{1d}', "\n").split_terminator('\u{1e}') {
                let words: Vec<_> = words.split_terminator('\u{1f}').map(String::from).collect();
                prop_assert!(script.parts.iter().any(|part| part.words.ends_with(&words)), "{command:?} ran {words:?}, and the policy saw {:?}", script.parts);
            }
        }
    }
}
