//! The slash commands about the session's own state.

use super::account_commands::bullets;
use super::{Error, Session};
use crate::base::text;
use crate::conversation::transcript::{Item, Step, tokens_in};
use crate::settings::team::Origin;

impl Session {
    pub(super) fn context(&self) -> String {
        let roster = self
            .account
            .catalog
            .borrow()
            .allowed
            .clone()
            .unwrap_or_default();
        let window = roster
            .select(&self.journal.choices())
            .map(|selected| selected.variant.window);
        self.journal.read(|transcript| {
            let prefix = transcript.prefix.clone().unwrap_or_default();
            let sum = |wanted: fn(&Item) -> bool| {
                transcript
                    .items
                    .iter()
                    .filter(|item| wanted(item))
                    .map(Item::tokens)
                    .sum::<u64>()
            };
            let results: u64 = transcript.history().map(Step::result_tokens).sum();
            let parts = [
                ("System prompt and rules", tokens_in(&prefix.system)),
                ("Tools", prefix.tool_tokens()),
                (
                    "Summary of earlier turns",
                    sum(|item| matches!(item, Item::Summary(_))),
                ),
                ("Your messages", sum(|item| matches!(item, Item::User(_)))),
                (
                    "Later rules and notes",
                    sum(|item| matches!(item, Item::Note(_))),
                ),
                (
                    "Answers and calls",
                    sum(|item| matches!(item, Item::Step(_))) - results,
                ),
                ("Tool results", results),
            ];
            let share = window.map(|window| {
                format!(
                    " of {} ({}%)",
                    text::rounded(window),
                    transcript.tokens.saturating_mul(100) / window
                )
            });
            let parts = parts
                .into_iter()
                .filter(|(_, tokens)| *tokens > 0)
                .map(|(name, tokens)| format!("{name}: about {}", text::rounded(tokens)));
            format!(
                "Context: {} tokens{}.\n\n{}",
                text::rounded(transcript.tokens),
                share.unwrap_or_default(),
                bullets(parts)
            )
        })
    }

    pub(super) async fn jobs(&self, arguments: &str) -> Result<String, Error> {
        if !arguments.is_empty() {
            let job = arguments
                .strip_prefix("stop")
                .and_then(|id| self.jobs.get(id.trim().parse().ok()?));
            job.ok_or(Error::Invalid(
                "To stop a job, send /jobs stop ID, with an id from /jobs.".into(),
            ))?
            .stop()
            .await;
        }
        let line = |(id, job): (u32, std::sync::Arc<crate::process::Job>)| {
            format!(
                "Job {id}, {}: {}",
                job.ending()
                    .map_or("running".into(), |ending| ending.to_string()),
                text::one_line(&job.command, 200)
            )
        };
        let jobs = self.jobs.all();
        Ok(if jobs.is_empty() {
            "There are no background jobs.".into()
        } else {
            bullets(jobs.into_iter().map(line))
        })
    }

    pub(super) async fn mcp(&self, arguments: &str) -> Result<String, Error> {
        let team = self.account.reload().client?.team().await;
        let unknown_policy = if team.origin == Origin::Unknown {
            team.summary()
        } else {
            None
        };
        let (project, _) = self.survey(team).await;
        // A running turn keeps the servers that it started with.
        if self.turn.try_lock().is_ok() {
            self.sync_servers(&project, &project.team);
        }
        if !arguments.is_empty()
            && !arguments
                .strip_prefix("restart")
                .is_some_and(|name| self.servers.restart(name.trim(), &self.roots.cwd))
        {
            return Err(Error::Invalid(
                "To restart a server, send /mcp restart NAME, with a name from /mcp.".into(),
            ));
        }
        self.servers.settle().await;
        let waiting = project
            .offered
            .servers
            .iter()
            .filter(|_| !project.trusted)
            .map(|spec| format!("{} is waiting for /trust", spec.name));
        let lines: Vec<_> = self
            .servers
            .all()
            .iter()
            .map(|server| format!("{} {}", server.spec.name, server.status()))
            .chain(waiting)
            .chain(unknown_policy)
            .collect();
        Ok(if lines.is_empty() {
            "No MCP server is set up.".into()
        } else {
            bullets(lines)
        })
    }
}
