//! The slash commands about the account and its models.

use std::time::Duration;

use super::{Error, Session};
use crate::base::text;
use crate::cascade::account::{Route, report};

pub fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("- {}", text::escape_markdown(&line)))
        .collect::<Vec<_>>()
        .join("\n")
}

impl Session {
    pub(super) async fn login(&self, pasted: &str) -> Result<String, Error> {
        if pasted.is_empty() {
            let attempt = self
                .account
                .begin_login(Route::Callback, crate::process::open_browser)
                .await
                .map_err(Error::Failed)?;
            let elsewhere = "If that browser is on another machine, it ends on a page that does not load. Stop this \
                turn, and send `/login` with that page's address.";
            self.reply(format!(
                "Sign in at this address, if your browser has not opened it:\n\n<{}>\n\n{elsewhere}",
                attempt.address
            ))
            .await;
            attempt.ended().await.map_err(Error::Failed)?;
        } else {
            self.account
                .complete_login(pasted)
                .await
                .map_err(Error::Failed)?;
        }
        self.account.reload().client?.prefetch();
        Ok("You are signed in.".into())
    }

    pub(super) async fn status(&self) -> Result<String, Error> {
        let state = self.account.reload();
        let mut lines = match state.client {
            Ok(client) => match client.plan(Duration::MAX).await {
                Ok(plan) => report::status(&client, &plan),
                Err(error) => vec![
                    format!("The key is from {}", client.source),
                    report::advice(&error),
                ],
            },
            Err(error) => vec![report::advice(&error)],
        };
        lines.extend([
            self.model_line(),
            format!("Mode: {}", self.journal.mode()),
            format!("Session: {}", self.id),
        ]);
        lines.extend(state.problems);
        Ok(bullets(lines))
    }

    pub(super) async fn usage(&self) -> Result<String, Error> {
        let plan = self.account.reload().client?.plan(Duration::ZERO).await;
        let plan = plan.map_or_else(
            |error| vec![report::advice(&error)],
            |plan| report::plan(&plan),
        );
        let spent = self.journal.read(|transcript| transcript.spent.clone());
        let hit_rate = 100.0 * spent.cache_read as f64 / spent.sent().max(1) as f64;
        let tokens = format!(
            "Tokens: {} in, {} out; cache hit rate {hit_rate:.0}%",
            text::rounded(spent.sent()),
            text::rounded(spent.output)
        );
        let costs = [
            (
                spent.dollars > 0.0,
                format!("At list prices, an estimated ${:.2}", spent.dollars),
            ),
            (
                spent.credits > 0,
                format!("Credits: {}", spent.credits as f64 / 100.0),
            ),
            (spent.acus > 0.0, format!("ACUs: {:.2}", spent.acus)),
            (
                spent.quota_basis_points > 0,
                format!("Quota used: {}%", spent.quota_basis_points as f64 / 100.0),
            ),
            (
                spent.overage_cents > 0,
                format!("Overage: ${:.2}", spent.overage_cents as f64 / 100.0),
            ),
        ];
        let session = [tokens].into_iter().chain(
            costs
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, line)| line),
        );
        Ok(format!(
            "**Account**\n\n{}\n\n**This session**\n\n{}",
            bullets(plan),
            bullets(session)
        ))
    }

    pub(super) async fn models(&self) -> Result<String, Error> {
        let roster = self.account.reload().client?.roster().await?;
        let current = roster
            .select(&self.journal.choices())
            .map(|selected| selected.model);
        Ok(format!(
            "{}\nChange it with `/model NAME [EFFORT]`.",
            text::code_block(&report::models(&roster, current))
        ))
    }

    pub(super) async fn model(&self, arguments: &str) -> Result<String, Error> {
        if !arguments.is_empty() {
            let with_effort = arguments
                .rsplit_once(' ')
                .filter(|(_, last)| last.parse::<crate::conversation::choices::Effort>().is_ok());
            let (name, effort) =
                with_effort.map_or((arguments, None), |(name, effort)| (name, Some(effort)));
            self.set_model(Some(name), effort).await?;
            self.remember_model().await;
        }
        Ok(text::escape_markdown(&self.model_line()))
    }

    fn model_line(&self) -> String {
        let roster = self
            .account
            .catalog
            .borrow()
            .allowed
            .clone()
            .unwrap_or_default();
        let selected = roster.select(&self.journal.choices());
        selected.map_or("Model: the account's default".into(), |selected| {
            format!("Model: {selected}. {}", report::variant(selected.variant))
        })
    }
}
