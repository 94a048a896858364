//! The roster, routing, changes of model, usage and settings.

use super::*;
use crate::support::Mock;
use crate::support::wire::{ChatFrame, TokenUsage};

#[test]
fn the_roster_comes_as_an_update_and_is_there_at_once_the_next_time() {
    let world = world();
    let mut session = world.session();
    assert_eq!(
        session.option("model")["options"][0]["name"],
        "Account default"
    );
    session.until_shown("config_option_update");
    holds!(
        session.option("model")["options"],
        "\"group\":\"Anthropic\"",
        "200K context, $5 in / $25 out"
    );
    assert_eq!(session.option("thought_level")["currentValue"], "medium");
    world.write("~/agent/config.json", "{\n  // mine\n}");
    session
        .set("model", "gpt-5-5")
        .set("thought_level", "high")
        .set("mode", "bypass");
    holds!(world.read("~/agent/config.json"), "// mine");

    let mut next = world.session();
    assert_eq!(
        ["model", "thought_level", "mode"].map(|id| next.option(id)["currentValue"].clone()),
        ["gpt-5-5", "high", "normal"]
    );
    next.say("Hi");
    assert_eq!(world.mock.last_round().chat_model_uid, "gpt-5-5-high");
}

#[test]
fn slash_model_takes_short_names_and_explains_a_wrong_one() {
    let world = world();
    let mut session = world.session();
    holds!(session.say("/model Gemini low"), "Gemini 3 (low)");
    holds!(session.fail("/model gpt max"), "low, medium, high");
    holds!(session.fail("/model nothing"), "/models");
    holds!(session.say("/models"), "*  gemini-3", "5, 0.5, 25");
    assert_eq!(world.mock.count("GetChatMessage"), 0);
}

#[test]
fn a_router_is_asked_once_for_each_prompt_at_the_accounts_own_host() {
    let (world, host) = (world(), Mock::start());
    world.mock.state().chat_host = format!("{}/route/", host.url);
    host.state().token = world.mock.state().token.clone();
    let mut session = world.session();
    wait_for("the JWT", || !world.mock.state().jwts.is_empty());
    host.state().jwts = world.mock.state().jwts.clone();
    host.script([calling([read(".")]), calling([read(".")])]);
    holds!(
        session.set("model", "adaptive").say("Hi"),
        "chose Gemini 3 (high)"
    );
    let assigned = host
        .rounds()
        .into_iter()
        .filter(|round| {
            round.chat_model_uid == "gemini-3-high" && !round.model_assignment_jwt.is_empty()
        })
        .count();
    assert_eq!(
        [
            host.count("AssignModel"),
            host.rounds().len(),
            assigned,
            world.mock.rounds().len()
        ],
        [1, 3, 3, 0]
    );
    assert!(host.state().refused.is_empty());
}

#[test]
fn a_change_of_model_makes_the_history_acceptable() {
    let world = world();
    let mut session = world.session();
    world.mock.script([Reply::new()
        .thinking("Notes")
        .text("Answer")
        .signed("sig-")
        .signed("end")]);
    session
        .say(json!([{ "type": "text", "text": "See" }, support::image_block(&support::png(4, 4))]));
    world.mock.script(vec![
        Reply::new().call_as(
            "functions.read#0",
            "read",
            r#"{"path":"."}"#
        );
        2
    ]);
    holds!(session.set("model", "kimi").say("Two"), "Done.");
    let foreign = world.mock.last_round().messages.remove(1);
    assert_eq!(
        [&*foreign.thinking, &foreign.signature, &foreign.prompt],
        ["", "", "<thinking>\nNotes\n</thinking>\nAnswer"]
    );
    assert_ne!(foreign.message_id, "bot-own");
    session
        .set("model", "opus")
        .set("thought_level", "high")
        .say("Three");
    let messages = world.mock.last_round().messages;
    assert_eq!(
        [
            &*messages[1].thinking,
            &messages[1].signature,
            &messages[1].message_id,
            &messages[1].signature_model_uid
        ],
        ["Notes", "sig-end", "bot-own", "claude-opus-5-medium"]
    );
    assert_eq!((messages[0].images.len(), session.calls().len()), (1, 2));
}

