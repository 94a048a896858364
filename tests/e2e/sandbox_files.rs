//! Secret files in the sandbox, and guarded files that its commands make.

use super::checkpoints::shell;
use super::*;

fn in_auto(world: &World, answer: &'static str) -> Session {
    let mut session = world.session();
    session.set("mode", "auto").answer_with(answer);
    session
}

#[test]
#[cfg(unix)]
fn a_guarded_file_that_a_command_makes_waits_for_approval() {
    let world = world();
    world.write(
        "make",
        "ls -A; mkdir -p deep/.vscode; echo x > deep/.vscode/tasks.json; echo '*' > .devinignore",
    );
    let [refused] = world.use_tools(&mut in_auto(&world, "reject_once"), [exec("sh make")]);
    assert!(
        refused.prompt.starts_with("make\n[exit code 0]"),
        "{}",
        refused.prompt
    );
    holds!(refused.prompt, "deep/.vscode is set aside");
    assert!(!world.exists("deep/.vscode") && !world.exists(".devinignore"));

    let mut session = in_auto(&world, "allow_once");
    world.use_tools(&mut session, [exec("sh make")]);
    assert_eq!(
        (
            world.read("deep/.vscode/tasks.json"),
            session.editor.permissions().len()
        ),
        ("x\n".into(), 1)
    );
}

#[test]
#[cfg(unix)]
fn a_new_repository_stays_unless_it_can_run_something() {
    let world = world();
    world.write("make", "for r in plain hooked set; do git init -q $r; done; mkdir -p hooked/.git/hooks; touch hooked/.git/hooks/pre-commit; git -C set config core.fsmonitor x");
    world.use_tools(&mut in_auto(&world, "reject_once"), [exec("sh make")]);
    assert_eq!(
        ["plain/.git", "hooked/.git", "set/.git"].map(|name| world.exists(name)),
        [true, false, false]
    );
}

#[test]
#[cfg(unix)]
fn what_a_job_made_before_a_kill_is_set_aside_at_the_next_start() {
    let world = world();
    world.write(
        "plant",
        "while [ ! -e go ]; do sleep 0.02; done; touch .envrc; sleep 600",
    );
    let mut session = in_auto(&world, "allow_once");
    let job = ("exec", json!({ "command": "sh plant", "background": true }));
    world.use_tools(&mut session, [job, write(".mcp.json", "{}")]);
    assert_eq!(
        (world.read(".mcp.json"), session.editor.permissions().len()),
        ("{}".into(), 1)
    );
    world.write("go", "");
    wait_for("the job", || world.exists(".envrc"));
    session.editor.kill();
    in_auto(&world, "reject_once").say("Hi");
    assert!(!world.exists(".envrc") && world.exists(".mcp.json"));
}

#[test]
#[cfg(unix)]
fn secret_files_are_named_and_one_answer_opens_them_with_values_masked() {
    let world = world();
    world.write(".env", "PORT=3000\nDB_PASSWORD=hunter2\n");
    world.write("start", "cat .e*nv");
    let mut session = in_auto(&world, "allow_always");
    let asking = (
        "exec",
        json!({ "command": "sh start", "secret_files": true }),
    );
    let [blind, opened] = world.use_tools(&mut session, [exec("sh start"), asking]);
    let how = if cfg!(target_os = "macos") {
        "cannot be opened"
    } else {
        "read as empty"
    };
    holds!(blind.prompt, &format!("{how}: .env. Set `secret_files`"));
    lacks!(blind.prompt, "3000");
    holds!(session.text(), &format!("{how}: .env. The model can ask"));
    let [later] = world.use_tools(&mut in_auto(&world, "reject_once"), [exec("sh start")]);
    for result in [opened, later] {
        holds!(result.prompt, "PORT=3000", "DB_PASSWORD=[secret removed]");
    }
}

