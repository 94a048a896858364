//! An editor's tabs and saves lose no text, however late or out of date they are.

use super::*;

/// Has the model edit `a`, and stops the turn while the editor has not answered the save.
fn stop_during_a_save(world: &World, session: &mut Session) {
    session.editor.ignores = "fs/write_text_file";
    world.mock.script([calling([edit("a", "old", "new")])]);
    let turn = session.begin("Go");
    session.until_shown("fs/write_text_file");
    session.cancel();
    session.end(turn).unwrap();
}

/// Has the model read `a`, which the editor shows as `tab`.
fn with_tab(world: &World, disk: &str, tab: &str) -> Session {
    let mut session = with_buffers(world);
    session
        .editor
        .buffers
        .insert(world.write("a", disk), tab.into());
    world.use_tools(&mut session, [read("a")]);
    session
}

#[test]
fn a_save_that_the_editor_never_confirms_is_not_done() {
    let world = world();
    world.write("a", "old\n");
    world.write("b", "old\n");
    let mut session = with_buffers(&world);
    stop_during_a_save(&world, &mut session);
    assert_eq!(session.calls()[0]["status"], "failed");

    // The late save would land over a second edit of its file. Other files go to the disk without a wait.
    let [unconfirmed, again, other] = {
        world.use_tools(
            &mut session,
            [edit("a", "old", "newer"), edit("b", "old", "new")],
        );
        world.last_results()
    };
    holds!(unconfirmed.prompt, "did not confirm");
    holds!(again.prompt, "earlier save");
    assert!(
        !other.tool_result_is_error && session.editor.params_of("fs/write_text_file").len() == 1
    );
    session.say("/undo");
    holds!(session.say("/undo"), "not taken back yet", "earlier save");
}

#[test]
fn a_save_that_the_editor_confirms_late_keeps_the_mark_and_line_ends() {
    let world = world();
    let path = world.write("a", "\u{feff}old\r\n");
    let mut session = with_buffers(&world);
    session.editor.buffers.insert(path, "old\n".into());
    stop_during_a_save(&world, &mut session);

    session.editor.answer_late();
    wait_for("the mark", || world.read("a") == "\u{feff}new\r\n");
}

#[test]
fn a_late_confirmation_replaces_nothing_that_came_after_the_save() {
    let world = world();
    let path = world.write("a", "\u{feff}old\r\n");
    let mut session = with_buffers(&world);
    stop_during_a_save(&world, &mut session);

    world.write("a", b"caf\xe9 au lait\n");
    let mut received = session.editor.received.iter();
    let save = received.rfind(|message| message["method"] == "fs/write_text_file");
    let id = save.unwrap()["id"].clone();
    session.editor.send(json!({ "id": id, "result": {} }));
    // This waits for the same lock.
    world.use_tools(&mut session, [edit("a", "lait", "lit")]);
    assert_eq!(std::fs::read(path).unwrap(), b"caf\xe9 au lit\n");
}

#[test]
fn a_silent_editor_is_waited_for_once() {
    let world = world();
    world.write("a", "old\n");
    let mut session = with_buffers(&world);
    session.editor.ignores = "fs/read_text_file";
    world.use_tools(
        &mut session,
        [read("a"), edit("a", "old", "new"), read("a")],
    );
    assert_eq!(
        (
            &*world.read("a"),
            session.editor.params_of("fs/read_text_file").len()
        ),
        ("new\n", 1)
    );
    assert_eq!(
        session.text().matches("The editor does not answer").count(),
        1
    );
}

#[test]
fn an_edit_that_an_editor_cannot_see_still_lands() {
    let world = world();
    let path = world.write("a", "one\n");
    let mut session = with_buffers(&world);
    session.editor.format = |text| text.replace('\u{feff}', "");
    session.editor.buffers.insert(path, "one\n".into());
    world.use_tools(&mut session, [edit("a", "one", "\u{feff}one")]);
    assert_eq!(world.read("a"), "\u{feff}one\n");
}

#[test]
fn what_the_user_undid_in_the_editor_stays_undone() {
    // The editor saves the first itself. The second is written past it, which keeps the mark.
    for mark in ["", "\u{feff}"] {
        let world = world();
        let path = world.write("a", format!("{mark}a = 1\nb = 2\n"));
        let mut session = with_buffers(&world);
        world.use_tools(&mut session, [edit("a", "a = 1", "a = 100")]);
        session.editor.buffers.insert(path, "a = 1\nb = 2\n".into());
        world.use_tools(&mut session, [edit("a", "b = 2", "b = 200")]);
        assert_eq!(world.read("a"), format!("{mark}a = 1\nb = 200\n"));
    }
}

#[test]
fn the_open_tab_of_a_deleted_file_keeps_its_text_when_the_file_is_written_anew() {
    let world = world();
    let mut session = with_buffers(&world);
    session
        .editor
        .buffers
        .insert(world.path("a"), "TYPED\n".into());
    world.use_tools(
        &mut session,
        [write("a", "new\n"), edit("a", "new", "newer")],
    );
    assert_eq!(world.read("a"), "newer\n");
    assert_eq!(session.editor.buffers[&world.path("a")], "TYPED\n");
}

#[test]
fn typing_in_a_tab_that_lags_behind_the_disk_does_not_undo_a_write() {
    let world = world();
    let mut session = with_buffers(&world);
    let tab = |session: &mut Session, text: &str| {
        session.editor.buffers.insert(world.path("a"), text.into());
    };
    tab(&mut session, "old\nshared\n");
    world.use_tools(&mut session, [write("a", "new\nshared\n")]);
    tab(&mut session, "old!\nshared\n");
    let [refused] = world.use_tools(&mut session, [edit("a", "shared", "common")]);
    holds!(refused.prompt, "save or revert");
    assert_eq!(world.read("a"), "new\nshared\n");

    // The tab has been reloaded, and typed in since.
    tab(&mut session, "new\nshared\n");
    world.use_tools(&mut session, [read("a")]);
    tab(&mut session, "new\nshared\ntyped\n");
    world.use_tools(&mut session, [edit("a", "shared", "common")]);
    assert_eq!(world.read("a"), "new\ncommon\ntyped\n");
}

#[test]
fn a_tab_that_missed_a_change_of_another_program_is_not_written_over_it() {
    let world = world();
    let mut session = with_tab(&world, "a\nb\nc\n", "a\nb\nc\n");
    let path = world.write("a", "a\nb\nc\npulled\n");
    session.editor.buffers.insert(path, "a!\nb\nc\n".into());
    let [refused] = world.use_tools(&mut session, [edit("a", "b", "B")]);
    holds!(refused.prompt, "save or revert");
    holds!(world.read("a"), "pulled");
}

#[test]
fn typing_on_after_a_save_is_no_conflict() {
    for (seen, saved) in [("a\nb\n", "a1\nb\n"), ("a1\nb\n", "a1\nb\n")] {
        let world = world();
        let mut session = with_tab(&world, "a\nb\n", seen);
        session
            .editor
            .buffers
            .insert(world.write("a", saved), "a12\nb\n".into());
        world.use_tools(&mut session, [edit("a", "b", "B")]);
        assert_eq!(world.read("a"), "a12\nB\n");
    }
}
