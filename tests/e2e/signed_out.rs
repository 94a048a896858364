//! A prompt that is sent without a sign-in is kept, and goes out once.

use super::cards::thread;
use super::*;

fn log_in(session: &mut Session) {
    let (turn, fields) = sign_in::begin(session);
    let query = format!("code={}&state={}", sign_in::CODE, fields["state"]);
    sign_in::visit(&fields["redirect_uri"], &query);
    session.end(turn).unwrap();
}

#[test]
fn a_prompt_from_before_login_is_sent_once() {
    let world = sign_in::signed_out();
    let mut session = world.session();
    session.until_shown("not signed in");
    holds!(session.fail("EARLY"), "is kept");
    log_in(&mut session);
    holds!(text_of(&world.mock.last_round()), "EARLY");
    session.say("Next");
    assert_eq!(
        text_of(&world.mock.last_round()).matches("EARLY").count(),
        1
    );
}

#[test]
fn after_the_editors_sign_in_a_kept_prompt_goes_with_the_next_and_is_not_doubled() {
    for next in ["EARLY", "LATER"] {
        let world = sign_in::signed_out();
        let mut session = thread(&world);
        let methods = &session.editor.received[0]["result"]["authMethods"];
        assert_eq!(
            methods[1]["_meta"]["terminal-auth"]["args"],
            json!(["login"])
        );
        session.fail("EARLY");
        assert_eq!(
            world.run(&["login", "--key"], &world.mock.key()).code,
            Some(0)
        );
        session
            .editor
            .request("authenticate", json!({ "methodId": "terminal" }))
            .unwrap();
        session.say(next);
        session.say("Last");
        let sent = text_of(&world.mock.last_round());
        assert_eq!(
            [sent.matches("EARLY").count(), sent.matches(next).count()],
            [1, 1]
        );
    }
}

#[test]
fn a_new_thread_after_the_sign_in_takes_over_the_kept_prompt() {
    let world = sign_in::signed_out();
    let mut first = thread(&world);
    first.fail("EARLY");
    world.run(&["login", "--key"], &world.mock.key());
    let mut second = thread(&world);
    second.until_shown("EARLY");
    second.say("Go on");
    assert_eq!(
        text_of(&world.mock.last_round()).matches("EARLY").count(),
        1
    );
    first.say("Other");
    lacks!(text_of(&world.mock.last_round()), "EARLY");
}

#[test]
fn a_kept_prompt_outlasts_another_failure_and_a_thread_that_took_it_over() {
    let world = sign_in::signed_out();
    thread(&world).fail("EARLY");
    world.run(&["login", "--key"], &world.mock.key());
    thread(&world).until_shown("EARLY");
    let mut session = thread(&world);
    session.until_shown("EARLY");
    world.write(
        "~/.config/devin/config.json",
        r#"{ "proxy": { "mode": "manual" } }"#,
    );
    session.fail("Go on");
    world.write("~/.config/devin/config.json", "{}");
    session.say("Go on");
    assert_eq!(
        text_of(&world.mock.last_round()).matches("EARLY").count(),
        1
    );
}

#[test]
fn a_kept_prompt_that_is_sent_again_at_once_reaches_no_later_thread() {
    let world = sign_in::signed_out();
    let mut first = thread(&world);
    first.fail("EARLY");
    world.run(&["login", "--key"], &world.mock.key());
    thread(&world).say("EARLY");
    first.say("Other");
    lacks!(text_of(&world.mock.last_round()), "EARLY");
}

/// A thread with a kept prompt and a hook on prompts. The user has signed in since.
fn kept_before_a_hook(command: &str) -> (World, Session) {
    let world = sign_in::signed_out();
    let hook = json!({ "command": command });
    let settings = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [hook] }] } });
    world.write("~/.config/devin/config.json", settings.to_string());
    let mut session = thread(&world);
    session.fail("EARLY");
    world.run(&["login", "--key"], &world.mock.key());
    (world, session)
}

