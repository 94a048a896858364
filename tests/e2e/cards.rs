//! What an editor shows and sends: cards, its review of edits, and attachments.

use base64::Engine;

use super::*;
use crate::support::Editor;

fn zed(world: &World) -> Editor {
    let mut editor = Editor::launch(world.command());
    let capabilities = json!({
        "fs": { "readTextFile": true, "writeTextFile": true },
        "_meta": { "terminal_output": true, "terminal-auth": true },
    });
    let client = json!({ "name": "zed", "version": "1" });
    let hello =
        json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client });
    editor.request("initialize", hello).unwrap();
    editor
}

pub fn thread(world: &World) -> Session {
    zed(world)
        .open("session/new", &world.cwd, json!({}))
        .unwrap()
}

fn saves(session: &Session) -> Vec<&str> {
    let requests = session.editor.params_of("fs/write_text_file");
    requests
        .iter()
        .map(|save| save["content"].as_str().unwrap())
        .collect()
}

fn link(path: std::path::PathBuf, fragment: &str) -> Value {
    let uri = format!("{}{fragment}", url::Url::from_file_path(path).unwrap());
    json!({ "type": "resource_link", "name": "a name", "uri": uri })
}

fn words(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[test]
fn an_edit_through_the_editor_keeps_line_ends_the_mark_and_a_missing_final_newline() {
    let world = world();
    let mut session = thread(&world);
    // This editor keeps none of them.
    session.editor.format = |text| format!("{}\n", text.trim_end());
    let files = [
        ("one\r\ntwo\r\n", true),
        ("\u{feff}one\ntwo\n", true),
        ("\u{feff}one\r\ntwo", true),
        ("one\r\ntwo\nthree\r\n", false),
        ("one\rtwo\r\n", false),
    ];
    for (index, (text, is_for_review)) in files.into_iter().enumerate() {
        let name = format!("{index}.cs");
        let buffer = text.replace('\u{feff}', "").replace("\r\n", "\n");
        session
            .editor
            .buffers
            .insert(world.write(&name, text), buffer.clone());
        session.editor.received.clear();
        world.use_tools(&mut session, [edit(&name, "two", "2")]);
        assert_eq!(world.read(&name), text.replace("two", "2"));
        assert_eq!(
            saves(&session),
            Vec::from_iter(is_for_review.then(|| buffer.replace("two", "2")))
        );
    }
}

#[test]
fn a_new_file_goes_through_the_editor_unless_that_refuses_it() {
    let world = world();
    let mut session = thread(&world);
    session.editor.format = |text| text.replace("ugly", "neat");
    world.use_tools(
        &mut session,
        [
            write("a/b/new.bat", "ugly\r\nb\r\n"),
            write("mixed", "a\r\nb\n"),
        ],
    );
    assert_eq!(saves(&session), ["ugly\nb\n"]);
    assert_eq!(
        [world.read("a/b/new.bat"), world.read("mixed")],
        ["neat\r\nb\r\n", "a\r\nb\n"]
    );
    session.say("/undo");
    assert!(!world.exists("a"));

    session.editor.refuses = "fs/write_text_file";
    world.use_tools(&mut session, [write("elsewhere.txt", "new")]);
    assert_eq!(world.read("elsewhere.txt"), "new");
}

#[test]
fn a_diff_has_no_cr_and_the_editor_is_led_to_the_line() {
    let world = world();
    world.write("a.cs", "one\r\ntwo\r\nthree\r\n");
    let mut session = world.session();
    let page = ("read", json!({ "path": "a.cs", "offset": 2 }));
    world.use_tools(
        &mut session,
        [page, edit("a.cs", "three", "3"), grep("one"), read(".")],
    );
    let calls = session.calls();
    assert_eq!(calls[0]["locations"][0]["line"], 1);
    for call in [&calls[1], &session.editor.permissions()[0]["toolCall"]] {
        assert_eq!(call["locations"][0]["line"], 2);
        assert_eq!(call["content"][0]["newText"], "one\ntwo\n3\n");
    }
    lacks!(
        json!([calls[2]["locations"], calls[3]["locations"]]),
        "path"
    );
}

#[test]
fn titles_are_literal_in_the_editor_and_in_an_export() {
    let world = world();
    world.write("pkg/keep", "");
    world.write("__init__.py", "x\n");
    let mut session = thread(&world);
    let command = (
        "exec",
        json!({ "command": "touch one\ntouch two", "cwd": "pkg" }),
    );
    let plan = (
        "update_plan",
        json!({ "entries": [{ "content": "Look", "status": "pending" }] }),
    );
    world.use_tools(&mut session, [read("__init__.py"), command, plan]);
    let titles: Vec<_> = session
        .calls()
        .iter()
        .map(|call| call["title"].clone())
        .collect();
    assert_eq!(titles, ["Read `__init__.py`", "touch one\ntouch two"]);
    assert_eq!(session.updates("plan").len(), 1);
    let started = session
        .updates("tool_call")
        .into_iter()
        .find_map(|call| call["_meta"]["terminal_info"]["cwd"].as_str());
    assert_eq!(std::path::Path::new(started.unwrap()), world.path("pkg"));
    lacks!(
        session.editor.permissions()[0]["toolCall"]["content"],
        "touch two"
    );
    session.say("/export out.md");
    holds!(world.read("out.md"), "**Read `__init__.py`**");

    // Another editor may cut a title short.
    let mut other = world.session();
    world.use_tools(&mut other, [exec("touch three\ntouch four")]);
    holds!(
        other.editor.permissions()[0]["toolCall"]["content"],
        "touch four"
    );
}

#[test]
fn advice_for_the_model_is_not_shown() {
    let world = world();
    let mut session = world.session();
    let [missing, refused] = world.use_tools(
        session.answer_with("reject_once"),
        [read("gone"), exec("touch no")],
    );
    holds!(missing.prompt, "with glob");
    holds!(refused.prompt, "The user refused");
    holds!(json!(session.calls()), "does not exist.", "You refused");
    lacks!(json!(session.calls()), "with glob", "The user");
}

#[test]
fn a_subagents_commands_stay_on_its_card() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        Reply::calling(
            "subagent",
            json!({ "description": "Try", "prompt": "Try it" }),
        ),
        calling([exec("touch made"), exec("cat gone")]),
        Reply::saying("The report"),
    ]);
    session.say("Go");
    let [result] = world.last_results();
    assert_eq!(result.prompt, "The report");
    for calls in [session.calls(), world.load(&session.id).unwrap().calls()] {
        holds!(
            calls[0]["content"],
            "$ touch made",
            "$ cat gone (failed)",
            "The report"
        );
    }
}

