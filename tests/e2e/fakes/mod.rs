//! The fakes do what their directives promise. Otherwise a test of supermux could pass for nothing.

mod host;
mod mcp;

use serde_json::json;
use supermux_tests::{Sandbox, Signal, TestAgent, TestAgent::*, alive, signal, wait_until};

use self::host::Host;

fn on_every_fake(check: impl Fn(TestAgent, &Sandbox, Host)) {
    for agent in TestAgent::FAKES {
        println!("{agent:?}");
        let sandbox = Sandbox::for_agent(agent);
        check(agent, &sandbox, Host::start(&sandbox, agent, None));
    }
}

#[test]
fn a_gate_holds_the_turn() {
    on_every_fake(|_, sandbox, mut host| {
        let gate = sandbox.gate("halfway");
        host.prompt(&format!("[[drip 2 0]] {gate} [[drip 1 0]] [[stream 2]]"));
        sandbox.wait_for_agent_event("gate");
        host.process.wait_for_stdout("w1 ");
        assert!(!host.process.stdout().contains("w2 "));
        gate.open();
        assert_eq!(host.finish().text, "w0 w1 w2 c0000000 c0000001 ");
    });
}

#[test]
fn a_conversation_survives_a_kill() {
    on_every_fake(|agent, sandbox, mut host| {
        assert_eq!(host.ask("[[seen kiwi]]").text, "unseen");
        assert_eq!(host.ask("kiwi").text, "ok");
        host.process.kill();
        let mut resumed = Host::start(sandbox, agent, Some(&host.session));
        assert_eq!(resumed.ask("[[seen kiwi]]").text, "seen");
        assert_eq!(resumed.session, host.session);
    });
}

#[test]
fn allowed_tools_really_run() {
    on_every_fake(|agent, sandbox, mut host| {
        sandbox.write("a.txt", "one\ntwo\n");
        let turn = host.ask("[[edit a.txt two 2]] [[shell echo x >> ran; echo hi]] [[result]]");
        assert!(turn.text.trim_end().ends_with("hi"), "{}", turn.text);
        assert_eq!(sandbox.read("a.txt").unwrap(), "one\n2\n");
        assert_eq!(sandbox.read("ran").unwrap(), "x\n");
        let asked = match agent {
            FakeAntigravity => 0,
            FakeCursor => 1,
            _ => 2,
        };
        assert_eq!(sandbox.agent_events("answer").len(), asked);
    });
}

#[test]
fn an_interrupt_ends_the_turn() {
    on_every_fake(|agent, sandbox, mut host| {
        host.prompt(&format!("[[say a]] {} [[say b]]", sandbox.gate("never")));
        sandbox.wait_for_agent_event("gate");
        host.interrupt();
        let turn = host.finish();
        let mark = match agent {
            FakeClaude => "aborted_streaming",
            FakeCodex | FakeAntigravity => "interrupted",
            _ => "cancelled",
        };
        assert_eq!(turn.text, "a");
        assert!(turn.result.to_string().contains(mark), "{}", turn.result);
    });
}

#[test]
fn an_interrupt_can_be_ignored() {
    on_every_fake(|_, sandbox, mut host| {
        let gate = sandbox.gate("later");
        host.prompt(&format!("[[ignore-cancel]] {gate} [[say finished]]"));
        sandbox.wait_for_agent_event("gate");
        host.interrupt();
        sandbox.wait_for_agent_event("cancel");
        gate.open();
        assert_eq!(host.finish().text, "finished");
    });
}

#[test]
fn an_api_failure_reaches_the_result() {
    on_every_fake(|_, _, mut host| {
        let turn = host.ask("[[say never]] [[fail 500]]");
        assert_eq!(turn.text, "");
        assert!(turn.result.to_string().contains("scripted 500"), "{}", turn.result);
    });
}

#[test]
fn faults_reach_the_wire() {
    on_every_fake(|_, _, mut host| {
        let script = "[[junk]] [[badutf8]] [[unknown]] [[string-ids]] [[unknown-request]] \
            [[split]] [[env LANG]] [[late trailing]]";
        assert_eq!(host.ask(script).text, "refusedpong 中😀\u{2028}endC.UTF-8");
        for mark in ["Welcome!\n\nnull\n", "caf\u{fffd}", "hologram", "\"trailing\""] {
            host.process.wait_for_stdout(mark);
        }
        host.prompt("[[stderr 1]] [[surrogate]]");
        host.process.wait_for_stdout("pong \\ud83d");
        wait_until("stderr is read", || host.process.stderr().len() == 1 << 20);
    });
}

#[test]
fn a_result_can_come_twice() {
    on_every_fake(|_, _, mut host| {
        let first = host.ask("[[second-result]]").result;
        assert_eq!(host.finish().result, first);
    });
}

