//! From a prompt to the agent's loop: reading the account and the workspace afresh, and what the model is told first.

use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::commands::tasks::Task;
use super::error::Error;
use super::expansion::{StartedSkill, expand_command};
use super::input::{self, Input};
use super::mcp_servers;
use super::options::Options;
use super::project_setup::ProjectSetup;
use super::recovery;
use super::turn_slot::TurnGuard;
use crate::agent::{Agent, Message, Role, Stop, TurnContext};

use crate::cascade::ErrorKind;
use crate::cascade::account::Account;
use crate::cascade::chat::{Chat, Connection};
use crate::conversation::choices::Mode;
use crate::conversation::host::Event;
use crate::conversation::journal::Journal;
use crate::conversation::store::SessionId;
use crate::conversation::transcript::Entry;
use crate::process::Jobs;
use crate::process::hooks::{HookEvent, Hooks};
use crate::settings::instructions::Instruction;
use crate::settings::team::Origin;
use crate::tools::ToolEnv;
use crate::workspace::Workspace;

pub struct Turn<'a> {
    pub guard: TurnGuard<'a>,
    pub cancel: &'a CancellationToken,
    pub session: SessionId,
    pub account: &'a Arc<Account>,
    pub journal: &'a Arc<Journal>,
    pub setup: &'a ProjectSetup,
    pub options: &'a Options,
    pub workspace: &'a Arc<Workspace>,
    pub jobs: &'a Arc<Jobs>,
    /// What the editor adds to the system prompt.
    pub editor_prompt: Option<&'a str>,
}

