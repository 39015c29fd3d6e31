//! What agents and machines do wrong, and the right result for each.

#[cfg(debug_assertions)]
mod crash_points;
mod machine;
mod output;
mod torture;

use serde_json::Value;
use supermux_tests::{Finished, Sandbox, TestAgent};

/// One fake for each protocol that streams both ways.
const AGENTS: [TestAgent; 3] = [TestAgent::FakeClaude, TestAgent::FakeCodex, TestAgent::FakeAcp];

/// Runs `test` for each, on a session `s` that has had one turn.
fn on_each(test: impl Fn(&Sandbox, TestAgent)) {
    for agent in AGENTS {
        eprintln!("{agent:?}");
        let sandbox = Sandbox::new();
        open(&sandbox, agent, "s");
        test(&sandbox, agent);
    }
}

fn open(sandbox: &Sandbox, agent: TestAgent, id: &str) {
    sandbox.supermux(["run", "--id", id]).args(agent.run_args()).args(["hello"]).run().success();
}

fn send(sandbox: &Sandbox, prompt: &str) -> Finished {
    sandbox.supermux(["send", "s", prompt, "--json"]).run()
}

#[track_caller]
fn ask(sandbox: &Sandbox, prompt: &str) -> String {
    text(&send(sandbox, prompt).success().line("result")["text"]).to_owned()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// `agentPid` or `keeperPid` of the session `s`.
fn pid_of(sandbox: &Sandbox, field: &str) -> u32 {
    serde_json::from_value(sandbox.supermux(["status", "s", "--json"]).run().success().line("session")[field].take())
        .unwrap()
}