#[test]
fn an_env_file_is_no_secret_only_as_the_first_commit_of_the_session_has_it() {
    needs!("git");
    let world = world();
    shell(
        &world,
        "git init -q; echo PLAIN | tee .env.test > .env.changed; git add -A; git commit -qm one; echo HIDDEN >> .env.changed",
    );
    let mut session = in_auto(&world, "reject_once");
    shell(
        &world,
        "echo HIDDEN > .env.later; git add .env.later; git commit -qm two",
    );
    let results = world.use_tools(
        &mut session,
        [".env.test", ".env.changed", ".env.later"].map(read),
    );
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [false, true, true]
    );
}

#[test]
#[cfg(unix)]
fn a_session_in_one_package_reads_its_repository_but_no_secret_in_it() {
    let mut world = world();
    world.write(".git/HEAD", "");
    world.write("README.md", "PLAIN");
    world.write("api/.env", "HIDDEN");
    world.write("web/look", "cat ../README.md ../api/.e*");
    world.cwd.push("web");
    let mut session = in_auto(&world, "reject_once");
    for result in world.use_tools(&mut session, [read("../README.md"), exec("sh look")]) {
        holds!(result.prompt, "PLAIN");
        lacks!(result.prompt, "HIDDEN");
    }
}

#[test]
#[cfg(unix)]
fn approving_a_plan_can_switch_to_auto() {
    let world = world();
    let mut session = world.session();
    session.set("mode", "plan").answer_with("auto");
    world.use_tools(
        &mut session,
        [("exit_plan_mode", json!({ "plan": "Do it" }))],
    );
    assert_eq!(session.option("mode")["currentValue"], "auto");
}

#[test]
fn the_command_line_tells_a_verdict_and_keeps_and_forgets_a_rule() {
    let world = world();
    let run = |words: &[&str]| world.run(&[&["permissions"], words].concat(), "");
    let check = |command| {
        serde_json::from_str::<Value>(&run(&["check", "--json", command]).stdout).unwrap()
    };
    world.write(
        ".devin/config.json",
        r#"{ "permissions": { "deny": ["Exec(rm)"] } }"#,
    );
    assert_eq!(
        ["ls", "touch made", "rm a"].map(|command| check(command)["verdict"].clone()),
        ["allow", "ask", "deny"]
    );
    assert!(!world.exists("made"));
    run(&["allow", "cargo test --lib"]);
    assert_eq!(check("cargo test --doc")["verdict"], "allow");
    holds!(
        run(&["list"]).stdout,
        "Exec(cargo test)",
        "Exec(rm)",
        "this repository"
    );
    assert_eq!(
        ["Exec(rm)", "Exec(cargo test)"].map(|rule| run(&["forget", rule]).code),
        [Some(2), Some(0)]
    );
    assert_eq!(check("cargo test --doc")["verdict"], "ask");
}

#[test]
#[cfg(unix)]
fn a_folder_that_always_opened_is_searched_without_its_secrets() {
    let (world, _home) = super::sandbox::world_with_visible_home();
    world.write("~/other/a.txt", "PLAIN WORD");
    world.write("~/other/.env", "HIDDEN WORD");
    let search = || exec("grep -r WORD ~/other");
    let mut session = world.session();
    world.use_tools(session.answer_with("allow_always"), [exec("ls ~/other")]);
    let [result] = world.use_tools(session.answer_with("reject_once"), [search()]);
    holds!(result.prompt, "PLAIN");
    lacks!(result.prompt, "HIDDEN");
}

#[test]
#[cfg(target_os = "linux")]
fn git_in_the_sandbox_takes_no_hidden_file_for_changed() {
    let world = world();
    world.write("look", "git status --short; git diff");
    shell(
        &world,
        "git init -q; mkdir data; echo HIDDEN | tee id_rsa > data/list; echo data > .devinignore; echo 1 > a; git add -A; git commit -qm one; echo 2 > a",
    );
    let [result] = world.use_tools(&mut in_auto(&world, "reject_once"), [exec("sh look")]);
    assert!(result.prompt.starts_with(" M a\ndiff"), "{}", result.prompt);
    lacks!(result.prompt, "HIDDEN");
}

