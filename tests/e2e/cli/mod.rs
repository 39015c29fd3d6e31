//! The command line's contract, on fake agents.

mod accounts;
mod acp;
mod attach;
mod callers;
mod close;
mod completion;
mod config;
mod context;
mod conversations;
mod coordinator;
mod dashboard;
mod demo;
mod doctor;
mod ids;
mod input;
mod log;
mod logins;
mod people;
mod prune;
mod remote;
mod requests;
mod results;
mod secrets;
mod sessions;
mod signals;
mod stops;
mod tasks;
mod terminal;
mod trust;
mod waiting;

use serde_json::Value;
use supermux_tests::{Finished, Gate, Invocation, Sandbox, Terminal, TestAgent, binary};

const AGENT: TestAgent = TestAgent::FakeClaude;

/// Shorthands. Where a session is not named, it is `s1`.
trait Cli {
    fn run_on(&self, agent: TestAgent, args: &[&str]) -> Invocation;
    fn start(&self, args: &[&str]) -> Invocation;
    fn json(&self, args: &[&str]) -> Finished;
    /// A shell script, in which `"$0"` is supermux and `"$@"` is the agent's arguments to `run`.
    fn shell(&self, script: &str) -> Invocation;
    /// Leaves a task at a gate, after which it does `then`. Gives the gate and the task's id.
    fn hold(&self, then: &str) -> (Gate, String);
    /// Runs supermux on a terminal that can move its cursor.
    fn on_screen(&self, args: &[&str]) -> Terminal;
    fn session(&self) -> Value;
    fn coordinator_pid(&self) -> u32;
    /// The texts that fake agents have been given.
    fn prompts(&self) -> Vec<String>;
}

impl Cli for Sandbox {
    fn run_on(&self, agent: TestAgent, args: &[&str]) -> Invocation {
        self.supermux(["run"]).args(agent.run_args()).args(args)
    }

    fn start(&self, args: &[&str]) -> Invocation {
        self.run_on(AGENT, &["--id", "s1"]).args(args)
    }

    fn json(&self, args: &[&str]) -> Finished {
        self.supermux(["--json"]).args(args).run()
    }

    fn shell(&self, script: &str) -> Invocation {
        self.command("bash").args(["-c", script]).args([binary("supermux")]).args(AGENT.run_args())
    }

    fn hold(&self, then: &str) -> (Gate, String) {
        let gate = self.gate("held");
        let receipt = self.start(&[&format!("{gate} {then}"), "--detach", "--json"]).run().success().line("receipt");
        self.wait_for_agent_event("gate");
        (gate, text(&receipt["taskId"]))
    }

    fn on_screen(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.supermux(args).env("TERM", "xterm"))
    }

    fn session(&self) -> Value {
        self.json(&["status", "s1"]).success().line("session")
    }

    fn coordinator_pid(&self) -> u32 {
        pid(&self.json(&["coordinator", "status"]).success().line("coordinator")["pid"])
    }

    fn prompts(&self) -> Vec<String> {
        column(&self.agent_events("prompt"), "text")
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
fn pid(value: &Value) -> u32 {
    serde_json::from_value(value.clone()).unwrap_or_else(|_| panic!("{value} is not a pid"))
}

fn column(lines: &[Value], field: &str) -> Vec<String> {
    lines.iter().map(|line| text(&line[field])).collect()
}

/// Asserts the exit code and the error line, and gives the message.
#[track_caller]
fn refused(finished: Finished, exit: i32, code: &str) -> String {
    let error = finished.exits(exit).line("error");
    assert_eq!(error["code"], code, "{error}");
    text(&error["message"])
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
