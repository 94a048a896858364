//! Gets approval for a call. The order is: deny rules, `PreToolUse` hooks, and for what asks, `PermissionRequest`
//! hooks and then the user. A call that a hook changes starts again from the top.

use super::Agent;
use super::call_hooks::{Review, Reviewed};
use super::calls::Prepared;
use crate::conversation::choices::Mode;
use crate::conversation::host::{Consent, Event, Permission};
use crate::conversation::transcript::Kind;
use crate::permissions::{Always, Approval, Question};
use crate::process::hooks::HookEvent;
use crate::tools::Context;

const NO_WAY_ROUND: &str = "Do not look for another way to do the same. Carry on without it, or tell the user what you need.";

/// What a call gathers on its way, across redirects.
#[derive(Default)]
pub(super) struct CallState {
    /// What hooks say to the model.
    pub hook_context: Vec<String>,
    /// The arguments that hooks changed, as JSON for the model.
    pub hook_changes: Vec<String>,
    /// The policy's question that the user said yes to, which a redirect does not ask again.
    answered: Option<String>,
}

/// A question as the user gets it.
struct Asking<'a> {
    reason: &'a str,
    always: Option<&'a Always>,
    guards_content: bool,
}

pub(super) fn refusal(reason: &str) -> String {
    format!("{}. {NO_WAY_ROUND}", reason.trim_end_matches('.'))
}

impl Agent<'_> {
    pub(super) async fn approve(
        &self,
        cx: &Context<'_>,
        call: &mut Prepared,
        state: &mut CallState,
    ) -> Result<Approval, String> {
        let mut review = Review::default();
        loop {
            // A deny rule ends the call before any hook sees it.
            let _ = self.judge(call).await?;
            if self
                .review(HookEvent::PreToolUse, cx, call, &mut review, state)
                .await?
                == Reviewed::Changed
            {
                continue;
            }

            let mut turn_to_ask = None;
            let verdict = loop {
                match self.judge(call).await? {
                    Ok(approval) if review.ask.is_none() => return Ok(approval),
                    Err(question) if review.answers(HookEvent::PreToolUse, &question) => {
                        return Ok(question.granted());
                    }
                    Err(question)
                        if review.ask.is_none()
                            && state.answered.as_ref() == Some(&question.reason) =>
                    {
                        return Ok(question.granted());
                    }
                    verdict if turn_to_ask.is_some() => break verdict,
                    // The answer to another call may settle this one, so it is judged again after the wait.
                    _ => turn_to_ask = Some(cx.until_cancelled(self.turn.asking.lock()).await?),
                }
            };

            if self
                .review(HookEvent::PermissionRequest, cx, call, &mut review, state)
                .await?
                == Reviewed::Changed
            {
                continue;
            }
            let question = verdict.as_ref().err();
            if let Some(hook_reason) = &review.ask {
                self.ask_for_hook(cx, call, hook_reason, question).await?;
            } else if let Some(question) = question
                && !review.answers(HookEvent::PermissionRequest, question)
            {
                let Question {
                    reason,
                    always,
                    guards_content,
                    ..
                } = question;
                self.ask(
                    cx,
                    call,
                    Asking {
                        reason,
                        always: always.as_ref(),
                        guards_content: *guards_content,
                    },
                )
                .await?;
                state.answered = Some(reason.clone());
            }

            // The mode may have changed while the user was asked.
            let _ = self.judge(call).await?;
            return Ok(verdict.unwrap_or_else(Question::granted));
        }
    }

    /// One answer settles the hook's question and the policy's. "Always" is not offered: the hook would ask again.
    async fn ask_for_hook(
        &self,
        cx: &Context<'_>,
        call: &Prepared,
        hook_reason: &str,
        question: Option<&Question>,
    ) -> Result<(), String> {
        let mut reason = hook_reason.trim_end_matches('.').to_owned();
        if let Some(question) = question {
            reason += &format!(". {}", question.reason);
        }
        self.ask(
            cx,
            call,
            Asking {
                reason: &reason,
                always: None,
                guards_content: true,
            },
        )
        .await
    }

    async fn ask(
        &self,
        cx: &Context<'_>,
        call: &Prepared,
        question: Asking<'_>,
    ) -> Result<(), String> {
        // A call that cannot work is not worth the user's time, unless its error would tell of a guarded file.
        let diffs = call.parsed.tool.preview(cx).await.or_else(|why| {
            if question.guards_content {
                Ok(Vec::new())
            } else {
                Err(why)
            }
        })?;
        let always = question.always.map(|always| match always {
            Always::AcceptEdits => "Allow, and accept all edits in this session".to_owned(),
            Always::Grants(grants) => format!(
                "Always allow {} here",
                grants
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(" and ")
            ),
        });
        let view = &call.declared.view;
        let request = Permission {
            key: cx.key,
            view,
            diffs: &diffs,
            reason: question.reason,
            always: always.as_deref(),
        };
        match (
            cx.until_cancelled(self.journal.host.permit(request))
                .await?,
            question.always,
        ) {
            (Consent::Refused, _) if view.kind == Kind::SwitchMode => {
                return Err("The user wants to keep planning. Ask what should change.".into());
            }
            (Consent::Refused, _) => return Err(refusal("The user refused this call")),
            (Consent::Unattended, _) => {
                return Err(refusal(&format!(
                    "{}, which needs approval, and there is nobody to ask",
                    question.reason
                )));
            }
            (Consent::Always, Some(Always::AcceptEdits)) => {
                self.journal
                    .root()
                    .choose(|choices| choices.mode = Mode::AcceptEdits)
                    .await
            }
            (Consent::Always, Some(Always::Grants(grants))) => {
                self.journal
                    .tell_user_once(Vec::from_iter(self.turn.project.grant(grants).err()))
                    .await
            }
            (Consent::Once | Consent::Always, _) => {}
        }
        self.journal.host.show(Event::Running { key: cx.key }).await;
        Ok(())
    }
}