#[test]
fn an_endless_line_ends_at_the_interrupt() {
    on_every_fake(|_, _, mut host| {
        host.prompt("[[endless 1]] [[say never]]");
        host.process.wait_for_stdout("xxxx");
        host.interrupt();
        assert_eq!(host.finish().text, "");
        assert!(host.process.stdout().lines().any(|line| line.len() == 1 << 20));
    });
}

#[test]
fn dying_leaves_half_a_frame() {
    on_every_fake(|_, _, mut host| {
        host.prompt("[[die]]");
        let finished = host.process.wait().exits(3);
        assert!(!finished.stdout.ends_with('\n'));
        assert_eq!(finished.stderr, "the fake agent died on cue\n");
    });
}

#[test]
fn children_outlive_the_agent_and_sigterm() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, FakeAcp, None);
    let text = host.ask("[[leave-children]]").text;
    let pids: Vec<u32> = text.split(' ').map(|pid| pid.parse().unwrap()).collect();
    pids.iter().for_each(|&pid| signal(pid, Signal::TERM));
    host.process.kill();
    assert_eq!(pids.iter().filter(|&&pid| alive(pid)).count(), 2);
}

#[test]
fn codex_steers_forks_and_lists_turns() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, FakeCodex, None);
    let first = host.ask("[[say one]]").result["params"]["turn"]["id"].clone();
    host.prompt(&sandbox.gate("never").to_string());
    let input = json!([{"type": "text", "text": "[[say steered]]"}]);
    host.request("turn/start", json!({"threadId": host.session, "input": input}));
    assert_eq!(host.finish().text, "steered");

    let count_turns = |host: &mut Host| {
        let page = host.request("thread/turns/list", json!({"threadId": host.session}));
        page["result"]["data"].as_array().unwrap().len()
    };
    assert_eq!(count_turns(&mut host), 2);
    host.request("thread/fork", json!({"threadId": host.session, "lastTurnId": first}));
    assert_eq!(count_turns(&mut host), 1);
}

#[test]
fn claude_steers_at_a_tool_result() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, FakeClaude, None);
    host.prompt("[[shell touch a]] [[say first]]");
    host.prompt("[[say steered]]");
    assert_eq!(host.finish().text, "steered");
}

#[test]
fn a_cursor_subagent_streams_under_its_own_session() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, FakeCursor, None);
    host.ask(r#"[[call Task {"description":"Count","prompt":"\u005b\u005bsay three\u005d\u005d"}]]"#);
    let find = |path, value| {
        let frame = host.frames.iter().find(|frame| frame.pointer(path) == Some(&json!(value)));
        frame.unwrap()["params"].clone()
    };
    let spawned = find("/params/update/sessionUpdate", "subagent_spawned");
    let spoken = find("/params/update/content/text", "three");
    assert_eq!(spoken["sessionId"], spawned["update"]["subagentSessionId"]);
}

#[test]
fn antigravity_tells_of_a_denial_only_in_its_result() {
    let sandbox = Sandbox::new();
    let prompt = json!({"event": "user", "message": {"content": "[[shell touch a]]"}});
    let flags = ["--input-format", "stream-json", "--output-format", "stream-json"];
    let agent = sandbox.agent(FakeAntigravity).args(flags).args(["--conversation", "lost"]);
    let finished = agent.stdin(format!("{prompt}\n")).run().success();
    let frames = finished.lines();
    assert_ne!(frames[0]["conversation_id"], "lost");
    let result = &frames.last().unwrap()["result"];
    assert_eq!(result["status"], "SUCCESS");
    assert_eq!(result["denied_actions"][0]["action"], "command");
    assert_eq!(sandbox.read("a"), None);
}

#[test]
fn the_start_can_be_spoiled() {
    let start = |fault| {
        let sandbox = Sandbox::new();
        let agent = sandbox.agent(FakeFx).env("FAKE_AGENT_FAULT", fault);
        agent.stdin("{\"id\":1,\"method\":\"initialize\"}\n").run()
    };
    assert_eq!(start("silent").success().stdout, "");
    assert_eq!(start("exit").exits(1).stdout, "");
    assert!(start("banner").stdout.starts_with("Welcome!\n"));
    assert_eq!(start("signed-out").lines()[0]["error"]["code"], -32600);
}

#[test]
fn a_session_with_no_turn_does_not_resume() {
    let sandbox = Sandbox::new();
    for (agent, method) in [(FakeCodex, "thread/resume"), (FakeAcp, "session/load")] {
        let id = Host::start(&sandbox, agent, None).session;
        let mut host = Host::start(&sandbox, agent, None);
        let answer = host.request(method, json!({"threadId": id, "sessionId": id}));
        assert!(answer["error"].is_object(), "{answer}");
    }
    let id = "946eb560-6418-43cd-9ef6-bcc9e89e14ba";
    let claude = |flag| sandbox.agent(FakeClaude).args([flag, id]).run();
    claude("--session-id").success();
    let result = claude("--resume").exits(1).line("result");
    assert_eq!(result["startup_failure_reason"], "resume_target_not_found");
}
