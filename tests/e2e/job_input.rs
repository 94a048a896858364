//! Jobs that take input.

use super::*;

fn interactive(command: &str) -> Call {
    ("exec", json!({ "command": command, "interactive": true }))
}

/// Does not wait for a reply.
fn send(input: &str) -> Call {
    ("job", json!({ "id": 1, "input": input, "timeout": 0 }))
}

fn exchange(input: &str, pattern: &str) -> Call {
    (
        "job",
        json!({ "id": 1, "input": input, "pattern": pattern }),
    )
}

fn settings(world: &World, settings: Value) {
    world.write("~/.config/devin/config.json", settings.to_string());
}

const SHELL: &str = r#"while read -p '> ' line; do eval "$line"; done; echo BYE"#;

#[test]
fn input_outside_the_sandbox_asks_each_time_and_can_be_undone() {
    let world = world();
    settings(
        &world,
        json!({ "permissions": { "allow": ["exec", "job"] } }),
    );
    let mut session = world.session();
    world.use_tools(&mut session, [interactive(SHELL)]);
    // Windows gives a job a pipe.
    let has_terminal = if cfg!(unix) { "test -t 0" } else { "true" };
    let line = format!("{has_terminal} && touch shop; echo $((6*7))\n");
    let [made] = world.use_tools(&mut session, [exchange(&line, "42")]);
    holds!(made.prompt, "42", "Made shop");
    let asked = session.editor.permissions();
    assert_eq!(asked.len(), 1);
    holds!(asked[0], "touch shop", "outside the sandbox");
    lacks!(asked[0], "allow_always");

    session.say("/undo");
    assert!(!world.exists("shop"));
    let [refused] = world.use_tools(session.set("mode", "plan"), [send("touch shop\n")]);
    holds!(refused.prompt, "Plan mode");
    let [ended] = world.use_tools(session.set("mode", "bypass"), [exchange("^D", "never")]);
    holds!(ended.prompt, "BYE\n[exit code 0]");
    assert_eq!(session.editor.permissions().len(), 1);
}

#[test]
fn rules_and_hooks_on_commands_see_a_line_that_comes_in_pieces() {
    let world = world();
    let hook = r#"grep -q '"command":"touch hooked"' && { echo NOT-THAT >&2; exit 2; }; true"#;
    settings(
        &world,
        json!({
            "permissions": { "deny": ["Exec(rm)"] },
            "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "command": hook }] }] },
        }),
    );
    world.write("kept", "");
    let mut session = world.session();
    let drop_line = if cfg!(unix) { "\x15" } else { "\n" };
    let [
        _,
        _,
        pieces,
        erased,
        _,
        _,
        continued,
        _,
        _,
        hooked,
        _,
        _,
        last,
    ] = world.use_tools(
        session.set("mode", "bypass"),
        [
            interactive(SHELL),
            send("r"),
            send("m kept\n"),
            send("x\x7fm kept\r"),
            send(drop_line),
            send("r\\\n"),
            send("m kept\n"),
            send("\n"),
            send("touch hoo"),
            send("ked\n"),
            send(drop_line),
            send("rm kept #\x15\n"),
            exchange("echo $((6*7))\n", "42"),
        ],
    );
    holds!(last.prompt, "42");
    for denied in [pieces, erased, continued] {
        holds!(denied.prompt, "deny rule");
    }
    holds!(hooked.prompt, "NOT-THAT");
    assert!(
        world.exists("kept") && !world.exists("hooked") && session.editor.permissions().is_empty()
    );

    let [_] = world.use_tools(&mut session, [send("m kept\x01r")]);
    holds!(session.editor.permissions()[0], "keys that edit the line");
}

#[cfg(unix)]
fn survives_ctrl_c(world: &World, mode: &str) {
    let mut session = world.session();
    let command = "trap 'echo CAUGHT' INT; sh -c 'echo READY >/dev/tty; exec sleep 600'; read name; echo >$name; echo END";
    let ready = ("job", json!({ "id": 1, "pattern": "READY" }));
    let [_, _, caught, ended] = world.use_tools(
        session.set("mode", mode),
        [
            interactive(command),
            ready,
            exchange("\x03", "CAUGHT"),
            exchange("made\n", "never"),
        ],
    );
    holds!(caught.prompt, "CAUGHT", "Still running");
    holds!(ended.prompt, "END\n[exit code 0]", "Made made");
    assert!(session.editor.permissions().is_empty());
}

#[test]
#[cfg(unix)]
fn ctrl_c_reaches_the_program() {
    survives_ctrl_c(&world(), "bypass");
}

#[test]
#[cfg(unix)]
fn a_sandboxed_job_has_a_terminal_and_takes_input_unasked() {
    survives_ctrl_c(&world(), "auto");
}

#[test]
#[cfg(unix)]
fn input_that_cannot_arrive_says_why_and_blocks_nothing() {
    let world = world();
    let mut session = world.session();
    let flood = send(&format!("{}\n", "x".repeat(99)).repeat(300));
    let plain = (
        "exec",
        json!({ "command": "sleep 600", "background": true }),
    );
    let [_, long, _, _, full, _, no_input] = world.use_tools(
        session.set("mode", "bypass"),
        [
            interactive("echo -n '> '; sleep 600"),
            send(&"x".repeat(5000)),
            flood.clone(),
            flood.clone(),
            flood,
            plain,
            ("job", json!({ "id": 2, "input": "y\n" })),
        ],
    );
    holds!(long.prompt, "would cut a line");
    holds!(full.prompt, "not reading its input");
    holds!(no_input.prompt, "`interactive`");
}
