//! Nothing that was reported as done, that the user wrote, or that the model never saw is lost.

use std::fs;

use super::*;

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("item-{n}-old\n")).collect()
}

/// Has each conversation that names a side edit every second line of `shared`.
fn edit_from_two_sides(world: &World, count: usize) {
    world.write("shared", numbered(count));
    world.mock.state().otherwise = Box::new(move |request| {
        if request.messages.len() > 1 {
            return Reply::saying("Done.");
        }
        let side = if text_of(request).contains("SIDE-1") {
            1
        } else {
            2
        };
        (side..=count).step_by(2).fold(Reply::new(), |reply, n| {
            reply.call(
                "edit",
                edit("shared", &format!("item-{n}-old"), &format!("item-{n}-new")).1,
            )
        })
    });
}

fn page(path: &str, offset: usize, limit: usize) -> Call {
    (
        "read",
        json!({ "path": path, "offset": offset, "limit": limit }),
    )
}

#[test]
fn two_subagents_that_save_through_the_editor_lose_no_edit() {
    let world = world();
    edit_from_two_sides(&world, 40);
    let subagent = |prompt: &str| {
        (
            "subagent",
            json!({ "description": "Half", "prompt": prompt }),
        )
    };
    world
        .mock
        .script([calling([subagent("SIDE-1"), subagent("SIDE-2")])]);
    with_buffers(&world).set("mode", "accept-edits").say("Go");
    assert_eq!(world.read("shared"), numbered(40).replace("old", "new"));
}

#[test]
fn two_processes_lose_no_edit() {
    let world = world();
    edit_from_two_sides(&world, 200);
    let start = |side: &str| {
        world
            .command()
            .args(["run", "--json", "--mode", "accept-edits", side])
            .output()
    };
    std::thread::scope(|scope| {
        for side in ["SIDE-1", "SIDE-2"] {
            scope.spawn(move || assert!(start(side).unwrap().status.success()));
        }
    });
    assert_eq!(world.read("shared"), numbered(200).replace("old", "new"));
}

/// Whether the agent has a file open that waits to replace one of the workspace.
#[cfg(target_os = "linux")]
fn is_staging(world: &World, session: &Session) -> bool {
    let open = fs::read_dir(format!("/proc/{}/fd", session.editor.child.id()))
        .unwrap()
        .flatten();
    open.filter_map(|entry| entry.path().read_link().ok())
        .any(|file| file.parent() == Some(&world.cwd) && !file.ends_with("big"))
}

