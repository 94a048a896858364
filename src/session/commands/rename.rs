//! `/rename`.

use crate::base::text;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::title_from;
use crate::session::error::Error;

pub fn checked_title(words: &str) -> Result<String, Error> {
    let title = title_from(words);
    if title.is_empty() {
        return Err(Error::Invalid(
            "Give the session a name, as in /rename Checkout bug.".into(),
        ));
    }
    Ok(title)
}

pub async fn rename(journal: &Journal, words: &str) -> Result<String, Error> {
    let title = checked_title(words)?;
    journal.rename(&title).await?;
    Ok(format!(
        "This session is now called {}.",
        text::plain_markdown(&title)
    ))
}
