//! The guards that a user or a team has written for Windsurf, Claude Code or Devin's own agent.

use super::*;

fn in_bypass(world: &World) -> Session {
    let mut session = world.session();
    session.set("mode", "bypass");
    session
}

#[test]
fn windsurfs_hooks_guard_once_trusted_and_read_their_own_fields() {
    let world = world();
    let hook = json!([{ "command": "cat >&2; exit 2", "show_output": true }]);
    world.write(
        ".windsurf/hooks.json",
        json!({ "hooks": { "pre_run_command": hook, "pre_write_code": hook } }).to_string(),
    );
    let mut session = in_bypass(&world);
    session.say("Hi");
    session.say("/trust");
    let [command, written] =
        world.use_tools(&mut session, [exec("touch made"), write("new", "TEXT")]);
    holds!(command.prompt, r#""command_line":"touch made""#);
    holds!(written.prompt, "pre_write_code", r#""new_string":"TEXT""#);
    assert!(!world.exists("made") && !world.exists("new"));
}

#[test]
fn a_teams_hooks_run_and_everything_asks_if_they_cannot_be_read() {
    let guard = json!({ "hooks": { "pre_run_command": [{ "command": "exit 2" }] } }).to_string();
    for (hooks, questions) in [(guard, 0), ("{ broken".to_owned(), 1)] {
        let world = world();
        world.mock.team(|team| team.cascade_hooks_json = hooks);
        let mut session = in_bypass(&world);
        world.use_tools(session.answer_with("reject_once"), [exec("touch made")]);
        assert_eq!(
            (world.exists("made"), session.editor.permissions().len()),
            (false, questions)
        );
    }
}

#[test]
fn claudes_hooks_and_rules_load_unless_turned_off() {
    let world = world();
    let hook = json!({ "type": "command", "command": "test -d \"$CLAUDE_PROJECT_DIR\" && exit 2" });
    let settings = json!({ "model": "x", "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [hook] }] } });
    world.write("~/.claude/settings.json", settings.to_string());
    world.write("~/.claude/CLAUDE.md", "HOME-RULE");
    for is_on in [true, false] {
        world.write(
            "~/.config/devin/config.json",
            json!({ "read_config_from": { "claude": is_on } }).to_string(),
        );
        world.use_tools(&mut in_bypass(&world), [exec("touch made")]);
        assert_eq!(
            (
                !world.exists("made"),
                text_of(&world.mock.last_round()).contains("HOME-RULE")
            ),
            (is_on, is_on)
        );
    }
}

#[test]
fn a_skills_triggers_and_restrictions_hold_for_its_turn() {
    let world = world();
    world.write(".devin/skills/deploy/SKILL.md", "---\r\ndescription: USER-ONLY\r\ntriggers: [user]\r\npermissions:\r\n  deny:\r\n    - exec\r\n---\r\nSteps");
    let look = ".devin/skills/look/SKILL.md";
    world.write(look, "---\npermissions:\n  deny: [exec]\n---\nSteps");
    let mut session = in_bypass(&world);
    world.use_tools(&mut session, [read(look), exec("touch made")]);
    lacks!(text_of(&world.mock.last_round()), "USER-ONLY");
    world
        .mock
        .script([Reply::calling("exec", exec("touch made").1)]);
    session.say("/deploy");
    assert!(!world.exists("made"));
    world.use_tools(&mut session, [exec("touch made")]);
    assert!(world.exists("made"));
}

#[test]
fn a_profiles_tools_are_all_that_its_subagent_has() {
    let world = world();
    world.write(
        ".agents/agents/reader.md",
        "---\ntools: [read, grep]\n---\nOnly read.",
    );
    let task = json!({ "description": "Look", "prompt": "Look", "profile": "reader" });
    world.mock.script([
        Reply::calling("subagent", task),
        Reply::calling("exec", exec("touch made").1),
    ]);
    in_bypass(&world).say("Go");
    holds!(text_of(&world.mock.rounds()[2]), "cannot use exec");
    assert!(!world.exists("made"));
}
