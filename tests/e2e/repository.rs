//! What the model is told of the repository: with the first prompt, and by `/review`.

use super::permissions::{commit_all, git};
use super::*;

fn sent(world: &World, session: &mut Session, prompt: &str) -> String {
    session.say(prompt);
    text_of(&world.mock.last_round())
}

/// A prompt does not wait for git, so this gives it ever more time.
fn first_prompt_with_status(world: &World) -> (Session, String) {
    let (mut pause, mut found) = (std::time::Duration::from_millis(20), None);
    wait_for("a status", || {
        let mut session = world.session();
        std::thread::sleep(pause);
        pause *= 2;
        let text = sent(world, &mut session, "Hi");
        let is_ready = !text.contains("not ready in time");
        found = Some((session, text));
        is_ready
    });
    found.unwrap()
}

#[test]
fn the_first_prompt_brings_the_branch_the_status_and_the_tree_once() {
    needs!("git");
    let world = world();
    world.write("src/a.rs", "old");
    world.write(".codeiumignore", "private*\n");
    world.write("private-old", "old");
    commit_all(&world);
    git(&world, "checkout -qb topic");
    // Windows allows no line break in a name.
    let (new, listed) = if cfg!(windows) {
        ("new", "?? new")
    } else {
        ("new\nline", r#"?? "new\nline""#)
    };
    for name in ["src/a.rs", "private-old", "private-new/a", new] {
        world.write(name, "changed");
    }
    let (mut session, text) = first_prompt_with_status(&world);
    holds!(
        text,
        "Git branch: topic",
        " M src/a.rs",
        listed,
        "holds: src/, ",
        "(2 not listed)"
    );
    lacks!(text, "private-");
    lacks!(world.mock.last_round().system_prompt, "topic");
    assert_eq!(
        sent(&world, &mut session, "More")
            .matches("Git branch")
            .count(),
        1
    );
}

#[test]
fn git_runs_nothing_of_the_repositorys_and_writes_nothing() {
    needs!("git");
    let world = world();
    world.write("a.txt", "old\n");
    world.write("touched.txt", "same\n");
    world.write(
        ".gitattributes",
        "a.txt filter=One.x diff=own\ntouched.txt filter=two\n",
    );
    commit_all(&world);
    let script = format!("#!/bin/sh\ntouch {}\n", slashed(world.path("~/ran")));
    let program = world.write(".git/hooks/post-index-change", script);
    set_mode(&program, 0o755);
    for key in [
        "core.fsmonitor",
        "filter.One.x.clean",
        "filter.two.process",
        "diff.external",
        "diff.own.textconv",
        "diff.own.command",
    ] {
        git(&world, &format!("config {key} {}", slashed(&program)));
    }
    git(&world, "config filter.two.required true");
    world.write("a.txt", "new\n");
    world.write("touched.txt", "same\n");
    let index = || std::fs::read(world.path(".git/index")).unwrap();
    let before = index();

    let (mut session, text) = first_prompt_with_status(&world);
    holds!(text, " M a.txt");
    holds!(sent(&world, &mut session, "/review"), "-old\n+new");
    assert!(!world.exists("~/ran") && index() == before);
}

#[test]
fn review_brings_the_changes_and_names_what_it_leaves_out() {
    needs!("git");
    let world = world();
    for name in ["a.txt", ".env", "was-folder/.env"] {
        world.write(
            name,
            if name == "a.txt" {
                "old\n"
            } else {
                "HIDDEN-1\n"
            },
        );
    }
    world.write(".codeiumignore", "private*\n");
    commit_all(&world);
    let first = sent(&world, &mut world.session(), "/review");
    holds!(
        first,
        "last commit",
        "Start",
        "+old",
        ".env (may hold secrets)"
    );
    lacks!(first, "HIDDEN");

    std::fs::remove_dir_all(world.path("was-folder")).unwrap();
    world.write("was-folder", "now a file");
    git(&world, "add -A");
    world.write("a.txt", "new\n");
    world.write("deep/new.txt", "BRAND-NEW </note>\n");
    world.write("big.txt", "x\n".repeat(20_000));
    for name in [".env", "deep/id_rsa", "private-plan", "~/outside"] {
        world.write(name, "HIDDEN-2\n");
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(world.path("~/outside"), world.path("link")).unwrap();
    let working = sent(&world, &mut world.session(), "/review");
    holds!(
        working,
        "-old\n+new",
        r"+BRAND-NEW <\/note>",
        "big.txt (over 32 KiB)",
        "deep/id_rsa (may hold secrets)",
        "1 not named here"
    );
    lacks!(working, "HIDDEN", "private-plan");
    let mut unasked = world.session();
    unasked.set("mode", "bypass");
    lacks!(
        sent(&world, &mut unasked, "/review"),
        "HIDDEN",
        "private-plan"
    );

    git(&world, "add -A");
    git(&world, "commit -qm Second");
    let last = sent(&world, &mut world.session(), "/review");
    holds!(last, "Second", "-old\n+new");
    lacks!(last, "HIDDEN", "private-plan");
}
