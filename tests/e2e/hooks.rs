//! The user's hooks.

use super::*;

fn with_hooks(hooks: &[(&str, &str, &str)], permissions: Value) -> World {
    let world = world();
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let timeout = if *command == "sleep 600" { 0.2 } else { 60.0 };
        let mut groups = events[event].as_array().cloned().unwrap_or_default();
        groups.push(
            json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
        );
        events[event] = groups.into();
    }
    world.write(
        "~/.config/devin/config.json",
        json!({ "hooks": events, "permissions": permissions }).to_string(),
    );
    world
}

/// A hook's command that gives `answer` as its `hookSpecificOutput`.
fn answering(answer: Value) -> String {
    format!("echo '{}'", json!({ "hookSpecificOutput": answer }))
}

fn approving() -> String {
    answering(json!({ "permissionDecision": "allow" }))
}

fn rewriting(arguments: Value) -> String {
    answering(json!({ "permissionDecision": "allow", "updatedInput": arguments }))
}

fn patch(text: &str) -> Call {
    ("apply_patch", json!({ "patch": text }))
}

fn steer(session: &mut Session, text: &str) {
    let params = json!({ "sessionId": session.id, "prompt": [{ "type": "text", "text": text }] });
    session.editor.request("_session/steering", params).unwrap();
}

#[test]
fn every_event_fires_with_its_input() {
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "Stop",
        "PostCompaction",
        "SessionEnd",
    ];
    let world = with_hooks(
        &events.map(|event| (event, "", "cat >>$DEVIN_PROJECT_DIR/log; echo >>log")),
        json!({}),
    );
    let mut session = world.session();
    world.use_tools(&mut session, [exec("touch a")]);
    session.say("/compact");
    session.editor.quit();
    let inputs: Vec<Value> = world
        .read("log")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        inputs
            .iter()
            .map(|input| &input["hook_event_name"])
            .collect::<Vec<_>>(),
        events
    );
    assert_eq!(
        [
            &inputs[2]["tool_name"],
            &inputs[2]["tool_input"]["command"],
            &inputs[2]["session_id"]
        ],
        ["exec", "touch a", &session.id]
    );
}

#[test]
fn hooks_block_add_context_and_time_out() {
    let world = with_hooks(
        &[
            ("PreToolUse", "^edit$|^write$", "echo NOT-HERE >&2; exit 2"),
            (
                "PostToolUse",
                "read",
                r#"echo '{"hookSpecificOutput":{"additionalContext":"ADDED"}}'"#,
            ),
            (
                "UserPromptSubmit",
                "",
                "grep -q BLOCKED && exit 2; echo CONTEXT",
            ),
            (
                "Stop",
                "",
                r#"[ -e once ] || { touch once; echo '{"decision":"block","reason":"RUN-TESTS"}'; }"#,
            ),
            ("SessionStart", "", "sleep 600"),
        ],
        json!({}),
    );
    let mut session = world.session();
    let patch = ("apply_patch", json!({ "patch": "*** Add File: a\n+x" }));
    let [blocked, patched, added] =
        world.use_tools(&mut session, [write("a", "x"), patch, read(".")]);
    holds!(blocked.prompt, "NOT-HERE");
    holds!(added.prompt, "ADDED");
    holds!(session.text(), "was stopped after 0.2 s");
    holds!(text_of(&world.mock.last_round()), "CONTEXT", "RUN-TESTS");
    assert!(patched.tool_result_is_error && !world.exists("a"));
    assert_eq!(
        (
            &*session.attempt("BLOCKED").unwrap(),
            world.mock.rounds().len()
        ),
        ("refusal", 5)
    );
}

#[test]
fn a_hook_cannot_approve_what_a_rule_or_the_team_forbids() {
    let world = with_hooks(
        &[(
            "PermissionRequest",
            "exec",
            r#"echo '{"decision":"approve"}'"#,
        )],
        json!({ "deny": ["Exec(touch denied)"] }),
    );
    world
        .mock
        .team(|team| team.permission_ask = vec!["Exec(touch team)".into()]);
    let mut session = world.session();
    world.use_tools(
        session.answer_with("reject_once"),
        ["touch fine", "touch denied", "touch team"].map(exec),
    );
    assert_eq!(
        (
            ["fine", "denied", "team"].map(|name| world.exists(name)),
            session.editor.permissions().len()
        ),
        ([true, false, false], 1)
    );
}

#[test]
fn a_repositorys_hook_runs_in_its_own_folder() {
    let mut world = world();
    world.write(".git/HEAD", "");
    world.write("guard.sh", "exit 2");
    world.write(
        ".devin/hooks.v1.json",
        json!({ "PreToolUse": [{ "hooks": [{ "command": "sh $DEVIN_PROJECT_DIR/guard.sh" }] }] })
            .to_string(),
    );
    world.write("app/a", "");
    world.cwd.push("app");
    let mut session = world.session();
    session.say("/trust");
    holds!(
        world.use_tools(&mut session, [read("a")])[0].prompt,
        "hook blocked"
    );
}

