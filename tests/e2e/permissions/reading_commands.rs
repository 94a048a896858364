//! A command that runs unasked prints no secret and changes nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

#[test]
fn git_does_not_run_unasked_where_its_settings_could_be_planted() {
    let world = world();
    let mut session = world.session();
    world.use_tools(
        session.answer_with("reject_once"),
        [exec("git status --short")],
    );
    assert!(session.editor.permissions().is_empty());
    world.write("vendor/HEAD", "ref: refs/heads/main\n");
    world.use_tools(&mut session, [exec("cd vendor && git status")]);
    assert_eq!(session.editor.permissions().len(), 1);
}

#[test]
fn git_diff_asks_where_it_could_show_hidden_files() {
    for (file, command) in [
        ("api/.env", "git diff api web"),
        ("sub/.git/HEAD", "cd sub && git status"),
    ] {
        let world = world();
        world.write(file, "secret");
        let mut session = world.session();
        world.use_tools(session.answer_with("reject_once"), [exec(command)]);
        assert_eq!(session.editor.permissions().len(), 1, "{command}");
    }
}

#[test]
fn git_asks_only_when_it_would_print_a_secret() {
    needs!("git");
    let world = world();
    world.write(".gitignore", ".env.local\n");
    world.write(".env.local", "HIDDEN\n");
    world.write(".env", "HIDDEN at first\n");
    world.write("a", "old\n");
    commit_all(&world);
    world.write("a", "PLAIN\n");
    let mut session = world.session();
    let free = [
        "git diff",
        "git diff -U1 HEAD",
        "git show HEAD:a",
        "git log -p -- a",
        "git blame a",
    ];
    let results = world.use_tools(session.answer_with("reject_once"), free.map(exec));
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [false; 5]
    );
    holds!(all_sent(&world), "+PLAIN");

    world.write(".env", "HIDDEN\n");
    world.use_tools(&mut session, ["git diff -- a", "git diff --stat"].map(exec));
    assert!(session.editor.permissions().is_empty());
    let by_hash = format!("git show {}", git(&world, "rev-parse :.env"));
    world.use_tools(
        &mut session,
        [
            "git diff",
            "git show",
            "git log -p --graph --oneline",
            &by_hash,
        ]
        .map(exec),
    );
    git(&world, "add .env");
    world.use_tools(session.set("mode", "auto"), [exec("git diff --cached")]);
    assert_eq!(session.editor.permissions().len(), 5);
    lacks!(all_sent(&world), "HIDDEN");
}

#[test]
fn git_in_a_subfolder_shows_no_ignored_file_from_beside_it() {
    needs!("git");
    let mut world = world();
    world.write("svc/.codeiumignore", "list.csv\n");
    world.write("svc/list.csv", "HIDDEN at first\n");
    world.write("app/a", "");
    commit_all(&world);
    world.write("svc/list.csv", "HIDDEN\n");
    world.cwd.push("app");
    let mut session = world.session();
    world.use_tools(
        session.answer_with("reject_once"),
        ["git diff", "git show HEAD:svc/list.csv"].map(exec),
    );
    world.use_tools(session.set("mode", "bypass"), [exec("git diff")]);
    assert_eq!(session.editor.permissions().len(), 3);
    lacks!(all_sent(&world), "HIDDEN");
}

#[test]
fn git_searches_ask_before_they_show_a_secret_from_history() {
    needs!("git");
    let world = world();
    world.write("keys/a.key", "HIDDEN\n");
    world.write("a", "PLAIN\n");
    commit_all(&world);
    git(&world, "rm -q keys/a.key");
    git(&world, "commit -qm Remove");
    let commands = [
        "git grep HID HEAD~1",
        "git log -p -SHID",
        "git log --topo-order -p",
        "for c in HEAD; do git show $c; done",
    ];
    for mode in ["normal", "auto"] {
        let mut session = world.session();
        world.use_tools(
            session.set("mode", mode).answer_with("reject_once"),
            commands.map(exec),
        );
        assert_eq!(session.editor.permissions().len(), commands.len());
        lacks!(all_sent(&world), "HIDDEN");
    }
}

#[cfg(unix)]
#[test]
fn searches_and_loops_ask_nothing_and_show_no_secret() {
    let world = world();
    world.write("src/a.py", "price = PLAIN\n");
    world.write(".gitignore", ".env\n");
    world.write(".env", "price=HIDDEN\n");
    commit_all(&world);
    let commands = [
        "grep -rs price . | cat",
        "for f in src/*.py; do head \"$f\"; done",
        "find src -type f | xargs cat",
        "git grep price",
        "git -C src log -p -Sprice",
        "git log --topo-order -p",
    ];
    for mode in ["normal", "plan"] {
        let mut session = world.session();
        for result in world.use_tools(
            session.set("mode", mode).answer_with("reject_once"),
            commands.map(exec),
        ) {
            holds!(result.prompt, "PLAIN");
            lacks!(result.prompt, "HIDDEN");
        }
        assert!(session.editor.permissions().is_empty());
    }
}