impl Turn<'_> {
    /// `task` is the prompt that a built-in command stands for.
    #[tracing::instrument(name = "turn", skip_all, fields(session = %self.session))]
    pub async fn run(mut self, input: Input, task: Option<Task>) -> Result<Stop, Error> {
        let result = self.converse(Some((input, task))).await;
        self.end(result).await
    }

    /// Goes on with the turn that a failure stopped, once `wait` is over.
    #[tracing::instrument(name = "turn", skip_all, fields(session = %self.session))]
    pub async fn resume_after(
        mut self,
        wait: impl Future<Output = Result<(), Error>>,
    ) -> Result<Stop, Error> {
        let result = match wait.await {
            Ok(()) => self.converse(None).await,
            Err(error) => Err(error),
        };
        self.end(result).await
    }

    async fn end(self, result: Result<Stop, Error>) -> Result<Stop, Error> {
        self.keep_unread_messages().await;
        self.cancel
            .run_until_cancelled(self.workspace.turn_ends())
            .await;
        self.journal.host.show(Event::Settled).await;
        // A failure is the answer to the turn's own prompt alone.
        match &result {
            _ if self.cancel.is_cancelled() => {
                self.guard.stop.send_replace(Stop::Cancelled);
            }
            Ok(stop) => {
                self.guard.stop.send_replace(*stop);
            }
            Err(_) => {}
        }
        result
    }

    /// `false` if there was nothing to replace.
    pub async fn compact(&mut self, focus: &str) -> Result<bool, Error> {
        let (mut agent, _) = self.make_agent().await?;
        Ok(agent.compact(focus).await?)
    }

    async fn converse(&mut self, prompt: Option<(Input, Option<Task>)>) -> Result<Stop, Error> {
        if self.journal.read(|transcript| transcript.items.is_empty()) {
            self.setup.overview.prefetch();
        }
        let (mut agent, problems) = self.make_agent().await?;
        let result = match prompt {
            Some((input, task)) => self.answer(&mut agent, input, task, problems).await,
            None => self.resume(&mut agent, problems).await,
        };
        self.guard.memory.encoder = agent.chat.end_turn();
        result
    }

    async fn answer(
        &mut self,
        agent: &mut Agent,
        input: Input,
        task: Option<Task>,
        problems: Vec<String>,
    ) -> Result<Stop, Error> {
        let mut message = input.into_message().await;
        let instructions = agent.turn.env.instructions.clone();
        let skill = expand_command(&mut message, &instructions, task)?;
        if message.prompt.text().trim().is_empty() && message.prompt.images.is_empty() {
            return Err(Error::Invalid("The message is empty.".into()));
        }

        let is_first_turn = self.guard.memory.session_start.is_none();
        if is_first_turn {
            let is_new = self
                .journal
                .read(|transcript| transcript.history().next().is_none());
            let input = || json!({ "source": if is_new { "startup" } else { "resume" } });
            let output = agent
                .turn
                .fire_hooks(self.journal, HookEvent::SessionStart, None, input)
                .await?;
            self.guard.memory.session_start = Some(output.context);
        }
        let Some(hook_context) = agent.admit(&message).await? else {
            return Ok(Stop::Refusal);
        };

        let is_skill = input::slash(&message.prompt.typed)
            .is_some_and(|(name, _)| agent.turn.env.instructions.skills.contains_key(&name));
        if !is_skill {
            mcp_servers::expand_prompt(&mut message, self.setup, self.cancel).await?;
        }
        agent.add_linked_images(&mut message).await;
        let title = message.prompt.title();
        let is_untitled = self
            .journal
            .header()
            .is_some_and(|header| header.title.is_empty());
        let _writing = self.journal.begin(Some(&title)).await?;
        recovery::recover(self.journal, self.workspace, self.setup).await;
        self.workspace.turn_starts();
        let is_first_prompt = self.journal.read(|transcript| transcript.items.is_empty());
        self.journal
            .record(Entry::Prompt(message.prompt.clone()))
            .await;
        self.journal.saved().await;
        if is_untitled {
            self.journal.host.show(Event::Title(&title)).await;
        }
        self.journal.tell_user_once(problems).await;

        agent.brief(self.own_instructions()).await;
        if is_first_prompt
            && let Some(note) = self
                .setup
                .overview
                .note(&agent.turn.env.project, self.journal.mode())
                .await
        {
            self.journal.tell_model(note).await;
        }
        agent.deliver(&message, hook_context).await;
        if let Some(task) = task {
            task.bring_material(&agent.turn, self.journal).await;
        }
        self.workspace.checkpoints.forget_store_problem();
        if is_first_turn {
            agent.sandbox_questions().review_after_kill().await;
        }
        if self.journal.mode() == Mode::Auto {
            agent.sandbox_questions().prefetch();
        }

        if let Some(StartedSkill { name, skill, steps }) = skill {
            agent.start_skill(&name, skill, &steps).await;
        }
        self.work(agent).await
    }

    async fn resume(&self, agent: &mut Agent, problems: Vec<String>) -> Result<Stop, Error> {
        let _writing = self.journal.begin(None).await?;
        // Another window may have gone on meanwhile.
        if !self.journal.read(|transcript| transcript.awaits_answer()) {
            return Ok(Stop::EndTurn);
        }
        recovery::recover(self.journal, self.workspace, self.setup).await;
        self.workspace.turn_starts();
        self.journal.tell_user_once(problems).await;
        agent.brief(self.own_instructions()).await;
        agent.resume_skills().await;
        self.work(agent).await
    }

    async fn work(&self, agent: &mut Agent) -> Result<Stop, Error> {
        let stop = agent.run().await;
        self.journal
            .tell_user_once(crate::process::profile_problem().into_iter().collect())
            .await;
        agent.sandbox_questions().review_between_calls().await;
        agent.watcher().turn_ends().await;
        self.journal.saved().await;
        self.workspace.remove_turn_log().await;
        stop.map_err(Error::of_round)
    }

    /// An agent for the account and the workspace as they are now, and what is wrong with them. A cancel only cuts
    /// its waits short, so that the prompt is still recorded.
    async fn make_agent(&mut self) -> Result<(Agent, Vec<String>), Error> {
        let (connection, mut problems) = self.connect().await?;
        let (project, instructions) = self.setup.load(connection.team.clone()).await;
        *self.setup.last_used.lock() = Some(project.clone());
        self.setup.sync_servers(&project, &project.team);
        self.cancel
            .run_until_cancelled(mcp_servers::wait_for(
                &self.setup.servers,
                &*self.journal.host,
            ))
            .await;
        self.options.show_commands_if_changed(&instructions).await;

        let hooks = Hooks::new(&project, self.session, self.jobs.clone());
        problems.extend(
            [
                project.problems(),
                instructions.problems.clone(),
                hooks.problems.clone(),
            ]
            .concat(),
        );
        problems.extend(super::command_list::shadowed(&instructions));
        problems.extend(self.setup.trust_notice(&project, &instructions));
        problems.extend(
            self.setup
                .servers
                .all()
                .iter()
                .filter_map(|server| server.problem()),
        );

        let env = ToolEnv {
            project,
            instructions: Arc::new(instructions),
            workspace: self.workspace.clone(),
            jobs: self.jobs.clone(),
            mcp_tools: self.setup.servers.mcp_tools().into(),
            servers_with_resources: self.setup.servers.with_resources().into(),
        };
        let turn = TurnContext {
            env,
            hooks,
            cancel: self.cancel.clone(),
            asking: Default::default(),
            told_of_secrets: Default::default(),
        };
        let encoder = std::mem::take(&mut self.guard.memory.encoder);
        let chat = Chat::new(connection, self.session.0, self.journal.clone(), encoder);
        let role = Role::Main(self.guard.inbox.clone());
        let mut agent = Agent::new(Arc::new(turn), self.journal.clone(), chat, role);
        agent.context_watch = self.guard.memory.context_watch.clone();
        Ok((agent, problems))
    }

    async fn connect(&self) -> Result<(Connection, Vec<String>), Error> {
        let state = self.account.reload().await;
        let mut problems = state.problems;
        if state.client.is_err() {
            self.journal
                .tell_user_once(std::mem::take(&mut problems))
                .await;
        }
        let client = state.client?;
        client.prefetch();

        let team = self
            .cancel
            .run_until_cancelled(client.team())
            .await
            .unwrap_or_else(|| client.catalog().team());
        // If the key itself is refused, that error is the one to tell.
        let mut is_key_refused = false;
        if team.origin == Origin::Unknown
            && let Some(Err(error)) = self.cancel.run_until_cancelled(client.jwt()).await
        {
            is_key_refused = error.kind == ErrorKind::Credentials;
        }
        if !is_key_refused {
            problems.extend(team.summary());
        }
        Ok((
            Connection {
                account: self.account.clone(),
                client,
                team,
                cancel: self.cancel.clone(),
            },
            problems,
        ))
    }

    /// What holds for this session alone.
    fn own_instructions(&self) -> Vec<Instruction> {
        let mut own = self.setup.servers.instructions();
        if let Some(text) = self.editor_prompt {
            own.push(Instruction::new("client", text.to_owned()));
        }

        let cwd = &self.setup.roots.cwd;
        let has_moved = self
            .journal
            .header()
            .is_none_or(|header| header.cwd != *cwd)
            || self
                .journal
                .read(|transcript| transcript.told().contains_key("folder"));
        if has_moved {
            own.push(Instruction::new(
                "folder",
                format!("The working folder is now {}.", cwd.display()),
            ));
        }

        if let Some(said) = &self.guard.memory.session_start
            && !said.is_empty()
        {
            own.push(Instruction::new(
                "hook",
                format!("From the user's hook: {}", said.join("\n")),
            ));
        }
        own
    }

    /// A message that the turn did not get to is kept for the next, unless a hook should have seen it first.
    async fn keep_unread_messages(&self) {
        for Message { prompt, .. } in self.guard.inbox.close() {
            let project = self.setup.last_used.lock().clone();
            let hooks =
                project.map(|project| Hooks::new(&project, self.session, self.jobs.clone()));
            if hooks.is_some_and(|hooks| hooks.exist_for(HookEvent::UserPromptSubmit, None)) {
                self.journal
                    .tell_user(format!(
                        "The turn ended before this was sent: {}",
                        prompt.typed
                    ))
                    .await;
            } else {
                self.journal.record(Entry::Steer(prompt)).await;
            }
        }
    }
}
