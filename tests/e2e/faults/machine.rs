//! What happens around an agent.

use supermux_tests::{Sandbox, TestAgent, alive, binary, kill, team::kill_coordinator, wait_until};

use super::{ask, open, pid_of, send, text};

const AGENT: TestAgent = TestAgent::FakeAcp;

#[test]
fn no_child_is_left_even_if_the_keeper_was_killed_first() {
    for keeper_dies in [false, true] {
        let sandbox = Sandbox::new();
        open(&sandbox, AGENT, "s");
        let children: Vec<u32> =
            ask(&sandbox, "[[leave-children]]").split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        assert!(children.len() == 2 && children.iter().all(|pid| alive(*pid)));
        if keeper_dies {
            let keeper = pid_of(&sandbox, "keeperPid");
            kill_coordinator(&sandbox);
            kill(keeper);
        }
        sandbox.supermux(["close", "s", "--shutdown"]).run().success();
        assert!(!children.into_iter().any(alive));
    }
}

#[test]
fn a_reboot_needs_no_help_and_no_stranger_is_signalled() {
    let sandbox = Sandbox::new();
    open(&sandbox, AGENT, "s");
    let gate = sandbox.gate("never");
    let cut = send_detached(&sandbox, &gate.to_string());
    sandbox.wait_for_agent_event("gate");
    let (keeper, agent) = (pid_of(&sandbox, "keeperPid"), pid_of(&sandbox, "agentPid"));
    kill_coordinator(&sandbox);
    kill(keeper);
    wait_until("the agent has lost its pipes", || !alive(agent));

    // Every pid that was stored now belongs to somebody else.
    let stranger = sandbox.command("sleep").args(["600"]).spawn();
    let store = rusqlite::Connection::open(sandbox.state().join("store.db")).unwrap();
    let reuse = "UPDATE sessions SET json = json_set(json, '$.snapshot.keeperPid', ?1, '$.snapshot.agentPid', ?1)";
    assert_eq!(store.execute(reuse, [stranger.pid()]).unwrap(), 1);
    drop(store);

    assert_eq!(sandbox.supermux(["wait", &cut, "--json"]).run().exits(1).line("result")["error"]["code"], "agent_lost");
    assert_eq!(ask(&sandbox, "[[seen hello]]"), "seen");
    sandbox.supermux(["close", "--shutdown"]).run().success();
    assert!(alive(stranger.pid()));
}

#[test]
fn a_long_state_path_with_spaces_and_accents_works() {
    let mut sandbox = Sandbox::new();
    let state = sandbox.root().join("répertoire d'état ".repeat(8));
    sandbox.set_env("SUPERMUX_STATE_DIR", state.to_string_lossy());
    open(&sandbox, AGENT, "s");
    let agent = pid_of(&sandbox, "agentPid");
    kill_coordinator(&sandbox);
    assert_eq!((ask(&sandbox, "[[say on]]"), pid_of(&sandbox, "agentPid")), ("on".into(), agent));
    sandbox.supermux(["close", "--shutdown"]).run().success();
    sandbox.wait_for_no_processes();
}

#[test]
fn what_marks_a_parent_agent_does_not_reach_the_child() {
    let mut sandbox = Sandbox::new();
    for name in ["CLAUDECODE", "SUPERMUX_MCP_TOKEN", "HARMLESS"] {
        sandbox.set_env(name, "1");
    }
    open(&sandbox, AGENT, "s");
    assert_eq!(ask(&sandbox, "[[env CLAUDECODE]] [[env SUPERMUX_MCP_TOKEN]] [[env HARMLESS]]"), "unsetunset1");
}

#[test]
fn sessions_that_an_agent_started_outlive_its_shutdown() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("hostless");
    let inner =
        format!("{} run {} --id inner hello", binary("supermux").display(), shell_words::join(AGENT.run_args()));
    let script = format!(
        "[[shell until [ -e {} ]; do sleep 0.01; done; {inner} > said]]",
        sandbox.root().join("gate-hostless").display()
    );
    // This one asks for nothing, so that the coordinator too is started from inside the agent.
    let outer = ["--id", "s", "--detach", "--permissions", "danger-full-access", &script];
    sandbox.supermux(["run"]).args(TestAgent::FakeCodex.run_args()).args(outer).run().success();
    sandbox.wait_for_agent_event("command");
    kill_coordinator(&sandbox);
    gate.open();
    sandbox.wait_for_agent_event("turn-end");
    wait_until("the inner session has answered", || sandbox.read("said").as_deref() == Some("ok\n"));

    let status = || {
        sandbox.supermux(["status", "inner", "--json", "--no-start"]).run().success().line("session")["agentPid"].take()
    };
    let before = status();
    sandbox.supermux(["close", "s", "--shutdown"]).run().success();
    assert_eq!(sandbox.supermux(["send", "inner", "[[say alive]]", "--no-start"]).run().success().stdout, "alive\n");
    assert_eq!(status(), before);
}

#[test]
fn an_answer_to_a_replaced_agents_request_reaches_nothing() {
    let sandbox = Sandbox::new();
    open(&sandbox, AGENT, "s");
    let old = send(&sandbox, "[[shell echo old >> runs]]").exits(5).line("request");
    kill(pid_of(&sandbox, "agentPid"));
    wait_until("the request is gone", || sandbox.supermux(["requests", "--json"]).run().success().stdout.is_empty());
    // The new agent gives its request the same id on the wire.
    let new = send(&sandbox, "[[shell echo new >> runs]]").exits(5).line("request");
    assert_eq!(
        sandbox.supermux(["respond", text(&old["id"]), "--allow", "--json"]).run().exits(1).line("error")["code"],
        "request_expired"
    );
    assert_eq!(sandbox.supermux(["requests", "--json"]).run().success().lines(), [new]);
    assert_eq!(sandbox.read("runs"), None);
}

fn send_detached(sandbox: &Sandbox, prompt: &str) -> String {
    text(&sandbox.supermux(["send", "s", prompt, "--detach", "--json"]).run().success().line("receipt")["taskId"])
        .to_owned()
}
