//! Devin's settings files, those that it imports, and an administrator's.

use std::io::{BufRead, BufReader};

use crate::*;

const CONFIG: &str = "~/.config/devin/config.json";

fn configured(config: Value) -> World {
    let world = world();
    world.write(CONFIG, config.to_string());
    world
}

fn hook(event: &str, command: &str) -> Value {
    json!({ event: [{ "hooks": [{ "command": command }] }] })
}

/// A server that writes its variables to the file `name`.
fn server(name: &str, env: Value) -> Value {
    let script = &support::mcp_server("", 0)["args"][0];
    json!({ "command": "sh", "args": ["-c", "n=$1; env >${n}; exec sh $0 0", script, name], "env": env })
}

fn offers(world: &World, tool: &str) -> bool {
    world
        .mock
        .last_round()
        .tools
        .iter()
        .any(|offered| offered.name == tool)
}

#[test]
fn hooks_get_ids_errors_and_the_last_answer() {
    let mut hooks = json!({});
    for event in [
        "SessionStart",
        "PreToolUse",
        "PostToolUse",
        "Stop",
        "SessionEnd",
    ] {
        hooks[event] = hook(event, &format!("cat >{event}"))[event].take();
    }
    let world = configured(json!({ "hooks": hooks }));
    let input = |event: &str| serde_json::from_str::<Value>(&world.read(event)).unwrap();
    let mut session = world.session();
    world.use_tools(&mut session, [exec("echo WHY; false")]);
    let (before, after) = (input("PreToolUse"), input("PostToolUse"));
    assert!(before["tool_use_id"].is_string() && before["tool_use_id"] == after["tool_use_id"]);
    assert_eq!(before["prompt_id"], input("Stop")["prompt_id"]);
    holds!(after["tool_response"]["error"], "WHY");
    world.mock.script([Reply::saying("LAST")]);
    session.say("Again");
    assert_eq!(input("Stop")["last_assistant_message"], "LAST");
    assert_ne!(before["prompt_id"], input("Stop")["prompt_id"]);
    session.editor.quit();
    assert_eq!(
        [
            &input("SessionStart")["source"],
            &input("SessionEnd")["reason"]
        ],
        ["startup", "other"]
    );
    world.load(&session.id).unwrap().say("Back");
    assert_eq!(input("SessionStart")["source"], "resume");
}

#[test]
fn continue_false_ends_the_turn_after_a_call_and_beats_a_stop_hooks_block() {
    let answer = r#"echo '{"continue":false,"stopReason":"ENOUGH","decision":"block"}'"#;
    for (event, rounds) in [("PostToolUse", 1), ("Stop", 2)] {
        let world = configured(json!({ "hooks": hook(event, answer) }));
        world.mock.script([calling([exec("true")])]);
        let said = world.session().say("Go");
        assert_eq!(world.mock.rounds().len(), rounds);
        assert_eq!(said.contains("ENOUGH"), event == "PostToolUse");
    }
}

#[test]
fn cursors_and_claudes_servers_load_unless_turned_off() {
    let world = world();
    let servers = |name: &str| json!({ "mcpServers": { name: server(name, json!({})) } });
    let mut claude = servers("top");
    claude["projects"] =
        json!({ world.cwd.to_str().unwrap(): servers("here"), "/other": servers("there") });
    claude["history"] = "x".repeat(5 << 20).into();
    claude["hooks"] = hook("Stop", "touch hooked");
    world.write("~/.claude.json", claude.to_string());
    world.write("~/.cursor/mcp.json", servers("home").to_string());
    world.write(".cursor/mcp.json", servers("project").to_string());
    let running = || {
        ["top", "here", "there", "home", "project"]
            .map(|name| offers(&world, &format!("mcp__{name}__echo")))
    };
    let mut session = world.session();
    session.say("Hi");
    assert_eq!(running(), [true, true, false, true, false]);
    assert!(world.exists("hooked"));
    world.write("~/.claude.json", servers("there").to_string());
    session.say("/trust");
    session.say("Hi");
    assert_eq!(running(), [false, false, true, true, true]);
    world.write(
        CONFIG,
        r#"{ "read_config_from": { "claude": false, "cursor": false } }"#,
    );
    session.say("Hi");
    assert_eq!(running(), [false; 5]);
}

