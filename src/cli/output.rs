//! Lines for stdout and stderr, with no token and no escape in them.

use std::io::{self, Write};

use crate::base::{secrets, text};

/// Text from a server or a model, made safe for a terminal.
pub fn safe(text: &str) -> String {
    text::plain(&secrets::scrub(text))
}

/// A result, on stdout.
pub fn print(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", safe(text.as_ref()))
}

/// Progress or a problem, on stderr. A closed stderr stops nothing.
pub fn tell(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", safe(text.as_ref()));
}
