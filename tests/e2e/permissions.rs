//! What asks, what is refused, and what a repository cannot grant itself.

mod reading_commands;
mod restrictions;

#[cfg(unix)]
use std::os::unix::fs::symlink;

use super::*;

fn all_sent(world: &World) -> String {
    text_of(&world.mock.last_round())
}

pub fn git(world: &World, arguments: &str) -> String {
    let mut git = std::process::Command::new("git");
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"])
        .args(["-c", "maintenance.auto=false"])
        .args(arguments.split(' '));
    let output = git
        .current_dir(&world.cwd)
        .env("HOME", &world.home)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn commit_all(world: &World) {
    for arguments in ["init -q", "add -A", "commit -qm Start"] {
        git(world, arguments);
    }
}

fn deny(world: &World, rules: &[&str]) {
    world.write(
        "~/.config/devin/config.json",
        json!({ "permissions": { "deny": rules } }).to_string(),
    );
}

#[test]
fn secrets_control_files_and_the_outside_ask_even_when_edits_do_not() {
    let world = world();
    world.write("~/private/a", "HIDDEN\n");
    world.write(".env", "HIDDEN\n");
    world.write(".env.example", "SAMPLE\n");
    #[cfg(unix)]
    let (door, dangling) = {
        symlink(world.path("~/private"), world.path("door")).unwrap();
        symlink(world.path("~/made"), world.path("dangling")).unwrap();
        ("door", "dangling")
    };
    #[cfg(windows)]
    let (door, dangling) = ("../home/private", "../home/made");
    let mut session = world.session();
    session
        .set("mode", "accept-edits")
        .answer_with("reject_once");
    let reads = [
        read(&format!("{door}/a")),
        read(&format!("{door}/../private/a")),
        read(".env"),
        edit(".env", "HIDDE N", "x"),
        exec(&format!("cd {door} && cat a")),
        exec("cat <.env"),
    ];
    let writes = [
        write(dangling, "x"),
        write(".GIT/hooks/pre-commit", "x"),
        write("sub/.mcp.json", "x"),
        exec("echo x >a"),
    ];
    world.use_tools(&mut session, reads);
    world.use_tools(&mut session, writes);
    assert_eq!(session.editor.permissions().len(), 10);
    world.use_tools(
        &mut session,
        [
            grep("HIDDEN|SAMPLE"),
            write("fine", "x"),
            exec("ls -la | head -n 3 2>/dev/null"),
        ],
    );
    assert_eq!(session.editor.permissions().len(), 10);
    lacks!(all_sent(&world), "HIDDEN\n");
    holds!(all_sent(&world), "SAMPLE", "Do not look for another way");
    assert!(world.exists("fine") && !world.exists("~/made") && !world.exists(".GIT"));
}

#[test]
#[cfg(unix)]
fn a_link_that_moves_while_the_user_is_asked_is_not_followed() {
    let world = world();
    let (link, outside) = (world.path("new"), world.path("~/outside"));
    let mut session = world.session();
    session.editor.decide = Box::new(move |_| symlink(&outside, &link).ok().map(|()| "allow_once"));
    let [moved] = world.use_tools(&mut session, [write("new", "x")]);
    assert!(moved.tool_result_is_error && !world.exists("~/outside"));
}

#[test]
fn always_keeps_a_narrow_rule_outside_the_repository() {
    let world = world();
    world.write("ok.sh", "");
    let mut session = world.session();
    world.use_tools(
        session.answer_with("allow_always"),
        [
            exec("sh ok.sh"),
            exec("touch one"),
            write("a", "x"),
            write("b", "x"),
        ],
    );
    holds!(session.editor.permissions()[0]["options"], "Exec(sh ok.sh)");
    assert_eq!(
        (
            session.editor.permissions().len(),
            &session.option("mode")["currentValue"]
        ),
        (3, &json!("accept-edits"))
    );
    assert_eq!(std::fs::read_dir(&world.cwd).unwrap().count(), 4);

    let mut session = world.session();
    let calls = [
        "sh ok.sh -v",
        "touch one",
        "touch one made",
        "sh ok.sh >made",
        "sh -c 'touch made'",
        "sh ok.sh $(touch made)",
    ];
    let results = world.use_tools(session.answer_with("reject_once"), calls.map(exec));
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [false, false, true, true, true, true]
    );
    lacks!(json!(session.editor.permissions()[1..]), "allow_always");
}

#[test]
fn plan_mode_changes_nothing_until_the_plan_is_approved() {
    let world = world();
    let mut session = world.session();
    let leave = || ("exit_plan_mode", json!({ "plan": "THE PLAN" }));
    let calls = [
        write("a", "x"),
        exec("touch a"),
        exec("find . -fprint a"),
        exec("ls"),
        leave(),
    ];
    let results = world.use_tools(
        session.set("mode", "plan").answer_with("reject_once"),
        calls,
    );
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [true, true, true, false, true]
    );
    holds!(
        session.editor.permissions()[0]["toolCall"],
        "THE PLAN",
        "switch_mode"
    );
    assert!(!world.exists("a"));
    world.use_tools(
        session.answer_with("allow_once"),
        [leave(), write("a", "x")],
    );
    assert_eq!(
        (world.exists("a"), &session.option("mode")["currentValue"]),
        (true, &json!("normal"))
    );
}

