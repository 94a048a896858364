//! Windows' paths, and Git's bash on them.
#![cfg(windows)]

use super::*;

/// `/c/x` for `C:\x`.
fn as_in_bash(world: &World, name: &str) -> String {
    let path = slashed(world.path(name));
    format!("/{}{}", path[..1].to_lowercase(), &path[2..])
}

fn configure(world: &World, settings: Value) {
    world.write("~/.config/devin/config.json", settings.to_string());
}

#[test]
fn what_windows_drops_from_a_name_passes_no_rule_or_ignore_file() {
    let world = world();
    configure(
        &world,
        json!({ "permissions": { "deny": ["Write(a.lock)"] } }),
    );
    world.write(".devinignore", "private/\n");
    let names = ["a.lock.", "a.lock ", "a.lock::$DATA", "private./b"];
    let mut session = world.session();
    session.set("mode", "bypass");
    for result in world.use_tools(&mut session, names.map(|name| write(name, "x"))) {
        assert!(result.tool_result_is_error, "{}", result.prompt);
    }
    assert!(!world.exists("a.lock") && !world.exists("private"));
}

#[test]
fn a_rule_may_be_spelled_as_bash_spells_a_path() {
    let world = world();
    let files = ["~/open/a", "~/open/shut"];
    for name in files {
        world.write(name, "x");
    }
    let rule = |name| [format!("Read({})", as_in_bash(&world, name))];
    let rules = json!({ "allow": rule("~/open/**"), "deny": rule("~/open/shut") });
    configure(&world, json!({ "permissions": rules }));
    let [open, shut] = world.use_tools(world.session().answer_with("reject_once"), files.map(read));
    assert!(!open.tool_result_is_error, "{}", open.prompt);
    holds!(shut.prompt, "deny rule");
}

/// A device path is judged as a share is, and lets the test name its own file with no host involved.
#[test]
fn a_share_or_device_is_not_opened_before_the_user_agrees() {
    let world = world();
    let file = world.write("a", "HIDDEN");
    let path = format!(r"\\?\GLOBALROOT\??\{}", file.display());
    let mut session = world.session();
    session
        .set("mode", "accept-edits")
        .answer_with("reject_once");
    world.use_tools(&mut session, [read(&path), write(&path, "x")]);
    assert_eq!(session.editor.permissions().len(), 2);
    lacks!(json!(session.editor.permissions()), "HIDDEN", "\"diff\"");
    lacks!(json!(session.calls()), "\"locations\":[{");
}

#[test]
fn another_name_for_a_local_file_asks_in_bypass_too() {
    let world = world();
    configure(
        &world,
        json!({ "permissions": { "deny": ["Read(shut/**)"] } }),
    );
    let file = world.write("shut/a", "HIDDEN");
    let path = format!(r"\\?\GLOBALROOT\??\{}", file.display());
    let mut session = world.session();
    session.set("mode", "bypass").answer_with("reject_once");
    world.use_tools(&mut session, [read(&path), exec(&format!("cat '{path}'"))]);
    assert_eq!(session.editor.permissions().len(), 2);
    lacks!(text_of(&world.mock.last_round()), "HIDDEN");
}

#[test]
fn results_have_paths_that_bash_can_use() {
    let world = world();
    world.write("src/deep/a.txt", "needle");
    let calls = [grep("needle"), write("src/b.txt", "x"), exec("seq 20000")];
    let [found, written, long] = world.use_tools(&mut world.session(), calls);
    holds!(found.prompt, "src/deep/a.txt");
    holds!(written.prompt, "src/b.txt");
    holds!(long.prompt, &slashed(world.path("~/agent/sessions")));
    holds!(world.mock.last_round().system_prompt, &slashed(&world.cwd));
}

#[test]
fn the_tools_and_commands_share_one_tmp() {
    let (world, folder) = (world(), tempfile::tempdir().unwrap());
    let name = folder.path().file_name().unwrap().display();
    let path = format!("/tmp/{name}/a");
    let calls = [write(&path, "SHARED"), exec(&format!("echo $(<{path})"))];
    let [_, shown] = world.use_tools(&mut world.session(), calls);
    holds!(shown.prompt, "SHARED");
    assert!(folder.path().join("a").exists());
}

#[test]
fn a_redirect_to_nul_makes_no_file() {
    let world = world();
    let commands = ["echo x 2>nul", "echo x >NUL", "echo '2>nul' 2>/dev/null"];
    let [lower, upper, quoted] = world.use_tools(&mut world.session(), commands.map(exec));
    holds!(lower.prompt, "/dev/null");
    holds!(upper.prompt, "/dev/null");
    holds!(quoted.prompt, "2>nul\n[exit code 0]");
    assert_eq!(std::fs::read_dir(&world.cwd).unwrap().count(), 0);
}

#[test]
fn cmd_runs_its_command_with_one_slash_or_two() {
    let mut world = world();
    world.env.push(("WORD", "KNOWN-TO-CMD".into()));
    let commands = [
        "cmd /c echo %WORD%",
        "cmd.exe /d /C echo %WORD%",
        "cmd //c echo %WORD%",
    ];
    for result in world.use_tools(&mut world.session(), commands.map(exec)) {
        holds!(result.prompt, "KNOWN-TO-CMD");
    }
}

#[test]
fn a_long_path_is_in_the_workspace_and_under_its_rules() {
    let world = world();
    configure(
        &world,
        json!({ "permissions": { "deny": ["Read(shut/**)"] } }),
    );
    // One of these lengths is just past the limit, which is all that Wine resolves as Windows does.
    let room = 258 - world.cwd.as_os_str().len() - "/open/".len();
    let names = |top| {
        [1, 2, 3, 4, 40]
            .map(|more| format!("{top}/{}/{}", "d".repeat(99), "f".repeat(room - 100 + more)))
    };
    for name in names("open").iter().chain(&names("shut")) {
        world.write(name, "TEXT");
    }
    let mut session = world.session();
    for result in world.use_tools(&mut session, names("open").map(|name| read(&name))) {
        holds!(result.prompt, "TEXT");
    }
    for result in world.use_tools(&mut session, names("shut").map(|name| read(&name))) {
        holds!(result.prompt, "deny rule");
    }
    assert!(session.editor.permissions().is_empty());
}

#[test]
fn a_hook_may_name_its_script_with_backslashes() {
    let world = world();
    world.write("hooks/guard.sh", "echo NOT-THAT >&2; exit 2");
    let hook = json!({ "command": r"source .\hooks\guard.sh" });
    configure(
        &world,
        json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }),
    );
    let [blocked] = world.use_tools(&mut world.session(), [write("a", "x")]);
    holds!(blocked.prompt, "hook blocked", "NOT-THAT");
}

#[test]
fn sessions_are_listed_for_their_folder_in_any_letter_case() {
    let world = world();
    let mut session = world.session();
    session.say("Hi");
    let cwd = slashed(&world.cwd).to_uppercase();
    let listed = session
        .editor
        .request("session/list", json!({ "cwd": cwd }));
    assert_eq!(listed.unwrap()["sessions"][0]["sessionId"], session.id);
}

#[test]
fn undo_takes_back_a_change_that_left_a_file_read_only() {
    let world = world();
    let path = world.write("a", "1\n");
    let mut session = world.session();
    session.set("mode", "bypass");
    world.use_tools(&mut session, [exec("echo 22 > a; attrib +r a")]);
    assert_mode(&path, 0o444);
    session.say("/undo");
    assert_eq!(world.read("a"), "1\n");
    assert_mode(&path, 0o666);
    session.say("/redo");
    assert_mode(&path, 0o444);
}
