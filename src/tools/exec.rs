//! `exec`: a shell command, with its output streamed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::definition::Definition;
use super::output::{ToolError, ToolOutput};
use super::tool::{Declared, Tool, ToolContext, ToolEnv};
use crate::base::{paths, secrets, text};
use crate::conversation::choices::Mode;
use crate::conversation::transcript::Status;
use crate::permissions::ToolFamily;

use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Access, Approval, Confinement, Effect, ResolvedPath, Run, Script};
use crate::process::{Interactive, Job, JobEnd, Shell};
use crate::settings::project::Project;

/// With no timeout, a command that runs this long becomes a job.
const BECOMES_A_JOB: Duration = Duration::from_secs(120);
/// A longer timeout is most likely meant in milliseconds.
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;
/// Long enough to see a background command fail at once, which saves a round.
const BACKGROUND_GLANCE: Duration = Duration::from_millis(300);
/// How long an interactive job has to show its first prompt.
const FIRST_PROMPT: Duration = Duration::from_secs(3);
const NO_TERMINAL: &str =
    "\n[On Windows its input is a pipe, not a terminal, so it may not prompt.]";
/// A command that ends sooner than this shows its output just once, in its result.
const FIRST_UPDATE: Duration = Duration::from_millis(20);
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
const MAX_UPDATE: usize = 8 << 10;
const MAX_PIECE: usize = 32 << 10;
const MAX_SANDBOX_TRIES: usize = 3;
/// Linux passes no longer argument.
const MAX_COMMAND: usize = 120 << 10;
const MAX_COMMAND_IN_TITLE: usize = 2 << 10;
const SANDBOX_HINT: &str = "\n[This ran in the sandbox, which may be the cause: it writes only the workspace, hides \
    secrets, and reaches other hosts only through $HTTPS_PROXY. If it needs more, run it again with `unsandboxed` set \
    to the reason.]";

pub fn definition() -> Definition {
    Definition::of::<Exec>(
        "exec", ToolFamily::Commands,
        "Runs a shell command, in a new shell each time and with no stdin. Gives the exit code and up to 30 KiB of \
         output; the rest goes to a file, so there is no need for head or tail. With no timeout, a command still \
         running after 120 s becomes a job. Plain commands are approved sooner than ones with variables, globs or \
         substitutions.",
    ).also_named(&["Bash", "Shell", "PowerShell", "terminal", "run_command", "run_shell_command", "exec_command"])
}

#[derive(Deserialize, JsonSchema)]
struct Exec {
    command: String,
    /// Seconds after which it is stopped, up to 3600
    timeout: Option<f64>,
    /// The folder to run in; use this rather than cd
    #[serde(default)]
    cwd: String,
    /// Start it as a job and return, for servers and watchers
    #[serde(default)]
    background: bool,
    /// Start it as a job that takes input, for debuggers, REPLs and prompts
    #[serde(default)]
    interactive: bool,
    /// Only after the sandbox got in the way: why this must run outside it
    #[serde(default)]
    unsandboxed: String,
    /// In the sandbox: ask the user to let it read .env and other secret files
    #[serde(default)]
    secret_files: bool,
}