/// Starts an edit of a large file, and pauses the agent while it writes the new content.
#[cfg(target_os = "linux")]
fn pause_inside_a_write(world: &World) -> (Session, u64) {
    use rustix::process::{Pid, Signal, kill_process};
    loop {
        world.write("big", format!("old\n{}", "x".repeat(8 << 20)));
        let mut session = world.session();
        world.mock.script([calling([edit("big", "old", "new")])]);
        let turn = session.set("mode", "accept-edits").begin("Go");
        let (agent, rounds) = (
            Pid::from_child(&session.editor.child),
            world.mock.count("GetChatMessage"),
        );
        while !is_staging(world, &session) && world.mock.count("GetChatMessage") < rounds + 2 {}
        kill_process(agent, Signal::STOP).unwrap();
        wait_for("the pause", || {
            fs::read_to_string(format!("/proc/{agent}/stat"))
                .unwrap()
                .contains(") T ")
        });
        if is_staging(world, &session) && world.read("big").starts_with("old") {
            return (session, turn);
        }
        session.editor.kill();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_save_during_a_write_is_kept() {
    use rustix::process::{Pid, Signal, kill_process};
    let world = world();
    let (mut session, turn) = pause_inside_a_write(&world);
    world.write("big", "the user's\n");
    kill_process(Pid::from_child(&session.editor.child), Signal::CONT).unwrap();
    session.end(turn).unwrap();
    assert!(world.read("big") == "the user's\n");
    holds!(world.last_results::<1>()[0].prompt, "changed just now");
}

#[cfg(target_os = "linux")]
#[test]
fn a_kill_during_a_write_leaves_no_temporary_file() {
    let world = world();
    pause_inside_a_write(&world).0.editor.kill();
    // Other systems cannot write a file without a name. This is what a kill leaves there.
    let locks = World::files_under(&world.path("~/agent/locks"));
    let noted: Vec<String> = locks
        .iter()
        .flat_map(|lock| serde_json::from_slice(&fs::read(lock).unwrap()))
        .collect();
    world.write(&noted[0], "half");

    let _next = world.session();
    wait_for("the sweep", || {
        fs::read_dir(&world.cwd).unwrap().count() == 1
    });
}

#[test]
fn write_replaces_only_a_file_whose_every_line_was_shown() {
    let world = world();
    let mut session = world.session();
    let mut replaces = |name: &str, read: Call| {
        !world.use_tools(&mut session, [read, write(name, "short\n")])[1].tool_result_is_error
    };

    world.write("paged", numbered(9));
    assert!(!replaces("paged", page("paged", 7, 9)));
    assert!(!replaces("paged", page("paged", 1, 5)));
    assert!(replaces("paged", page("paged", 6, 1)));

    world.write("changing", numbered(9));
    assert!(!replaces("changing", page("changing", 1, 5)));
    world.write("changing", numbered(9).replace("1-old", "1-mine"));
    assert!(!replaces("changing", page("changing", 6, 9)));

    world.write("long", format!("a\n{}\n", "x".repeat(20_000)));
    assert!(!replaces("long", read("long")));
    assert!(replaces("long", page("long", 2, 1)));

    world.write("key", format!("KEY={}\n", world.mock.key()));
    assert!(!replaces("key", read("key")));
    holds!(world.last_results::<1>()[0].prompt, "holds a token");

    world.write("unread", "precious\n");
    world
        .mock
        .script([calling([read("unread"), write("unread", "blind\n")])]);
    session.say("Go");
    assert_eq!(world.read("unread"), "precious\n");
}

#[test]
fn a_file_that_is_not_utf8_is_named_and_only_its_ascii_changes() {
    let world = world();
    // The second byte of this Shift-JIS character is a backslash.
    let path = world.write("f", b"\x95\\\na\\b\n");
    let all = (
        "edit",
        json!({ "path": "f", "old_string": "\\", "new_string": "/", "replace_all": true }),
    );
    let patch = ("apply_patch", json!({ "patch": "*** Update File: f\n+ü" }));
    let mut session = world.session();
    let results = world.use_tools(
        &mut session,
        [
            read("f"),
            all,
            edit("f", "b", "ü"),
            patch,
            write("f", "b\n"),
        ],
    );
    results
        .iter()
        .for_each(|result| holds!(result.prompt, "not UTF-8"));
    world.use_tools(&mut session, [edit("f", "a\\", "a/")]);
    assert_eq!(fs::read(path).unwrap(), b"\x95\\\na/b\n");
}

#[test]
fn an_undo_that_fails_can_be_tried_again() {
    let world = world();
    let locked = world.write("a", "old\n");
    world.write("b", "old\n");
    let mut session = world.session();
    session.say("KEPT");
    world.use_tools(
        &mut session,
        [edit("a", "old", "new"), edit("b", "old", "new")],
    );
    set_mode(&locked, 0o444);
    holds!(session.say("/undo"), "not taken back yet", "read-only");
    set_mode(&locked, 0o644);
    lacks!(session.say("/undo"), "KEPT", "left alone");
    assert_eq!([world.read("a"), world.read("b")], ["old\n", "old\n"]);
}

#[test]
fn turns_that_could_not_be_saved_are_saved_once_they_can_be() {
    for is_killed in [false, true] {
        let world = world();
        let obstacle = world.write("~/agent/sessions", "");
        let mut session = world.session();
        holds!(session.say("KEPT"), "not being saved");
        fs::remove_file(obstacle).unwrap();
        if is_killed {
            let saved = || fs::read_to_string(world.transcript(&session.id)).unwrap_or_default();
            wait_for("the save", || saved().contains("Done."));
            session.editor.kill();
        }
        session.editor.quit();
        assert_eq!(
            world
                .load(&session.id)
                .unwrap()
                .joined("user_message_chunk"),
            "KEPT"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_that_is_not_utf8_is_saved_and_undone() {
    let world = world();
    let odd = world
        .cwd
        .join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9"));
    fs::write(&odd, "old\n").unwrap();
    std::os::unix::fs::symlink(&odd, world.path("link")).unwrap();
    let mut session = with_buffers(&world);
    world.use_tools(&mut session, [read("link"), edit("link", "old", "new")]);
    session.editor.kill();
    world.load(&session.id).unwrap().say("/undo");
    assert_eq!(fs::read_to_string(odd).unwrap(), "old\n");
}

#[test]
fn a_key_that_an_edit_removed_is_in_no_session_file_and_comes_back() {
    let world = world();
    let token = world.mock.state().token.clone();
    // The second line is cut in the middle of the token.
    let content = format!("KEY={token}\n{}{token}\n", "x".repeat(3950));
    world.write("run.sh", &content);
    let mut session = world.session();
    world.use_tools(
        &mut session,
        [
            read("run.sh"),
            ("apply_patch", json!({ "patch": "*** Delete File: run.sh" })),
        ],
    );
    let saved = fs::read_to_string(world.transcript(&session.id)).unwrap();
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &content);
    lacks!(saved, &token[..40], &encoded[..60]);
    let [sealed] = world.use_tools(
        session.set("mode", "bypass"),
        [(
            "grep",
            json!({ "pattern": "KEY", "path": "~/agent/checkpoints" }),
        )],
    );
    assert!(sealed.tool_result_is_error);
    session.say("/undo");

    let fork = session
        .say("/fork")
        .rsplit("--resume ")
        .next()
        .unwrap()
        .split('`')
        .next()
        .unwrap()
        .to_owned();
    session
        .editor
        .request("session/delete", json!({ "sessionId": session.id }))
        .unwrap();
    let mut fork = world.load(&fork).unwrap();
    fork.say("/undo");
    assert_eq!(world.read("run.sh"), content);

    fork.editor
        .request("session/delete", json!({ "sessionId": fork.id }))
        .unwrap();
    let holds_token =
        |path| memchr::memmem::find(&fs::read(path).unwrap(), token.as_bytes()).is_some();
    assert!(!World::files_under(&world.home).into_iter().any(holds_token));
}
