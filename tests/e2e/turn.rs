//! A turn from the prompt to its stop reason.

use super::*;

#[test]
fn a_bug_is_found_fixed_and_tested() {
    let world = world();
    let path = world.write("src/sum.sh", "echo $(($1 - $2))\n");
    let mut session = world.session();
    let test = "test $(sh src/sum.sh 2 3) = 5";
    let glob = ("glob", json!({ "pattern": "src/*.sh" }));
    let [listed, found, _, red, edited, green] = world.use_tools(
        &mut session,
        [
            glob,
            grep(r"\$1"),
            read("src/sum.sh"),
            exec(test),
            edit("src/sum.sh", " - ", " + "),
            exec(test),
        ],
    );
    assert_eq!(listed.prompt, "src/sum.sh");
    holds!(found.prompt, "src/sum.sh\n1:echo");
    holds!(edited.prompt, "1\techo $(($1 + $2))");
    assert_eq!(
        [red.tool_result_is_error, green.tool_result_is_error],
        [true, false]
    );
    let calls = session.calls();
    assert_eq!(
        calls.iter().map(|call| &call["kind"]).collect::<Vec<_>>(),
        ["search", "search", "read", "execute", "edit", "execute"]
    );
    assert_eq!(
        [&calls[4]["title"], &calls[4]["locations"][0]["path"]],
        [&json!("Edit src/sum.sh"), &json!(path)]
    );
    assert_eq!(
        session.editor.permissions()[1]["toolCall"]["content"][0]["newText"],
        "echo $(($1 + $2))\n"
    );
}

#[test]
fn each_request_extends_the_last_and_the_prefix_is_small() {
    let world = world();
    world.write("a.txt", "a\n");
    let mut session = world.session();
    world.mock.script([
        calling([read("a.txt"), read("a.txt")]),
        calling([write("b.txt", "b")]),
    ]);
    session.set("model", "gpt").say("One");
    session.set("mode", "plan").say("Two");
    let rounds = world.mock.rounds();
    assert_eq!(rounds.len(), 4);
    for pair in rounds.windows(2) {
        let mut earlier = pair[0].messages.clone();
        assert!(
            earlier
                .last_mut()
                .unwrap()
                .prompt_cache_options
                .take()
                .is_some()
        );
        assert!(pair[1].messages.starts_with(&earlier) && pair[1].tools == pair[0].tools);
        assert_eq!(
            (&pair[1].system_prompt, &pair[1].cascade_id),
            (&pair[0].system_prompt, &pair[0].cascade_id)
        );
    }
    assert!(
        rounds[0]
            .tools
            .iter()
            .any(|tool| tool.name == "apply_patch")
    );
    assert!(prost::Message::encoded_len(&rounds[0]) < 14 << 10);
    assert_eq!(
        [
            world.mock.count("GetUserJwt"),
            world.mock.count("GetChatMessage")
        ],
        [1, 4]
    );
}

#[test]
fn calls_of_one_round_take_effect_in_order() {
    let world = world();
    let mut session = world.session();
    world.mock.script([calling([
        read("a"),
        write("a", "one\n"),
        edit("a", "one", "two"),
        read("a"),
        exec("cat a"),
    ])]);
    session.say("Go");
    let [missing, _, _, second, shown] = world.last_results();
    assert!(missing.tool_result_is_error);
    assert_eq!(
        [second.prompt, shown.prompt],
        ["1\ttwo\n", "two\n[exit code 0]"]
    );
}

