//! `/model` and `/mode`.

use crate::base::text;
use crate::conversation::choices::Effort;
use crate::conversation::host::Setting;
use crate::conversation::journal::Journal;
use crate::session::error::Error;
use crate::session::options::Options;

pub async fn model(options: &Options, arguments: &str) -> Result<String, Error> {
    if !arguments.is_empty() {
        let (name, effort) = match arguments.rsplit_once(' ') {
            Some((name, last)) if last.parse::<Effort>().is_ok() => (name, Some(last)),
            _ => (arguments, None),
        };
        options.set_model(Some(name), effort).await?;
        options.remember_model().await;
    }
    Ok(text::escape_markdown(&options.describe_model()))
}

pub async fn mode(options: &Options, journal: &Journal, name: &str) -> Result<String, Error> {
    if !name.is_empty() {
        options.set(Setting::Mode, name).await?;
    }
    let mode = journal.mode();
    Ok(format!("Mode: {mode}. {}.", mode.about()))
}
