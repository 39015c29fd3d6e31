//! Listing, changing, copying and closing sessions.

use serde_json::json;
use supermux_tests::{Sandbox, TestAgent, alive};

use super::{AGENT, Cli, assert_has, column, pid, refused, text};

#[test]
fn a_session_is_listed_closed_resumed_and_forgotten() {
    let sandbox = Sandbox::new();
    sandbox.start(&["hi"]).run().success();
    let listed = sandbox.json(&["ls"]).success().line("session");
    assert_eq!([&listed["sessionId"], &listed["agent"], &listed["state"]], ["s1", "claude", "idle"]);
    let pids = [pid(&listed["keeperPid"]), pid(&listed["agentPid"])];
    assert_eq!(pids.map(alive), [true; 2]);
    assert_has(&sandbox.supermux(["ls"]).run().success().stdout, "\ns1       claude  idle");
    refused(sandbox.json(&["forget", "s1"]), 1, "session_busy");

    refused(sandbox.json(&["close", "", "unknown", "s1", "--shutdown"]), 2, "invalid_session_id");
    assert_eq!(pids.map(alive), [false; 2]);
    let closed = sandbox.json(&["ls"]).success().line("session");
    assert_eq!((&closed["state"], closed.get("keeperPid"), closed.get("agentPid")), (&json!("closed"), None, None));
    sandbox.json(&["queue", "s1"]).success();
    assert_eq!((sandbox.session()["state"].clone(), sandbox.agent_events("start").len()), (json!("closed"), 1));

    assert_eq!(sandbox.json(&["resume", "s1"]).success().line("session")["state"], "idle");
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    sandbox.json(&["forget", "s1"]).success();
    assert_eq!(sandbox.json(&["ls"]).success().stdout, "");
}

#[test]
fn waiting_for_a_detached_session_follows_it_again() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold("[[say meanwhile]]");
    sandbox.json(&["close", "s1", "--detach"]).success();
    assert_eq!(sandbox.session()["detached"], true);
    gate.open();
    assert_eq!(sandbox.supermux(["wait", "s1", "--timeout", "30"]).run().success().stdout, "meanwhile\n");
}

#[test]
fn a_groups_cleanup_spares_the_others() {
    let sandbox = Sandbox::new();
    sandbox.start(&["hi"]).run().success();
    sandbox.run_on(AGENT, &["hi", "--id", "a", "--group", "job"]).env("SUPERMUX_GROUP", "other").run().success();
    sandbox.run_on(AGENT, &["hi", "--id", "b"]).env("SUPERMUX_GROUP", "job").run().success();
    let coordinator = sandbox.coordinator_pid();
    assert_eq!(column(&sandbox.json(&["ls", "--group", "job"]).success().lines(), "sessionId"), ["a", "b"]);
    sandbox.json(&["close", "--shutdown", "--group", "nobody"]).success();
    sandbox.supermux(["close", "--shutdown"]).env("SUPERMUX_GROUP", "job").run().success();
    assert_eq!(column(&sandbox.json(&["ls"]).success().lines(), "state"), ["idle", "closed", "closed"]);
    assert_eq!(sandbox.coordinator_pid(), coordinator);
}

#[test]
fn an_agent_gets_the_environment_of_whoever_opened_its_session() {
    let sandbox = Sandbox::new();
    sandbox.supermux(["ls"]).env("WHO", "coordinator").run().success();
    assert_eq!(sandbox.start(&["[[env WHO]]"]).env("WHO", "first").run().success().stdout, "first\n");
    let send = |script| sandbox.supermux(["send", "s1", script]).env("WHO", "second").run();
    send("[[die]]").exits(1);
    assert_eq!(send("[[env WHO]]").success().stdout, "first\n");
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    assert_eq!(send("[[env WHO]]").success().stdout, "second\n");
}

