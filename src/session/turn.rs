//! From a prompt to the agent's loop: reading the workspace afresh, hooks, and what the model must be told first.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Error, Input, Session, Stop, Surveyed, Turns, commands, input, until_cancelled};
use crate::agent::{Agent, Role};
use crate::base::text;
use crate::cascade::{Encoder, ErrorKind};
use crate::conversation::host::Event;
use crate::conversation::transcript::{Entry, Prompt, Remark};
use crate::process::hooks::{HookEvent, Hooks};
use crate::settings::instructions::Instruction;
use crate::settings::team::Origin;
use crate::tools::TurnContext;

const MAX_TITLE: usize = 80;
const MAX_ATTACHED_FILES: usize = 8;
/// A turn spends quota, so the figures are fetched after it, at most this often.
const QUOTA_AGE: Duration = Duration::from_millis(250);

impl Session {
    /// `task` is the prompt that a built-in command stands for.
    pub(super) async fn run_turn(
        &self,
        input: Input,
        task: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<Stop, Error> {
        let mut turns = until_cancelled(cancel, self.turn.lock()).await?;
        self.inbox.open();
        self.workspace.turn_starts();
        let result = self.converse(&mut turns, input, task, cancel).await;
        // Kept for the next turn, unless a hook should have seen it first.
        let is_guarded = turns.surveyed.project.as_ref().is_some_and(|project| {
            Hooks::new(project, self.id, self.jobs.clone())
                .exist_for(HookEvent::UserPromptSubmit, None)
        });
        for unread in self.inbox.close() {
            let unsent = Remark::Notice(format!(
                "The turn ended before this was sent: {}",
                unread.typed
            ));
            self.journal
                .record(if is_guarded {
                    Entry::Remark(unsent)
                } else {
                    Entry::Steer(Arc::new(unread))
                })
                .await;
        }
        cancel.run_until_cancelled(self.workspace.turn_ends()).await;
        self.journal.host.show(Event::Settled).await;
        result
    }

    async fn converse(
        &self,
        turns: &mut Turns,
        input: Input,
        task: Option<&str>,
        cancel: &CancellationToken,
    ) -> Result<Stop, Error> {
        let Turns {
            encoder,
            surveyed,
            session_start,
        } = turns;
        let (mut agent, mut problems) = self.agent(encoder, surveyed, cancel).await?;
        let turn = agent.turn.clone();
        let linked = input.linked_files();
        let (mut prompt, left_out) = input.into_prompt().await;
        let expansion = input::slash(&prompt.typed).and_then(|(name, rest)| {
            match turn.instructions.skills.get(&name) {
                Some(skill) => Some(skill.expand(&name, rest)),
                None => Some(format!("{}\n\n{rest}", task?)),
            }
        });
        if let Some(expansion) = expansion {
            prompt.expanded = Some(expansion + &prompt.text()[prompt.typed.len()..]);
        }
        if prompt.text().trim().is_empty() && prompt.images.is_empty() {
            return Err(Error::Invalid("The message is empty.".into()));
        }

        if session_start.is_none() {
            *session_start = Some(
                agent
                    .hook(HookEvent::SessionStart, None, || json!({}))
                    .await?
                    .context,
            );
        }
        let Some(context) = agent.admit(&prompt).await? else {
            return Ok(Stop::Refusal);
        };

        let title = title_of(&prompt);
        let is_untitled = self
            .journal
            .header()
            .is_some_and(|header| header.title.is_empty());
        let _writing = self.journal.begin(Some(&title)).await?;
        let mentioned = turn.instructions.mentioned(&prompt.typed);
        self.journal.record(Entry::Prompt(Arc::new(prompt))).await;
        if is_untitled {
            self.journal.host.show(Event::Title(&title)).await;
        }
        problems.extend(
            self.servers
                .all()
                .iter()
                .filter_map(|server| server.problem()),
        );
        self.journal.tell_user_once(problems).await;
        for problem in left_out {
            self.journal.tell_user(problem).await;
        }
        let from_hooks = session_start
            .iter()
            .filter(|texts| !texts.is_empty())
            .map(|texts| {
                Instruction::new(
                    "hook",
                    format!("From the user's hook: {}", texts.join("\n")),
                )
            });
        agent
            .prepare(self.own_guidance().into_iter().chain(from_hooks).collect())
            .await;
        agent.tell(mentioned).await;
        agent.pass_on(context).await;
        agent
            .attach(&linked[..linked.len().min(MAX_ATTACHED_FILES)])
            .await;
        let stop = agent.run().await;
        drop(agent.client.plan(QUOTA_AGE));
        Ok(stop?)
    }

    /// An agent for the account and the workspace as they are now, and what is wrong with them.
    pub(super) async fn agent<'a>(
        &'a self,
        encoder: &'a mut Encoder,
        surveyed: &mut Surveyed,
        cancel: &'a CancellationToken,
    ) -> Result<(Agent<'a>, Vec<String>), Error> {
        encoder.start_prompt();
        let state = self.account.reload();
        let mut problems = state.problems;
        if state.client.is_err() {
            self.journal
                .tell_user_once(std::mem::take(&mut problems))
                .await;
        }
        let client = state.client?;
        client.prefetch();
        // After a cancel here or below, the turn goes on as far as recording the prompt.
        let team = cancel
            .run_until_cancelled(client.team())
            .await
            .unwrap_or_else(|| client.catalog().team());
        // If the key itself is refused, that error is the one to tell.
        let is_key_refused = team.origin == Origin::Unknown
            && matches!(cancel.run_until_cancelled(client.jwt()).await, Some(Err(error)) if error.kind == ErrorKind::Credentials);
        if !is_key_refused {
            problems.extend(team.summary());
        }
        let (project, instructions) = self.survey(team).await;
        self.sync_servers(&project, &project.team);

        cancel.run_until_cancelled(self.servers.settle()).await;
        let commands = commands::list(&instructions);
        if commands != surveyed.commands {
            self.journal.host.show(Event::Commands(&commands)).await;
            surveyed.commands = commands;
        }
        let hooks = Hooks::new(&project, self.id, self.jobs.clone());
        problems.extend(
            [
                project.problems(),
                instructions.problems.clone(),
                hooks.problems.clone(),
            ]
            .concat(),
        );
        problems.extend(self.trust_notice(&project));
        surveyed.project = Some(project.clone());
        let turn = TurnContext {
            account: self.account.clone(),
            project,
            instructions,
            hooks,
            mcp_tools: self.servers.mcp_tools(),
            workspace: self.workspace.clone(),
            jobs: self.jobs.clone(),
            asking: Default::default(),
        };
        let (journal, role) = (self.journal.clone(), Role::Main(&self.inbox));
        Ok((
            Agent {
                turn: Arc::new(turn),
                client,
                journal,
                conversation: self.id.0,
                encoder,
                cancel,
                role,
                routed: None,
            },
            problems,
        ))
    }

    fn own_guidance(&self) -> Vec<Instruction> {
        let first_folder: Option<PathBuf> = self.journal.header().map(|header| header.cwd);
        let has_moved = first_folder.as_ref() != Some(&self.roots.cwd)
            || self
                .journal
                .read(|transcript| transcript.told().contains_key("folder"));
        let folder = has_moved.then(|| {
            Instruction::new(
                "folder",
                format!("The working folder is now {}.", self.roots.cwd.display()),
            )
        });
        self.client_prompt
            .iter()
            .map(|text| Instruction::new("client", text.clone()))
            .chain(folder)
            .collect()
    }
}

fn title_of(prompt: &Prompt) -> String {
    let title = text::one_line(&crate::base::secrets::scrub(&prompt.typed), MAX_TITLE);
    if title.is_empty() {
        "An image".to_owned()
    } else {
        title
    }
}