#[test]
fn slips_are_mended_and_real_mistakes_are_explained() {
    let world = world();
    world.write("a.txt", "one\ntwo\n");
    let mut session = world.session();
    let slip = (
        "Read",
        json!({ "file_path": "a.txt", "offset": "2", "limit": "" }),
    );
    let plan = (
        "update_plan",
        json!({ "plan": r#"[{"step":"Fix","status":"in_progress"}]"# }),
    );
    let [mended, _, unknown, unfit] = world.use_tools(
        &mut session,
        [
            slip,
            plan,
            ("nope", json!({})),
            ("read", json!({ "path": [1] })),
        ],
    );
    assert_eq!(mended.prompt, "2\ttwo\n");
    assert_eq!(session.updates("plan")[0]["entries"][0]["content"], "Fix");
    holds!(unknown.prompt, "no tool named nope", "grep");
    holds!(unfit.prompt, "do not fit");
    world
        .mock
        .script([Reply::new().call_as("x", "read", "{\"path\": ")]);
    session.say("Again");
    holds!(
        world.last_results::<1>()[0].prompt,
        "not a valid JSON object"
    );
}

#[test]
fn a_repeated_failure_stops_the_turn_and_progress_does_not() {
    let world = world();
    let mut session = world.session();
    world.mock.script((0..12).flat_map(|n| {
        [
            calling([write(&format!("f{n}"), "x")]),
            calling([exec("false")]),
        ]
    }));
    session.say("Productive");
    world.mock.state().otherwise = Box::new(|_| calling([read("missing")]));
    assert_eq!(session.attempt("Stuck").unwrap(), "max_turn_requests");
    holds!(session.text(), "kept repeating a read call");
}

#[test]
fn calls_that_keep_giving_the_same_results_stop_the_turn() {
    let undoing = vec![edit("a", "one", "two"), read("a"), edit("a", "two", "one")];
    for cycle in [vec![read("a")], vec![read("a"), grep("one")], undoing] {
        let world = world();
        world.write("a", "one\n");
        let mut calls = cycle.into_iter().cycle().take(100);
        world.mock.state().otherwise = Box::new(move |_| {
            calls
                .next()
                .map_or(Reply::saying("Done."), |call| calling([call]))
        });
        let mut session = world.session();
        assert_eq!(session.attempt("Go").unwrap(), "max_turn_requests");
        holds!(session.text(), "gives the same result");
    }
}

#[test]
fn waiting_for_a_job_or_getting_new_results_is_no_repetition() {
    let world = world();
    world.write("a", "same\n");
    world.mock.script([calling([(
        "exec",
        json!({ "command": "sleep 600", "background": true }),
    )])]);
    world.mock.script(
        (0..20).map(|_| calling([("job", json!({ "id": 1, "timeout": 0.01 })), read("a")])),
    );
    world
        .mock
        .script((0..20).map(|_| calling([exec("echo >>count; wc -l count"), read("a")])));
    assert_eq!(world.session().say("Go"), "Done.");
}

#[test]
fn stop_reasons_are_passed_on_and_a_cut_call_never_runs() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        calling([write("cut", "x")]).stop(3),
        Reply::saying("Long").stop(3),
        Reply::new().stop(11),
    ]);
    assert_eq!(session.attempt("One").unwrap(), "max_tokens");
    assert!(!world.exists("cut"));
    assert_eq!(session.attempt("FORBIDDEN").unwrap(), "refusal");
    session.say("Three");
    lacks!(text_of(&world.mock.last_round()), "FORBIDDEN");
}

#[test]
fn attachments_reach_the_model_and_a_bad_one_is_named() {
    let world = world();
    let link = |path: std::path::PathBuf| {
        json!({
            "type": "resource_link",
            "name": "n",
            "uri": url::Url::from_file_path(path).unwrap().as_str(),
        })
    };
    let shown = world.session().say(json!([
        link(world.write("my notes.md", "LINKED\n")),
        link(world.write(".env", "SECRET\n")),
        { "type": "resource_link", "name": "w", "uri": "file:///c%3A%5Cdev%5Cw.rs" },
        { "type": "resource", "resource": { "uri": "file:///new.py", "text": "EMBEDDED" } },
        support::image_block(&support::png(4100, 10)),
        support::image_block(&support::png(50, 50)[..60]),
    ]));
    let round = world.mock.last_round();
    holds!(text_of(&round), "LINKED", "EMBEDDED", r"c:\dev\w.rs");
    lacks!(text_of(&round), "SECRET");
    holds!(shown, "attachment was left out");
    let [image] = &round.messages[0].images[..] else {
        panic!("one image is usable")
    };
    let bytes =
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, &image.base64_data).unwrap();
    assert_eq!(image::load_from_memory(&bytes).unwrap().width(), 2000);
}

#[test]
fn cancel_ends_the_running_prompt_and_those_that_wait() {
    let world = world();
    let mut session = world.session();
    world.mock.script([Reply::saying("Half").hang()]);
    let prompts = [session.begin("One"), session.begin("Two")];
    session.until_shown("Half");
    holds!(session.say("/context"), "Context:");
    session.cancel();
    assert_eq!(
        prompts.map(|id| session.end(id).unwrap()),
        ["cancelled", "cancelled"]
    );
    session.say("Three");
    holds!(text_of(&world.mock.last_round()), "One\nHalf\nThree");
}

#[test]
fn a_second_prompt_waits_its_turn_and_another_session_does_not() {
    let world = world();
    let mut session = world.session();
    world.mock.script([Reply::saying("Half").hang()]);
    let [first, second] = [session.begin("One"), session.begin("Two")];
    session.until_shown("Half");
    let other = session
        .editor
        .request("session/new", json!({ "cwd": world.cwd, "mcpServers": [] }))
        .unwrap();
    let busy = std::mem::replace(&mut session.id, other["sessionId"].as_str().unwrap().into());
    assert_eq!(session.say("Elsewhere"), "Done.");
    session.id = busy;
    session
        .editor
        .send(json!({ "method": "$/cancel_request", "params": { "requestId": first } }));
    assert_eq!(
        [session.end(first).unwrap(), session.end(second).unwrap()],
        ["cancelled", "end_turn"]
    );
    holds!(text_of(&world.mock.last_round()), "One\nHalf\nTwo");
}

#[test]
fn a_long_write_is_shown_early_and_closed_if_it_never_comes() {
    let world = world();
    let mut session = world.session();
    world
        .mock
        .script([calling([write("big", &"x".repeat(5000))]).hang()]);
    let turn = session.begin("Write");
    session.until_shown("Writing a change");
    session.cancel();
    session.end(turn).unwrap();
    assert_eq!(
        (&session.calls()[0]["status"], world.exists("big")),
        (&json!("failed"), false)
    );
}
