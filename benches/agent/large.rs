//! Each feature at its usual large size and at ten times that, to show how its cost grows.

use std::fs;

use serde_json::json;

use crate::Job;
use crate::stage::{Figures, Stage, code, figures, timed};
use crate::support::{self, Reply};

pub const JOBS: [Job; 11] = [
    ("history", history),
    ("long session", long_session),
    ("many sessions", many_sessions),
    ("large file", large_file),
    ("output", output),
    ("rules", rules),
    ("stored sessions", stored_sessions),
    ("MCP", mcp),
    ("images", images),
    ("sandbox", sandbox),
    ("command line", command_line),
];

fn history(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    session.set("model", "wide");
    (0..10).for_each(|seed| drop(session.say(code(400_000, seed))));
    let round = stage.per_round(&mut session, stage.reads(20));
    session.editor.quit();
    let (restart, _) = timed(|| stage.world.load(&session.id).unwrap().say("Again"));
    figures([
        ("round at 1M tokens, ms", round),
        ("launch, load and first answer at 1M tokens, ms", restart),
    ])
}

fn long_session(stage: &Stage) -> Figures {
    let (mut session, mut all, mut done) = (stage.warm(), Figures::new(), 0);
    for rounds in [300, 3000, 5000] {
        let round = stage.per_round(&mut session, stage.reads(rounds - done));
        let (load, _) = timed(|| stage.world.load(&session.id).unwrap());
        let named = [
            ("round, ms", round),
            ("launch and load, ms", load),
            ("memory, MiB", session.editor.memory("VmRSS")),
        ];
        all.extend(named.map(|(name, value)| (format!("at {rounds} rounds, {name}"), value)));
        done = rounds;
    }
    all
}

fn many_sessions(stage: &Stage) -> Figures {
    let (mut session, mut done) = (stage.warm(), 0);
    let at = |count: u64| {
        for seed in std::mem::replace(&mut done, count)..count {
            session.say(code(200_000, seed));
            session
                .editor
                .request("session/close", json!({ "sessionId": session.id }))
                .unwrap();
            let next = session
                .editor
                .request(
                    "session/new",
                    json!({ "cwd": stage.world.cwd, "mcpServers": [] }),
                )
                .unwrap();
            session.id = next["sessionId"].as_str().unwrap().into();
        }
        (
            format!("memory after closing {count}, MiB"),
            session.editor.memory("VmRSS"),
        )
    };
    [20, 200].map(at).into()
}

fn large_file(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let at = |megabytes: usize| {
        stage.world.write(
            "big.rs",
            format!("{0}// mark 0\n{0}", code(megabytes * 500_000, 1)),
        );
        let edit = |n| {
            (
                "edit",
                json!({ "path": "big.rs", "old_string": format!("mark {n}"), "new_string": format!("mark {}", n + 1) }),
            )
        };
        (
            format!("edit in {megabytes} MB, asked and approved, ms"),
            stage.per_round(&mut session, (0..3).map(edit).collect()),
        )
    };
    [10, 100].map(at).into()
}

fn output(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let before = session.editor.memory("VmRSS");
    let time = stage.per_round(
        &mut session,
        vec![(
            "exec",
            json!({ "command": "yes some output | head -c 500000000" }),
        )],
    );
    figures([
        ("500 MB from a command, ms", time),
        (
            "memory that it adds, MiB",
            session.editor.memory("VmHWM") - before,
        ),
    ])
}

fn rules(stage: &Stage) -> Figures {
    let at = |count: u64| {
        for n in 0..count / 2 {
            stage.world.write(
                &format!(".devin/rules/r{n}.md"),
                format!(
                    "---\ntrigger: glob\nglobs: d{n}/**/*.{{ts,js}}\n---\n{}",
                    code(1000, n)
                ),
            );
            stage.world.write(
                &format!(".agents/skills/s{n}/SKILL.md"),
                format!("---\ndescription: Task {n}\n---\n{}", code(3000, n)),
            );
        }
        let mut session = stage.warm();
        (
            format!("a turn with {count} rules and skills, ms"),
            timed(|| session.say("Hi")).0,
        )
    };
    [200, 2000].map(at).into()
}

fn stored_sessions(stage: &Stage) -> Figures {
    let (mut session, mut made) = (stage.warm(), 0);
    session.say("Hi");
    let stored = fs::read(stage.world.transcript(&session.id)).unwrap();
    let at = |count: usize| {
        for _ in std::mem::replace(&mut made, count)..count {
            stage.world.write(
                stage
                    .world
                    .transcript(&uuid::Uuid::new_v4().to_string())
                    .to_str()
                    .unwrap(),
                &stored,
            );
        }
        (
            format!("list {count}, ms"),
            timed(|| {
                session
                    .editor
                    .request("session/list", json!({ "cwd": stage.world.cwd }))
                    .unwrap()
            })
            .0,
        )
    };
    [2000, 20_000].map(at).into()
}

fn mcp(stage: &Stage) -> Figures {
    stage.first_use();
    let servers: Vec<_> = (0..10)
        .map(|n| support::mcp_server(&format!("s{n}"), 10))
        .collect();
    let (first, mut session) = timed(|| {
        let mut session = stage
            .world
            .session_with(json!({}), json!({ "mcpServers": servers }));
        session.say("Hi");
        session
    });
    let call = stage.per_round(
        &mut session,
        (0..20)
            .map(|n| ("mcp__s9__echo", json!({ "count": n })))
            .collect(),
    );
    figures([
        ("launch to first answer with 10 servers, ms", first),
        ("a call, ms", call),
    ])
}

fn images(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let at = |(width, height)| {
        let screenshot = image::RgbImage::from_fn(width, height, |x, y| {
            image::Rgb([(x / 7 * (y / 13) % 5 * 60) as u8; 3])
        });
        let mut png = std::io::Cursor::new(Vec::new());
        screenshot
            .write_to(&mut png, image::ImageFormat::Png)
            .unwrap();
        let prompt = vec![support::image_block(png.get_ref()); 20];
        (
            format!("a prompt with 20 of {width}x{height}, ms"),
            timed(|| session.say(prompt)).0,
        )
    };
    [(1920, 1080), (3840, 2160)].map(at).into()
}

fn sandbox(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let at = |files: usize| {
        (0..files).for_each(|n| drop(stage.world.write(&format!("pkg{}/f{n}", n / 100), "")));
        let calls = (0..7)
            .map(|n| ("exec", json!({ "command": format!("touch made{n}") })))
            .collect();
        (
            format!("a command among {files} files, ms"),
            stage.per_round(session.set("mode", "auto"), calls),
        )
    };
    [2000, 20_000].map(at).into()
}

fn command_line(stage: &Stage) -> Figures {
    stage.first_use();
    stage
        .world
        .mock
        .script([Reply::calling("exec", json!({ "command": "echo" }))]);
    let once = |words: &str| {
        let (time, ran) = timed(|| stage.world.run(&words.split(' ').collect::<Vec<_>>(), ""));
        assert_eq!(ran.code, Some(0));
        (format!("{words}, ms"), time)
    };
    [
        "run With-a-command",
        "run Hi",
        "models",
        "status",
        "register",
        "doctor",
    ]
    .map(once)
    .into()
}