#[async_trait]
impl Tool for Exec {
    fn declare(&self, env: &ToolEnv, mode: Mode) -> Result<Declared, ToolError> {
        if self.command.trim().is_empty() || self.command.len() > MAX_COMMAND {
            return Err("The command is empty, or longer than 120 KiB. Put a long script in a file with write.".into());
        }
        if let Some(seconds) = self.timeout
            && seconds > MAX_TIMEOUT_SECONDS
        {
            return Err(format!(
                "`timeout` is in seconds, not milliseconds, and {seconds} is over the limit of {MAX_TIMEOUT_SECONDS} \
                 (one hour). For a command that needs longer, leave it out.").into());
        }
        let (project, cwd) = (&env.project, env.place(&self.cwd, mode));
        let mut run = describe_command(project, &self.command, &cwd.real);
        if cfg!(windows) && run.script.redirects_to_nul() {
            return Err("In bash, `nul` is a file, and one that Windows can hardly delete. Redirect to /dev/null.".into());
        }
        run.unsandboxed = !self.unsandboxed.trim().is_empty();
        run.git_is_ordinary &= !env
            .workspace
            .new_guarded
            .may_be_planted(&project.root().join(".git"));
        let unsandboxed = run.unsandboxed;
        let mut declared = Declared::new(Kind::Execute, &self.command, vec![Effect::Run(run)]);
        let command = text::reveal_hidden(&self.command);
        let mut detail = text::code_block(&command);
        declared.view.command = (command.len() <= MAX_COMMAND_IN_TITLE).then_some(command);
        declared.view.folder = Some(cwd.spelled().to_owned());
        if cwd.real != project.root() {
            detail += &format!(
                "\nIn {}",
                text::plain_markdown(&text::reveal_hidden(&env.name_of(&cwd)))
            );
        }
        if self.interactive {
            detail += "\nAs a job that takes input";
        }
        if unsandboxed {
            detail += &format!(
                "\nOutside the sandbox: {}",
                text::plain_markdown(&text::one_line(&self.unsandboxed, 300))
            );
        }
        Ok(Declared {
            wants_secret_files: self.secret_files,
            ..declared.with_detail(detail)
        })
    }

    async fn run(
        &mut self,
        cx: &ToolContext<'_>,
        approval: &Approval,
    ) -> Result<ToolOutput, ToolError> {
        let limit = self
            .timeout
            .filter(|seconds| *seconds > 0.0)
            .map(Duration::from_secs_f64);
        self.background |= self.interactive;
        let patience = if self.background {
            BACKGROUND_GLANCE
        } else {
            limit.unwrap_or(BECOMES_A_JOB)
        };

        let mut tries = 0;
        let (job, mut shown) = loop {
            let job = cx.until_cancelled(self.start(cx, approval)).await??;
            let mut shown = 0;
            let _ = cx
                .until_cancelled(self.wait(cx, &job, &mut shown, patience))
                .await;
            tries += 1;
            if !job.lost_a_guard() || tries == MAX_SANDBOX_TRIES {
                break (job, shown);
            }
        };

        let is_cut_short = job.ending().is_none()
            && (cx.cancel.is_cancelled() || (limit.is_some() && !self.background));
        if is_cut_short {
            job.stop().await;
        }
        if shown > 0 {
            show_output(cx, &job, &mut shown).await;
        }

        let mut outcome = match job.ending() {
            _ if is_cut_short => cut_short(cx, &job, patience),
            Some(end) => ended(&job, end),
            None => {
                cx.env.jobs.network.catch_up().await;
                leave_running(cx, job, limit)
            }
        };
        add_network_notes(cx, &mut outcome);
        for text in outcome.shown.iter_mut().chain([&mut outcome.text]) {
            *text = text.trim_start_matches('\n').to_owned();
        }
        // In the sandbox a command changes only what the checkpoints follow.
        if !approval.changes_nothing() && approval.sandbox.is_none() {
            outcome
                .effects
                .lasting
                .push(text::one_line(&self.command, 200));
        }
        Ok(outcome.into())
    }
}

fn cut_short(cx: &ToolContext<'_>, job: &Job, limit: Duration) -> Outcome {
    let error = if cx.cancel.is_cancelled() {
        ToolError::Cancelled
    } else {
        format!("Stopped after its timeout of {} s.", limit.as_secs_f64()).into()
    };
    let outcome = ToolOutput::from(error).outcome;
    let output = job.output.lock().take();
    let after_output = |why: &String| format!("{}\n[{why}]", output.trim_end());
    Outcome {
        text: after_output(&outcome.text),
        shown: outcome.shown.as_ref().map(after_output),
        ..outcome
    }
}

