//! Bounds the work of the shell parser, which recurses, backtracks without a memo, and panics on some input.
//!
//! Only its tokenizer takes time in step with the text. Its two grammars, for commands and for the inside of a word,
//! read whatever is nested again for each alternative that they try. So the worst case is estimated from the tokens
//! first, and text that would cost too much never reaches a grammar.

use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast};

/// Brackets, negations and compound commands in all. The stack holds this many, however they nest.
const MAX_OPENERS: usize = 2000;
const STACK: usize = 128 << 20;
const MAX_CASES: u32 = 6;
const MAX_PARENTHESES: u32 = 8;
/// A step is one reading of one byte or token. Each command gets this many, and some more for each of its bytes.
const BASE_STEPS: usize = 1 << 19;
const STEPS_PER_BYTE: usize = 16;
/// How often the word grammar may read what stands inside `${`, and inside `(` or `[`.
const PARAMETER_READINGS: usize = 24;
const BRACKET_READINGS: usize = 3;

/// The steps left for one command and all the scripts nested in it.
pub struct Budget(usize);

impl Budget {
    pub fn for_command(command: &str) -> Self {
        Self(BASE_STEPS + STEPS_PER_BYTE * command.len())
    }

    /// `None` if `source` is not valid or would cost too much.
    pub fn parse_program(&mut self, source: &str) -> Option<ast::Program> {
        // The tokenizer never returns if the text ends on the line of a here-document with an empty tag, as `cat <<''`
        // does. Two more line ends prevent that, and change nothing unless a backslash would escape the first.
        if source.ends_with('\\') || count_openers(source) > MAX_OPENERS {
            return None;
        }
        let source = &format!("{source}\n\n");
        self.spend(source.len())?;
        let options = ParserOptions::default();
        let tokens =
            brush_parser::uncached_tokenize_str(source, &options.tokenizer_options()).ok()?;
        self.spend(program_cost(&tokens)?)?;
        brush_parser::parse_tokens(&tokens, &options).ok()
    }

    /// `None` if `word` is not valid or would cost too much.
    pub fn parse_word(&mut self, word: &str) -> Option<Vec<WordPieceWithSource>> {
        self.spend(word_cost(word)?)?;
        word::parse(word, &ParserOptions::default()).ok()
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps)?;
        Some(())
    }
}

/// Runs `parse` on a deep stack, and waits for it. `None` if it panics.
pub fn on_deep_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        thread.spawn_scoped(scope, parse).ok()?.join().ok()
    })
}

fn count_openers(source: &str) -> usize {
    let keywords = source
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| ["if", "while", "until", "for", "case", "coproc"].contains(word));
    source.matches(['(', '{', '[', '!']).count() + keywords.count()
}

/// Each open parenthesis and each `case` doubles the readings of what follows. `None` if there are too many.
fn program_cost(tokens: &[Token]) -> Option<usize> {
    let has_in = tokens.iter().any(|token| token.to_str() == "in");
    let (mut parentheses, mut cases, mut cost) = (0u32, 0, 0usize);
    for (at, token) in tokens.iter().enumerate() {
        let mut steps = 1;
        match token.to_str() {
            _ if is_here_document(tokens, at) => {}
            "(" => parentheses += 1,
            // After a `case`, this may end a pattern and close nothing.
            ")" if cases == 0 => parentheses = parentheses.saturating_sub(1),
            "case" if has_in => cases += 1,
            // The grammar looks into each word, to see whether it is an assignment.
            word => steps = word_cost(word)?,
        }
        if parentheses > MAX_PARENTHESES || cases > MAX_CASES {
            return None;
        }
        cost = cost.checked_add(steps.checked_mul(1 << (parentheses + cases))?)?;
    }
    Some(cost)
}

/// Whether the token `at` is the text of a here-document, which no grammar looks into.
fn is_here_document(tokens: &[Token], at: usize) -> bool {
    matches!(&tokens[..at], [.., Token::Operator(operator, _), Token::Word(..)] if operator == "<<" || operator == "<<-")
        && matches!(tokens[at], Token::Word(..))
}