#[test]
fn a_kept_prompt_that_a_hook_blocks_is_shown_again_and_blocks_no_later_one() {
    let (_world, mut session) = kept_before_a_hook("if grep -q EARLY; then exit 2; fi");
    assert_eq!(session.attempt("Go on").unwrap(), "refusal");
    holds!(session.text(), "> EARLY");
    session.say("Go on");
}

#[test]
fn a_kept_prompt_outlasts_a_stop() {
    let (world, mut session) =
        kept_before_a_hook("if [ ! -e started ]; then echo > started; sleep 600; fi");
    let turn = session.begin("Go on");
    until_written(&world, &mut session, "started");
    session.cancel();
    assert_eq!(session.end(turn).unwrap(), "cancelled");
    session.say("Go on");
    holds!(text_of(&world.mock.last_round()), "EARLY");
}

/// A session with a turn and a kept prompt, whose agent has ended. The user has signed in since.
fn with_a_kept_prompt() -> (World, String) {
    let mut world = world();
    let id = {
        let mut session = thread(&world);
        session.say("First");
        session.id.clone()
    };
    world.unset("DEVIN_API_KEY");
    world.load(&id).unwrap().fail("EARLY");
    world.run(&["login", "--key"], &world.mock.key());
    (world, id)
}

#[test]
fn a_kept_prompt_comes_back_with_its_own_thread_and_reaches_no_other() {
    let (world, id) = with_a_kept_prompt();
    let mut again = world.load(&id).unwrap();
    again.until_shown("> EARLY");
    again.say("Go on");
    holds!(text_of(&world.mock.last_round()), "First", "EARLY");
    let files = World::files_under(&world.path("~/agent"));
    lacks!(json!(files), "unsent");
}

#[test]
fn login_goes_on_with_a_turn_whose_key_was_refused() {
    let world = sign_in::signed_out();
    let revoked = json!({ "oauth_tokens": { "devin": { "access_token": support::jwt(9999) } } });
    world.write("~/agent/auth.json", revoked.to_string());
    let mut session = world.session();
    holds!(session.fail("EARLY"), "/login");
    for _ in 0..2 {
        log_in(&mut session);
        assert_eq!(world.mock.rounds().len(), 1);
        session.editor.received.clear();
    }
    holds!(text_of(&world.mock.last_round()), "EARLY");
}

#[test]
fn of_two_windows_only_one_sends_a_kept_prompt_and_a_script_sends_none() {
    let (world, id) = with_a_kept_prompt();
    world.run(&["run", "--resume", &id, "From a script"], "");
    lacks!(text_of(&world.mock.last_round()), "EARLY");

    let [mut one, mut other] = [(); 2].map(|()| world.load(&id).unwrap());
    one.say("Go on");
    holds!(other.say("Go on"), "another thread or window");
    assert_eq!(
        text_of(&world.mock.last_round()).matches("EARLY").count(),
        1
    );
}

#[test]
fn a_kept_prompt_goes_with_its_deleted_session() {
    let (world, id) = with_a_kept_prompt();
    let mut editor = world.editor(json!({}));
    editor
        .request("session/delete", json!({ "sessionId": id }))
        .unwrap();
    lacks!(json!(World::files_under(&world.path("~/agent"))), "unsent");
}

#[test]
fn login_does_not_go_on_with_a_turn_that_the_user_stopped() {
    let world = sign_in::signed_out();
    world.run(&["login", "--key"], &world.mock.key());
    let mut session = world.session();
    world
        .mock
        .script([calling([exec("echo > started; sleep 600")])]);
    let turn = session.begin("Run");
    until_written(&world, &mut session, "started");
    session.cancel();
    session.end(turn).unwrap();
    world.mock.state().token = support::jwt(9999);
    holds!(session.fail("Next"), "/login");
    session.say("/undo");

    let requests = world.mock.count("GetChatMessage");
    log_in(&mut session);
    assert_eq!(world.mock.count("GetChatMessage"), requests);
}
