//! What every user waits for. A peer can run these too.

use std::time::Duration;

use serde_json::json;

use crate::Job;
use crate::stage::{Figures, Stage, code, figures, median, timed};
use crate::support::Reply;

pub const JOBS: [Job; 6] = [
    ("start", start),
    ("network", network),
    ("rounds", rounds),
    ("stream", stream),
    ("search", search),
    ("cancel", cancel),
];

fn start(stage: &Stage) -> Figures {
    stage.first_use();
    let (launch, session) = timed(|| stage.world.session());
    figures([
        ("launch to a session, ms", launch),
        (
            "idle memory, MiB",
            Stage::settle(session).editor.memory("VmRSS"),
        ),
    ])
}

fn network(stage: &Stage) -> Figures {
    let mock = &stage.world.mock;
    mock.state().latency = Duration::from_millis(100);
    let mut session = stage.warm();
    let (first, _) = timed(|| session.say("Hi"));
    let size = prost::Message::encoded_len(&mock.last_round()) as f64 / 1024.0;
    let calls = stage.reads(9);
    let (turn, _) = timed(|| stage.per_round(&mut session, calls));
    figures([
        ("first answer, round trips", first / 100.0),
        ("each round, round trips", turn / 1000.0),
        ("prompt and tools, KiB", size),
    ])
}

fn rounds(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let read = stage.per_round(&mut session, stage.reads(60));
    let edit = |n| {
        (
            "edit",
            json!({ "path": format!("src/f{n}.rs"), "old_string": "// marker", "new_string": "// changed" }),
        )
    };
    let edit = stage.per_round(&mut session, (0..30).map(edit).collect());
    let command = stage.per_round(
        &mut session,
        (0..30)
            .map(|n| ("exec", json!({ "command": format!("echo {n}") })))
            .collect(),
    );
    (0..8).for_each(|seed| drop(session.say(code(45_000, seed))));
    let late = stage.per_round(&mut session, stage.reads(30));
    figures([
        ("read, ms", read),
        ("edit, ms", edit),
        ("command, ms", command),
        ("read at 100,000 tokens, ms", late),
    ])
}

fn stream(stage: &Stage) -> Figures {
    let (mut session, text, file) = (stage.warm(), code(250_000, 1), code(200_000, 2));
    let talk = text
        .as_bytes()
        .chunks(5)
        .fold(Reply::new(), |reply, piece| {
            reply.text(str::from_utf8(piece).unwrap())
        });
    stage.world.mock.script([
        talk,
        Reply::calling("write", json!({ "path": "big.rs", "content": file })),
    ]);
    let (talking, shown) = timed(|| session.say("Talk"));
    let (writing, _) = timed(|| session.say("Write"));
    assert!(shown.contains(text.trim()) && stage.world.read("big.rs") == file);
    figures([
        ("50,000 deltas, ms", talking),
        ("200 KB write in 10,000 deltas, ms", writing),
        ("peak memory, MiB", session.editor.memory("VmHWM")),
    ])
}

fn search(stage: &Stage) -> Figures {
    (0..20_000).for_each(|n| {
        drop(
            stage
                .world
                .write(&format!("pkg{}/mod{n}.rs", n % 200), code(4000, n)),
        );
    });
    let mut session = stage.warm();
    let mut each = |tool, arguments: fn(u32) -> _| {
        stage.per_round(&mut session, (0..7).map(|n| (tool, arguments(n))).collect())
    };
    let rare = each(
        "grep",
        |n| json!({ "pattern": format!("state_{n}ab = parse\\.count") }),
    );
    let common = each("grep", |n| json!({ "pattern": format!("offset_{n}") }));
    figures([
        ("grep in 20,000 files, few hits, ms", rare),
        ("grep in 20,000 files, hits in many, ms", common),
    ])
}

fn cancel(stage: &Stage) -> Figures {
    let mut session = stage.warm();
    let once = |_| {
        stage.world.mock.script([Reply::saying("Half").hang()]);
        let turn = session.begin("Talk");
        session.editor.received.clear();
        session.until_shown("Half");
        timed(|| (session.cancel(), session.end(turn).unwrap())).0
    };
    figures([("cancel to stop, ms", median((0..9).map(once).collect()))])
}