fn leave_running(cx: &ToolContext<'_>, job: Arc<Job>, limit: Option<Duration>) -> Outcome {
    let output = job.output.lock().take();
    let takes_input = job.input.is_some();
    let id = cx.env.jobs.detach(job.clone(), cx.services.last_job_id());
    if let Some(limit) = limit {
        job.stop_after(limit);
    }
    let mut outcome = Outcome::success(format!(
        "{}\n[Still running, as job {id}. You will be told when it ends.]",
        output.trim_end()
    ));
    outcome.shown = Some(format!(
        "{}\n[Still running, as job {id}]",
        output.trim_end()
    ));
    if cfg!(windows) && takes_input {
        outcome.text += NO_TERMINAL;
    }
    outcome.effects.job = Some(id);
    outcome
}

/// A connection that was stopped says more than the general hint, which would send the model around the refusal.
pub fn add_network_notes(cx: &ToolContext<'_>, outcome: &mut Outcome) {
    let notes = cx.env.jobs.network.gate.take_notes();
    if !notes.is_empty() {
        outcome.text = outcome.text.trim_end_matches(SANDBOX_HINT).to_owned();
        outcome.tell_model(&notes);
    }
}

impl Exec {
    /// Follows the command for `patience`, which starts over once the user has answered a question about a host.
    async fn wait(&self, cx: &ToolContext<'_>, job: &Job, shown: &mut u64, patience: Duration) {
        if self.interactive {
            let _ = timeout(FIRST_PROMPT, job.replied(0)).await;
            return;
        }
        let gate = &cx.env.jobs.network.gate;
        loop {
            let answered = gate.questions_closed();
            let _ = timeout(patience, follow(cx, job, shown)).await;
            if self.background {
                return;
            }
            gate.settled().await;
            if job.ending().is_some() || gate.questions_closed() == answered {
                return;
            }
        }
    }

    async fn start(
        &self,
        cx: &ToolContext<'_>,
        approval: &Approval,
    ) -> Result<Arc<Job>, ToolError> {
        let (folder, confinement, named, mode) = (
            self.cwd.clone(),
            approval.sandbox,
            approval.named(),
            cx.services.mode(),
        );
        let look = move |env: &ToolEnv| {
            let folder = env.place(folder, mode);
            // Resolved, a mapped drive on Windows becomes a network path, in which batch files do not run.
            let cwd = if confinement.is_some() {
                &folder.real
            } else {
                folder.spelled()
            };
            if !cwd.is_dir() {
                return Err(format!("The folder {} does not exist.", paths::shown(cwd)).into());
            }
            Ok((
                cwd.to_owned(),
                confinement.map(|confinement| env.project.sandbox_spec(confinement, mode, &named)),
            ))
        };
        let network = async {
            match confinement {
                Some(Confinement::Workspace) => cx.env.jobs.network.link().await,
                _ => None,
            }
        };
        let (looked, network) = tokio::join!(cx.blocking(look), network);
        let (cwd, mut sandbox) = looked?;
        let mut interactive = None;
        if self.interactive {
            let opened = Interactive::new(cwd.clone(), confinement)
                .map_err(|error| format!("No terminal could be opened: {error}"))?;
            if let Some(sandbox) = &mut sandbox {
                sandbox.terminal = opened.device();
            }
            interactive = Some(opened);
        }

        let (command, guard) = match sandbox {
            None => {
                let mut command = Shell::get().command(&self.command, &cwd).await;
                let shared = &cx.env.project.policy().temporary;
                if mode == Mode::Auto && shared.is_dir() {
                    command.env("TMPDIR", shared);
                }
                (command, None)
            }
            Some(sandbox) => {
                let (command, guard) = sandbox.command(&self.command, &cwd, network.as_deref()).await.map_err(|error| {
                    format!("The sandbox cannot be set up: {error}. Set `unsandboxed` to ask the user instead.")
                })?;
                (command, Some(guard))
            }
        };
        if !approval.changes_nothing() {
            cx.env.workspace.command_starts();
        }
        let started = cx
            .env
            .jobs
            .start(&self.command, command, guard, interactive);
        let job = started.map_err(|error| format!("The command did not start: {error}"))?;
        if let Some(network) = network {
            let job = job.clone();
            network.follow(async move { job.ended().await });
        }
        Ok(job)
    }
}

