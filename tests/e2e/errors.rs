//! What each kind of failure leads to.

use super::*;
use crate::support::envelope;

#[test]
fn passing_faults_are_tried_again_with_a_word() {
    let world = world();
    let mut session = world.session();
    for fault in [
        Reply::failing("unavailable", "try later"),
        Reply::http(
            403,
            r#"{ "code": "permission_denied", "message": "high demand" }"#,
        ),
        Reply::http(502, "<html>Bad gateway</html>"),
        Reply::failing(
            "resource_exhausted",
            "rate limit; it will reset in 1 seconds",
        ),
        Reply::new().raw(&[0, 0xff, 0xff, 0xff, 0xff]).hang(),
        Reply::new().raw(&envelope(1, b"not gzip")),
        Reply::saying("HALF")
            .call("write", write("cut", "x").1)
            .raw(&[0, 0, 0])
            .bare(),
        calling([write("cut", "x")]).bare(),
    ] {
        world.mock.script([fault]);
        let shown = session.say("Hi");
        holds!(shown, "Trying again", "Done.");
        lacks!(shown, "html");
    }
    holds!(session.text(), "the text above is incomplete");
    lacks!(text_of(&world.mock.last_round()), "HALF");
    assert!(!world.exists("cut"));
}

#[test]
fn lasting_refusals_are_sent_once_and_say_what_to_do() {
    let world = world();
    world.write("AGENTS.md", "A rule.");
    let mut session = world.session();
    for (code, message, next) in [
        (
            "failed_precondition",
            "Your usage quota has been exhausted",
            "resets",
        ),
        (
            "permission_denied",
            "rate limit. Resets in: 3h0m0s",
            "/model",
        ),
        (
            "permission_denied",
            "This model is no longer available",
            "/model",
        ),
        (
            "permission_denied",
            "Blocked by our content policy",
            "AGENTS.md",
        ),
        (
            "failed_precondition",
            "Your version is out of date",
            "client_version",
        ),
        ("invalid_argument", "an internal error occurred", "/compact"),
    ] {
        let before = world.mock.count("GetChatMessage");
        world
            .mock
            .script([Reply::failing(code, &format!("{message}\n(trace ID: abc)"))]);
        holds!(session.fail("Hi"), message, "trace ID: abc", next);
        assert_eq!(world.mock.count("GetChatMessage"), before + 1);
    }
    wait_for("the roster to be fetched again", || {
        world.mock.count("GetCliModelConfigs") == 2
    });
    assert_eq!(session.say("Next"), "Done.");
}

#[test]
fn a_turn_stopped_by_the_quota_goes_on_with_another_model() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        calling([write("a", "x")]),
        Reply::failing("failed_precondition", "usage quota has been exhausted"),
    ]);
    session.fail("Work");
    session.set("model", "gpt").say("Go on");
    holds!(text_of(&world.mock.last_round()), "Wrote a");
}

#[test]
fn a_wait_for_a_rate_limit_is_shown_and_can_be_cancelled() {
    let world = world();
    let mut session = world.session();
    world.mock.script([Reply::failing(
        "resource_exhausted",
        "rate limit, reset in 1 minute",
    )]);
    let turn = session.begin("Hi");
    session.until_shown("Trying again in 119 s");
    session.cancel();
    assert_eq!(session.end(turn).unwrap(), "cancelled");
}

#[test]
fn a_refused_jwt_is_renewed_unseen_and_a_refused_key_asks_for_a_sign_in() {
    let world = world();
    let mut session = world.session();
    session.say("One");
    world.mock.state().jwts.clear();
    assert_eq!(session.say("Two"), "Done.");
    world.mock.state().token = support::jwt(60);
    assert_eq!(session.attempt("Three").unwrap_err()["code"], -32000);
    holds!(session.text(), "/login");
}

#[test]
fn a_jwt_near_its_end_is_replaced_before_it_is_refused() {
    let world = world();
    world.mock.state().jwt_seconds = 5;
    let mut session = world.session();
    session.say("One");
    session.say("Two");
    let used: Vec<_> = world
        .mock
        .rounds()
        .into_iter()
        .map(|round| round.metadata.unwrap().user_jwt)
        .collect();
    assert!(used.len() == 2 && used[0] != used[1]);
}

#[test]
fn refused_signatures_are_left_out_from_then_on() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        Reply::new().thinking("Notes").text("A").signed("sig"),
        Reply::failing("invalid_argument", "bad signature"),
    ]);
    for prompt in ["One", "Two", "Three"] {
        session.say(prompt);
    }
    let signatures: Vec<_> = world.mock.rounds()[1..]
        .iter()
        .map(|round| round.messages[1].signature.clone())
        .collect();
    assert_eq!(signatures, ["sig", "", ""]);
}

