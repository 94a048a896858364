use std::collections::VecDeque;
use std::sync::Arc;

use super::*;
use crate::conversation::transcript::{Answer, Arguments, CallKey, Outcome};

/// Each answer is the name of the tool that it calls, if any, and how it finishes.
#[derive(Default)]
struct Scripted {
    answers: VecDeque<(&'static str, Finish)>,
    objections: usize,
    is_steered: bool,
    log: Vec<String>,
}

impl Steps for Scripted {
    async fn catch_up(&mut self) -> Result<bool, Interruption> {
        Ok(self.is_steered)
    }

    async fn ask_model(&mut self) -> Result<Round, Interruption> {
        let (tool, finish) = self.answers.pop_front().ok_or(Interruption::Cancelled)?;
        let mut answer = Answer::default();
        if !tool.is_empty() {
            let arguments = Arguments::Object("{}".into());
            answer.calls.push(Call {
                key: CallKey::mint(),
                id: "id".into(),
                name: tool.into(),
                arguments,
            });
        }
        Ok(Round {
            answer: Arc::new(answer),
            finish,
        })
    }

    async fn run_calls(&mut self, calls: &[Call]) -> Result<Vec<FinishedCall>, Interruption> {
        self.log.push(calls[0].name.clone());
        let (outcome, follow_up) = match &*calls[0].name {
            "fail" => (Outcome::failure("no"), FollowUp::None),
            "ask" => (Outcome::success("asked"), FollowUp::AwaitUser),
            "wait" => (Outcome::success("running"), FollowUp::WaitAgain),
            _ => (Outcome::success("same"), FollowUp::None),
        };
        Ok(vec![FinishedCall {
            outcome: Arc::new(outcome),
            follow_up,
            paths: Vec::new(),
        }])
    }

    async fn may_end(&mut self, pause: Pause) -> Result<bool, Interruption> {
        self.log.push(format!("{pause:?}"));
        let has_objection = self.objections > 0;
        self.objections = self.objections.saturating_sub(1);
        Ok(!has_objection)
    }

    async fn withdraw_prompt(&mut self) {
        self.log.push("withdrawn".into());
    }

    async fn tell_user(&mut self, _: String) {
        self.log.push("told".into());
    }
}

const DONE: (&str, Finish) = ("", Finish::Complete);

fn call(tool: &'static str) -> (&'static str, Finish) {
    (tool, Finish::Complete)
}

/// The stop, or `None` if the loop wanted more answers than there are, and what it did.
async fn turn(answers: &[(&'static str, Finish)], scripted: Scripted) -> (Option<Stop>, String) {
    let mut scripted = Scripted {
        answers: answers.iter().copied().collect(),
        ..scripted
    };
    (run(&mut scripted).await.ok(), scripted.log.join(" "))
}

#[tokio::test]
async fn each_way_that_an_answer_ends_has_its_stop() {
    let cut = ("read", Finish::CutShort);
    for (answers, stop, log) in [
        (&[call("read"), DONE][..], Stop::EndTurn, "read Answered"),
        (&[call("ask")], Stop::EndTurn, "ask AskedUser"),
        (&[("", Finish::Unconfirmed)], Stop::EndTurn, "told Answered"),
        (&[("", Finish::Filtered)], Stop::Refusal, "withdrawn told"),
        (&[("", Finish::CutShort)], Stop::MaxTokens, ""),
        (&[cut, cut, cut], Stop::MaxTokens, "read read read"),
        (
            &[cut, cut, call("read"), cut, DONE],
            Stop::EndTurn,
            "read read read read Answered",
        ),
    ] {
        assert_eq!(
            turn(answers, Scripted::default()).await,
            (Some(stop), log.into())
        );
    }
}

#[tokio::test]
async fn an_objection_to_the_end_brings_another_round() {
    let objecting = Scripted {
        objections: 2,
        ..Scripted::default()
    };
    let ended = turn(&[call("ask"), DONE, DONE], objecting).await;
    assert_eq!(
        ended,
        (
            Some(Stop::EndTurn),
            "ask AskedUser Answered Answered".into()
        )
    );
}

#[tokio::test]
async fn repetition_stops_a_turn_unless_it_waits_or_is_steered() {
    let stop = async |tool, is_steered| {
        turn(
            &[call(tool); 40],
            Scripted {
                is_steered,
                ..Scripted::default()
            },
        )
        .await
        .0
    };
    assert_eq!(
        [stop("fail", false).await, stop("read", false).await],
        [Some(Stop::Stuck); 2]
    );
    assert_eq!(
        [stop("wait", false).await, stop("fail", true).await],
        [None; 2]
    );
}