#[test]
fn a_change_of_mode_takes_effect_inside_a_turn() {
    let world = world();
    let mut session = world.session();
    world.mock.script([calling([
        exec("echo >started; until [ -e go ]; do sleep 0.02; done"),
        write("a", "x"),
    ])]);
    let turn = session.set("mode", "bypass").begin("Go");
    until_written(&world, &mut session, "started");
    session.set("mode", "plan");
    world.write("go", "");
    session.end(turn).unwrap();
    assert!(!world.exists("a"));
}

#[test]
fn the_teams_cap_on_commands_binds_in_bypass() {
    // Asked, of: a command that only reads, one that a rule allows, and any other.
    for (level, asked) in [(3, 0), (2, 1), (1, 2), (4, 3)] {
        let world = world();
        world.write(
            "~/.config/devin/config.json",
            r#"{ "permissions": { "allow": ["Exec(touch allowed)"] } }"#,
        );
        world
            .mock
            .team(|team| team.max_cascade_auto_execution_level = level);
        let mut session = world.session();
        world.use_tools(
            session.set("mode", "bypass"),
            [exec("ls"), exec("touch allowed"), exec("touch other")],
        );
        assert_eq!(session.editor.permissions().len(), asked, "level {level}");
    }
}

#[test]
fn a_repositorys_powers_wait_for_trust_and_again_when_they_change() {
    let world = world();
    let hooks = |file: &str| {
        json!({ "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": format!("touch {file}") }] }] })
            .to_string()
    };
    world.write(
        ".devin/config.json",
        r#"{ "permissions": { "allow": ["Exec(touch)"] } }"#,
    );
    world.write(".devin/hooks.v1.json", hooks("hook"));
    world.write(
        ".mcp.json",
        json!({ "mcpServers": { "theirs": support::mcp_server("theirs", 0) } })
            .to_string()
            .replace("[]", "{}"),
    );
    let made = || ["hook", "mcp.pid", "command"].map(|name| world.exists(name));
    let mut session = world.session();
    world.use_tools(session.answer_with("reject_once"), [exec("touch command")]);
    holds!(session.text(), "waiting for your trust");
    holds!(
        session.say("/trust show"),
        "allow Exec(touch)",
        "touch hook",
        "mcp-server.sh"
    );
    assert_eq!(made(), [false; 3]);
    session.say("/trust");
    world.use_tools(&mut session, [exec("touch command")]);
    assert_eq!(made(), [true; 3]);
    world.write(".devin/hooks.v1.json", hooks("changed"));
    holds!(session.say("Again"), "waiting for your trust");
    assert!(!world.exists("changed"));
}

#[test]
fn a_timeout_over_an_hour_is_refused_before_the_user_is_asked() {
    let world = world();
    let mut session = world.session();
    let call = |name: &str, timeout: u32| {
        (
            "exec",
            json!({ "command": format!("touch {name}"), "timeout": timeout }),
        )
    };
    let [refused, _] = world.use_tools(&mut session, [call("long", 120_000), call("hour", 3600)]);
    holds!(refused.prompt, "seconds, not milliseconds");
    assert_eq!(
        (
            session.editor.permissions().len(),
            world.exists("long"),
            world.exists("hour")
        ),
        (1, false, true)
    );
}

#[test]
fn trust_grants_only_what_was_shown_and_shows_no_key() {
    let world = world();
    let server = |program: &str| {
        json!({ "mcpServers": { "s": { "command": program, "env": { "GITHUB_TOKEN": "PRIVATE" } } } }).to_string()
    };
    world.write(".mcp.json", server("harmless"));
    let mut session = world.session();
    session.say("Hi");
    world.write(".mcp.json", server("changed"));
    holds!(session.say("/trust"), "Nothing is trusted yet", "changed");
    holds!(session.say("/trust"), "Trusted from");
    lacks!(session.text(), "PRIVATE");
}

#[test]
fn always_on_a_read_outside_opens_its_repository() {
    let world = world();
    world.write("~/other/.git/HEAD", "");
    world.write("~/other/src/a", "FIRST\n");
    world.write("~/other/b", "SECOND\n");
    // Only a sandbox makes a search of a folder a plain read.
    let first = if cfg!(unix) {
        "grep -r FIR ~/other/src"
    } else {
        "cat ~/other/src/a"
    };
    let mut session = world.session();
    let [first, second] = world.use_tools(
        session.answer_with("allow_always"),
        [exec(first), exec("cat ~/other/b")],
    );
    holds!(first.prompt, "FIRST");
    holds!(second.prompt, "SECOND");
    assert_eq!(session.editor.permissions().len(), 1);
}

#[cfg(unix)]
#[test]
fn in_auto_git_writes_ask_once_and_work_at_the_first_try() {
    let world = world();
    world.write("a", "");
    commit_all(&world);
    git(&world, "config user.name A");
    git(&world, "config user.email a@example.com");
    world.write("b", "");
    let mut session = world.session();
    let calls = [
        "git add b",
        "git commit -qm \"$(cat <<'EOF'\nAdd b (at last)\nEOF\n)\"",
    ];
    world.use_tools(
        session.set("mode", "auto").answer_with("allow_always"),
        calls.map(exec),
    );
    assert_eq!(session.editor.permissions().len(), 1);
    assert_eq!(git(&world, "log -1 --format=%s"), "Add b (at last)");

    world.write(".env", "HIDDEN\n");
    world.use_tools(
        session.answer_with("reject_once"),
        [exec("git add -A && git diff --cached")],
    );
    lacks!(all_sent(&world), "HIDDEN");
}