#[test]
fn links_bring_their_lines_and_images_and_come_back_as_links() {
    let world = world();
    let table: String = (1..=3000).map(|n| format!("value_{n};\n")).collect();
    let lines = link(world.write("table.py", table), "#L2500:2501");
    world.write(".devinignore", "hidden.png\n");
    let blob = base64::prelude::BASE64_STANDARD.encode("IN A BLOB");
    let mut session = thread(&world);
    session.say(json!([
        words("Explain "),
        lines,
        link(world.write("mock.png", support::png(8, 8)), ""),
        link(world.write("hidden.png", support::png(9, 9)), ""),
        { "type": "resource", "resource": { "uri": "notes:1", "blob": blob } },
    ]));
    let round = world.mock.last_round();
    holds!(text_of(&round), "value_2500;", "value_2501;", "IN A BLOB");
    lacks!(text_of(&round), "value_2499;", "value_2502;");
    assert_eq!(
        round
            .messages
            .iter()
            .flat_map(|message| &message.images)
            .count(),
        1
    );

    let loaded = world.load(&session.id).unwrap();
    assert_eq!(
        loaded.updates("user_message_chunk")[1]["content"]["uri"],
        lines["uri"]
    );
    assert_eq!(loaded.joined("user_message_chunk").trim(), "Explain");
    let listed = session.editor.request("session/list", json!({})).unwrap();
    holds!(listed["sessions"][0]["title"], "work · Explain @table.py");
}

#[test]
fn models_takes_part_of_a_name() {
    let world = world();
    let mut session = world.session();
    let table = session.say("/models GEMINI");
    holds!(table, "gemini-3");
    lacks!(table, "adaptive");
    holds!(session.fail("/models nothing"), "No model");
}

#[test]
fn replies_show_names_as_they_are() {
    let world = world();
    let mut session = thread(&world);
    world.use_tools(&mut session, [write("pkg/__init__.py", "x")]);
    for command in ["/diff", "/undo", "/redo", "/rename About pkg/__init__.py"] {
        holds!(session.say(command), "`pkg/__init__.py`");
    }
}

#[test]
fn a_link_that_brings_nothing_says_so() {
    let world = world();
    let mut session = thread(&world);
    let gone = url::Url::from_file_path(world.path("gone.zip")).unwrap();
    let said = session.say(json!([
        { "type": "resource", "resource": { "uri": gone.as_str(), "blob": "AAAA" } },
        link(world.write("short", "one\n"), "#L9000"),
    ]));
    holds!(said, "gone.zip was not attached", "short was not attached");
    holds!(
        text_of(&world.mock.last_round()),
        "gone.zip was not attached"
    );

    let links: Vec<_> = (1..=9)
        .map(|number| link(world.write(&format!("{number}.txt"), "x"), ""))
        .collect();
    lacks!(session.say(json!(vec![&links[0]; 9])), "Only the first");
    holds!(session.say(json!(links)), "Only the first 8");
}