#[test]
fn settings_reach_the_agent_and_can_be_changed() {
    let sandbox = Sandbox::new();
    let settings = ["--model", "m1", "--effort", "high", "--tier", "fast", "--permissions", "read-only"];
    sandbox.run_on(TestAgent::FakeCodex, &["hi", "--id", "s1"]).args(settings).run().success();
    let last_turn = || {
        let requests = sandbox.agent_events("request");
        requests.into_iter().rfind(|request| request["method"] == "turn/start").unwrap()["params"].clone()
    };
    assert_eq!([&last_turn()["model"], &last_turn()["effort"]], ["m1", "high"]);
    assert_has(&sandbox.supermux(["permissions", "s1"]).run().success().stdout, "sandbox=read-only");

    let changed = sandbox.json(&["configure", "s1", "--model", "m2", "--reset", "effort"]).success();
    assert_eq!(changed.line("configuration")["configuration"], json!({"model": "m2", "serviceTier": "fast"}));
    sandbox.json(&["permissions", "s1", "workspace-write"]).success();
    refused(sandbox.json(&["permissions", "s1", "nonsense"]), 2, "invalid_input");
    sandbox.json(&["send", "s1", "again"]).success();
    assert_eq!([&last_turn()["model"], &last_turn()["permissions"]], ["m2", "supermux-workspace"]);
}

#[test]
fn a_conversation_is_read_forked_and_adopted() {
    let (sandbox, agent) = (Sandbox::new(), TestAgent::FakeCodex);
    sandbox.run_on(agent, &["apple [[say one]]", "--id", "s1"]).run().success();
    sandbox.json(&["send", "s1", "pear [[say two]]"]).success();
    let turns = column(&sandbox.json(&["history", "s1"]).success().lines(), "id");
    assert_eq!(turns.len(), 2);
    assert_has(&sandbox.supermux(["history", "s1"]).run().success().stdout, "> pear [[say two]]\ntwo\n");

    let knows = |id: &str, word: &str| {
        sandbox.supermux(["send", id, &format!("[[seen {word}]]")]).run().success().stdout == "seen\n"
    };
    let fork = sandbox.supermux(["fork", "s1", "--at", &turns[0]]).run().success().stdout;
    assert!(knows(fork.trim(), "apple") && !knows(fork.trim(), "pear"));

    let conversation = text(&sandbox.session()["agentSessionId"]);
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    sandbox.json(&["forget", "s1"]).success();
    let adopt = sandbox.supermux(["adopt"]).args(agent.run_args()).args([&conversation, "--id", "s2"]).run();
    assert_eq!(adopt.success().stdout, "s2\n");
    assert!(knows("s2", "pear"));
}

#[test]
fn cursor_edits_only_once_that_is_allowed() {
    let sandbox = Sandbox::new();
    let allowing = [&["--permissions", "agent"][..], &["--permissions", "auto-approve"], &["--approve", "all"]];
    for options in [&[][..], &["--approve", "ask"], &["--permissions", "ask"]].into_iter().chain(allowing) {
        sandbox.write("file", "old");
        let run = sandbox.run_on(TestAgent::FakeCursor, &["[[edit file old new]]"]).args(options).run().success();
        let is_allowed = allowing.contains(&options);
        assert_eq!(sandbox.read("file").unwrap() == "new", is_allowed, "{options:?}");
        assert_eq!(run.stderr.contains("allow edits with --permissions agent"), !is_allowed, "{}", run.stderr);
    }
}

#[test]
fn subagents_are_listed_and_kept_out_of_the_answer() {
    let sandbox = Sandbox::new();
    let script = r#"[[call Task {"description":"look","prompt":"\u005b\u005bsay inner\u005d\u005d"}]] [[say outer]]"#;
    let run = sandbox.run_on(TestAgent::FakeCursor, &[script, "--id", "s1", "--stream"]).run().success();
    assert_eq!(run.stdout, "outer\n");
    assert_has(&run.stderr, "] inner\n");
    let subagent = sandbox.json(&["subagents", "s1"]).success().line("subagent");
    assert_eq!(sandbox.json(&["subagents", "list", "s1"]).success().line("subagent"), subagent);
    assert_eq!([&subagent["status"], &subagent["description"]], ["completed", "look"]);
    refused(sandbox.json(&["subagents", "stop", "s1", &text(&subagent["subagentId"])]), 1, "unsupported_operation");
    refused(sandbox.json(&["subagents", "message", "s1", "nobody", "hi"]), 4, "subagent_not_found");
}