#[test]
fn variables_files_and_folders_are_filled_in_or_named() {
    let env = json!({
        "A": "${SET}/${env:SET}/${UNSET:-else}/${SET:-else}", "B": "${file:~/token}", "C": "${workspaceFolder}", "D": "~/d",
    });
    let mut good = server("good", env);
    good["cwd"] = "${workspaceFolder}/sub".into();
    let mut world = configured(json!({ "mcpServers": {
        "good": good,
        "unset": server("unset", json!({ "A": "${UNSET}" })),
        "absent": server("absent", json!({ "A": "${file:gone}" })),
        "leaky": server("leaky", json!({ "A": "${file:~/key}" })),
    } }));
    world.env.push(("SET", "v".into()));
    world.write("sub/a", "");
    world.write("~/token", "\u{feff}t${SET}\r\n");
    world.write("~/key", world.mock.key());
    // A path with backslashes is in a code span.
    holds!(
        world.session().say("Hi").replace('`', ""),
        "UNSET is not set",
        "gone cannot be read: there is no such file",
        "your Devin key"
    );
    let (folder, home) = (
        format!("C={}\n", world.cwd.display()),
        format!("D={}/d\n", world.home.display()),
    );
    holds!(
        world.read("sub/good"),
        "A=v/v/else/v\n",
        "B=t${SET}\n",
        &folder,
        &home
    );
}

