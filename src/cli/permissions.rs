//! `cascade-acp permissions`: what would happen to a command in this folder, and the rules that decide it.

use serde_json::json;

use super::args::{CommandToJudge, PermissionsCommand};
use super::doctor::project;
use super::failure::Failure;
use super::output::{print, tell};
use crate::agent::verdict_on_command;
use crate::base::text;
use crate::cascade::account::Account;
use crate::conversation::choices::Mode;
use crate::permissions::{Always, Grant, Verdict};
use crate::session;
use crate::settings::project::Project;

pub async fn run(account: &Account, command: PermissionsCommand) -> Result<(), Failure> {
    let state = account.reload().await;
    let usual_mode = state.config.defaults.mode;
    let team = match state.client {
        // As in a session, everything asks while the team's policy is unknown.
        Ok(client) => client.team().await,
        Err(_) => {
            tell("You are not signed in, so no team's policy is counted.");
            std::sync::Arc::default()
        }
    };
    let project = std::sync::Arc::new(project(account, team)?);
    project.problems().iter().for_each(tell);
    let judge = async |asked: &CommandToJudge| {
        let mode: Mode = asked.mode.unwrap_or(usual_mode);
        verdict_on_command(&project, &asked.words.join(" "), mode).await
    };
    match command {
        PermissionsCommand::Check { command, format } => check(&judge(&command).await, format.json),
        PermissionsCommand::Allow(command) => allow(&project, &judge(&command).await),
        PermissionsCommand::List => list(&project),
        PermissionsCommand::Forget { rule } => {
            if !project.forget(&rule).map_err(|error| error.to_string())? {
                let why = format!(
                    "No \"always\" in this folder is spelled {rule}. `cascade-acp permissions list` shows them."
                );
                return Err(session::Error::Invalid(why).into());
            }
            Ok(print(format!("Forgot {rule}."))?)
        }
    }
}

fn grants(verdict: &Verdict) -> Option<&[Grant]> {
    match verdict {
        Verdict::Ask(question) => match &question.always {
            Some(Always::Grants(grants)) => Some(grants),
            _ => None,
        },
        _ => None,
    }
}

fn spelled(grants: &[Grant]) -> String {
    grants
        .iter()
        .map(Grant::to_string)
        .collect::<Vec<_>>()
        .join(" and ")
}

fn check(verdict: &Verdict, as_json: bool) -> Result<(), Failure> {
    let (word, sandbox, reason) = match verdict {
        Verdict::Allow(approval) => ("allow", approval.sandbox, "It runs unasked"),
        Verdict::Ask(question) => (
            "ask",
            question.sandbox(),
            question.reason.as_deref().unwrap_or("No rule allows it"),
        ),
        Verdict::Deny(reason) => ("deny", None, reason.as_str()),
    };
    let always = grants(verdict).map(spelled);
    if as_json {
        return Ok(print(json!({ "verdict": word, "sandbox": sandbox.is_some(), "reason": reason, "always": always }).to_string())?);
    }
    let place = if sandbox.is_some() {
        ", in the sandbox"
    } else {
        ""
    };
    let offer = always
        .map(|rules| format!(" \"Always\" would keep {rules}."))
        .unwrap_or_default();
    Ok(print(format!("{word}{place}: {reason}.{offer}"))?)
}

fn allow(project: &Project, verdict: &Verdict) -> Result<(), Failure> {
    match (verdict, grants(verdict)) {
        (_, Some(grants)) => {
            project.grant(grants).map_err(|error| error.to_string())?;
            Ok(print(format!(
                "Always allowed in this folder: {}",
                spelled(grants)
            ))?)
        }
        (Verdict::Allow(_), _) => Ok(print("It runs unasked already.")?),
        (Verdict::Ask(_), _) => Err("No rule is offered for this command, so it asks each time."
            .to_owned()
            .into()),
        (Verdict::Deny(reason), _) => Err(format!("{reason}.").into()),
    }
}

fn list(project: &Project) -> Result<(), Failure> {
    if project.rule_sources.is_empty() {
        return Ok(print("No rule is in force in this folder.")?);
    }
    let rows: Vec<_> = project
        .rule_sources
        .iter()
        .map(|row| {
            vec![
                row.verdict.to_owned(),
                row.rule.clone(),
                row.source.to_owned(),
            ]
        })
        .collect();
    Ok(print(text::table(&rows).trim_end())?)
}
