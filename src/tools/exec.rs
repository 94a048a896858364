//! `exec`: a shell command, with its output streamed.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{CANCELLED, Context, Declared, Definition, Tool};
use crate::base::{disk, paths, secrets, text};
use crate::conversation::host::Event;
use crate::conversation::transcript::{Kind, Outcome};
use crate::permissions::{Approval, Effect, ResolvedPath, Run, Script};
use crate::process::{Job, JobEnd, Shell};

/// With no timeout, a command that runs this long becomes a job.
const BECOMES_A_JOB: Duration = Duration::from_secs(120);
/// A longer timeout is most likely meant in milliseconds.
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;
/// Long enough to see a background command fail at once, which saves a round.
const BACKGROUND_GLANCE: Duration = Duration::from_millis(300);
/// A command that ends sooner than this shows its output just once, in its result.
const FIRST_UPDATE: Duration = Duration::from_millis(20);
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
const MAX_UPDATE: usize = 8 << 10;
const MAX_PIECE: usize = 32 << 10;
const MAX_SANDBOX_TRIES: usize = 3;
/// Linux passes no longer argument.
const MAX_COMMAND: usize = 120 << 10;

pub fn definition() -> Definition {
    Definition::of::<Exec>(
        "exec",
        "Runs a shell command, in a new shell each time and with no stdin. Gives the exit code and up to 30 KiB of \
         output; the rest goes to a file, so there is no need for head or tail. With no timeout, a command still \
         running after 120 s becomes a job. Plain commands are approved sooner than ones with variables, globs or \
         substitutions.",
    )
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
    /// Only after the sandbox got in the way: why this must run outside it
    #[serde(default)]
    unsandboxed: String,
}

#[async_trait]
impl Tool for Exec {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        if self.command.trim().is_empty() || self.command.len() > MAX_COMMAND {
            return Err("The command is empty, or longer than 120 KiB. Put a long script in a file with write.".into());
        }
        if let Some(seconds) = self.timeout
            && seconds > MAX_TIMEOUT_SECONDS
        {
            return Err(format!(
                "`timeout` is in seconds, not milliseconds, and {seconds} is over the limit of {MAX_TIMEOUT_SECONDS} \
                 (one hour). For a command that needs longer, leave it out."
            ));
        }
        let (project, cwd) = (&cx.turn.project, cx.place(&self.cwd));
        let script = Script::parse(
            &self.command,
            Shell::get().syntax,
            &cwd.real,
            &project.dirs.home,
        );
        let places: Vec<_> = script
            .files
            .iter()
            .map(|file| project.place(&file.path))
            .collect();
        let git_is_ordinary =
            script.uses_git() && has_ordinary_git(&script, &places, project.root());
        let unsandboxed = !self.unsandboxed.trim().is_empty();
        let declared = Declared::new(
            Kind::Execute,
            &self.command,
            vec![Effect::Run(Run {
                script,
                places,
                git_is_ordinary,
                unsandboxed,
            })],
        );
        let mut detail = text::code_block(&text::reveal_hidden(&self.command));
        if cwd.real != project.root() {
            detail += &format!(
                "\nIn {}",
                text::escape_markdown(&text::reveal_hidden(&cx.name(&cwd)))
            );
        }
        if unsandboxed {
            detail += &format!(
                "\nOutside the sandbox: {}",
                text::escape_markdown(&text::one_line(&self.unsandboxed, 300))
            );
        }
        Ok(declared.with_detail(detail))
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let limit = self
            .timeout
            .filter(|seconds| *seconds > 0.0)
            .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        let patience = if self.background {
            BACKGROUND_GLANCE
        } else {
            limit.unwrap_or(BECOMES_A_JOB)
        };
        let mut tries = 1..MAX_SANDBOX_TRIES;
        let (job, waited, mut shown) = loop {
            let (job, mut shown) = (cx.until_cancelled(self.start(cx, approval)).await??, 0);
            let waited = cx
                .until_cancelled(timeout(patience, follow(cx, &job, &mut shown)))
                .await;
            if !job.lost_a_guard() || tries.next().is_none() {
                break (job, waited, shown);
            }
        };
        let stopped = match waited {
            Err(_) => Some(CANCELLED.to_owned()),
            Ok(Err(_)) if limit.is_some() && !self.background => Some(format!(
                "Stopped after its timeout of {} s.",
                patience.as_secs_f64()
            )),
            Ok(_) => None,
        };
        if stopped.is_some() {
            job.stop().await;
        }
        if shown > 0 {
            show_output(cx, &job, &mut shown).await;
        }
        let mut job_id = None;
        let mut outcome = match (stopped, job.ending()) {
            (Some(why), _) => {
                Outcome::failure(format!("{}\n[{why}]", job.output.lock().take().trim_end()))
            }
            (None, Some(ending)) => ended(&job, ending),
            (None, None) => {
                let output = job.output.lock().take();
                let id = cx.turn.jobs.detach(
                    job.clone(),
                    cx.journal.root().read(|transcript| transcript.last_job),
                );
                job_id = Some(id);
                if let Some(limit) = limit {
                    job.stop_after(limit);
                }
                Outcome::success(format!(
                    "{}\n[Still running, as job {id}. You will be told when it ends.]",
                    output.trim_end()
                ))
            }
        };
        outcome.effects.job = job_id;
        outcome.text = outcome.text.trim_start_matches('\n').to_owned();
        if !approval.changes_nothing() {
            outcome
                .effects
                .lasting
                .push(text::one_line(&self.command, 200));
        }
        Ok(outcome)
    }
}