#[test]
fn no_grant_covers_a_destructive_form_and_no_read_prints_the_environment() {
    let mut world = world();
    world.env.push(("SOME_TOKEN", "x".into()));
    shell(&world, "git init -q");
    let verdict = |command| {
        serde_json::from_str::<Value>(
            &world
                .run(&["permissions", "check", "--json", command], "")
                .stdout,
        )
        .unwrap()
    };
    for granted in ["python manage.py test", "git fetch", "make test"] {
        world.run(&["permissions", "allow", granted], "");
        assert_eq!(verdict(granted)["verdict"], "allow");
    }
    for command in [
        "python manage.py flush",
        "GIT_TRACE_CURL=1 git fetch",
        "make distclean",
        "jq -n '$ ENV'",
        "false && SOME_TOKEN=x; echo $SOME_TOKEN",
    ] {
        assert_eq!(verdict(command)["verdict"], "ask", "{command}");
    }
    for command in [
        "git checkout src",
        "git mv -f a b",
        "git submodule update --force",
    ] {
        assert_eq!(verdict(command)["always"], Value::Null, "{command}");
    }
}

#[test]
#[cfg(unix)]
fn a_reading_command_shows_no_token_of_a_remote_or_a_build_and_is_not_blind() {
    let (world, _home) = super::sandbox::world_with_visible_home();
    shell(
        &world,
        "git init -q; git remote add origin https://me:HIDDEN-WORD@example.com/a",
    );
    world.write("build/.env", "KEY=HIDDEN");
    let outside = world.write("~/notes", "x");
    let commands = [
        "git remote -v".into(),
        "grep -r KEY build".into(),
        format!("echo {} | xargs cat", outside.display()),
    ];
    let [remote, search, blind] = world.use_tools(
        world.session().answer_with("reject_once"),
        commands.map(|command| exec(&command)),
    );
    holds!(remote.prompt, "example.com");
    lacks!(remote.prompt + &search.prompt, "HIDDEN");
    holds!(blind.prompt, "may exist all the same");
}

#[test]
#[cfg(unix)]
fn a_tool_whose_home_does_not_exist_yet_gets_a_private_one() {
    let (mut world, _home) = super::sandbox::world_with_visible_home();
    world.unset("CARGO_HOME");
    world.write("fetch", "mkdir -p ${CARGO_HOME:-$HOME/.cargo}/registry");
    let [result] = world.use_tools(&mut in_auto(&world, "reject_once"), [exec("sh fetch")]);
    assert!(
        !result.tool_result_is_error && !world.exists("~/.cargo"),
        "{}",
        result.prompt
    );
}

#[test]
#[cfg(unix)]
fn a_search_shows_no_secret_in_a_dependency_or_build_folder() {
    let world = world();
    world.write("node_modules/p/index.js", "KEY=PLAIN");
    for secret in ["node_modules/p/.env", "target/.env"] {
        world.write(secret, "KEY=HIDDEN");
    }
    let [result] = world.use_tools(
        world.session().answer_with("reject_once"),
        [exec("grep -r KEY .")],
    );
    holds!(result.prompt, "PLAIN");
    lacks!(result.prompt, "HIDDEN");
}

#[test]
#[cfg(unix)]
fn a_search_shows_no_key_of_a_dependency_however_many_or_new() {
    let world = world();
    // The sandbox on macOS refuses to start with over 1,000.
    let count = if cfg!(target_os = "linux") { 1100 } else { 200 };
    for number in 0..count {
        world.write(&format!("node_modules/a/{number}.key"), "word HIDDEN");
    }
    world.write("node_modules/a/index.js", "word PLAIN");
    let mut session = world.session();
    let search = || exec("grep -r word .");
    world.mock.script([calling([search()])]);
    let late = world.path("node_modules/a/late.pem");
    world.mock.step(move |_| {
        std::fs::write(late, "word HIDDEN").unwrap();
        calling([search()])
    });
    session.say("Search");
    for found in world.last_results::<2>() {
        holds!(found.prompt, "PLAIN");
        lacks!(found.prompt, "HIDDEN");
    }
    assert!(session.editor.permissions().is_empty());
}
