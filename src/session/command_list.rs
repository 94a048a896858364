//! The slash commands: what they are called, and where each one goes.

use std::sync::Arc;

use strum::{EnumMessage, VariantArray};
use tokio_util::sync::CancellationToken;

use super::{Error, Input, Part, Session, Stop, Turns, until_cancelled};
use crate::conversation::host::{CommandInfo, Setting};
use crate::conversation::transcript::{Entry, Prompt, Remark};
use crate::settings::instructions::Instructions;

const INIT: &str = "Look through this project, and write an AGENTS.md at its root for coding agents that come after \
    you. If there is one, improve it and keep what is right. Include only what an agent could not quickly find: the \
    commands that build, test (also a single test) and lint, the layout in a few lines, conventions that differ \
    from the usual, and traps. Check each command against the project's own files. Stay under 60 lines.";
const REVIEW: &str = "Review the working changes: start with `git status` and `git diff HEAD`, and read new files. \
    If there are none, review the last commit. Read enough of the code around each change to judge it. Report bugs, \
    security faults, broken callers and missing tests, the gravest first, each with path:line and the case in which \
    it goes wrong. Leave out matters of taste, and say so if you find nothing. Change no file.";

/// In Markdown.
type Reply = Result<String, Error>;

/// The doc comment of each is its description in the editor.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    /// Sign in to your Devin account
    #[strum(message = "code or address, if the browser is on another machine")]
    Login,
    /// Remove the saved sign-in
    Logout,
    /// Show the account, plan, model and mode
    Status,
    /// Show the plan's quota and this session's cost
    Usage,
    /// List the account's models
    Models,
    /// Change the model
    #[strum(message = "name [effort]")]
    Model,
    /// Change what runs unasked
    #[strum(message = "normal, accept-edits, auto, plan or bypass")]
    Mode,
    /// Summarise the conversation to free the context window
    #[strum(message = "what to keep in focus")]
    Compact,
    /// Show what fills the context window
    Context,
    /// Take back the last turn and its edits
    Undo,
    /// Copy this session to a new one
    Fork,
    /// Write this session as Markdown
    #[strum(message = "path")]
    Export,
    /// List background jobs
    #[strum(message = "stop ID")]
    Jobs,
    /// Show the MCP servers
    #[strum(message = "restart NAME")]
    Mcp,
    /// Turn on this repository's allow rules, hooks and MCP servers
    #[strum(message = "show or revoke")]
    Trust,
    /// Draft an AGENTS.md for this project
    #[strum(message = "what to cover")]
    Init,
    /// Review the working changes
    #[strum(message = "what to look at")]
    Review,
}

/// The built-in command that `input` calls, and its arguments.
pub fn find(input: &Input) -> Option<(Command, String)> {
    // The address that a sign-in lands on holds a code, which must not reach a model.
    if let [Part::Text(text)] = &input.0[..]
        && text.trim().starts_with("http://127.0.0.1:")
        && text.contains("/callback?")
        && ["code=", "state="].iter().all(|field| text.contains(field))
        && !text.trim().contains(char::is_whitespace)
    {
        return Some((Command::Login, text.trim().to_owned()));
    }
    let (name, rest) = input.slash()?;
    Some((name.parse().ok()?, rest.to_owned()))
}

pub fn list(instructions: &Instructions) -> Vec<CommandInfo> {
    let built_in = Command::VARIANTS.iter().map(|command| CommandInfo {
        name: command.to_string(),
        description: command.get_documentation().unwrap_or_default().to_owned(),
        hint: command.get_message().map(str::to_owned),
    });
    // The user's own /init or /review is the one that they mean.
    let is_replaced =
        |name: &str| ["init", "review"].contains(&name) && instructions.skills.contains_key(name);
    let skills = instructions
        .skills
        .iter()
        .filter(|(name, _)| name.parse::<Command>().is_err() || is_replaced(name));
    let skills = skills.map(|(name, skill)| CommandInfo {
        name: name.clone(),
        description: skill.description.clone(),
        hint: skill.hint.clone(),
    });
    built_in
        .filter(|command| !is_replaced(&command.name))
        .chain(skills)
        .collect()
}