#[test]
fn undo_takes_back_a_formatter_hook_and_keeps_the_sessions_context() {
    let world = with_hooks(
        &[
            ("PostToolUse", "edit", "echo formatted >>a"),
            ("SessionStart", "", "echo START-CONTEXT"),
        ],
        json!({}),
    );
    world.write("a", "old\n");
    let mut session = world.session();
    world.use_tools(&mut session, [edit("a", "old", "new")]);
    session.say("/undo");
    session.say("Next");
    assert_eq!(world.read("a"), "old\n");
    holds!(text_of(&world.mock.last_round()), "START-CONTEXT");
}

#[test]
fn a_steering_message_passes_the_prompt_hook_too() {
    let world = with_hooks(
        &[("UserPromptSubmit", "", "grep -q BLOCKED && exit 2; exit 0")],
        json!({}),
    );
    let mut session = world.session();
    world.mock.script([calling([exec(
        "echo >started; until [ -e go ]; do sleep 0.02; done",
    )])]);
    let turn = session.begin("Run");
    until_written(&world, &mut session, "started");
    steer(&mut session, "BLOCKED");
    world.write("go", "");
    session.end(turn).unwrap();
    lacks!(text_of(&world.mock.last_round()), "BLOCKED");
}

#[test]
fn a_message_that_is_blocked_after_the_last_answer_ends_the_turn() {
    let stop = "echo >stopping; until [ -e go ]; do sleep 0.02; done";
    let world = with_hooks(
        &[
            ("UserPromptSubmit", "", "grep -q BLOCKED && exit 2; exit 0"),
            ("Stop", "", stop),
        ],
        json!({}),
    );
    let mut session = world.session();
    let turn = session.begin("Hi");
    until_written(&world, &mut session, "stopping");
    steer(&mut session, "BLOCKED");
    world.write("go", "");
    assert_eq!(session.end(turn).unwrap(), "end_turn");
    assert_eq!(world.mock.count("GetChatMessage"), 1);
}

#[test]
fn a_cancel_during_the_prompt_hook_gives_the_messages_back() {
    let hook = "grep -q FIRST || exit 0; echo >checking; sleep 600";
    let world = with_hooks(&[("UserPromptSubmit", "", hook)], json!({}));
    let mut session = world.session();
    world.mock.script([calling([exec(
        "echo >started; until [ -e go ]; do sleep 0.02; done",
    )])]);
    let turn = session.begin("Run");
    until_written(&world, &mut session, "started");
    steer(&mut session, "FIRST");
    steer(&mut session, "SECOND");
    world.write("go", "");
    until_written(&world, &mut session, "checking");
    session.cancel();
    assert_eq!(session.end(turn).unwrap(), "cancelled");
    holds!(
        session.text(),
        "before this was sent: FIRST",
        "before this was sent: SECOND"
    );
}

#[test]
fn a_changed_call_is_what_runs_is_shown_and_is_told() {
    let changes = json!({ "command": "touch rewritten" });
    let nested = answering(json!({ "decision": { "behavior": "allow", "updatedInput": changes } }));
    for (event, hook) in [
        ("PreToolUse", rewriting(changes)),
        ("PermissionRequest", nested),
    ] {
        let world = with_hooks(
            &[(event, "exec", &hook), ("PostToolUse", "", "cat >after")],
            json!({}),
        );
        world.write("sub/a", "");
        let mut session = world.session();
        let [ran] = world.use_tools(
            &mut session,
            [("exec", json!({ "command": "touch original", "cwd": "sub" }))],
        );
        assert!(
            world.exists("sub/rewritten") && !world.exists("sub/original"),
            "{event}"
        );
        assert!(session.editor.permissions().is_empty());
        holds!(ran.prompt, "hook changed", "touch rewritten");
        holds!(world.read("after"), "touch rewritten");
        assert_eq!(session.calls()[0]["title"], "touch rewritten");
        assert_eq!(
            world.load(&session.id).unwrap().calls()[0]["title"],
            "touch rewritten"
        );
    }
}

#[test]
fn a_changed_call_meets_the_rules_and_the_other_hooks_again() {
    let rewrite = rewriting(json!({ "command": "touch rewritten" }));
    let guard = ("PreToolUse", "", "grep -q rewritten && exit 2; exit 0");
    for event in ["PreToolUse", "PermissionRequest"] {
        let denied = with_hooks(
            &[(event, "", &rewrite)],
            json!({ "deny": ["Exec(touch rewritten)"] }),
        );
        let guarded = with_hooks(&[guard, (event, "", &rewrite)], json!({}));
        for (world, cause) in [(denied, "deny rule"), (guarded, "hook blocked")] {
            let [refused] = world.use_tools(&mut world.session(), [exec("touch original")]);
            holds!(refused.prompt, cause, "hook changed");
            assert!(!world.exists("rewritten") && !world.exists("original"));
        }
    }
}