/// All that the policy needs to know of a command. It looks at paths.
pub fn describe_command(project: &Project, command: &str, cwd: &Path) -> Run {
    let script = Script::parse(command, Shell::get().syntax, cwd, &project.dirs.home);
    let places: Vec<_> = script
        .files
        .iter()
        .map(|file| project.place(&file.path))
        .collect();
    let may_look = |path: &Path| !project.is_on_other_share(path);
    let git_is_ordinary = script.uses_git()
        && script.folders.iter().all(|folder| may_look(folder))
        && places.iter().all(|place| may_look(&place.real))
        && has_ordinary_git(&script, &places, project.root());
    let surroundings = script
        .files
        .iter()
        .zip(&places)
        .map(|(file, place)| {
            let reads_outside =
                file.access == Access::Read && !place.real.starts_with(project.root());
            (reads_outside && may_look(&place.real))
                .then(|| surrounding(&place.real))
                .flatten()
        })
        .collect();
    Run {
        script,
        places,
        surroundings,
        git_is_ordinary,
        unsandboxed: false,
    }
}

/// The repository that holds `path`, or else its folder. A glob or a missing file stands for the folder that it is in.
fn surrounding(path: &Path) -> Option<PathBuf> {
    let folder = path.ancestors().find(|folder| folder.is_dir())?;
    Some(paths::repository_root(folder).unwrap_or(folder).to_owned())
}

/// Git runs what a repository's settings name, and takes any folder with a `HEAD` file for one. With no repository,
/// `git diff` shows all that is in two folders.
fn has_ordinary_git(script: &Script, places: &[ResolvedPath], workspace: &Path) -> bool {
    let own = paths::repository_root(workspace);
    let is_ordinary = |folder: &Path| {
        paths::repository_root(folder) == own
            && folder
                .ancestors()
                .take_while(|dir| Some(*dir) != own)
                .all(|dir| !dir.join("HEAD").exists())
    };
    script
        .folders
        .iter()
        .all(|folder| is_ordinary(&paths::resolve(folder)))
        && (own.is_some()
            || places
                .iter()
                .all(|place| place.real == workspace || !place.real.is_dir()))
}

/// Shows the output as it comes, at a bounded rate, until the command ends.
async fn follow(cx: &ToolContext<'_>, job: &Job, shown: &mut u64) {
    let stream = async {
        sleep(FIRST_UPDATE).await;
        while job.ending().is_none() {
            job.wait_until(|| job.output.lock().total() > *shown).await;
            show_output(cx, job, shown).await;
            sleep(UPDATE_INTERVAL).await;
        }
    };
    tokio::select! {
        biased;
        () = job.ended() => {}
        () = stream => {}
    }
}

async fn show_output(cx: &ToolContext<'_>, job: &Job, shown: &mut u64) {
    let (piece, tail, count) = {
        let output = job.output.lock();
        let mut fresh = output.since(*shown, MAX_PIECE).to_vec();
        let piece = text::take_characters(&mut fresh);
        (
            piece,
            text::plain(&String::from_utf8_lossy(output.since(0, MAX_UPDATE))),
            output.total() - fresh.len() as u64,
        )
    };
    if !piece.is_empty() {
        cx.services
            .show_output(&cx.key, &secrets::scrub(&piece), &tail)
            .await;
    }
    *shown = count;
}

/// The result of a command that has ended, with the output that the model has not read.
pub fn ended(job: &Job, ending: JobEnd) -> Outcome {
    let output = job.output.lock().take();
    let failed = ending.code() != Some(0);
    let mut text = format!("{}\n[{ending}]", output.trim_end());
    text.extend(crate::process::missing_function_note(
        &Shell::get().program,
        &output,
    ));
    let lower = output.to_lowercase();
    let mut shown = None;
    if failed && job.sandbox_symptoms.iter().any(|sign| lower.contains(sign)) {
        shown = Some(text.clone());
        text += SANDBOX_HINT;
    }
    Outcome {
        status: if failed { Status::Failed } else { Status::Done },
        exit_code: ending.code(),
        shown,
        ..Outcome::success(text)
    }
}