impl Session {
    pub(super) async fn dispatch(
        &self,
        input: Input,
        cancel: &CancellationToken,
    ) -> Result<Stop, Error> {
        let Some((command, arguments)) = find(&input) else {
            return self.run_turn(input, None, cancel).await;
        };
        let arguments = arguments.as_str();
        if !arguments.is_empty() && command.get_message().is_none() {
            return Err(Error::Invalid(format!(
                "/{command} takes no arguments, so nothing was done. To send this as a message, start it with a word."
            )));
        }
        // A sign-in code is never stored.
        let typed = Prompt::typed(
            format!(
                "/{command} {}",
                if command == Command::Login {
                    ""
                } else {
                    arguments
                }
            )
            .trim_end(),
        );
        let typed = Entry::Remark(Remark::Command(Arc::new(typed)));
        let reply = match command {
            Command::Init => return self.run_turn(input, Some(INIT), cancel).await,
            Command::Review => return self.run_turn(input, Some(REVIEW), cancel).await,
            Command::Compact => {
                self.as_turn(typed, cancel, async |turns| {
                    self.compact(turns, arguments, cancel).await
                })
                .await
            }
            Command::Undo => {
                self.as_turn(typed, cancel, async |_| self.undo(cancel).await)
                    .await
            }
            Command::Fork => self.as_turn(typed, cancel, async |_| self.fork()).await,
            Command::Login => self.at_once(typed, cancel, self.login(arguments)).await,
            Command::Logout => {
                self.at_once(typed, cancel, async {
                    self.account.sign_out().map_err(Error::Failed)
                })
                .await
            }
            Command::Status => self.at_once(typed, cancel, self.status()).await,
            Command::Usage => self.at_once(typed, cancel, self.usage()).await,
            Command::Models => self.at_once(typed, cancel, self.models()).await,
            Command::Model => self.at_once(typed, cancel, self.model(arguments)).await,
            Command::Mode => self.at_once(typed, cancel, self.mode(arguments)).await,
            Command::Context => {
                self.at_once(typed, cancel, async { Ok(self.context()) })
                    .await
            }
            Command::Export => {
                self.at_once(typed, cancel, async { self.export(arguments) })
                    .await
            }
            Command::Jobs => self.at_once(typed, cancel, self.jobs(arguments)).await,
            Command::Mcp => self.at_once(typed, cancel, self.mcp(arguments)).await,
            Command::Trust => self.at_once(typed, cancel, self.trust(arguments)).await,
        };
        self.reply(reply?).await;
        Ok(Stop::EndTurn)
    }

    /// For a command that can answer also during a turn.
    async fn at_once(
        &self,
        typed: Entry,
        cancel: &CancellationToken,
        answer: impl Future<Output = Reply>,
    ) -> Reply {
        self.journal.record(typed).await;
        until_cancelled(cancel, answer).await?
    }

    /// For a command that changes the conversation, and so waits for a running turn.
    async fn as_turn(
        &self,
        typed: Entry,
        cancel: &CancellationToken,
        answer: impl AsyncFnOnce(&mut Turns) -> Reply,
    ) -> Reply {
        let mut turns = until_cancelled(cancel, self.turn.lock()).await?;
        let _writing = self.journal.begin(None).await?;
        self.journal.record(typed).await;
        answer(&mut turns).await
    }

    async fn mode(&self, name: &str) -> Result<String, Error> {
        if !name.is_empty() {
            self.set(Setting::Mode, name).await?;
        }
        Ok(format!(
            "Mode: {}. {}.",
            self.journal.mode(),
            self.journal.mode().about()
        ))
    }

    async fn compact(
        &self,
        turns: &mut Turns,
        focus: &str,
        cancel: &CancellationToken,
    ) -> Result<String, Error> {
        let (mut agent, _) = self
            .agent(&mut turns.encoder, &mut turns.surveyed, cancel)
            .await?;
        let target = agent.target_with_retries().await?;
        if !agent.compact(&target, focus).await? {
            return Ok("There is nothing to compact yet.".into());
        }
        Ok(format!(
            "The context now holds about {} tokens.",
            crate::base::text::rounded(self.journal.read(|transcript| transcript.tokens))
        ))
    }

    pub(super) async fn reply(&self, markdown: String) {
        self.journal
            .record(Entry::Remark(Remark::Reply(markdown)))
            .await;
    }
}