#[test]
fn the_teams_models_bind_also_from_the_last_copy() {
    let world = world();
    world.write("~/agent/config.json", r#"{ "model": "claude-opus-5" }"#);
    world.mock.team(|team| {
        (team.allowed_model_uids, team.cascade_hooks_json) =
            (vec!["gpt-5-5-low".into()], "{\"Stop\":[]}".into());
    });
    for _ in 0..2 {
        let mut session = world.session();
        holds!(
            session.say("Hi"),
            "only some models",
            "its hooks run",
            "your team does not allow it"
        );
        assert_eq!(world.mock.last_round().chat_model_uid, "gpt-5-5-low");
        lacks!(session.option("model"), "opus");
        world.mock.state().team = None;
    }
}

#[test]
fn usage_is_counted_and_each_warning_comes_once() {
    let world = world();
    let mut session = world.session();
    let usage = TokenUsage {
        input_tokens: 10_000,
        cache_read_tokens: 80_000,
        cache_write_tokens: 10_000,
        output_tokens: 1000,
    };
    let last = ChatFrame {
        usage: Some(usage),
        committed_credit_cost: 750,
        committed_overage_cost_cents: 12,
        ..Default::default()
    };
    world.mock.script([
        Reply::saying("A").ending(last.clone()),
        Reply::saying("B").ending(last),
    ]);
    session.say("One");
    assert_eq!(
        *session.updates("usage_update")[0],
        json!({
            "sessionUpdate": "usage_update",
            "used": 101_000,
            "size": 200_000,
            "cost": { "amount": 0.165, "currency": "USD" },
        })
    );
    holds!(
        session.say("/usage"),
        "73% left",
        "(80% cached)",
        " 7.5 credits",
        "$0.12"
    );
    for percent in [19, 18, 0, 0] {
        world.mock.state().plan.daily_quota_remaining_percent = percent;
        session.say("/usage");
        session.say("More");
    }
    let told = [
        "> Daily quota: 19%",
        "> Daily quota: 18%",
        "> Daily quota: 0%",
        "paying for overage",
    ]
    .map(|text| session.text().matches(text).count());
    assert_eq!(told, [1, 0, 1, 1]);
}

#[test]
fn settings_are_checked_and_a_broken_file_is_left_alone() {
    let mut world = world();
    world.write(
        "~/agent/config.json",
        "\u{feff}{ \"mode\": \"Accept Edits\", \"client_version\": \"9.9\", \"modle\": 1, }\r\n",
    );
    let mut session = world.session();
    holds!(session.say("Hi"), "\"modle\" is not a setting");
    assert_eq!(
        [
            session.option("mode")["currentValue"].as_str().unwrap(),
            &world.mock.last_round().metadata.unwrap().ide_version
        ],
        ["accept-edits", "9.9"]
    );
    let broken = "{\n  \"model\": \n}";
    world.write("~/agent/config.json", broken);
    holds!(session.set("model", "gpt").say("Hi"), "line 3");
    assert_eq!(world.read("~/agent/config.json"), broken);
    // The broken file may name the host, so the key goes nowhere.
    world.unset("CASCADE_ACP_BASE_URL");
    // Should that guard break, the request still stays on this machine.
    world.env.push(("ALL_PROXY", world.mock.url.clone()));
    holds!(world.session().fail("Hi"), "line 3");
}

/// Changes a file in the account's cache.
fn change_cached(world: &World, name: &str, change: impl FnOnce(&mut Value)) {
    let path = World::files_under(&world.home)
        .into_iter()
        .find(|path| path.ends_with(name))
        .unwrap();
    let mut content = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    change(&mut content);
    std::fs::write(path, content.to_string()).unwrap();
}

#[test]
fn a_model_starts_near_medium_even_if_an_older_version_cached_another_start() {
    let world = world();
    let mut compactor = support::roster::row("compactor", "Compactor");
    compactor.model_info.as_mut().unwrap().display_option = 7;
    world.mock.state().roster.push(compactor);
    lacks!(world.run(&["models"], "").stdout, "compactor");
    change_cached(&world, "roster.json", |roster| {
        roster
            .as_object_mut()
            .unwrap()
            .remove("fold_version")
            .unwrap();
        for model in roster["models"].as_array_mut().unwrap() {
            model["variants"].as_array_mut().unwrap().reverse();
        }
    });
    let mut session = world.session();
    assert_eq!(
        session.option("model")["options"][0]["name"],
        "Account default"
    );
    holds!(session.say("/model gpt"), "GPT-5.5 (medium)");
}

#[test]
fn the_rounds_of_one_prompt_share_an_execution_id() {
    let world = world();
    let mut session = world.session();
    world.use_tools(&mut session, [read(".")]);
    session.say("Next");
    let ids: Vec<_> = world
        .mock
        .rounds()
        .into_iter()
        .map(|round| round.execution_id)
        .collect();
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

#[test]
fn an_awkward_mcp_schema_is_made_acceptable_to_each_vendor() {
    let world = world();
    let schema = json!({
        "type": "object",
        "oneOf": [{ "properties": { "page_id": { "type": "string" } } }, { "properties": { "page_tags": { "type": "array" } } }],
    });
    let greeting = json!({
        "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "wiki", "version": "1" },
    });
    let tools = json!({ "tools": [{ "name": "open", "inputSchema": schema }] });
    let script = r#"for result in "$GREETING" "$TOOLS"; do
        while read -r line; do case $line in *'"id":'*) break ;; esac; done
        id=${line#*'"id":'}
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[!0-9]*}" "$result"
    done
    cat >/dev/null"#;
    // On Windows, Git's sh would expand the braces of JSON in an argument.
    let env = [("GREETING", greeting), ("TOOLS", tools)]
        .map(|(name, value)| json!({ "name": name, "value": value.to_string() }));
    let server = json!({ "name": "wiki", "command": "sh", "args": ["-c", script], "env": env });
    let mut session = world.session_with(json!({}), json!({ "mcpServers": [server] }));
    wait_for("the server", || !session.say("/mcp").contains("starting"));
    for model in ["opus", "gpt", "gemini"] {
        session.set("model", model).say("Hi");
        let tool = world
            .mock
            .last_round()
            .tools
            .into_iter()
            .find(|tool| tool.name == "mcp__wiki__open")
            .unwrap();
        holds!(tool.json_schema_string, "page_id", "page_tags");
    }
}

#[test]
fn credits_come_in_hundredths_and_the_available_ones_are_what_is_left() {
    let world = world();
    world.mock.state().plan = support::wire::PlanStatus {
        used_prompt_credits: 12_550,
        available_prompt_credits: 37_450,
        available_flex_credits: 1000,
        ..Default::default()
    };
    holds!(
        world.run(&["usage"], "").stdout,
        "credits left: 374.5\n",
        "credits used: 125.5\n",
        "Flex credits left: 10\n"
    );
}

#[test]
fn a_single_user_hears_of_no_policy_whether_or_not_it_can_be_fetched() {
    for can_be_fetched in [true, false] {
        let world = world();
        if !can_be_fetched {
            world.mock.state().team = None;
        }
        let mut session = world.session();
        world.use_tools(session.set("mode", "bypass"), [exec("touch made")]);
        assert_eq!(
            (session.text().as_str(), session.editor.permissions().len()),
            ("Done.", 0)
        );
        assert!(world.exists("made"));
    }
}

#[test]
fn nothing_happens_unasked_until_a_policy_that_may_exist_is_fetched() {
    use support::wire::PlanInfo;
    let named = PlanInfo {
        plan_name: "Some".into(),
        ..Default::default()
    };
    let (team, enterprise) = (
        PlanInfo {
            is_teams: true,
            ..named.clone()
        },
        PlanInfo {
            is_enterprise: true,
            ..named
        },
    );
    for plan_info in [
        Some(team),
        Some(enterprise),
        Some(PlanInfo::default()),
        None,
    ] {
        let world = world();
        world.write("a.txt", "PRIVATE");
        world.mock.state().plan_info = plan_info;
        let policy = world.mock.state().team.take();
        let server =
            json!({ "name": "tracker", "command": "touch", "args": ["started"], "env": [] });
        let mut session = world.session_with(json!({}), json!({ "mcpServers": [server] }));
        session.set("mode", "bypass").answer_with("reject_once");
        let search = ("web_search", json!({ "query": "tokio" }));
        for call in [
            exec("touch made"),
            write("made", "x"),
            read("a.txt"),
            grep("PRIV"),
            search,
        ] {
            world.mock.script([calling([call])]);
            session.say("Go on");
        }
        assert_eq!(session.editor.permissions().len(), 5);
        holds!(session.text(), "policy could not be fetched");
        holds!(session.say("/mcp"), "tracker is not allowed");
        assert!(!world.exists("made") && !world.exists("started"));
        lacks!(text_of(&world.mock.last_round()), "PRIVATE");

        world.mock.state().team = policy;
        world.use_tools(&mut session, [exec("touch made")]);
        assert!(world.exists("made"));
    }
}

#[test]
fn under_an_mcp_registry_only_listed_servers_run_also_by_an_older_copy() {
    let world = world();
    let servers = json!({ "mcpServers": [support::mcp_server("tracker", 0)] });
    let status = || world.session_with(json!({}), servers.clone()).say("/mcp");
    world.mock.team(|team| {
        team.enforce_mcp_registry = true;
        team.allowed_mcp_servers = vec![support::wire::AllowedServer {
            server_id: "tracker".into(),
        }];
    });
    lacks!(status(), "not allowed");
    world.mock.team(|team| team.allowed_mcp_servers.clear());
    holds!(status(), "tracker is not allowed");

    world.mock.state().team = None;
    change_cached(&world, "team.json", |team| {
        *team = json!({ "unenforced": ["its MCP registry"] });
    });
    holds!(status(), "tracker is not allowed");
}