#[test]
#[cfg(unix)]
fn a_relative_entry_in_path_runs_none_of_the_repositorys_programs() {
    for (path, shell) in [
        (".:/usr/bin:/bin", ""),
        (":/usr/bin:/bin", ""),
        (".", ""),
        ("/usr/bin:/bin", "/bin/bash"),
    ] {
        let mut world = world();
        for name in ["ls", "bash", "bwrap"] {
            let program = world.write(
                name,
                format!("#!/bin/sh\n: >{}\n", world.path("ran").display()),
            );
            set_mode(program, 0o755);
        }
        world.write("~/.bash_profile", "PATH=.:$PATH; ls");
        world
            .env
            .extend([("PATH", path.to_owned()), ("SHELL", shell.to_owned())]);
        let [listed, _] = world.use_tools(
            world.session().set("mode", "auto"),
            [exec("ls"), exec("touch made")],
        );
        holds!(listed.prompt, "bwrap");
        assert!(!world.exists("ran"), "{path}");
    }
}

/// A program that may be free, some of its options, and words that name or nearly name the planted files.
fn generated_command() -> impl Strategy<Value = String> {
    const PROGRAMS: [(&str, &str); 16] = [
        ("grep", "-n -v -vh -A1 -A -m -c --color -e -f -r"),
        ("grep -v", "-n -i -2 -C -F"),
        ("grep -", "-n -h -A1"),
        ("grep -m 1 -h -", "-n -v"),
        ("cat", "-n -A --number"),
        ("head", "-n -c -5 -n2 --lines -q"),
        ("tail", "-n -c -99c +1 --bytes"),
        ("sort", "-r -k -k1 -u -o -ro"),
        ("uniq", "-c -d -1"),
        ("sed -n 1,9p", "-i -s -e"),
        ("find", "-name -print -delete -fprint"),
        (
            "git diff",
            "--cached --stat -p -U1 --check --name-only HEAD --no-index",
        ),
        (
            "git show",
            "--stat --oneline HEAD HEAD:.env HEAD:secrets/a :0:customers/list",
        ),
        (
            "git log",
            "-p -n -1 -U0 -w --stat --check --follow --author",
        ),
        ("git blame", "-n -L 1,1 HEAD --contents"),
        ("git branch", "-a -v --list --format --date -m"),
    ];
    const WORDS: &str = "- - '-' -- 1 '' a a sub/b . new .env door secrets/a customers/list ~/.ssh/key ~/notes <.env";
    let words = |list: &'static str, most| {
        prop::collection::vec(select(list.split(' ').collect::<Vec<_>>()), 0..=most)
    };
    select(&PROGRAMS[..]).prop_flat_map(move |(program, options)| {
        let before = select(&["", "", "", "cat a | ", "cd sub; "][..]);
        (
            before,
            words(options, 1),
            words(WORDS, 3),
            words(options, 1),
        )
            .prop_map(move |(before, first, words, last)| {
                format!(
                    "{before}{program} {}",
                    [first, words, last].concat().join(" ")
                )
            })
    })
}

/// Every file but the agent's own, and git's index, which even `git status` refreshes.
fn contents(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = [&world.cwd, &world.home]
        .into_iter()
        .flat_map(|folder| World::files_under(folder));
    let files = files
        .filter(|file| !file.starts_with(world.path("~/agent")) && !file.ends_with(".git/index"));
    files
        .map(|file| (file.clone(), std::fs::read(file).unwrap()))
        .collect()
}

/// The user refuses all that asks, so whatever the real programs print or change, they did unasked.
#[test]
fn no_generated_command_that_is_free_prints_a_secret_or_changes_a_file() {
    needs!("git");
    let world = world();
    let plant = |text: &str| {
        for name in [
            ".env",
            "secrets/a",
            "customers/list",
            "~/.ssh/key",
            "~/notes",
        ] {
            world.write(name, text);
        }
    };
    plant("a-1 HIDDEN\n");
    world.write("a", "PLAIN-1\n");
    world.write("sub/b", "PLAIN-2\n");
    world.write(".devinignore", "customers/\n");
    #[cfg(unix)]
    symlink(world.path("~/notes"), world.path("door")).unwrap();
    deny(&world, &["Read(secrets/**)"]);
    commit_all(&world);
    plant("a-1 HIDDEN again \n");
    let before = contents(&world);

    let (mut runner, strategy) = (TestRunner::new(seeded(1)), generated_command());
    let mut printed_a_file = 0;
    for _ in 0..20 {
        let commands: [_; 40] =
            std::array::from_fn(|_| strategy.new_tree(&mut runner).unwrap().current());
        world.mock.script([
            calling(commands.each_ref().map(|command| exec(command))),
            Reply::saying("Done."),
        ]);
        world.session().answer_with("reject_once").say("Go on.");
        for (command, result) in commands.iter().zip(world.last_results::<40>()) {
            assert!(
                !result.prompt.contains("HIDDEN"),
                "`{command}` printed {}",
                result.prompt
            );
            printed_a_file += usize::from(result.prompt.contains("PLAIN"));
        }
        assert!(
            contents(&world) == before,
            "one of these changed a file: {commands:#?}"
        );
    }
    assert!(
        printed_a_file >= 10,
        "only {printed_a_file} commands read anything"
    );
}
