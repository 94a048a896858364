//! Whatever the agent did to files can be seen and taken back.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub fn shell(world: &World, script: &str) {
    // Maintenance would go on in the background, and change `.git`.
    let identity = "git() { command git -c maintenance.auto=false -c user.name=t -c user.email=t@example.com \"$@\"; }";
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", &format!("{identity}; {script}")])
        .current_dir(&world.cwd);
    command
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
}

/// Every path's mode and content, or where it leads.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let meta = path.symlink_metadata().unwrap();
        let content = if meta.is_symlink() {
            format!("{:?}", path.read_link().unwrap())
        } else if meta.is_dir() {
            all.extend(tree(&path));
            String::new()
        } else {
            fs::read(&path).unwrap().escape_ascii().to_string()
        };
        all.insert(path, (system::mode_of(&meta), content));
    }
    all
}

fn in_bypass(world: &World) -> Session {
    let mut session = world.session();
    session.set("mode", "bypass");
    session
}

fn operation() -> impl Strategy<Value = String> {
    let path = || prop::sample::select(vec!["a", "b", "d", "d/a", "d/e", "d/e/b", "'s p'", ".env"]);
    (0..10, path(), path(), 0..3u8).prop_map(|(kind, one, other, number)| match kind {
        0 | 1 => format!("printf '{number}\\r\\n' > {one}"),
        2 => format!("printf '\\0{number}' >> {one}"),
        3 => format!("rm -rf {one}"),
        4 => format!("mv {one} {other}"),
        5 | 6 => format!("mkdir -p {one}"),
        // Git's `ln -s` makes a copy there.
        7 if cfg!(windows) => format!("mkdir -p {one}"),
        7 => format!("ln -s {other} {one}"),
        8 => format!("chmod 7{number}0 {one}"),
        // Under Wine a copy has the age of its original, and so would count as moved in.
        _ if cfg!(windows) => {
            format!("cp -R {one} copy{number}; touch -c copy{number}{{,/*,/*/*,/*/*/*}}")
        }
        _ => format!("cp -R {one} copy{number}"),
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 60, ..ProptestConfig::default() })]

    #[test]
    fn undo_gives_back_the_first_tree_and_redo_the_last(
        setup in prop::collection::vec(operation(), 4..16),
        has_git: bool,
        commands in prop::array::uniform3(prop::collection::vec(operation(), 1..6)),
    ) {
        let world = world();
        shell(&world, &setup.join("; "));
        if has_git {
            shell(&world, "git init -q; git add -A; git commit -qm first; echo more >> a");
        }
        let first = tree(&world.cwd);
        let mut session = in_bypass(&world);
        world.use_tools(&mut session, commands.map(|steps| exec(&steps.join("; "))));
        let last = tree(&world.cwd);
        let told = session.say("/undo");
        prop_assert_eq!(tree(&world.cwd), first, "{}", told);
        let told = session.say("/redo");
        prop_assert_eq!(tree(&world.cwd), last, "{}", told);
    }
}

#[test]
fn bytes_come_back_past_filters_kept_times_and_a_removed_repository() {
    needs!("git");
    let world = world();
    shell(
        &world,
        "git init -q; git config filter.up.clean 'tr a-z A-Z'; printf 'f filter=up\\nc text\\n' > .gitattributes; \
         echo abc > f; printf 'x\\r\\n' > c; echo 1 > same; echo 1 > locked; chmod 444 locked; git add -A; git commit -qm one; \
         mkdir inner; cd inner; git init -q; echo kept > k; git add -A; git commit -qm one",
    );
    let mut session = in_bypass(&world);
    // On Windows, a change that keeps the size and the times is not seen.
    let same = if cfg!(windows) { "22" } else { "2" };
    let script = format!(
        "rm -rf f c inner; touch -r same time; echo {same} > same; touch -r time same; rm -f time locked; \
         echo 2 > locked; chmod 444 locked"
    );
    world.use_tools(&mut session, [exec(&script)]);
    holds!(session.say("/undo"), "inner/.git");
    assert_eq!(
        ["f", "c", "same", "locked", "inner/k"].map(|name| world.read(name)),
        ["abc\n", "x\r\n", "1\n", "1\n", "kept\n"]
    );
}

