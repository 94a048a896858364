//! Gets leave for a call. The order is: deny rules, `PreToolUse` hooks, and for what asks, `PermissionRequest` hooks
//! and then the user.

use super::Agent;
use super::calls::Prepared;
use crate::choice::Mode;
use crate::hooks::{Point, Ruling};
use crate::host::{Consent, Event, Permission};
use crate::policy::{Always, Approval, Question};
use crate::tools::{CANCELLED, Context};
use crate::transcript::Kind;

const NO_WAY_ROUND: &str =
    "Do not look for another way to do the same. Carry on without it, or tell the user what you need.";

pub(super) struct Leave {
    pub approval: Approval,
    /// From hooks, for the model.
    pub context: Vec<String>,
    /// The question that the user said yes to.
    answered: Option<String>,
}

pub(super) fn refusal(reason: &str) -> String {
    format!("{}. {NO_WAY_ROUND}", reason.trim_end_matches('.'))
}

impl Agent<'_> {
    /// `earlier` is the leave for the step of the same call that led here. What it settled is not asked again.
    pub(super) async fn approve(
        &self,
        cx: &Context<'_>,
        call: &Prepared,
        earlier: Option<Leave>,
    ) -> Result<Leave, String> {
        // A deny rule ends the call before any hook sees it.
        let _ = self.judge(call).await?;
        let Ruling { approve, mut context, .. } = self.guard(Point::PreToolUse, call).await?;
        let mut answered = earlier.and_then(|earlier| earlier.answered);
        let mut turn_to_ask = None;
        let question = loop {
            match self.judge(call).await? {
                Ok(approval) => return Ok(Leave { approval, context, answered }),
                Err(question) if (approve && !question.user_only) || answered.as_ref() == Some(&question.reason) => {
                    return Ok(Leave { approval: question.granted(), context, answered });
                }
                Err(question) if turn_to_ask.is_some() => break question,
                // The answer to another call may settle this one, so it is judged again after the wait.
                Err(_) => turn_to_ask = Some(cx.until_cancelled(self.kit.asking.lock()).await?),
            }
        };
        let ruling = self.guard(Point::PermissionRequest, call).await?;
        context.extend(ruling.context);
        if !ruling.approve || question.user_only {
            self.ask(cx, call, &question).await?;
            answered = Some(question.reason.clone());
        }
        // The mode may have changed while the user was asked.
        let _ = self.judge(call).await?;
        Ok(Leave { approval: question.granted(), context, answered })
    }

    async fn guard(&self, point: Point, call: &Prepared) -> Result<Ruling, String> {
        let ruling = self.hook(point, Some(&call.parsed.name), || call.for_hook()).await.map_err(|_| CANCELLED)?;
        match &ruling.block {
            Some(reason) => Err(refusal(&format!("The user's hook blocked this call: {reason}"))),
            None => Ok(ruling),
        }
    }

    async fn ask(&self, cx: &Context<'_>, call: &Prepared, question: &Question) -> Result<(), String> {
        // A call that cannot work is not worth the user's time, unless its error would tell of a guarded file.
        let diffs = call
            .parsed
            .tool
            .preview(cx)
            .await
            .or_else(|why| if question.guards_content { Ok(Vec::new()) } else { Err(why) })?;
        let always = question.always.as_ref().map(|always| match always {
            Always::AcceptEdits => "Allow, and accept all edits in this session".to_owned(),
            Always::Grants(grants) => format!(
                "Always allow {} here",
                grants.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
            ),
        });
        let view = &call.declared.view;
        let request =
            Permission { key: cx.key, view, diffs: &diffs, reason: &question.reason, always: always.as_deref() };
        match (cx.until_cancelled(self.journal.host.permit(request)).await?, &question.always) {
            (Consent::Refused, _) if view.kind == Kind::SwitchMode => {
                return Err("The user wants to keep planning. Ask what should change.".into());
            }
            (Consent::Refused, _) => return Err(refusal("The user refused this call")),
            (Consent::Unattended, _) => {
                return Err(refusal(&format!("{}, which needs approval, and there is nobody to ask", question.reason)));
            }
            (Consent::Always, Some(Always::AcceptEdits)) => {
                self.journal.root().choose(|choices| choices.mode = Mode::AcceptEdits).await
            }
            (Consent::Always, Some(Always::Grants(grants))) => {
                self.journal.notice_once(Vec::from_iter(self.kit.project.grant(grants).err())).await
            }
            (Consent::Once | Consent::Always, _) => {}
        }
        self.journal.host.show(Event::Running { key: cx.key }).await;
        Ok(())
    }
}
