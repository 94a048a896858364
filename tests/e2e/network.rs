//! The sandbox's proxy and its localhost. These need curl and perl, and on Linux bubblewrap.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::*;

/// Answers `PAGE` to everything, in a tunnel too, so it can stand for a service or for the user's proxy.
struct Server {
    port: u16,
    heard: Arc<Mutex<String>>,
}

impl Server {
    fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, heard) = (
            socket.local_addr().unwrap().port(),
            Arc::<Mutex<String>>::default(),
        );
        let log = heard.clone();
        std::thread::spawn(move || {
            for stream in socket.incoming().flatten() {
                let mut last = "";
                for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                    *log.lock().unwrap() += &format!("{line}\n");
                    let answer = match (line.as_str(), last) {
                        ("", "CONNECT") => "HTTP/1.1 200 OK\r\n\r\n",
                        ("", _) => "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nPAGE",
                        _ => "",
                    };
                    let _ = (&stream).write_all(answer.as_bytes());
                    if line.starts_with("CONNECT") {
                        last = "CONNECT";
                    } else if line.is_empty() {
                        last = "";
                    }
                }
            }
        });
        Self { port, heard }
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}

fn behind_a_proxy() -> (World, Server) {
    let (mut world, proxy) = (world(), Server::start());
    let url = format!("http://me:word@127.0.0.1:{}", proxy.port);
    world.env.extend([
        ("http_proxy", url.clone()),
        ("https_proxy", url),
        ("no_proxy", "127.0.0.1".into()),
    ]);
    (world, proxy)
}

fn curl(arguments: &str) -> Call {
    exec(&format!("curl -sS {arguments}"))
}

#[test]
fn a_host_asks_once_and_always_outlasts_the_session() {
    let (world, proxy) = behind_a_proxy();
    let mut session = world.session();
    let results = world.use_tools(
        session.set("mode", "auto").answer_with("allow_always"),
        [
            curl(
                "-Z --parallel-immediate --no-progress-meter http://a.example/1 http://a.example/2",
            ),
            curl("-p http://A.example./3"),
        ],
    );
    for result in results {
        holds!(result.prompt, "PAGE");
    }
    assert_eq!(session.editor.permissions().len(), 1);
    holds!(
        proxy.heard(),
        "GET http://a.example/1",
        "CONNECT a.example:80",
        "Basic bWU6d29yZA=="
    );

    let mut later = world.session();
    let [again] = world.use_tools(later.set("mode", "auto"), [curl("http://a.example")]);
    holds!(again.prompt, "PAGE");
    assert!(later.editor.permissions().is_empty());
}

#[test]
fn a_refused_host_is_not_reached_and_the_model_is_told() {
    let (world, proxy) = behind_a_proxy();
    let mut session = world.session();
    let results = world.use_tools(
        session.set("mode", "auto").answer_with("reject_once"),
        [curl("https://a.example"), curl("-f http://a.example")],
    );
    for result in results {
        holds!(result.prompt, "403", "a.example: the user refused");
        lacks!(result.prompt, "unsandboxed");
    }
    assert_eq!(
        (session.editor.permissions().len(), proxy.heard()),
        (1, String::new())
    );
}

