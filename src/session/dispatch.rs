//! Where each prompt and slash command of an open session goes.

use std::sync::Arc;

use strum::EnumMessage;
use tokio_util::sync::CancellationToken;

use super::command_list::{self, Command};

use super::commands::{
    account, btw, copies, diff, mcp_sign_in, memory, project, rename, reports, settings, usage,
    wait,
};
use super::error::Error;
use super::input::Input;
use super::recovery;
use super::turn::Turn;
use crate::agent::Stop;
use crate::base::text;
use crate::cascade::chat::{Connection, until_cancelled};
use crate::conversation::transcript::{Entry, Prompt, Remark};
use crate::process::hooks::Hooks;

use super::open_session::{Answered, Session};

impl Session {
    /// Does `work` in a turn of its own, with the session's file in hand.
    pub(super) async fn change_conversation<T>(
        &self,
        cancel: &CancellationToken,
        work: impl AsyncFnOnce(&mut Turn) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut turn = self.begin_turn(cancel).await?;
        // No model would read a message that is sent meanwhile.
        turn.guard.inbox.close();
        let _writing = self.journal.begin(None).await?;
        recovery::recover(turn.journal, turn.workspace, turn.setup).await;
        work(&mut turn).await
    }

    async fn ask_aside(&self, question: &str, cancel: &CancellationToken) -> Result<String, Error> {
        let client = self.account.reload().await.client?;
        let team = client.team().await;
        let (project, _) = self.setup.load(team.clone()).await;
        let hooks = Hooks::new(&project, self.id, self.jobs.clone());
        let connection = Connection {
            account: self.account.clone(),
            client,
            team,
            cancel: cancel.clone(),
        };
        btw::btw(connection, &hooks, self.id, &self.journal, question).await
    }

    pub(super) async fn dispatch(
        &self,
        input: Input,
        cancel: &CancellationToken,
    ) -> Result<Answered, Error> {
        let Some((command, arguments)) = command_list::find(&input) else {
            return self.send(Some(input), cancel).await;
        };
        if !arguments.is_empty() && command.get_message().is_none() {
            return Err(Error::Invalid(format!(
                "/{command} takes no arguments, so nothing was done. To send this as a message, start it with a word."
            )));
        }

        let Self {
            id,
            options,
            account,
            journal,
            setup,
            workspace,
            jobs,
            turns,
            ..
        } = self;
        let (words, call) = (
            arguments.as_str(),
            CommandCall {
                session: self,
                command,
                arguments: &arguments,
                cancel,
            },
        );
        let reply = match command {
            Command::Init | Command::Review => return self.send(Some(input), cancel).await,
            Command::Compact => call.as_turn(async |turn| compact(turn, words).await).await,
            Command::Undo => call.as_turn(async |turn| turn.undo(words).await).await,
            Command::Redo => call.as_turn(async |turn| turn.redo().await).await,
            Command::Diff => {
                call.as_turn(async |_| diff::diff(journal, workspace, setup, words).await)
                    .await
            }
            Command::Fork => {
                call.as_turn(async |_| copies::fork(journal, workspace).await)
                    .await
            }
            Command::Export => call.at_once(copies::export(journal, setup, words)).await,
            Command::Login => {
                let reply = call
                    .at_once(account::login(account, journal, words))
                    .await?;
                journal.record(Entry::Remark(Remark::Reply(reply))).await;
                return self.go_on_after_sign_in(cancel).await;
            }
            Command::Logout => {
                call.at_once(async { account.sign_out().await.map_err(Error::failed) })
                    .await
            }
            Command::Status => {
                call.at_once(account::status(account, journal, options, *id))
                    .await
            }
            Command::Usage => call.at_once(usage::usage(account, journal)).await,
            Command::Btw => call.at_once(self.ask_aside(words, cancel)).await,
            Command::Wait => {
                let turn = self.begin_turn(cancel).await?;
                let stated = *self.last_limit.lock();
                return turn
                    .resume_after(call.at_once(wait::until_reset(account, journal, stated)))
                    .await
                    .map(Answered::from);
            }
            Command::Models => call.at_once(account::models(account, journal, words)).await,
            Command::Model => call.at_once(settings::model(options, words)).await,
            Command::Mode => call.at_once(settings::mode(options, journal, words)).await,
            Command::Context => {
                call.at_once(async { Ok(reports::context(account, journal)) })
                    .await
            }
            Command::Memory => call.at_once(memory::memory(setup, words)).await,
            Command::Rename => call.at_once(rename::rename(journal, words)).await,
            Command::Jobs => call.at_once(reports::jobs(jobs, words)).await,
            Command::Mcp if let Some(request) = mcp_sign_in::Request::parse(words) => {
                call.at_once(mcp_sign_in::run(account, setup, turns, journal, request))
                    .await
            }
            Command::Mcp => {
                call.at_once(project::mcp(account, setup, turns, words))
                    .await
            }
            Command::Trust => call.at_once(project::trust(setup, words)).await,
        };
        journal.record(Entry::Remark(Remark::Reply(reply?))).await;
        Ok(Stop::EndTurn.into())
    }
}

async fn compact(turn: &mut Turn<'_>, focus: &str) -> Result<String, Error> {
    if !turn.compact(focus).await? {
        return Ok("There is nothing to compact yet.".into());
    }
    let tokens = turn.journal.read(|transcript| transcript.tokens);
    Ok(format!(
        "The context now holds about {} tokens.",
        text::rounded(tokens)
    ))
}

/// A slash command as it was sent, and the two ways to run it.
struct CommandCall<'a> {
    session: &'a Session,
    command: Command,
    arguments: &'a str,
    cancel: &'a CancellationToken,
}

impl CommandCall<'_> {
    /// For a command that can answer also during a turn.
    async fn at_once<T>(&self, reply: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.record().await;
        until_cancelled(self.cancel, reply).await?
    }

    /// For a command that changes the conversation, and so waits for a running turn.
    async fn as_turn(
        &self,
        reply: impl AsyncFnOnce(&mut Turn) -> Result<String, Error>,
    ) -> Result<String, Error> {
        self.session
            .change_conversation(self.cancel, async |turn| {
                self.record().await;
                reply(turn).await
            })
            .await
    }

    async fn record(&self) {
        // A sign-in code is never stored.
        let arguments = match self.command {
            Command::Login => "",
            Command::Mcp => mcp_sign_in::without_address(self.arguments),
            _ => self.arguments,
        };
        let typed = Prompt::typed(format!("/{} {arguments}", self.command).trim_end());
        self.session
            .journal
            .record(Entry::Remark(Remark::Command(Arc::new(typed))))
            .await;
    }
}