#[test]
fn a_save_between_calls_stays_and_the_model_hears_of_it() {
    let world = world();
    let [both, theirs] = ["both", "theirs"].map(|name| world.write(name, "old"));
    let mut session = in_bypass(&world);
    world
        .mock
        .script([Reply::calling("exec", exec("echo 1 > both").1)]);
    world.mock.step(move |_| {
        [both, theirs]
            .iter()
            .for_each(|path| fs::write(path, "saved").unwrap());
        Reply::calling("exec", exec("echo 2 > both").1)
    });
    session.say("Go");
    holds!(session.say("/undo"), "a save of yours");
    assert_eq!(
        [world.read("both"), world.read("theirs")],
        ["saved", "saved"]
    );
    session.say("Next");
    holds!(
        text_of(&world.mock.last_round()),
        "both: as the user saved it"
    );
}

#[test]
fn several_turns_go_back_and_return_after_a_restart() {
    let world = world();
    let mut session = in_bypass(&world);
    for number in 1..=3 {
        world.mock.script([Reply::calling(
            "exec",
            exec(&format!("echo {number} > a")).1,
        )]);
        session.say(format!("STEP{number}"));
    }
    holds!(session.say("/undo 2"), "2 turns");
    assert_eq!(world.read("a"), "1\n");
    holds!(session.say("/undo 9"), "Files deleted");
    session.editor.kill();
    let mut session = world.load(&session.id).unwrap();
    session.say("/redo");
    assert_eq!(world.read("a"), "1\n");
    session.say("Next");
    holds!(text_of(&world.mock.last_round()), "STEP1");
    lacks!(text_of(&world.mock.last_round()), "STEP2");
    holds!(session.say("/redo"), "nothing to redo");
}

#[test]
fn changes_are_named_and_shown_but_secrets_are_not() {
    let world = world();
    world.write("price.js", "let price = 1\n");
    world.write(".env", "KEY=HIDDEN\n");
    world.write("id_rsa", "HIDDEN KEY\n");
    world.write("tidy", "echo 'let price = 1;' > price.js; echo MORE=HIDDEN >> .env; mv id_rsa moved; mkdir -p node_modules; touch node_modules/x");
    let mut session = in_bypass(&world);
    let [result] = world.use_tools(&mut session, [exec("sh tidy")]);
    holds!(
        result.prompt,
        "Changed .env, price.js. Made moved. Deleted id_rsa."
    );
    holds!(json!(session.calls()), "let price = 1;");
    holds!(session.say("/diff"), "+let price = 1;", "secret or hidden");
    lacks!(
        fs::read_to_string(world.transcript(&session.id)).unwrap(),
        "HIDDEN"
    );
    session.say("/undo");
    assert_eq!(world.read(".env"), "KEY=HIDDEN\n");
    holds!(session.say("/diff all"), "no file");
}

#[test]
fn a_command_that_a_kill_cut_short_is_undone() {
    let world = world();
    world.write("folder/a", "old");
    let mut session = in_bypass(&world);
    world.mock.script([Reply::calling(
        "exec",
        exec("rm -r folder; touch made; sleep 30").1,
    )]);
    session.begin("Go");
    session.editor.until("the call", |editor| {
        json!(editor.params_of("session/update"))
            .to_string()
            .contains("sleep 30")
    });
    wait_for("the command", || world.exists("made"));
    session.editor.kill();
    world.load(&session.id).unwrap().say("/undo");
    assert!(world.read("folder/a") == "old" && !world.exists("made"));
}

#[test]
fn what_a_job_writes_during_the_turn_is_undone() {
    let world = world();
    let command = "while [ ! -e go ]; do sleep 0.02; done; echo x > by-job";
    let mut session = in_bypass(&world);
    world.use_tools(
        &mut session,
        [
            ("exec", json!({ "command": command, "background": true })),
            write("go", ""),
            ("job", json!({ "id": 1 })),
        ],
    );
    holds!(text_of(&world.mock.last_round()), "Made by-job");
    session.say("/undo");
    assert!(!world.exists("by-job") && !world.exists("go"));
}

#[test]
fn a_commit_and_a_large_ignored_file_are_named_as_not_undone() {
    needs!("git");
    let world = world();
    world.write("big.log", vec![b'x'; 2 << 20]);
    world.write(
        "release",
        "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m two; rm big.log",
    );
    shell(
        &world,
        "git init -q; echo '*.log' > .gitignore; git add -A; git commit -qm one",
    );
    let mut session = in_bypass(&world);
    world.use_tools(&mut session, [exec("sh release")]);
    holds!(session.say("/undo"), "A commit", "big.log");
}