#[test]
fn one_connection_carries_one_request_with_its_body() {
    let (world, proxy) = behind_a_proxy();
    world.write(
        "two.sh",
        r"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}
login=${http_proxy#http://}; login=$(printf %s ${login%@*} | base64)
printf 'POST http://a.example/ HTTP/1.1\r\nHost: b.example\r\nProxy-Authorization: Basic %s\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nBODY\r\n0\r\n\r\nGET http://b.example/ HTTP/1.1\r\n\r\n' $login >&3
read -r status <&3; echo $status",
    );
    let [sent] = world.use_tools(world.session().set("mode", "auto"), [exec("bash two.sh")]);
    holds!(sent.prompt, "200 OK");
    wait_for("the body", || proxy.heard().contains("BODY\n0\n\n"));
    lacks!(proxy.heard(), "b.example");
}

#[test]
fn domain_lists_and_deny_rules_bind_without_a_question() {
    let (world, proxy) = behind_a_proxy();
    world.mock.team(|team| {
        team.sandbox_allowed_domains = vec!["**.a.example".into()];
        team.sandbox_denied_domains = vec!["team.a.example".into()];
    });
    let config = json!({
        "sandbox": { "allowed_domains": ["b.example"], "denied_domains": ["*.own.a.example"] },
        "permissions": { "deny": ["Fetch(domain:rule.a.example)"] },
    });
    world.write("~/.config/devin/config.json", config.to_string());
    let mut session = world.session();
    let calls = ["a", "team.a", "x.own.a", "rule.a", "b"]
        .map(|name| curl(&format!("http://{name}.example")));
    let [listed, team, own, rule, other] = world.use_tools(session.set("mode", "auto"), calls);
    holds!(listed.prompt, "PAGE");
    holds!(team.prompt, "the team's denied");
    holds!(own.prompt, "Devin's denied");
    holds!(rule.prompt, "deny rule");
    holds!(other.prompt, "not among the team's allowed");
    assert_eq!(
        (
            proxy.heard().matches("GET").count(),
            session.editor.permissions().len()
        ),
        (1, 0)
    );
}

/// On macOS the sandbox shares the machine's localhost.
#[test]
#[cfg(target_os = "linux")]
fn always_for_a_local_service_covers_that_port_alone() {
    let (world, [first, second]) = (world(), [Server::start(), Server::start()]);
    let get = |server: &Server| curl(&format!("http://localhost:{}", server.port));
    world.use_tools(
        world
            .session()
            .set("mode", "auto")
            .answer_with("allow_always"),
        [get(&first)],
    );
    let mut later = world.session();
    let by_proxy = curl(&format!("--noproxy '' http://127.0.0.1:{}", second.port));
    let [allowed, refused, _] = world.use_tools(
        later.set("mode", "auto").answer_with("reject_once"),
        [get(&first), get(&second), by_proxy],
    );
    holds!(allowed.prompt, "PAGE");
    holds!(refused.prompt, "the user refused");
    assert_eq!(
        (later.editor.permissions().len(), second.heard()),
        (1, String::new())
    );
}

#[test]
fn the_server_of_a_job_is_reached_from_both_sides_until_it_stops() {
    let world = world();
    // The port lies below those that the system hands out, so no other test has it.
    let port = (20000..30000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap();
    world.write(
        "serve.pl",
        format!(
            r#"use IO::Socket::INET; $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 5, ReuseAddr => 1) or die;
$SIG{{PIPE}} = "IGNORE"; while ($c = $s->accept) {{ print $c "SERVED\n"; close $c }}"#
        ),
    );
    let mut session = world.session();
    let [_, inside] = world.use_tools(
        session.set("mode", "auto"),
        [
            (
                "exec",
                json!({ "command": "perl serve.pl", "background": true }),
            ),
            exec(&format!(
                "bash -c 'until cat </dev/tcp/127.0.0.1/{port}; do sleep 0.05; done'"
            )),
        ],
    );
    let mut outside = String::new();
    wait_for("the server", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    TcpStream::connect(("127.0.0.1", port))
        .unwrap()
        .read_to_string(&mut outside)
        .unwrap();
    holds!(inside.prompt, "SERVED");
    holds!(outside, "SERVED");
    world.use_tools(&mut session, [("job", json!({ "id": 1, "stop": true }))]);
    wait_for("the port", || {
        TcpListener::bind(("127.0.0.1", port)).is_ok()
    });
    assert!(session.editor.permissions().is_empty());
}

#[test]
fn between_turns_a_job_reaches_only_what_was_allowed() {
    let (world, _proxy) = behind_a_proxy();
    world.write(
        "later.sh",
        "until [ -e go ]; do sleep 0.05; done; curl -sS http://a.example http://b.example >part; mv part got",
    );
    let mut session = world.session();
    let job = (
        "exec",
        json!({ "command": "sh later.sh", "background": true }),
    );
    world.use_tools(session.set("mode", "auto"), [curl("http://a.example"), job]);
    world.write("go", "");
    until_written(&world, &mut session, "got");
    holds!(
        world.read("got"),
        "PAGE",
        "b.example: the user is asked only during a turn"
    );
    assert_eq!(session.editor.permissions().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_network_that_stopped_starts_again_and_one_that_cannot_start_lets_nothing_out() {
    let (mut world, service) = (world(), Server::start());
    let shim = format!(
        "#!/bin/sh\ncase $* in *--internal-network) [ -e ~/broken ] && echo BROKEN >&2 && exit 1; echo $$ >~/holder;; esac\n\
         exec {} --die-with-parent \"$@\"",
        which::which("bwrap").unwrap().display()
    );
    let shim = world.write("~/bin/bwrap", shim);
    set_mode(&shim, 0o755);
    world.env.push((
        "PATH",
        format!("{}:/usr/bin:/bin", world.path("~/bin").display()),
    ));
    let mut session = world.session();
    session.set("mode", "auto");
    let mut get = || {
        let [result] = world.use_tools(
            &mut session,
            [curl(&format!("http://127.0.0.1:{}", service.port))],
        );
        result.prompt
    };
    let kill_holder = || {
        let id = world.read("~/holder").trim().to_owned();
        world.write(
            "~/child",
            std::fs::read(format!("/proc/{id}/task/{id}/children")).unwrap(),
        );
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -9 {id}")])
            .status()
            .unwrap();
        wait_for("the holder's end", || !is_running(&world, "~/child"));
    };
    holds!(get(), "PAGE");
    kill_holder();
    holds!(get(), "PAGE", "had stopped");
    world.write("~/broken", "");
    kill_holder();
    holds!(get(), "[exit code 7]", "has no network", "BROKEN");
}