/// Each open bracket multiplies the readings of what follows. `None` if that overflows.
///
/// When an expansion fails to parse, the grammar reads its text again as plain, and the quotes in it then pair up
/// differently. So every opener counts, quoted or not, and a closer counts only where no reading could quote it.
fn word_cost(word: &str) -> Option<usize> {
    let bytes = word.as_bytes();
    let mut at = first_expansion(bytes);
    let (mut cost, mut readings) = (at, 1usize);
    // The closers that would count, each with the readings outside its bracket.
    let mut open: Vec<(u8, usize)> = Vec::new();
    while let Some(&byte) = bytes.get(at) {
        let mut length = 1;
        let opened = match byte {
            b'{' if bytes[..at].ends_with(b"$") => Some((b'}', PARAMETER_READINGS)),
            b'(' => Some((b')', BRACKET_READINGS)),
            b'[' => Some((b']', BRACKET_READINGS)),
            _ => None,
        };
        if let Some((closer, factor)) = opened {
            open.push((closer, readings));
            readings = readings.checked_mul(factor)?;
        } else if let Some((_, outside)) = open.pop_if(|(closer, _)| *closer == byte) {
            readings = outside;
        } else if b"'\"`\\".contains(&byte) {
            match plain_quote_length(&bytes[at..]) {
                Some(quoted) => length = quoted,
                None => open.clear(),
            }
        }
        cost = cost.checked_add(readings.checked_mul(length)?)?;
        at += length;
    }
    Some(cost)
}

/// Where the first expansion or array index may start. Up to there a word has only one reading.
fn first_expansion(word: &[u8]) -> usize {
    let (mut quote, mut at) = (None, 0);
    while at < word.len() {
        match (quote, &word[at..]) {
            (Some(open), [byte, ..]) if *byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, [b'\\', ..]) => at += 1,
            (None, [byte @ (b'\'' | b'"'), ..]) => quote = Some(*byte),
            (None, [b'[', ..]) | (_, [b'`', ..] | [b'$', b'(' | b'{' | b'[' | b'\'', ..]) => {
                return at;
            }
            _ => {}
        }
        at += 1;
    }
    word.len()
}

/// The length of the quoted string or escape that starts `text`, if it holds no bracket and no other quoting.
fn plain_quote_length(text: &[u8]) -> Option<usize> {
    let is_special = |byte: &u8| b"()[]{}'\"`\\".contains(byte);
    if text[0] == b'\\' {
        return if is_special(text.get(1)?) {
            None
        } else {
            Some(2)
        };
    }
    let end = 1 + text[1..].iter().position(is_special)?;
    if text[end] == text[0] {
        Some(end + 1)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parses(command: &str) -> bool {
        on_deep_stack(|| {
            Budget::for_command(command)
                .parse_program(command)
                .is_some()
        })
        .unwrap()
    }

    #[test]
    fn what_would_overwhelm_the_parser_is_not_parsed() {
        let nested = |open: &str, close: &str| format!("{}x{}", open.repeat(30), close.repeat(30));
        for command in [
            "$(echo ')' ".repeat(8000),
            "( ".repeat(24),
            "$(cat <<'' ".to_owned(),
            "(( ')' ')' ".repeat(26),
            "(( \\) \")\" # )\n".repeat(26),
            "cat <(x ')' ".repeat(40),
            format!("[[ a =~ {}", "( ')' ".repeat(40)),
            format!("[[ {}a ]]", "! ".repeat(8000)),
            nested("case a in a) ", " esac"),
            nested("${a['}'", "]}"),
            nested("$(( '))' + ", "))"),
            nested("a[']'", ""),
        ] {
            assert!(!parses(&command), "{command}");
        }
    }

    #[test]
    fn everyday_quoting_and_nesting_are_parsed() {
        for command in [
            format!("grep '{}' a", "\\(${a\\)".repeat(40)),
            format!("echo \"{}\"", "${a:-\"$b\"} $(c 'd') ".repeat(40)),
            format!("cat <<'E'\n{}E", "f(')', \"${a\")\n".repeat(200)),
            format!(
                "git commit -m \"$(cat <<'E'\n{}E\n)\"",
                "Fix a (b) and `c`\n".repeat(200)
            ),
            "echo ${a:-${b:-${c}}} $(a $(b $(c)))".to_owned(),
        ] {
            assert!(parses(&command), "{command}");
        }
    }
}
