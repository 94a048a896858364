//! Rules, skills and workflows.

use super::*;

fn rules_in(text: &str) -> Vec<&str> {
    let mut names: Vec<_> = text
        .split_whitespace()
        .filter_map(|word| word.strip_suffix("-RULE"))
        .collect();
    names.sort_unstable();
    names
}

#[test]
fn each_kind_of_rule_loads_once_and_when_it_applies() {
    let mut world = world();
    let utf16: Vec<u8> = "\u{feff}LOCAL-RULE"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    world.write("app/AGENTS.local.md", utf16);
    for (name, content) in [
        (".git/HEAD", ""),
        ("agents.md", "\u{feff}ROOT-RULE\r\n"),
        ("CLAUDE.md", "ROOT-RULE\n"),
        ("~/.config/devin/AGENTS.md", "USER-RULE"),
        ("~/.codeium/windsurf/memories/global_rules.md", "OLD-RULE"),
        (
            ".windsurf/rules/deep/always.md",
            "\u{feff}---\r\nTrigger: Always-On # yes\r\n---\r\nALWAYS-RULE",
        ),
        (
            ".devin/rules/styles.md",
            "---\ntrigger: glob\nglobs: *.css, *.scss\n---\nGLOB-RULE",
        ),
        (
            ".devin/rules/api.md",
            "---\ntrigger: model_decision\ndescription: When: an API changes\n---\nMODEL-RULE",
        ),
        (
            ".devin/rules/manual.md",
            "---\rtrigger: manual\r---\rMANUAL-RULE",
        ),
        (
            ".devin/rules/broken.md",
            "---\ntrigger: sometimes\n---\nBROKEN-RULE",
        ),
        ("app/web/AGENTS.md", "NESTED-RULE"),
        ("app/web/site.css", "a {}"),
    ] {
        world.write(name, content);
    }
    world.cwd.push("app");
    let mut session = world.session();
    world.use_tools(
        &mut session,
        [
            read("web/site.css"),
            read("web/site.css"),
            read("../.devin/rules/api.md"),
        ],
    );
    // A path with backslashes is in a code span.
    holds!(
        session.text().replace('`', ""),
        "broken.md cannot be used: its trigger"
    );
    session.say("Follow @manual.");
    let (first, last) = (world.mock.rounds().remove(0), world.mock.last_round());
    assert_eq!(
        rules_in(&text_of(&first)),
        ["ALWAYS", "LOCAL", "OLD", "ROOT", "USER"]
    );
    holds!(first.system_prompt, "api.md: When: an API changes");
    assert_eq!(
        rules_in(&text_of(&last).replace(&first.system_prompt, "")),
        ["GLOB", "MANUAL", "MODEL", "NESTED"]
    );
    assert!(session.editor.permissions().is_empty());
}

#[test]
fn a_changed_or_removed_rule_arrives_as_a_message() {
    let world = world();
    let path = world.write("AGENTS.md", "FIRST-RULE");
    let mut session = world.session();
    let mut next_message = |change: &dyn Fn()| {
        change();
        session.say("Go");
        world.mock.last_round().messages.pop().unwrap().prompt
    };
    lacks!(next_message(&|| ()), "FIRST-RULE");
    holds!(
        next_message(&|| drop(world.write("AGENTS.md", "SECOND-RULE"))),
        "replace the earlier",
        "SECOND-RULE"
    );
    holds!(
        next_message(&|| std::fs::remove_file(&path).unwrap()),
        "no longer apply"
    );
    assert_eq!(next_message(&|| ()), "Go");
    assert_eq!(rules_in(&world.mock.last_round().system_prompt), ["FIRST"]);
}

#[test]
#[cfg(unix)]
fn a_rules_file_cannot_link_to_the_users_other_files() {
    let world = world();
    std::os::unix::fs::symlink(
        world.write("~/diary.txt", "PRIVATE"),
        world.path("AGENTS.md"),
    )
    .unwrap();
    std::os::unix::fs::symlink(
        world.write("~/other/CLAUDE.md", "SHARED"),
        world.path("CLAUDE.md"),
    )
    .unwrap();
    let mut session = world.session();
    session.say("/trust");
    holds!(session.say("Hi"), "AGENTS.md cannot be used");
    lacks!(text_of(&world.mock.last_round()), "PRIVATE");
    holds!(text_of(&world.mock.last_round()), "SHARED");
}