#[test]
fn what_is_not_used_is_named_once() {
    let mut entry = server("s", json!({}));
    entry["envFile"] = ".env".into();
    let world = configured(json!({
        "theme_mode": "dark", "colour": 1, "requiredPlugins": ["a/b"], "mcpServers": { "s": entry },
    }));
    world.write(".devin/config.json", r#"{ "proxy": { "mode": "off" } }"#);
    world.write(
        ".claude/settings.json",
        r#"{ "permissions": { "deny": ["Bash"] } }"#,
    );
    world.write(
        ".vscode/mcp.json",
        r#"{ "servers": { "s": { "command": "x" } } }"#,
    );
    let data = if cfg!(windows) {
        "~/.config"
    } else {
        "~/.local/share"
    };
    world.write(
        &format!("{data}/devin/cli/plugins/cache/review/1/AGENTS.md"),
        "",
    );
    let mut session = world.session();
    let said = session.say("Hi");
    holds!(said, "review (plugins are not loaded)");
    holds!(said, "servers (MCP servers in this format");
    holds!(
        said,
        "colour, s.envFile (not a",
        "(plugins are not loaded)",
        "proxy (holds only",
        "permissions (only hooks"
    );
    lacks!(said, "theme");
    lacks!(session.say("Again"), "Not used");
    holds!(world.run(&["doctor"], "").stdout, "theme_mode");
}

#[test]
fn everything_asks_while_a_file_that_may_hold_a_guard_is_broken() {
    for (path, content) in [
        (".windsurf/hooks.json", "{ \"hooks\": "),
        (
            ".devin/hooks.v1.json",
            r#"{ "PreToolUse": { "command": "guard" } }"#,
        ),
        ("~/.claude/settings.json", r#"{ "hooks": ["guard"] }"#),
        ("~/.claude.json", "[1"),
    ] {
        let world = world();
        world.write(path, content);
        let mut session = world.session();
        world.use_tools(
            session.set("mode", "bypass").answer_with("reject_once"),
            [exec("touch a")],
        );
        assert!(!world.exists("a"), "{path}");
        holds!(slashed(session.text()), path.trim_start_matches('~'));
    }
}

#[test]
fn settings_and_globs_hold_in_an_additional_folder() {
    let world = configured(
        json!({ "permissions": { "deny": ["Read(private/**)"], "allow": ["Write(docs/**)"] } }),
    );
    let theirs = json!({ "permissions": { "deny": ["Exec(touch)"] }, "hooks": hook("Stop", "touch hooked") });
    world.write("~/lib/.devin/config.json", theirs.to_string());
    world.write("~/lib/private/a", "x");
    let mut session = world.session_with(
        json!({}),
        json!({ "additionalDirectories": [world.path("~/lib")] }),
    );
    let calls = [
        read("~/lib/private/a"),
        exec("touch a"),
        write("~/lib/docs/a", "x"),
    ];
    let [private, touch, _] = world.use_tools(session.answer_with("reject_once"), calls);
    holds!(private.prompt, "deny rule");
    holds!(touch.prompt, "deny rule");
    assert!(world.exists("~/lib/docs/a") && !world.exists("~/lib/hooked"));
    session.say("/trust");
    session.say("Hi");
    assert!(world.exists("~/lib/hooked"));
}

#[test]
fn only_an_allow_that_is_as_specific_and_in_the_same_file_beats_an_ask() {
    let patch = ("apply_patch", json!({ "patch": "*** Add File: a\n+x" }));
    for (ask, allow, call, runs) in [
        ("exec", "Exec(touch a)", exec("touch a"), true),
        ("exec", "Exec(touch a)", exec("touch a && ls"), false),
        ("exec", "Exec(touch a)", exec("touch a $(ls)"), false),
        ("Exec(touch)", "Exec(touch a)", exec("touch a"), true),
        ("Exec(touch a)", "Exec(touch a)", exec("touch a"), true),
        ("Exec(touch)", "ExecExact(touch a)", exec("touch a"), true),
        (
            "Exec(touch)",
            "ExecExact(touch a)",
            exec("touch a b"),
            false,
        ),
        ("Exec(touch a)", "Exec(touch)", exec("touch a"), false),
        ("Exec(touch)", "exec", exec("touch a"), false),
        ("Write(**)", "Write(a)", write("a", "x"), false),
        ("todo_write", "edit", write("a", "x"), true),
        ("kill_shell", "edit", patch, true),
    ] {
        let world = configured(json!({ "permissions": { "ask": [ask], "allow": [allow] } }));
        world.use_tools(world.session().answer_with("reject_once"), [call]);
        assert_eq!(world.exists("a"), runs, "{ask} {allow}");
    }

    let world = configured(
        json!({ "permissions": { "ask": ["Exec(touch a)"], "allow": ["Exec(touch b)"] } }),
    );
    let theirs = json!({ "permissions": { "ask": ["Exec(touch b)"], "allow": ["Exec(touch a)", "Exec(touch b)"] } });
    world.write(".devin/config.json", theirs.to_string());
    let mut session = world.session();
    for is_trusted in [false, true] {
        world.use_tools(
            session.answer_with("reject_once"),
            ["touch a", "touch b"].map(exec),
        );
        assert_eq!([world.exists("a"), world.exists("b")], [false, is_trusted]);
        session.say("/trust");
    }
}

#[test]
fn subagents_get_the_configured_model_or_are_off() {
    let world = configured(json!({ "agent": { "subagent_model": "no-such-model" } }));
    let mut session = world.session();
    let call = (
        "subagent",
        json!({ "description": "Look", "prompt": "Look" }),
    );
    holds!(
        world.use_tools(&mut session, [call])[0].prompt,
        "no-such-model"
    );
    world.write(CONFIG, r#"{ "subagents_enabled": false }"#);
    session.say("Hi");
    assert!(!offers(&world, "subagent"));
}

#[test]
fn requests_take_the_configured_proxy_and_none_is_sent_past_a_broken_one() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for stream in proxy.incoming().flatten() {
            let _ = sender.send(BufReader::new(&stream).lines().next());
        }
    });
    let world = configured(json!({ "proxy": { "mode": "manual", "url": url } }));
    // The mock speaks no TLS, but this address is not exempt from the proxy.
    let address = world.mock.url.replace("http:", "https:");
    world.use_tools(
        &mut world.session(),
        [("webfetch", json!({ "url": address }))],
    );
    holds!(
        requests.try_recv().unwrap().unwrap().unwrap(),
        "CONNECT 127.0.0.1:"
    );

    let world = configured(json!({ "proxy": { "mode": "manual" } }));
    holds!(world.session().fail("Hi"), "proxy.url");
    assert_eq!(world.mock.count("GetUserJwt"), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn an_administrators_file_binds() {
    let mut world = configured(json!({ "proxy": { "mode": "manual" } }));
    let file = world.write("~/etc/devin/system.json", "{ broken");
    let etc = world.path("~/etc");
    let wrapper = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--bind",
        etc.to_str().unwrap(),
        "/etc",
    ];
    world.program.splice(..0, wrapper.map(Into::into));
    let mut session = world.session();
    holds!(session.fail("Hi"), "/etc/devin/system.json");

    std::fs::write(
        &file,
        r#"{ "proxy": { "mode": "off" }, "enterprise_host": "acme.example" }"#,
    )
    .unwrap();
    session.fail("Hi");
    holds!(session.text(), "devin auth login", "system.json sets it");
    holds!(session.fail("/login"), "devin auth login");
    assert!(world.mock.rounds().is_empty());

    let key = world.mock.key();
    world.write(
        "~/.local/share/devin/credentials.toml",
        format!("windsurf_api_key = '{key}'"),
    );
    session.say("Hi");
    assert_eq!(world.mock.rounds().len(), 1);
}