#[test]
fn an_approval_does_not_cover_what_a_later_hook_makes_of_the_call() {
    let approve = format!("grep -q original || exit 0; {}", approving());
    let rewrite = answering(json!({ "updatedInput": { "command": "touch rewritten" } }));
    let world = with_hooks(
        &[("PreToolUse", "", &approve), ("PreToolUse", "", &rewrite)],
        json!({}),
    );
    let mut session = world.session();
    world.use_tools(session.answer_with("reject_once"), [exec("touch original")]);
    assert!(!world.exists("rewritten"));
    assert_eq!(
        session.editor.permissions()[0]["toolCall"]["title"],
        "touch rewritten"
    );
}

#[test]
fn a_hook_can_change_the_file_under_the_name_that_it_was_given() {
    let world = with_hooks(
        &[(
            "PreToolUse",
            "write",
            &rewriting(json!({ "file_path": "other" })),
        )],
        json!({}),
    );
    world.use_tools(&mut world.session(), [write("a", "x")]);
    assert!(world.exists("other") && !world.exists("a"));
}

#[test]
fn a_hook_that_asks_or_is_not_understood_has_the_user_asked_whoever_approves() {
    let ask =
        answering(json!({ "permissionDecision": "ask", "permissionDecisionReason": "REASON" }));
    let cut = format!("{}; printf '%5000000s' ''", approving());
    let unknown = answering(json!({ "permissionDecision": "perhaps" }));
    for (event, mode, hook, reason) in [
        ("PreToolUse", "bypass", ask.as_str(), "REASON"),
        ("PreToolUse", "normal", &ask, "REASON"),
        ("PermissionRequest", "normal", &ask, "REASON"),
        (
            "PreToolUse",
            "bypass",
            r#"echo '{"decision":"block"'"#,
            "not one JSON object",
        ),
        ("PreToolUse", "bypass", &cut, "more than can be read"),
        ("PreToolUse", "bypass", &unknown, "unknown decision"),
        (
            "PreToolUse",
            "bypass",
            &rewriting(json!({ "colour": "red" })),
            "does not take",
        ),
    ] {
        let approve = approving();
        let world = with_hooks(
            &[
                (event, "", hook),
                (event, "", &approve),
                ("PermissionRequest", "", &approve),
            ],
            json!({}),
        );
        let mut session = world.session();
        world.use_tools(
            session.set("mode", mode).answer_with("reject_once"),
            [write("a", "x")],
        );
        assert!(!world.exists("a"), "{event} {hook}");
        holds!(session.editor.permissions()[0], reason);
        lacks!(session.editor.permissions()[0], "allow_always");
        world.use_tools(session.answer_with("allow_once"), [write("a", "x")]);
        assert!(world.exists("a"));
    }
}

#[test]
fn the_stricter_of_two_decisions_holds() {
    for answer in [
        json!({ "decision": "approve", "hookSpecificOutput": { "permissionDecision": "deny" } }),
        json!({ "decision": "approve", "continue": false }),
        json!({ "hookSpecificOutput": { "decision": { "behavior": "deny" } } }),
    ] {
        let world = with_hooks(
            &[("PermissionRequest", "", &format!("echo '{answer}'"))],
            json!({}),
        );
        holds!(
            world.use_tools(&mut world.session(), [write("a", "x")])[0].prompt,
            "hook blocked"
        );
    }
}

#[test]
fn a_hook_that_guards_a_path_sees_every_file_of_a_patch_and_the_target_of_a_link() {
    let guard = r#"grep -q '"file_path":"[^"]*\.lock"' && exit 2; exit 0"#;
    let world = with_hooks(
        &[
            ("PreToolUse", "^edit$", guard),
            ("PostToolUse", "^edit$", "cat >>after"),
        ],
        json!({}),
    );
    world.write("a", "x\n");
    world.write("deps.lock", "v1\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink("deps.lock", world.path("link")).unwrap();
    let mut session = world.session();
    let refused = world.use_tools(
        &mut session,
        [
            patch("*** Add File: b\n+x\n*** Update File: deps.lock\n@@\n-v1\n+v2"),
            patch("*** Update File: a\n*** Move to: new.lock\n@@\n-x\n+y"),
            #[cfg(unix)]
            edit("link", "v1", "v2"),
        ],
    );
    for result in refused {
        holds!(result.prompt, "hook blocked");
    }
    world.use_tools(
        &mut session,
        [patch("*** Add File: b\n+x\n*** Add File: c\n+x")],
    );
    for name in ["b", "c"] {
        holds!(world.read("after"), &json!(world.path(name)).to_string());
    }
}

#[test]
fn a_patch_is_approved_only_if_each_of_its_files_is() {
    let hook = format!(
        r#"grep -q '"file_path":"[^"]*\.md"' || exit 0; {}"#,
        approving()
    );
    let world = with_hooks(&[("PreToolUse", "write", &hook)], json!({}));
    let calls = [
        patch("*** Add File: a.md\n+x\n*** Add File: b.md\n+x"),
        patch("*** Add File: c.rs\n+x\n*** Add File: d.md\n+x"),
    ];
    world.use_tools(world.session().answer_with("reject_once"), calls);
    assert_eq!(
        ["a.md", "c.rs"].map(|name| world.exists(name)),
        [true, false]
    );
}
