//! The `auto` mode. On Linux these need bubblewrap.
#![cfg(unix)]

use super::*;

/// The sandbox covers the temporary folder on Linux and opens it on macOS, so a home folder in there would meet no guard.
pub fn world_with_visible_home() -> (World, tempfile::TempDir) {
    let (mut world, home) = (world(), tempfile::tempdir_in("/var/tmp").unwrap());
    world.home = home.path().canonicalize().unwrap();
    (world, home)
}

#[test]
fn a_sandboxed_command_writes_only_the_workspace_and_reads_no_secret() {
    let (world, _home) = world_with_visible_home();
    world.write("~/notes", "PLAIN");
    world.write(".git/config", "old");
    for secret in [
        "~/.ssh/id_rsa",
        "~/agent/auth.json",
        "~/agent/mcp-auth/a.json",
        "sub/.env",
    ] {
        world.write(secret, "{ \"note\": \"HIDDEN\" }");
    }
    let mut session = world.session();
    let writes = exec(
        "echo x >fine; echo x >$TMPDIR/t && echo TEMP-OK; for f in .git/config ~/x; \
         do mkdir -p $(dirname $f); echo x >$f && echo WROTE; done",
    );
    let reads = exec(
        "cat $HOME/notes $HOME/.ssh/* $CASCADE_ACP_HOME/auth.* $CASCADE_ACP_HOME/mcp-*/* sub/.e*; \
         cat /proc/*/env* | grep -ac DEVIN_API_KEY",
    );
    let [wrote, looked] = world.use_tools(session.set("mode", "auto"), [writes, reads]);
    holds!(wrote.prompt, "TEMP-OK", "ran in the sandbox");
    lacks!(wrote.prompt, "WROTE");
    lacks!(looked.prompt, "HIDDEN");
    holds!(looked.prompt, "PLAIN", "0\n[exit code 1]");
    assert!(
        session.editor.permissions().is_empty()
            && world.exists("fine")
            && world.read(".git/config") == "old"
    );
    assert_eq!(
        std::fs::read_dir(&world.cwd).unwrap().count(),
        3,
        "the guards were left behind"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_sandbox_has_a_network_of_its_own_and_leaving_it_asks() {
    let world = world();
    // Only the usual addresses of localhost are shared with the sandbox.
    let server = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let connect = format!("echo >/dev/tcp/127.0.0.2/{port}");
    let mut session = world.session();
    let outside = (
        "exec",
        json!({ "command": connect, "unsandboxed": "needs the server" }),
    );
    let results = world.use_tools(session.set("mode", "auto"), [exec(&connect), outside]);
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [true, false]
    );
    holds!(json!(session.editor.permissions()), "needs the server");
    assert_eq!(session.editor.permissions().len(), 1);
}

#[test]
fn a_required_sandbox_binds_in_bypass() {
    let (world, _home) = world_with_visible_home();
    world.mock.team(|team| team.sandbox_enforcement_mode = 2);
    let outside = (
        "exec",
        json!({ "command": "touch ~/made", "unsandboxed": "please" }),
    );
    let [confined, refused] = world.use_tools(
        world.session().set("mode", "bypass"),
        [exec("touch fine ~/made"), outside],
    );
    let cause = if cfg!(target_os = "linux") {
        "Read-only file system"
    } else {
        "Operation not permitted"
    };
    holds!(confined.prompt, cause);
    holds!(refused.prompt, "requires a sandbox for every command");
    assert!(world.exists("fine") && !world.exists("~/made"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_required_sandbox_that_is_missing_lets_no_command_run() {
    let mut world = world();
    world.env.push(("PATH", world.home.display().to_string()));
    world.mock.team(|team| team.sandbox_enforcement_mode = 2);
    let [refused] = world.use_tools(world.session().set("mode", "bypass"), [exec("echo >made")]);
    holds!(refused.prompt, "this machine has none");
    assert!(!world.exists("made"));
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_sandbox_auto_says_so_and_asks() {
    let mut world = world();
    world.env.push(("PATH", world.home.display().to_string()));
    let mut session = world.session();
    world.use_tools(
        session.set("mode", "auto").answer_with("reject_once"),
        [exec("touch made")],
    );
    holds!(session.text(), "no sandbox here", "bubblewrap");
    assert_eq!(session.editor.permissions().len(), 1);
}

#[test]
fn links_rules_and_sockets_outside_the_workspace_are_hidden_too() {
    let world = world();
    // The sandbox covers the system's temporary folder, so these lie elsewhere.
    let outside = tempfile::tempdir_in(std::fs::canonicalize("/var/tmp").unwrap()).unwrap();
    let [linked, ruled, named, open] = ["linked", "ruled/a", "other/.env", "open"].map(|name| {
        world.write(
            outside.path().join(name).to_str().unwrap(),
            if name == "open" { "PLAIN" } else { "HIDDEN" },
        )
    });
    // Never removed while it listens, since the sandboxes of other tests cover it too.
    let socket = "/var/tmp/cascade-acp-test.socket";
    let _ = std::fs::remove_file(socket);
    let _server = std::os::unix::net::UnixListener::bind(socket).unwrap();
    std::os::unix::fs::symlink(linked, world.path(".env")).unwrap();
    world.write(
        ".devin/config.json",
        json!({ "permissions": { "deny": [format!("Read({}/**)", ruled.parent().unwrap().display())] } }).to_string(),
    );
    // macOS leaves a socket in sight, and refuses the connection.
    let reach = if cfg!(target_os = "linux") {
        "test -S"
    } else {
        "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(shift) or exit 1'"
    };
    let command = format!(
        "touch a; cat .env {} {}; cd {}; cat ru*/a; {reach} {socket} && echo SOCKET",
        named.display(),
        open.display(),
        outside.path().display()
    );
    let [looked] = world.use_tools(world.session().set("mode", "auto"), [exec(&command)]);
    holds!(looked.prompt, "PLAIN");
    lacks!(looked.prompt, "HIDDEN", "SOCKET");
}

#[test]
fn saved_output_can_be_read_and_a_command_that_only_reads_needs_no_sandbox() {
    let world = world();
    world.write(".env", "12345");
    let mut session = world.session();
    let calls = [
        exec("seq 20000"),
        exec(&format!(
            "grep -hx 9999 $CASCADE_ACP_HOME/sessions/{}/output/*",
            session.id
        )),
        exec("find . -type f"),
    ];
    let [_, saved, listed] = world.use_tools(session.set("mode", "auto"), calls);
    assert_eq!(
        [saved.prompt, listed.prompt],
        ["9999\n[exit code 0]", "./.env\n[exit code 0]"]
    );
}

#[test]
fn a_folder_cannot_be_renamed_out_from_under_a_rule() {
    let world = world();
    world.write(".devinignore", "config/prod.yml");
    world.write("config/prod.yml", "HIDDEN");
    let [_, found] = world.use_tools(
        world.session().set("mode", "auto"),
        [exec("mv config settings; touch config/new"), grep("HID")],
    );
    lacks!(found.prompt, "HIDDEN");
    assert!(world.exists("config/new"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_starts_again_if_a_path_to_cover_vanished_first() {
    let mut world = world();
    let fails_once = format!(
        "#!/bin/sh\ncase $* in *--chdir*log) mkdir ~/tried 2>/dev/null && echo \"bwrap: Can't create file\" && exit 1; esac\n\
         exec {} \"$@\"",
        which::which("bwrap").unwrap().display()
    );
    let shim = world.write("~/bin/bwrap", fails_once);
    set_mode(&shim, 0o755);
    world.env.push((
        "PATH",
        format!("{}:/usr/bin:/bin", world.path("~/bin").display()),
    ));
    world.use_tools(
        world.session().set("mode", "auto"),
        [exec("echo ran >>log")],
    );
    assert!(world.exists("~/tried") && world.read("log") == "ran\n");
}

#[test]
fn leaving_the_sandbox_asks_with_the_reason() {
    let (world, _home) = world_with_visible_home();
    let mut session = world.session();
    let outside = json!({ "command": "touch ~/made", "unsandboxed": "needs the home folder" });
    let results = world.use_tools(
        session.set("mode", "auto"),
        [exec("touch ~/made"), ("exec", outside)],
    );
    assert_eq!(
        results.map(|result| result.tool_result_is_error),
        [true, false]
    );
    holds!(json!(session.editor.permissions()), "needs the home folder");
    assert_eq!(session.editor.permissions().len(), 1);
}
