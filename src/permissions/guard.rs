//! Shields the agent from the shell parser, which recurses, backtracks, and panics on some input.

use std::time::Duration;

/// Brackets, negations and compound commands in all. The stack holds this many, however they nest.
const MAX_OPENERS: usize = 2000;
const STACK: usize = 128 << 20;
/// Each level of these multiplies the time of a parse that fails.
const MAX_CASES: usize = 6;
const MAX_PARENTHESES: usize = 8;
const MAX_PARAMETERS: usize = 3;
const MAX_DEPTH: usize = 32;
/// For what gets past the limits, as a quoted bracket can.
const MAX_TIME: Duration = Duration::from_secs(5);

pub fn is_tame(source: &str) -> bool {
    let count = |keywords: &[&str]| {
        source
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| keywords.contains(word))
            .count()
    };
    let openers = source.matches(['(', '{', '[', '!']).count()
        + count(&["if", "while", "until", "for", "case", "coproc"]);
    openers <= MAX_OPENERS
        && count(&["case"]).min(count(&["in"])) <= MAX_CASES
        && is_shallow(source.as_bytes())
}

fn is_shallow(source: &[u8]) -> bool {
    let mut open = Vec::new();
    source.iter().enumerate().all(|(at, byte)| {
        match byte {
            b'{' if source[..at].ends_with(b"$") => open.push(b'$'),
            b'(' | b'{' => open.push(*byte),
            b')' | b'}' => open.truncate(open.len().saturating_sub(1)),
            _ => return true,
        }
        let depth = |kind: u8| open.iter().filter(|opener| **opener == kind).count();
        open.len() <= MAX_DEPTH && depth(b'(') <= MAX_PARENTHESES && depth(b'$') <= MAX_PARAMETERS
    })
}

/// Runs `parse` on a deep stack. `None` if it panics or does not end.
pub fn contained<T: Send + 'static>(parse: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, parsed) = std::sync::mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || drop(sender.send(parse())))
        .ok()?;
    parsed.recv_timeout(MAX_TIME).ok()
}
