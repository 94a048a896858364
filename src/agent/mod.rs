//! The turn loop: ask the model, run its calls, and go on until it has nothing more to do.

mod approval;
mod attach;
mod call_hooks;
mod calls;
mod compaction;
mod hooks;
mod inbox;
mod recovery;
mod repetition;
mod round;
mod subagent;
mod verdict;

use std::sync::Arc;

pub use inbox::Inbox;
use repetition::Repetition;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::base::text;
use crate::cascade::account::AccountClient;
use crate::cascade::{Encoder, Error, ErrorKind, Finish, Target};
use crate::conversation::choices::Mode;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Entry, Prefix};
use crate::permissions::Situation;
use crate::process;
use crate::settings::instructions::{self, Instruction, Profile};
use crate::tools::TurnContext;

const MAX_CUT_ANSWERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    EndTurn,
    MaxTokens,
    Refusal,
    /// The model kept repeating a call that got it nowhere.
    Stuck,
    Cancelled,
}

/// Why a turn ends before the model is done.
pub enum Interruption {
    Cancelled,
    Failed(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Main(&'a Inbox),
    Subagent(&'a Profile),
}

/// One turn of one conversation.
pub struct Agent<'a> {
    pub turn: Arc<TurnContext>,
    pub client: Arc<AccountClient>,
    pub journal: Arc<Journal>,
    pub conversation: Uuid,
    pub encoder: &'a mut Encoder,
    pub cancel: &'a CancellationToken,
    pub role: Role<'a>,
    /// The router that was asked in this turn, and the model that it chose.
    pub routed: Option<(String, Target)>,
}

impl Agent<'_> {
    pub async fn run(&mut self) -> Result<Stop, Interruption> {
        let mut repetition = Repetition::default();
        let (mut cut_answers, mut stop_blocks) = (0, 0);
        loop {
            self.catch_up().await;
            if self.read_inbox().await? {
                repetition = Repetition::default();
            }
            let (answer, finish) = self.answer_within_window().await?;
            cut_answers = if finish == Finish::CutShort {
                cut_answers + 1
            } else {
                0
            };
            if !answer.calls.is_empty() {
                let outcomes = self.run_calls(&answer.calls).await?;
                if let Some(stuck) =
                    repetition.after_round(&answer.calls, &outcomes, &self.turn.jobs)
                {
                    self.journal
                        .tell_user(format!("Stopped: {stuck}. Tell it what to do differently."))
                        .await;
                    return Ok(Stop::Stuck);
                }
                if let Role::Main(inbox) = self.role
                    && outcomes.iter().any(|outcome| outcome.awaits_user)
                    && self.close_unless_steered(inbox).await?
                {
                    return Ok(Stop::EndTurn);
                }
                if cut_answers < MAX_CUT_ANSWERS {
                    continue;
                }
            }
            match finish {
                Finish::CutShort => return Ok(Stop::MaxTokens),
                Finish::Filtered => {
                    self.journal.record(Entry::Withdrawn {}).await;
                    self.journal
                        .tell_user("The model's content filter stopped this answer.")
                        .await;
                    return Ok(Stop::Refusal);
                }
                Finish::Unconfirmed => {
                    self.journal
                        .tell_user("The stream ended early, so this answer may be cut short.")
                        .await
                }
                Finish::Complete => {}
            }
            let Role::Main(inbox) = self.role else {
                return Ok(Stop::EndTurn);
            };
            if !self.is_told_to_go_on(&mut stop_blocks).await?
                && self.close_unless_steered(inbox).await?
            {
                return Ok(Stop::EndTurn);
            }
        }
    }

    /// Makes the prefix at a conversation's start. Later it changes only when the tools do.
    pub async fn prepare(&self, mut guidance: Vec<Instruction>) {
        let TurnContext {
            project,
            instructions,
            ..
        } = &*self.turn;
        guidance.splice(..0, instructions.initial(project));
        let mut tools = self.turn.specs(&subagent::DEFINITION);
        tools.retain(|tool| self.may_use(&tool.name));
        let prefix = match self.journal.read(|transcript| transcript.prefix.clone()) {
            None => {
                let (system, told) = instructions::system_prompt(
                    &project.roots.cwd,
                    &process::Shell::get().name(),
                    guidance.clone(),
                );
                Some(Prefix {
                    system,
                    tools,
                    told,
                })
            }
            Some(prefix) => (prefix.tools != tools).then(|| Prefix {
                tools,
                ..Prefix::clone(&prefix)
            }),
        };
        if let Some(prefix) = prefix {
            self.journal.record(Entry::Prefix(Arc::new(prefix))).await;
        }
        let told = self.journal.read(|transcript| transcript.told().clone());
        self.tell(instructions.revisions(project, &told)).await;
        self.tell(guidance).await;
    }

    /// Gives the model whichever of `guidance` it does not have.
    pub async fn tell(&self, guidance: Vec<Instruction>) {
        if guidance.is_empty() {
            return;
        }
        for note in self
            .journal
            .read(|transcript| instructions::news(guidance, transcript.told()))
        {
            self.journal.record(Entry::Note(Arc::new(note))).await;
        }
    }

    /// Passes on what has happened since the last round.
    async fn catch_up(&self) {
        let Situation {
            mode, has_sandbox, ..
        } = self.situation().await;
        self.tell(Vec::from_iter(self.journal.read(|transcript| {
            Instruction::mode(mode, has_sandbox, transcript.told())
        })))
        .await;
        let Role::Main(_) = self.role else { return };
        for (id, job, ending) in self.turn.jobs.newly_ended(|_| true) {
            let (command, output) = (text::one_line(&job.command, 200), job.output.lock().take());
            self.journal
                .tell_model(format!(
                    "Job {id} (`{command}`) has ended: {ending}. Its last output:\n{output}"
                ))
                .await;
        }
    }

    /// Gives the model the messages that the user has sent into the turn. `false` if hooks let none through.
    async fn read_inbox(&self) -> Result<bool, Interruption> {
        let Role::Main(inbox) = self.role else {
            return Ok(false);
        };
        let mut is_steered = false;
        while let Some(prompt) = inbox.first() {
            let admitted = self.admit(&prompt).await?;
            inbox.remove_first();
            if let Some(context) = admitted {
                self.journal.record(Entry::Steer(Arc::new(prompt))).await;
                self.pass_on(context).await;
                is_steered = true;
            }
        }
        Ok(is_steered)
    }

    /// Whether the turn ends. A message that a hook blocks does not keep it going: the model would have nothing to
    /// answer, and Cascade refuses a history that ends with the model's own words.
    async fn close_unless_steered(&self, inbox: &Inbox) -> Result<bool, Interruption> {
        while !inbox.close_if_empty() {
            if self.read_inbox().await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn situation(&self) -> Situation {
        let mode = self.journal.mode();
        if mode != Mode::Auto && !self.turn.project.team.sandbox_required {
            return Situation {
                mode,
                has_sandbox: false,
                has_ignore_files: false,
            };
        }
        let problem = process::sandbox_problem().await;
        let consequence = if self.turn.project.team.sandbox_required {
            "your team's policy lets no command run"
        } else {
            "commands ask first"
        };
        self.journal
            .tell_user_once(Vec::from_iter(problem.map(|why| {
                format!("There is no sandbox here ({why}), so {consequence}.")
            })))
            .await;
        Situation {
            mode,
            has_sandbox: problem.is_none(),
            has_ignore_files: false,
        }
    }

    async fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, Interruption> {
        self.cancel
            .run_until_cancelled(future)
            .await
            .ok_or(Interruption::Cancelled)
    }

    /// A round, with a compaction first if the window is nearly full, or after if the server says that it is.
    async fn answer_within_window(
        &mut self,
    ) -> Result<(Arc<crate::conversation::transcript::Answer>, Finish), Interruption> {
        let target = self.target_with_retries().await?;
        self.make_room(&target).await?;
        match self.answer().await {
            Err(Interruption::Failed(error))
                if matches!(error.kind, ErrorKind::Overflow | ErrorKind::TooLarge) =>
            {
                if !self.compact(&target, "").await? {
                    self.journal.record(Entry::Withdrawn {}).await;
                    return Err(error.into());
                }
                self.answer().await
            }
            // Left in the history, a refused prompt would have every later one refused too.
            Err(Interruption::Failed(error)) if error.kind == ErrorKind::Policy => {
                self.journal.record(Entry::Withdrawn {}).await;
                Err(error.into())
            }
            result => result,
        }
    }
}