impl Exec {
    async fn start(&self, cx: &Context<'_>, approval: &Approval) -> Result<Arc<Job>, String> {
        let place = cx.place(&self.cwd);
        // Resolved, a mapped drive on Windows becomes a network path, in which batch files do not run.
        let cwd = if approval.sandboxed {
            &place.real
        } else {
            place.spelled()
        };
        if !cwd.is_dir() {
            return Err(format!("The folder {} does not exist.", cwd.display()));
        }
        let (command, sandbox_guard) = if approval.sandboxed {
            let (project, mode, named) =
                (cx.turn.project.clone(), cx.journal.mode(), approval.named());
            let sandbox_spec = disk::blocking(move || project.sandbox_spec(mode, &named)).await;
            let (command, sandbox_guard) = sandbox_spec.command(&self.command, cwd).await.map_err(|error| {
                format!("The sandbox cannot be set up: {error}. Set `unsandboxed` to ask the user instead.")
            })?;
            (command, Some(sandbox_guard))
        } else {
            (Shell::get().command(&self.command, cwd).await, None)
        };
        if !approval.changes_nothing() {
            cx.turn.workspace.command_starts();
        }
        cx.turn
            .jobs
            .start(&self.command, command, sandbox_guard)
            .map_err(|error| format!("The command did not start: {error}"))
    }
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
async fn follow(cx: &Context<'_>, job: &Job, shown: &mut u64) {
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

async fn show_output(cx: &Context<'_>, job: &Job, shown: &mut u64) {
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
        cx.journal
            .host
            .show(Event::Output {
                key: cx.key,
                piece: &secrets::scrub(&piece),
                tail: &tail,
            })
            .await;
    }
    *shown = count;
}

/// The result of a command that has ended, with the output that the model has not read.
pub fn ended(job: &Job, ending: JobEnd) -> Outcome {
    let output = job.output.lock().take();
    let failed = ending.code() != Some(0);
    let mut text = format!("{}\n[{ending}]", output.trim_end());
    let lower = output.to_lowercase();
    if failed && job.sandbox_symptoms.iter().any(|sign| lower.contains(sign)) {
        text += "\n[This ran in the sandbox, which may be the cause: it has no network, writes only the workspace, \
            and hides secrets. If it needs more, run it again with `unsandboxed` set to the reason.]";
    }
    Outcome {
        failed,
        exit_code: ending.code(),
        ..Outcome::success(text)
    }
}
