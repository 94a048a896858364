//! `cascade-acp run`: one turn through the same session code that an editor uses.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::args::RunOptions;
use super::failure::Failure;
use super::json;
use super::output::tell;
use super::terminal::Terminal;
use crate::base::{disk, text};
use crate::cascade::account::Account;
use crate::conversation::host::Setting;
use crate::conversation::store::{self, SessionId};
use crate::process;
use crate::session::{Error, Input, Part, SessionManager, SessionOptions, Stop};

const MAX_STDIN: u64 = 32 << 20;

pub async fn run(
    account: Arc<Account>,
    options: RunOptions,
    cancel: &CancellationToken,
) -> Result<(), Failure> {
    let terminal = Arc::new(Terminal::new(options.json));
    let manager = SessionManager::new(account);
    let id = options
        .resume
        .as_deref()
        .map_or(Ok(SessionId::mint()), str::parse)
        .ok();
    let result = match id {
        Some(id) => turn(&manager, id, &terminal, &options, cancel).await,
        None => Err(store::Error::Missing.into()),
    };
    manager.close_all().await;
    let stored = id.filter(|id| id.folder(&manager.account.dirs.sessions()).exists());
    if options.json {
        terminal.emit(&json::end(stored, &result));
    }
    if terminal.closed.is_cancelled() {
        return Err(Failure::ClosedPipe);
    }
    if !options.json
        && let Some(id) = stored
    {
        tell(format!("To go on: cascade-acp run --resume {id}"));
    }
    match result? {
        Stop::EndTurn => Ok(()),
        Stop::Cancelled => Err(Error::Cancelled.into()),
        Stop::MaxTokens => Err("The answer was cut off at the model's output limit."
            .to_owned()
            .into()),
        Stop::Refusal | Stop::Stuck => Err(Failure::AlreadyTold(1)),
    }
}

async fn turn(
    manager: &SessionManager,
    id: SessionId,
    terminal: &Arc<Terminal>,
    options: &RunOptions,
    cancel: &CancellationToken,
) -> Result<Stop, Error> {
    let open = async {
        let prompt = prompt(&options.prompt).await?;
        tokio::spawn(process::user_path());
        let cwd = std::env::current_dir().map_err(|error| {
            Error::Failed(format!("The working folder cannot be used: {error}"))
        })?;
        let session_options = SessionOptions {
            cwd,
            ..SessionOptions::default()
        };
        let session = match &options.resume {
            Some(_) => manager.open(id, session_options, terminal.clone()).await?.0,
            None => {
                manager
                    .create(id, session_options, terminal.clone())
                    .await?
            }
        };
        let (mode, effort) = (
            options.mode.map(|mode| mode.to_string()),
            options.effort.map(|effort| effort.to_string()),
        );
        for (setting, value) in [
            (Setting::Mode, &mode),
            (Setting::Model, &options.model),
            (Setting::ThoughtLevel, &effort),
        ] {
            if let Some(value) = value {
                session.options.set(setting, value).await?;
            }
        }
        Ok::<_, Error>((session, prompt))
    };
    let (session, prompt) = cancel
        .run_until_cancelled(open)
        .await
        .ok_or(Error::Cancelled)??;
    let (closed, ends_turn) = (terminal.closed.clone(), cancel.clone());
    tokio::spawn(async move {
        closed.cancelled().await;
        ends_turn.cancel();
    });
    let send = |text: String| session.prompt(Input(vec![Part::Text(text)]), cancel);
    let mut result = send(prompt).await;
    while options.wait && matches!(result, Err(Error::Limited(..))) {
        result = send("/wait".into()).await;
    }
    Ok(result?.stop)
}

async fn prompt(words: &[String]) -> Result<String, Error> {
    if !words.is_empty() && !words.iter().any(|word| word == "-") {
        return Ok(words.join(" "));
    }
    if words.is_empty() && io::stdin().is_terminal() {
        return Err(Error::Invalid(
            "Give a prompt, as in: cascade-acp run \"Why does the build fail?\"".into(),
        ));
    }
    let read = || {
        let mut bytes = Vec::new();
        io::stdin()
            .take(MAX_STDIN + 1)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    let bytes = disk::blocking(read)
        .await
        .map_err(|error| Error::Failed(format!("Stdin cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_STDIN {
        return Err(Error::Invalid("The prompt is larger than 32 MiB.".into()));
    }
    let (before, after) = words.split_at(words.iter().position(|word| word == "-").unwrap_or(0));
    Ok([
        before.join(" "),
        text::decode(&bytes).into_owned(),
        after.get(1..).unwrap_or_default().join(" "),
    ]
    .join("\n\n")
    .trim()
    .to_owned())
}
