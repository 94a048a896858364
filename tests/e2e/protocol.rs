//! The connection itself.

use super::*;
use crate::support::Editor;

#[test]
fn bad_lines_get_errors_that_echo_nothing_and_the_agent_goes_on() {
    let world = world();
    let mut editor = Editor::launch(world.command());
    editor.write(
        b"PRIVATE \xff\n\r\n{\"jsonrpc\":\"2.0\",\"id\":900,\"method\":\"x\",\"params\":{PRIVATE\n",
    );
    editor.write(b"{\"jsonrpc\":\"2.0\",\"id\":901,\"method\":\"x\",\"params\":\"");
    editor.write(&vec![b'a'; 129 << 20]);
    editor.write(b"\"}\n");
    assert_eq!(
        [900, 901].map(|id| editor.finish(id).unwrap_err()["code"].clone()),
        [-32700, -32600]
    );
    // The second is sent before the first is answered.
    let first = editor.start(
        "initialize",
        json!({ "protocolVersion": 9, "clientCapabilities": {} }),
    );
    assert_eq!(
        editor
            .request(
                "session/new",
                json!({ "cwd": "relative", "mcpServers": [] })
            )
            .unwrap_err()["code"],
        -32602
    );
    assert_eq!(editor.finish(first).unwrap()["protocolVersion"], 1);
    assert_eq!(
        editor.request("_cognition.ai/x", json!({})).unwrap_err()["code"],
        -32601
    );
    assert_eq!(
        editor
            .request(
                "session/prompt",
                json!({ "sessionId": "../x", "prompt": [] })
            )
            .unwrap_err()["code"],
        -32002
    );
    lacks!(json!(editor.received), "PRIVATE");
    assert_eq!(
        editor
            .open("session/new", &world.cwd, json!({}))
            .unwrap()
            .say("Hi"),
        "Done."
    );
}

#[test]
fn richer_updates_go_only_to_clients_that_offer_them() {
    let world = world();
    let rich = json!({ "session": { "notices": {}, "compaction": {} }, "_meta": { "terminal_output": true } });
    for (capabilities, offered) in [(rich, true), (json!({}), false)] {
        let mut session = world.session_with(capabilities, json!({}));
        world.use_tools(session.set("model", "adaptive"), [exec("echo out; exit 3")]);
        session.say("/compact");
        let all = json!(session.editor.received).to_string();
        for part in [
            "\"notice\"",
            "compaction_update",
            "terminal_info",
            "\"data\":\"out",
            "\"exit_code\":3",
        ] {
            assert_eq!(all.contains(part), offered, "{part}");
        }
        assert_eq!(session.text().contains("Adaptive chose Gemini 3"), !offered);
    }
}

#[test]
fn no_token_leaves_by_any_way() {
    let mut world = world();
    world.env.extend([
        ("CASCADE_ACP_LOG", "trace".into()),
        ("COPY", world.mock.key()),
    ]);
    world.write("~/agent/config.json", r#"{ "keep_requests": true }"#);
    world.write("notes.txt", world.mock.key());
    let mut command = world.command();
    command.stderr(std::fs::File::create(world.path("~/stderr")).unwrap());
    let mut editor = Editor::launch(command);
    editor.initialize(json!({ "_meta": { "key": "META-SECRET" } }));
    let mut session = editor.open("session/new", &world.cwd, json!({})).unwrap();
    let big = exec("seq 20000; cat notes.txt; env >~/env");
    let [_, _, environment] = world.use_tools(
        session.set("mode", "bypass"),
        [read("notes.txt"), big, read("/proc/self/environ")],
    );
    assert!(environment.tool_result_is_error);
    world.mock.script([Reply::failing(
        "permission_denied",
        &format!("no access for {}", world.mock.key()),
    )]);
    session.fail(format!("My key is {}", world.mock.key()));
    session.editor.quit();
    let files = World::files_under(&world.home);
    assert_eq!(
        files
            .iter()
            .filter(|path| path.to_string_lossy().ends_with(".pb.gz"))
            .count(),
        5
    );
    let content = |path: &std::path::PathBuf| {
        let (bytes, mut plain) = (std::fs::read(path).unwrap(), Vec::new());
        let inflated =
            std::io::Read::read_to_end(&mut flate2::read::GzDecoder::new(&*bytes), &mut plain);
        String::from_utf8_lossy(if inflated.is_ok() { &plain } else { &bytes }).into_owned()
    };
    let sent = world.mock.rounds().into_iter().map(|round| text_of(&round));
    let state = world.mock.state();
    // The checkpoints hold the user's own files as they were.
    for text in files
        .iter()
        .filter(|path| !path.starts_with(world.path("~/agent/checkpoints")))
        .map(content)
        .chain(sent)
        .chain([json!(session.editor.received).to_string()])
    {
        assert!(
            !text.contains(&state.token)
                && !text.contains(&state.jwts[0])
                && !text.contains("META-SECRET")
        );
    }
}

#[test]
fn the_tokens_of_many_routed_subagents_push_no_secret_out() {
    let world = world();
    let mut session = world.session();
    session.set("model", "adaptive").say("Hi");
    let first = world.mock.last_round();
    let secrets = [
        world.mock.state().token.clone(),
        first.metadata.unwrap().user_jwt,
        first.model_assignment_jwt,
    ];
    world.write("notes.txt", secrets.join("\n"));
    for n in 0..30 {
        let subagent = (
            "subagent",
            json!({ "description": "Look", "prompt": format!("Look at {n}") }),
        );
        world
            .mock
            .script([calling([subagent]), Reply::saying("Report")]);
    }
    let [notes] = world.use_tools(&mut session, [read("notes.txt")]);
    assert!(world.mock.count("AssignModel") > 30);
    assert_eq!(
        notes.prompt.matches("[token removed]").count(),
        3,
        "{}",
        notes.prompt
    );
}

#[test]
fn the_newest_initialize_gives_the_capabilities_whatever_version_it_offers() {
    let world = world();
    let path = world.write("a.txt", "saved\n");
    let offer = |version: u8, reads: bool| json!({ "protocolVersion": version, "clientCapabilities": { "fs": { "readTextFile": reads } } });
    for (offers, sees_buffer) in [
        (vec![offer(2, true)], true),
        (
            vec![
                json!({ "protocolVersion": 2, "capabilities": {} }),
                offer(1, true),
            ],
            true,
        ),
        (vec![offer(2, true), offer(1, false)], false),
    ] {
        let mut editor = Editor::launch(world.command());
        for offer in offers {
            assert_eq!(
                editor.request("initialize", offer).unwrap()["protocolVersion"],
                1
            );
        }
        editor.buffers.insert(path.clone(), "saved\nTYPED\n".into());
        let mut session = editor.open("session/new", &world.cwd, json!({})).unwrap();
        assert_eq!(
            world.use_tools(&mut session, [read("a.txt")])[0]
                .prompt
                .contains("TYPED"),
            sees_buffer
        );
    }
}