#[test]
fn without_a_store_the_user_is_told_once_and_edits_are_still_undone() {
    let world = world();
    world.write("~/agent/checkpoints", "a file where the folder should be");
    world.write("a", "old");
    let mut session = in_bypass(&world);
    world.use_tools(
        &mut session,
        [
            exec("touch one"),
            exec("touch two"),
            edit("a", "old", "new"),
        ],
    );
    assert_eq!(session.text().matches("cannot be undone here").count(), 1);
    holds!(session.say("/undo"), "What commands did to files");
    assert_eq!(world.read("a"), "old");
    world.use_tools(
        session.set("mode", "auto").answer_with("reject_once"),
        [exec("touch three")],
    );
    assert!(!world.exists("three"));
}

#[test]
fn unsaved_text_from_before_a_command_is_not_written_over_its_work() {
    let world = world();
    let path = world.write("a", "one\ntwo\n");
    let mut session = with_buffers(&world);
    session
        .editor
        .buffers
        .insert(path, "one\ntwo\nunsaved\n".into());
    let [_, edited] = world.use_tools(
        session.set("mode", "bypass"),
        [exec("printf 'ONE\\ntwo\\n' > a"), edit("a", "two", "2")],
    );
    holds!(edited.prompt, "unsaved changes");
    assert_eq!(world.read("a"), "ONE\ntwo\n");
}

#[test]
fn what_was_moved_from_a_place_that_is_not_followed_is_not_deleted() {
    needs!("git");
    let world = world();
    world.write("a.db", vec![b'x'; 2 << 20]);
    world.write("../outside", "the only copy");
    world.write("src/x", "source");
    shell(
        &world,
        "git init -q; printf '*.db\\nbuild\\n' > .gitignore; git init -q p; touch p/f; sleep 0.1",
    );
    let mut session = in_bypass(&world);
    world.use_tools(
        &mut session,
        [exec("mv a.db a.bak; mv ../outside .; mv p q; mv src build")],
    );
    holds!(
        session.say("/undo"),
        "a.bak (not followed",
        "build (not followed"
    );
    assert!(
        ["a.bak", "outside", "q/f", "q/.git", "p/f", "src/x"]
            .iter()
            .all(|name| world.exists(name))
    );
}

#[test]
fn committed_test_data_a_grown_file_and_control_folders_come_back() {
    needs!("git");
    let world = world();
    world.write("lib/node_modules/x.js", "old");
    world.write("a.db", "small");
    shell(
        &world,
        "git init -q; echo '*.db' > .gitignore; mkdir .devin; git add -A; git commit -qm one",
    );
    let first = tree(&world.cwd);
    let mut session = in_bypass(&world);
    world.use_tools(
        &mut session,
        [exec(
            "echo new > lib/node_modules/x.js; head -c 2000000 /dev/zero >> a.db; rmdir .devin",
        )],
    );
    session.say("/undo");
    assert!(tree(&world.cwd) == first);
}

#[test]
fn a_copy_of_a_secret_and_a_file_that_was_just_unhidden_are_not_shown() {
    let world = world();
    world.write(".env", "KEY=HIDDEN\n");
    world.write("data/.devinignore", "list\n");
    world.write("data/list", "HIDDEN TOO\n");
    world.write("a.py", "");
    world.write("script", "cp .env copy; rm data/.devinignore; echo more >> data/list; touch .env.local; echo SHOWN > a.py");
    let mut session = in_bypass(&world);
    world.use_tools(&mut session, [exec("sh script")]);
    holds!(session.say("/diff"), "+SHOWN");
    lacks!(
        fs::read_to_string(world.transcript(&session.id)).unwrap(),
        "HIDDEN"
    );
}

#[test]
fn a_file_that_was_moved_in_is_not_taken_for_one_of_the_same_age() {
    let world = world();
    world.write("../outside", "the only copy");
    world.write("inside", "source");
    shell(&world, "touch -r inside ../outside; sleep 0.1");
    let mut session = in_bypass(&world);
    world.use_tools(&mut session, [exec("mv ../outside .; rm inside")]);
    session.say("/undo");
    assert_eq!(
        ["outside", "inside"].map(|name| world.read(name)),
        ["the only copy", "source"]
    );
}
