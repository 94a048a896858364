//! Devin Desktop's extensions, as far as they are known. The editor here only stands in for it.

use super::support::Editor;
use super::*;

fn launch(world: &World, name: &str) -> (Editor, Value) {
    launch_offering(world, name, 1)
}

fn launch_offering(world: &World, name: &str, version: u8) -> (Editor, Value) {
    let mut editor = Editor::launch(world.command());
    let capabilities = json!({ "_meta": { "cognition.ai/revert": true, "apiKey": "PLANTED" } });
    let params = json!({ "protocolVersion": version, "clientInfo": { "name": name, "version": "9.9" }, "clientCapabilities": capabilities });
    let response = editor.request("initialize", params).unwrap();
    (editor, response)
}

fn desktop(world: &World) -> Session {
    launch(world, "windsurf")
        .0
        .open("session/new", &world.cwd, json!({}))
        .unwrap()
}

fn ask(session: &mut Session, method: &str, mut params: Value) -> Result<Value, Value> {
    params["sessionId"] = json!(session.id);
    session
        .editor
        .request(&format!("_cognition.ai/{method}"), params)
}

#[test]
fn only_desktop_hears_of_the_extensions_and_a_setting_turns_them_off() {
    let world = world();
    holds!(
        launch(&world, "windsurf").1,
        "cognition.ai/midTurnPrompts",
        "cognition.ai/revertByUserMessageId"
    );
    lacks!(launch(&world, "zed").1, "cognition");
    world.write("~/agent/config.json", r#"{ "desktop_extensions": false }"#);
    lacks!(launch(&world, "windsurf").1, "cognition");
    let mut session = desktop(&world);
    session.say("Hi");
    assert_eq!(
        ask(&mut session, "revert/listSteps", json!({})).unwrap_err()["code"],
        -32601
    );
    lacks!(json!(session.editor.received), "stepsUpdated");
}

#[test]
fn the_report_holds_the_last_editors_offer_without_its_texts() {
    let world = world();
    let _editor = launch_offering(&world, "windsurf", 2);
    support::wait_for("the offer", || {
        world.exists("~/agent/cache/last-editor.json")
    });
    world.run(&["doctor", "--report"], "");
    let report = world.read("~/agent/logs/report.txt");
    holds!(
        report,
        "windsurf",
        "9.9",
        r#""protocolVersion": 2"#,
        r#""cognition.ai/revert": true"#,
        "apiKey"
    );
    lacks!(report, "PLANTED");
}

#[test]
fn a_prompt_during_a_turn_joins_it_and_both_end_alike() {
    for stop in ["end_turn", "cancelled"] {
        let world = world();
        let mut session = desktop(&world);
        world.mock.script([calling([exec(
            "echo > started; until [ -e go ]; do sleep 0.05; done",
        )])]);
        let first = session.begin("Run");
        until_written(&world, &mut session, "started");
        let second = session.begin("Use tabs");
        session.say("/jobs");
        if stop == "cancelled" {
            session.cancel();
        } else {
            world.write("go", "");
        }
        assert_eq!(
            [session.end(first).unwrap(), session.end(second).unwrap()],
            [stop, stop]
        );

        if stop == "cancelled" {
            session.say("Next");
        }
        assert_eq!(world.mock.rounds().len(), 2);
        holds!(text_of(&world.mock.last_round()), "Use tabs");
    }
}

#[test]
fn the_model_hears_of_open_files_when_they_change_and_never_of_a_hidden_one() {
    let world = world();
    world.write(".devinignore", "customers.csv\n");
    let mut session = desktop(&world);
    let mut after = |events: &[(&str, &str)]| {
        for (event, name) in events {
            let uri = url::Url::from_file_path(world.path(name)).unwrap();
            session.editor.send(json!({ "method": format!("_cognition.ai/document/{event}"), "params": { "uri": uri.as_str() } }));
        }
        session
            .editor
            .send(json!({ "method": "_cognition.ai/document/didOpen", "params": { "uri": 5 } }));
        session.say("Hi");
        world.mock.last_round().messages.pop().unwrap().prompt
    };

    let told = after(&[
        ("didOpen", "customers.csv"),
        ("didOpen", ".env"),
        ("didOpen", "~/other.rs"),
        ("didOpen", "a.rs"),
        ("didFocus", "b.rs"),
        ("didBlur", "b.rs"),
    ]);
    holds!(
        told,
        "in front of the user now: b.rs\nOpen in other tabs now: a.rs\n"
    );
    assert_eq!(after(&[]), "Hi");
    lacks!(
        after(&[("didClose", "b.rs"), ("didFocus", "customers.csv")]),
        "in front",
        "customers",
        "b.rs"
    );
    lacks!(world.mock.last_round().system_prompt, "a.rs");
}

#[test]
fn the_revert_button_previews_and_takes_back_turns_but_no_file_that_changed_since() {
    let world = world();
    world.write("kept", "one\n");
    let mut session = desktop(&world);
    session.say("FIRST");
    world.mock.script([calling([
        edit("kept", "one", "two\nthree"),
        write("new", "x\n"),
        write("mine", "x\n"),
        exec("touch ../outside"),
    ])]);
    let turn = session.begin("SECOND");
    let id = session.editor.finish(turn).unwrap()["_meta"]["cognition.ai/userMessageId"].clone();
    session.say("THIRD");
    world.write("mine", "the user's\n");

    let steps = ask(&mut session, "revert/listSteps", json!({})).unwrap()["steps"].clone();
    assert_eq!(
        (&steps[1]["userMessageId"], &steps[1]["summary"]),
        (&id, &json!("SECOND"))
    );
    let preview = ask(
        &mut session,
        "revert/preview",
        json!({ "targetNodeId": steps[1]["revertTargetNodeId"] }),
    )
    .unwrap();
    assert_eq!(
        preview["fileActions"],
        json!([
            { "path": world.path("kept"), "action": "restore", "additions": 1, "deletions": 2 },
            { "path": world.path("new"), "action": "delete", "additions": 0, "deletions": 1 },
        ])
    );
    holds!(preview["conflicts"], "mine");
    holds!(preview["irreversibleWarnings"], "touch ../outside");

    ask(
        &mut session,
        "revert/execute",
        json!({ "userMessageId": id, "force": true }),
    )
    .unwrap();
    assert_eq!(
        (
            &*world.read("kept"),
            world.exists("new"),
            &*world.read("mine")
        ),
        ("one\n", false, "the user's\n")
    );
    assert_eq!(
        session
            .editor
            .params_of("_cognition.ai/revert/historyRewound")[0]["firstRemovedUserMessageId"],
        id
    );
    assert!(
        ask(
            &mut session,
            "revert/execute",
            json!({ "userMessageId": id })
        )
        .is_err()
    );
    session.say("Next");
    lacks!(text_of(&world.mock.last_round()), "SECOND", "THIRD");
}

#[test]
fn a_revert_can_leave_the_files_and_a_session_can_be_renamed() {
    let world = world();
    let mut session = desktop(&world);
    world.use_tools(&mut session, [write("new", "x")]);
    ask(
        &mut session,
        "revert/execute",
        json!({ "targetNodeId": 1, "skipFileUndo": true }),
    )
    .unwrap();
    session.say("Next");
    assert!(world.exists("new"));
    holds!(
        text_of(&world.mock.last_round()),
        "new: it keeps its changes"
    );

    assert_eq!(
        ask(&mut session, "session/rename", json!({ "title": "Named" })),
        Ok(json!({}))
    );
    holds!(
        session.editor.request("session/list", json!({})).unwrap(),
        "Named"
    );
}

#[test]
fn kept_prompts_that_a_new_thread_took_over_are_not_doubled() {
    let world = sign_in::signed_out();
    let mut first = desktop(&world);
    first.fail("EARLY");
    first.fail("LATER");
    world.run(&["login", "--key"], &world.mock.key());
    let mut second = desktop(&world);
    second.until_shown("EARLY");
    second.say("LATER");
    let sent = text_of(&world.mock.last_round());
    assert_eq!(
        ["EARLY", "LATER"].map(|word| sent.matches(word).count()),
        [1, 1]
    );
}

#[test]
fn a_response_names_only_the_step_that_its_own_prompt_made() {
    let world = world();
    world.write(".devin/skills/hi/SKILL.md", "Say hello.");
    let mut session = desktop(&world);
    world.mock.script([calling([exec(
        "echo > started; until [ -e go ]; do sleep 0.05; done",
    )])]);
    let run = session.begin("Run");
    until_written(&world, &mut session, "started");
    let prompts = [run, session.begin("/hi"), session.begin("/diff")];
    session.say("/jobs");
    world.write("go", "");
    let ids = prompts.map(|prompt| {
        session.editor.finish(prompt).unwrap()["_meta"]["cognition.ai/userMessageId"].clone()
    });
    let steps = &ask(&mut session, "revert/listSteps", json!({})).unwrap()["steps"];
    assert_eq!(ids, [0, 1, 2].map(|at| steps[at]["userMessageId"].clone()));
}

#[test]
fn the_steps_include_those_of_another_window() {
    let world = world();
    let mut session = desktop(&world);
    session.say("First");
    let uri = url::Url::from_file_path(world.write("a.rs", "")).unwrap();
    let link = json!({ "type": "resource_link", "name": "a.rs", "uri": uri.as_str() });
    world.load(&session.id).unwrap().say(json!([link]));
    let listed = ask(&mut session, "revert/listSteps", json!({})).unwrap();
    assert_eq!(listed["steps"][1]["summary"], "@a.rs");
}

#[test]
fn a_session_that_is_only_listed_can_be_renamed() {
    let world = world();
    let mut session = world.session();
    session.say("First");
    let (mut editor, _) = launch(&world, "windsurf");
    let mut rename = |id: &str| {
        let params = json!({ "sessionId": id, "title": "Named" });
        editor.request("_cognition.ai/session/rename", params)
    };
    rename(&session.id).unwrap();
    rename(&uuid::Uuid::now_v7().to_string()).unwrap_err();
    holds!(editor.request("session/list", json!({})).unwrap(), "Named");
}

#[test]
fn a_tab_without_a_file_takes_the_place_of_the_file_in_front() {
    let world = world();
    let mut session = desktop(&world);
    let file = url::Url::from_file_path(world.path("a.rs")).unwrap();
    let mut focus = |uri: &str| {
        let method = "_cognition.ai/document/didFocus";
        session
            .editor
            .send(json!({ "method": method, "params": { "uri": uri } }));
        session.say("Hi");
        world.mock.last_round().messages.pop().unwrap().prompt
    };
    // Java spells it with one slash.
    holds!(
        focus(&file.as_str().replace("file:///", "file:/")),
        "in front of the user now: a.rs"
    );
    holds!(focus("untitled:Untitled-1"), "other tabs now: a.rs");
}