#[test]
fn skills_and_workflows_are_commands() {
    let world = world();
    world.write(
        ".windsurf/workflows/release.md",
        "---\ndescription: Cut: tag, push\n---\nRELEASE-STEPS",
    );
    let skill = world.write(
        "~/.agents/skills/folder/skill.md",
        "---\nname: triage\ndescription: Sorts bugs\nargument-hint: [id]\n---\nTRIAGE $2 of $ARGUMENTS for $5",
    );
    let mut session = world.session();
    session.until_shown("available_commands_update");
    holds!(
        session.updates("available_commands_update")[0],
        "\"release\"",
        "Cut: tag, push",
        "\"hint\":\"[id]\"",
        "\"compact\""
    );
    let mut sent = |prompt: &str| {
        session.say(prompt);
        world.mock.last_round().messages.pop().unwrap().prompt
    };
    holds!(sent("/release 1.2"), "RELEASE-STEPS", "1.2");
    lacks!(text_of(&world.mock.last_round()), "TRIAGE", "Cut: tag");
    holds!(sent("/triage bug 7"), "TRIAGE 7 of bug 7 for $5");
    holds!(sent("/init"), "AGENTS.md");
    holds!(sent("/review the parser"), "git diff", "the parser");
    assert_eq!(sent("/usr/bin/env fails"), "/usr/bin/env fails");
    let [body] = world.use_tools(&mut session, [read(skill.to_str().unwrap())]);
    assert!(body.prompt.contains("TRIAGE") && session.editor.permissions().is_empty());
}

#[test]
fn a_skill_keeps_the_words_around_a_mention() {
    let world = world();
    world.write(".agents/skills/triage/SKILL.md", "STEPS for $ARGUMENTS");
    let text = |text: &str| json!({ "type": "text", "text": text });
    world.session().say(
        json!([text("/triage "), { "type": "resource_link", "name": "a", "uri": "file:///a.rs" }, text(" and MORE")]),
    );
    holds!(
        text_of(&world.mock.last_round()),
        "STEPS for @/a.rs and MORE"
    );
}

#[test]
fn nested_rules_follow_their_files_and_a_read_rule_outlives_a_compaction() {
    let world = world();
    world.write(
        ".devin/rules/api.md",
        "---\ndescription: APIs\n---\nREAD-RULE",
    );
    world.write("a/AGENTS.md", "SAME-RULE");
    world.write("b/AGENTS.md", "SAME-RULE");
    let mut session = world.session();
    world.use_tools(
        &mut session,
        [read(".devin/rules/api.md"), read("a"), read("b")],
    );
    holds!(
        text_of(&world.mock.last_round()),
        "files under a",
        "files under b"
    );
    world.write("a/AGENTS.md", "NEW-RULE");
    world.write("b/AGENTS.md", "");
    session.say("filler ".repeat(5000));
    holds!(
        world.mock.last_round().messages.last().unwrap().prompt,
        "NEW-RULE",
        "b/AGENTS.md no longer apply"
    );
    session.say("/compact");
    session.say("Next");
    assert_eq!(
        rules_in(&text_of(&world.mock.last_round())),
        ["NEW", "READ"]
    );
}

#[test]
fn a_skill_keeps_its_prices_and_code_and_gets_the_users_words_whole() {
    let world = world();
    let kept = "Flag orders over $1,500. Keep the rate in $C$2. List names with `cut -f $1 names`.";
    world.write(
        ".agents/skills/audit/SKILL.md",
        format!("{kept} Start with $2."),
    );
    world.session().say("/audit check March now");
    let sent = text_of(&world.mock.last_round());
    holds!(
        sent,
        kept,
        "Start with March.",
        "check March now",
        "$1 = check, $2 = March, $3 = now"
    );
}
