//! What helps in work that lasts for hours: side questions, waiting for a quota, and knowing where it went.

use super::support::wire::{ChatFrame, TokenUsage};
use super::*;

const EXHAUSTED: &str = "Your daily usage quota has been exhausted";

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Scripts a command and then a stop for quota.
fn run_out(world: &World, reset: i64) {
    let mut state = world.mock.state();
    (
        state.plan.daily_quota_remaining_percent,
        state.plan.daily_quota_reset_at_unix,
    ) = (0, reset);
    drop(state);
    world.mock.script([
        calling([exec("echo ran >> log")]),
        Reply::failing("failed_precondition", EXHAUSTED),
    ]);
}

#[test]
fn a_side_question_is_answered_during_a_turn_from_the_cached_prefix_and_leaves_no_trace() {
    let world = world();
    world.mock.state().otherwise = Box::new(|request| {
        Reply::saying(if support::is_round(request) {
            "Done."
        } else {
            "SIDE-ANSWER"
        })
    });
    let mut session = world.session();
    holds!(session.fail("/btw why?"), "no conversation");
    world.mock.script([calling([exec(
        "echo > started; until [ -e go ]; do sleep 0.05; done",
    )])]);
    let turn = session.begin("MAIN-TASK");
    until_written(&world, &mut session, "started");

    holds!(session.say("/btw SIDE-QUESTION"), "SIDE-ANSWER");
    let aside = text_of(world.mock.state().requests.back().unwrap());
    assert!(aside.starts_with(&text_of(&world.mock.last_round())));
    holds!(aside, "SIDE-QUESTION", "under way: exec");

    world.write("go", "");
    assert_eq!(session.end(turn).unwrap(), "end_turn");
    world.load(&session.id).unwrap().say("Next");
    lacks!(text_of(&world.mock.last_round()), "SIDE-");
}

#[test]
fn a_hook_on_prompts_also_guards_side_questions() {
    let world = world();
    let hooks = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [{ "command": "! grep -q PRIVATE || exit 2" }] }] } });
    world.write("~/.config/devin/config.json", hooks.to_string());
    let mut session = world.session();
    session.say("Hi");
    holds!(session.fail("/btw PRIVATE"), "hook blocked");
    assert_eq!(world.mock.count("GetChatMessage"), 1);
}

#[test]
fn wait_goes_on_after_the_reset_and_repeats_nothing() {
    let (world, reset) = (world(), now() + 2);
    let mut session = world.session();
    holds!(session.fail("/wait"), "nothing to wait for");
    run_out(&world, reset);
    holds!(session.fail("Work"), "/wait");
    world.mock.step(move |_| {
        Reply::saying(if now() >= reset {
            "Finished."
        } else {
            "Too early."
        })
    });
    holds!(session.say("/wait"), "Waiting until", "Finished.");
    assert_eq!(world.read("log"), "ran\n");
    lacks!(text_of(&world.mock.last_round()), "/wait");
}

#[test]
fn a_wait_for_a_long_rate_limit_or_after_a_restart_sends_nothing_and_can_be_cancelled() {
    for is_quota in [false, true] {
        let world = world();
        let mut session = world.session();
        if is_quota {
            run_out(&world, now() + 9000);
        } else {
            world.mock.script([Reply::failing(
                "resource_exhausted",
                "Rate limit reached. Resets in: 3h0m0s",
            )]);
        }
        holds!(session.fail("Work"), "/wait");
        if is_quota {
            session = world.load(&session.id).unwrap();
        }

        let sent = world.mock.count("GetChatMessage");
        let wait = session.begin("/wait");
        session.until_shown("Waiting until");
        session.cancel();
        assert_eq!(
            (
                &*session.end(wait).unwrap(),
                world.mock.count("GetChatMessage")
            ),
            ("cancelled", sent)
        );
    }
}

#[test]
fn run_waits_when_told_to() {
    let world = world();
    run_out(&world, now() + 2);
    let ran = world.run(&["run", "--wait", "--mode", "bypass", "Work"], "");
    assert_eq!(
        (ran.code, &*world.read("log")),
        (Some(0), "ran\n"),
        "{}",
        ran.stderr
    );
    holds!(ran.stdout, "Done.");
}

#[test]
fn usage_names_the_dearest_turn_and_why_the_cache_missed() {
    let world = world();
    let costing = |input_tokens, cache_read_tokens| {
        let usage = Some(TokenUsage {
            input_tokens,
            cache_read_tokens,
            output_tokens: 10,
            ..Default::default()
        });
        Reply::saying("Done.").ending(ChatFrame {
            stop_reason: 2,
            usage,
            ..Default::default()
        })
    };
    world
        .mock
        .script([costing(9000, 0), costing(500, 9000), costing(90_000, 0)]);
    let mut session = world.session();
    session.say("First");
    session.say("Second");
    holds!(session.say("/usage"), "**Cache misses**\n\n- None");
    session.set("model", "wide").say("Third");
    holds!(
        session.say("/usage"),
        "turns**\n\n- Turn 3, \"Third\": 1 round, 90K tokens in",
        "Turn 3: 10K tokens were paid for again, since the model had changed"
    );
}

#[test]
fn a_limit_that_an_answer_has_outlived_is_not_waited_for() {
    let world = world();
    world.mock.script([Reply::failing(
        "resource_exhausted",
        "Rate limit reached. Resets in: 3h0m0s",
    )]);
    let mut session = world.session();
    holds!(session.fail("Work"), "/wait");
    session.say("Try again");
    session.say("/compact");
    holds!(session.fail("/wait"), "nothing to wait for");
}

#[test]
fn a_limit_that_stops_no_turn_offers_no_wait() {
    let world = world();
    let mut session = world.session();
    session.say("First");
    session.say("Second");
    world.mock.state().otherwise = Box::new(|_| {
        Reply::failing(
            "resource_exhausted",
            "Rate limit reached. Resets in: 3h0m0s",
        )
    });
    for command in ["/btw Why?", "/compact"] {
        let error = session.fail(command);
        holds!(error, "Rate limit reached", "/model");
        lacks!(error, "/wait");
    }
}
