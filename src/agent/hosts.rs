//! Rules on the connections of sandboxed commands, and asks the user about a new host while the command waits.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;

use super::context::TurnContext;
use crate::base::disk;
use crate::conversation::choices::Mode;
use crate::conversation::host::{Consent, Event, Permission};
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{CallKey, CallView, Kind, Outcome};
use crate::permissions::{Always, Effect, Grant, Situation, Verdict};
use crate::process::network::{Destination, Gate, Inquiry, Purpose, Ruling};
use crate::settings::domains::Listing;
use crate::settings::project::Project;
use crate::tools;

const REFUSED: &str = "the user refused. Do not look for another way to reach it";

enum Standing {
    Settled(Ruling),
    /// With what "always" would keep, where that is on offer.
    Open(Option<Vec<Grant>>),
}

/// Does `work`, the whole of a turn. Once that is over, jobs reach only what needs no question.
pub async fn attend_during<T>(
    turn: &TurnContext,
    journal: &Journal,
    work: impl Future<Output = T>,
) -> T {
    let gate = &turn.env.jobs.network.gate;
    let attendant = Attendant {
        turn,
        journal,
        gate,
        refused: Mutex::default(),
    };
    let mut inquiries = gate.attend();
    let attend = async {
        futures::stream::poll_fn(|cx| inquiries.poll_recv(cx))
            .for_each_concurrent(None, |inquiry| attendant.answer(inquiry))
            .await;
        std::future::pending().await
    };
    let result = tokio::select! {
        result = work => result,
        never = attend => never,
    };

    let (project, mode) = (turn.env.project.clone(), journal.mode());
    gate.leave_rules(
        move |gate, destination| match standing(&project, mode, gate, destination) {
            Standing::Settled(ruling) => ruling,
            Standing::Open(_) => Err("the user is asked only during a turn. Try again now".into()),
        },
    );
    result
}

/// A command's connection is judged as a fetch, so that one set of rules covers both.
fn standing(project: &Project, mode: Mode, gate: &Gate, destination: &Destination) -> Standing {
    let listing = if destination.is_localhost() {
        Listing::Unlisted
    } else {
        project
            .domains
            .listing(&project.team.domains, destination.host())
    };
    if let Listing::Forbidden(why) = listing {
        return Standing::Settled(Err(why));
    }
    let Some(fetch) = tools::identities()
        .iter()
        .find(|tool| tool.is_named("webfetch"))
    else {
        return Standing::Open(None);
    };
    let situation = Situation {
        mode,
        has_sandbox: true,
        can_undo: true,
        shows_hidden_files: false,
    };
    let url = destination.url();
    match project
        .policy()
        .judge(fetch, &[Effect::Fetch(url.clone())], situation)
    {
        Verdict::Allow(_) => Standing::Settled(Ok(())),
        Verdict::Deny(why) => Standing::Settled(Err(why)),
        Verdict::Ask(_) if gate.was_allowed(destination) => Standing::Settled(Ok(())),
        Verdict::Ask(question) => match question.always {
            Some(_) if listing == Listing::Allowed => Standing::Settled(Ok(())),
            // One service, and not all that the machine runs.
            Some(_) if destination.is_localhost() => {
                Standing::Open(Some(vec![Grant::Rule(format!("Fetch({url})"))]))
            }
            Some(Always::Grants(grants)) => Standing::Open(Some(grants)),
            _ => Standing::Open(None),
        },
    }
}

struct Attendant<'a> {
    turn: &'a TurnContext,
    journal: &'a Journal,
    gate: &'a Gate,
    /// For the rest of the turn, so that a program that tries again does not ask again.
    refused: Mutex<HashSet<String>>,
}

impl Attendant<'_> {
    async fn answer(&self, inquiry: Inquiry) {
        let ruling = self.rule(&inquiry.destination, inquiry.purpose);
        let ruling = self.turn.cancel.run_until_cancelled(ruling).await;
        let _ = inquiry
            .reply
            .send(ruling.unwrap_or_else(|| Err("the turn was cancelled".into())));
    }

    fn standing(&self, destination: &Destination) -> Standing {
        if self.refused.lock().contains(&destination.to_string()) {
            return Standing::Settled(Err(REFUSED.into()));
        }
        standing(
            &self.turn.env.project,
            self.journal.mode(),
            self.gate,
            destination,
        )
    }

    async fn rule(&self, destination: &Destination, purpose: Purpose) -> Ruling {
        match self.standing(destination) {
            Standing::Settled(ruling) => return ruling,
            Standing::Open(_) if purpose == Purpose::Resolved => {
                return Err("no rule allows it".into());
            }
            Standing::Open(_) => {}
        }
        // The answer for another connection may settle this one.
        let _only_question = self.turn.asking.lock().await;
        match self.standing(destination) {
            Standing::Settled(ruling) => ruling,
            Standing::Open(grants) => self.ask(destination, grants).await,
        }
    }

    /// The question has a card of its own, since any running command or job may be the one that connects.
    async fn ask(&self, destination: &Destination, grants: Option<Vec<Grant>>) -> Ruling {
        let _open = self.gate.open_question();
        let (host, key) = (&self.journal.host, &CallKey::mint());
        let view = &CallView::new(Kind::Fetch, &format!("Connect to {destination}"));
        let what = if destination.is_localhost() {
            "a service of yours on"
        } else {
            "the host"
        };
        host.show(Event::Call { key, view }).await;
        let always = format!("Always allow {destination} here");
        let request = Permission {
            key,
            view,
            diffs: &[],
            reason: &format!(
                "A sandboxed command is waiting to reach {what} {destination}. Allowing it holds for this session"
            ),
            always: grants.is_some().then_some(&always),
        };
        let ruling = match host.permit(request).await {
            Consent::Once => Ok(()),
            Consent::Always => {
                self.remember(grants.unwrap_or_default()).await;
                Ok(())
            }
            Consent::SwitchToAuto | Consent::Refused => {
                self.refused.lock().insert(destination.to_string());
                Err(REFUSED.to_owned())
            }
            Consent::Unattended => {
                Err("no Fetch rule allows it, and there is nobody to ask".into())
            }
        };
        let outcome = &if ruling.is_ok() {
            self.gate.allow(destination);
            Outcome::success("Allowed.")
        } else {
            Outcome::failure("Not allowed.")
        };
        host.show(Event::Done { key, outcome }).await;
        ruling
    }

    async fn remember(&self, grants: Vec<Grant>) {
        let project = Arc::clone(&self.turn.env.project);
        if let Err(error) = disk::blocking(move || project.grant(&grants)).await {
            self.journal.tell_user_once(vec![error.to_string()]).await;
        }
    }
}
