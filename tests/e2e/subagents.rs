//! Subagents, and questions to the user.

use super::*;

fn subagent(prompt: &str, profile: &str) -> Call {
    (
        "subagent",
        json!({ "description": "Probe", "prompt": prompt, "profile": profile }),
    )
}

#[test]
fn a_subagent_has_its_own_context_and_shares_permission_cost_and_undo() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        calling([subagent("SUB-TASK", "")]),
        calling([write("made", "x")]),
        Reply::saying("REPORT"),
    ]);
    assert_eq!(session.say("MAIN-TASK"), "Done.");
    let rounds = world.mock.rounds();
    lacks!(text_of(&rounds[1]), "MAIN-TASK");
    assert_ne!(rounds[1].cascade_id, rounds[0].cascade_id);
    let is_offered = |name: &str| rounds[1].tools.iter().any(|tool| tool.name == name);
    assert!(is_offered("write") && !is_offered("subagent"));
    assert_eq!(rounds[3].messages.last().unwrap().prompt, "REPORT");
    let asked = &session.editor.permissions()[0]["toolCall"];
    assert_eq!(
        [&asked["toolCallId"], &asked["content"][0]["newText"]],
        [&session.calls()[0]["toolCallId"], &json!("x")]
    );
    holds!(json!(session.updates("tool_call_update")), "Write made");
    holds!(session.say("/usage"), "80 out");
    session.say("/undo");
    assert!(!world.exists("made"));
}

#[test]
fn profiles_limit_tools_and_choose_a_model() {
    let world = world();
    world.write(
        ".devin/agents/critic.md",
        "---\ndescription: Finds faults\nmodel: gpt\nallowed-tools:\n  - read\n---\nBE-HARSH",
    );
    let mut session = world.session();
    for profile in ["explore", "critic"] {
        world.mock.script([
            calling([subagent("Look", profile)]),
            calling([write("made", "x")]),
        ]);
        session.say("Go");
    }
    let critic = &world.mock.rounds()[5];
    assert_eq!(
        (
            critic.tools.len(),
            &*critic.chat_model_uid,
            world.exists("made")
        ),
        (1, "gpt-5-5-medium", false)
    );
    holds!(critic.system_prompt, "BE-HARSH", "critic: Finds faults");
}

#[test]
fn subagents_run_at_once_and_end_with_a_cancel() {
    let world = world();
    let mut session = world.session();
    world.mock.script([
        calling([subagent("One", ""), subagent("Two", "")]),
        Reply::new().hang(),
        Reply::new().hang(),
    ]);
    let turn = session.begin("Go");
    session
        .editor
        .until("both requests", |_| world.mock.rounds().len() == 3);
    session.cancel();
    assert_eq!(session.end(turn).unwrap(), "cancelled");
    assert_eq!(
        session
            .calls()
            .iter()
            .map(|call| &call["status"])
            .collect::<Vec<_>>(),
        ["failed", "failed"]
    );
}

#[test]
fn a_question_uses_a_form_where_there_is_one_and_else_the_chat() {
    let world = world();
    let ask = || {
        (
            "ask_user_question",
            json!({ "question": "Which?", "options": ["Red", "Blue"] }),
        )
    };
    let [answer] = world.use_tools(
        &mut world.session_with(json!({ "elicitation": { "form": {} } }), json!({})),
        [ask()],
    );
    assert_eq!(answer.prompt, "The user answered: Blue");
    world.mock.script([calling([ask()])]);
    assert_eq!(
        world.session().say("Go").trim(),
        "Which?\n\n1. Red\n2. Blue"
    );
}

#[test]
fn a_subagent_that_gives_no_report_fails() {
    let world = world();
    world.mock.script([
        calling([subagent("Look", "")]),
        Reply::saying("Let me look.").call("read", read(".").1),
        Reply::new(),
        Reply::new(),
    ]);
    world.session().say("Go");
    holds!(world.last_results::<1>()[0].prompt, "without a report");
}

#[test]
fn reads_keep_their_place_around_a_subagent_that_writes() {
    let world = world();
    world.write("a", "old\n");
    let mut session = world.session();
    world.mock.script([
        calling([
            read("a"),
            subagent("Change", ""),
            read("a"),
            subagent("Look", "explore"),
        ]),
        calling([edit("a", "old", "new")]),
        Reply::saying("CHANGED"),
        Reply::saying("LOOKED"),
    ]);
    session.say("Go");
    let results = world.last_results::<4>().map(|result| result.prompt);
    assert_eq!(results, ["1\told\n", "CHANGED", "1\tnew\n", "LOOKED"]);
    let updates = session.updates("tool_call");
    let first_done = updates
        .iter()
        .position(|update| update["status"] == "completed")
        .unwrap();
    assert!(
        first_done
            < updates
                .iter()
                .position(|update| update["title"] == "Subagent: Probe")
                .unwrap()
    );
}