#[test]
fn a_refused_signature_costs_no_other_model_its_own_and_swe_keeps_its_thinking() {
    let world = world();
    world
        .mock
        .state()
        .roster
        .push(support::roster::row("swe-2", "SWE-2"));
    let mut session = world.session();
    let signed = |signature| Reply::new().thinking("Notes").text("A").signed(signature);
    world.mock.script([
        signed("of-swe"),
        Reply::failing("invalid_argument", "bad signature"),
    ]);
    session.set("model", "swe").say("One");
    session.say("Two");
    let unsigned = world.mock.last_round().messages.remove(1);
    assert_eq!([unsigned.thinking, unsigned.signature], ["Notes", ""]);

    world.mock.script([signed("of-gemini")]);
    session.set("model", "gemini").say("Three");
    session.editor.quit();
    // As older versions wrote it, with no model.
    let path = world.transcript(&session.id);
    std::fs::write(
        &path,
        std::fs::read_to_string(&path).unwrap() + "{\"unsigned\":{}}\n",
    )
    .unwrap();
    let mut session = world.load(&session.id).unwrap();
    for (model, expected) in [("gemini", "of-gemini"), ("swe", "")] {
        session.set("model", model).say("More");
        let signatures: String = world
            .mock
            .last_round()
            .messages
            .into_iter()
            .map(|message| message.signature)
            .collect();
        assert_eq!(signatures, expected);
    }
    lacks!(session.text(), "damaged");
}

#[test]
fn images_that_do_not_compress_stay_under_a_gateways_limit() {
    let world = world();
    let noise = std::iter::repeat_with(|| uuid::Uuid::new_v4().into_bytes())
        .flatten()
        .take(2_900_000);
    let picture: Vec<u8> = support::png(2, 2).into_iter().chain(noise).collect();
    world.session().say(vec![support::image_block(&picture); 4]);
    assert_eq!(world.mock.last_round().messages[0].images.len(), 2);
}

#[test]
fn empty_and_unconfirmed_answers_are_not_passed_off_as_whole() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        Reply::new(),
        Reply::saying(" "),
        Reply::saying("Most of it").bare(),
    ]);
    holds!(session.say("One"), "empty answer");
    holds!(session.say("Two"), "Most of it", "may be cut short");
}

#[test]
fn the_oldest_images_go_before_a_request_is_too_large() {
    let world = world();
    let mut session = world.session();
    session.say(vec![support::image_block(&support::png(2, 2)); 81]);
    let message = world.mock.last_round().messages.remove(0);
    assert_eq!(
        (
            message.images.len(),
            message.prompt.matches("An image was here").count()
        ),
        (60, 21)
    );
}

#[test]
fn a_key_goes_only_over_https_or_to_this_machine() {
    let mut world = world();
    // Should the guard break, the requests still stay on this machine.
    world.env.push(("ALL_PROXY", world.mock.url.clone()));
    world.mock.state().chat_host = "http://chat.invalid".into();
    holds!(world.session().fail("Hi"), "chat host", "https");
    world
        .env
        .push(("CASCADE_ACP_BASE_URL", "http://base.invalid".into()));
    holds!(world.session().fail("Hi"), "base.invalid", "https");
}

#[test]
fn a_prompt_that_a_policy_refused_does_not_block_the_next() {
    let world = world();
    let mut session = world.session();
    world
        .mock
        .script([Reply::failing("permission_denied", "content policy")]);
    session.fail("REFUSED");
    session.say("Next");
    lacks!(text_of(&world.mock.last_round()), "REFUSED");
}

#[test]
fn a_proxy_is_used() {
    let mut world = world();
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.env.extend([
        (
            "HTTPS_PROXY",
            format!("http://{}", proxy.local_addr().unwrap()),
        ),
        ("CASCADE_ACP_BASE_URL", "https://cascade.invalid".into()),
    ]);
    let _session = world.session();
    let mut request = [0; 27];
    std::io::Read::read_exact(&mut proxy.accept().unwrap().0, &mut request).unwrap();
    assert_eq!(&request, b"CONNECT cascade.invalid:443");
}

#[test]
fn a_new_key_in_mid_turn_does_not_run_under_the_old_policy() {
    let world = world();
    let mut session = world.session();
    world.mock.script([calling([exec(
        "echo >started; until [ -e go ]; do sleep 0.02; done",
    )])]);
    let turn = session.begin("Run");
    until_written(&world, &mut session, "started");
    world.mock.state().token = support::jwt(600);
    world
        .mock
        .team(|team| team.permission_deny = vec!["exec".into()]);
    world.run(&["login", "--key"], &world.mock.key());
    world.write("go", "");
    holds!(
        session.end(turn).unwrap_err()["message"],
        "Send the message again"
    );
    holds!(session.say("Again"), "permission rules apply", "Done.");
}
