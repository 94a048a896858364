//! Deny rules, ignore files and keys hold however a path or a tool is named.

use super::*;

#[test]
fn deny_rules_ignore_files_and_credentials_hold_in_bypass() {
    let world = world();
    world.write(".devin/config.json", "\u{feff}{ // ours\r\n\"permissions\": { \"deny\": [\"Read(secrets/**)\", \"Exec(git push)\", \"Exec(touch)\",] } }");
    world.write("sub/.devinignore", "*.csv\r\n");
    world.write("secrets/a", "HIDDEN");
    world.write("sub/deep/list.CSV", "HIDDEN");
    world.write("~/agent/auth.json", "{ \"note\": \"HIDDEN\" }");
    world
        .mock
        .team(|team| team.permission_deny = vec!["Write(release)".into()]);
    let mut session = world.session();
    let commands = [
        "cat secrets/a",
        "cp sub/deep/list.CSV x",
        "git -C . push",
        "env A=1 /usr/bin/touch made",
        "sh -c 'true; touch made'",
        "echo `touch made`",
        "echo 'touch made' | sh",
        "trap 'touch made' EXIT",
    ];
    let by_command = world.use_tools(session.set("mode", "bypass"), commands.map(exec));
    let by_tool = world.use_tools(
        &mut session,
        [
            read("secrets/a"),
            read("sub/deep/list.CSV"),
            read("~/agent/auth.json"),
            write("release/a", "x"),
        ],
    );
    by_command
        .iter()
        .chain(&by_tool)
        .for_each(|result| holds!(result.prompt, "Do not look for another way"));
    world.use_tools(
        &mut session,
        [
            grep("HID"),
            (
                "grep",
                json!({ "pattern": "note", "path": "~/agent/auth.json" }),
            ),
        ],
    );
    lacks!(all_sent(&world), "HIDDEN");
    assert!(!world.exists("made") && session.editor.permissions().is_empty());
}

#[test]
fn rules_that_cannot_be_read_make_everything_ask() {
    for (rules, cause) in [
        ("{\n\"permissions\": { \"deny\": [", "line 2"),
        (r#"{ "permissions": { "deny": ["Exec(rm"] } }"#, "Exec(rm"),
        (r#"{ "permissions": { "denny": [] } }"#, "denny"),
        (r#"{ "permissions": { "deny": ["Teleport"] } }"#, "Teleport"),
        (
            r#"{ "permissions": { "deny": ["Read($HOME/a)"] } }"#,
            "$HOME/a",
        ),
        (
            r#"{ "permissions": { "deny": ["Exec(curl * | sh)"] } }"#,
            "several commands",
        ),
    ] {
        let world = world();
        world.write(".devin/config.json", rules);
        world.write("a", "HIDDEN");
        let mut session = world.session();
        world.use_tools(
            session.set("mode", "bypass").answer_with("reject_once"),
            [exec("touch made"), read("a"), grep("HID")],
        );
        assert_eq!(session.editor.permissions().len(), 3);
        holds!(session.text(), cause);
    }
}

#[test]
fn a_rule_may_use_another_agents_name_for_a_tool() {
    let world = world();
    deny(&world, &["Bash", "MultiEdit(locked)"]);
    let results = world.use_tools(
        world.session().set("mode", "bypass"),
        [exec("touch made"), write("locked", "x")],
    );
    results
        .iter()
        .for_each(|result| holds!(result.prompt, "The deny rule"));
}

#[test]
#[cfg(unix)]
fn a_restriction_follows_links_however_it_is_spelled() {
    for rule in [
        "Edit(~/link/**)",
        "Write(~/link)",
        "Edit(door/a)",
        "Write(../home/real/*)",
    ] {
        let world = world();
        world.write("~/real/other", "");
        for link in ["~/link", "door"] {
            symlink(world.path("~/real"), world.path(link)).unwrap();
        }
        deny(&world, &[rule]);
        world.use_tools(
            world.session().set("mode", "bypass"),
            [write("~/real/a", "x"), write("fine", "x")],
        );
        assert!(!world.exists("~/real/a") && world.exists("fine"), "{rule}");
    }
}

#[test]
#[cfg(unix)]
fn a_rule_that_is_spelled_through_a_link_holds_for_the_real_path() {
    let world = world();
    let [open, shut] = ["~/real/open", "~/real/shut"].map(|name| world.write(name, "x"));
    symlink(world.path("~/real"), world.path("~/link")).unwrap();
    let rule = |rest: &str| [format!("Read({}/{rest})", world.path("~/link").display())];
    world.write(
        "~/.config/devin/config.json",
        json!({ "permissions": { "allow": rule("**"), "deny": rule("shut") } }).to_string(),
    );
    let results = world.use_tools(
        world.session().answer_with("reject_once"),
        [open, shut].map(|path| read(path.to_str().unwrap())),
    );
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [false, true]
    );
}

#[test]
#[cfg(unix)]
fn keys_ask_behind_a_linked_store_and_with_cert_in_their_name() {
    let world = world();
    let keys = [
        "aws/credentials",
        "kube-config",
        "cert-key.pem",
        ".env.district",
    ];
    for name in keys {
        world.write(name, "HIDDEN");
    }
    world.write("cert.pem", "PLAIN");
    world.write("~/.kube/other", "");
    symlink(world.path("aws"), world.path("~/.aws")).unwrap();
    symlink(world.path("kube-config"), world.path("~/.kube/config")).unwrap();
    let mut session = world.session();
    world.use_tools(session.answer_with("reject_once"), keys.map(read));
    let [found] = world.use_tools(&mut session, [grep("HID|PLA")]);
    assert_eq!(session.editor.permissions().len(), 4);
    holds!(found.prompt, "cert.pem");
    lacks!(
        found.prompt,
        "HIDDEN",
        "credentials",
        "kube-config",
        "cert-key"
    );
}

#[test]
fn restrictions_hold_in_either_unicode_form() {
    let world = world();
    world.write(".devinignore", "donne\u{301}es/\n\u{e9}t\u{e9}\n");
    deny(&world, &["Read(CL\u{c9}S/**)"]);
    let names = ["donn\u{e9}es/a", "e\u{301}te\u{301}", "cle\u{301}s/a"];
    for name in names {
        world.write(name, "HIDDEN");
    }
    let results = world.use_tools(&mut world.session(), names.map(read));
    results
        .iter()
        .for_each(|result| holds!(result.prompt, "Do not look for another way"));
}

#[test]
fn an_ignore_file_that_cannot_be_understood_is_named_and_holds() {
    let cases: [(&[u8], _); 3] = [
        (b"donn\xe9es/\r\n", false),
        (b"d\0o\0", true),
        (b"[z-a]", true),
    ];
    for (patterns, hides_all) in cases {
        let world = world();
        world.write("sub/.devinignore", patterns);
        let names = ["sub/donn\u{e9}es/a", "sub/other"];
        for name in names {
            world.write(name, "x");
        }
        let mut session = world.session();
        let results = world.use_tools(&mut session, names.map(read));
        assert_eq!(
            results.map(|result| result.tool_result_is_error),
            [true, hides_all]
        );
        holds!(slashed(session.text()), "sub/.devinignore");
    }
}
