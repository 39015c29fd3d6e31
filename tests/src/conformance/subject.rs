//! The agent under test, its sessions and their tasks, as the CLI shows them.

use std::{cell::Cell, fs};

use serde_json::Value;

use super::habits::Habits;
use crate::{Finished, Sandbox, TestAgent};

pub(super) const ALLOW: &str = "--allow";
pub(super) const DENY: &str = "--deny";
const NEEDS_YOU: i32 = 5;

pub(super) struct Subject {
    pub(super) agent: TestAgent,
    pub(super) habits: Habits,
    pub(super) sandbox: Sandbox,
    last_name: Cell<u32>,
}

impl Subject {
    pub(super) fn new(agent: TestAgent) -> Self {
        let mut sandbox = Sandbox::for_agent(agent);
        if agent == TestAgent::OpenCodeAsAcp {
            // The generic driver cannot make an agent ask, so its user does.
            sandbox.set_env("OPENCODE_PERMISSION", r#"{"bash":"ask","edit":"ask"}"#);
        }
        Self { agent, habits: Habits::of(agent), sandbox, last_name: Cell::new(0) }
    }

    #[track_caller]
    pub(super) fn cli(&self, args: &[&str]) -> Finished {
        self.sandbox.supermux(["--json"]).args(args).run()
    }

    /// `run` or `adopt`, for this agent.
    #[track_caller]
    pub(super) fn create(&self, command: &str, id: &str, args: &[&str]) -> Finished {
        self.sandbox.supermux(["--json", command, "--id", id]).args(self.agent.run_args()).args(args).run()
    }

    /// A new session that has had one turn.
    #[track_caller]
    pub(super) fn open(&self, id: &'static str, options: &[&str]) -> Session<'_> {
        // By default Cursor only reads, and so asks for nothing.
        let is_held = self.agent == TestAgent::FakeCursor && !options.contains(&"--approve");
        let mode: &[&str] = if is_held { &["--permissions", "agent"] } else { &[] };
        let result = self.create("run", id, &[mode, options, &["hello"]].concat()).success().line("result");
        assert_eq!(result["text"], "ok");
        self.session(id)
    }

    pub(super) fn session(&self, id: &'static str) -> Session<'_> {
        Session { subject: self, id }
    }

    /// A name that no other file or gate of this test has.
    pub(super) fn fresh_name(&self) -> String {
        self.last_name.set(self.last_name.get() + 1);
        format!("file{}", self.last_name.get())
    }

    /// A script that every agent must ask for, and the file to which each run of it adds a line.
    pub(super) fn command(&self) -> (String, String) {
        let file = self.fresh_name();
        (format!("[[escalate echo ran >> {}]]", self.sandbox.work().join(&file).display()), file)
    }

    pub(super) fn runs(&self, file: &str) -> usize {
        self.sandbox.read(file).unwrap_or_default().lines().count()
    }

    /// A command that never ends. It only reads, and its argument marks it as the sandbox's.
    pub(super) fn lingering_command(&self) -> String {
        format!("tail -f {}", self.sandbox.write("lingering", "").display())
    }

    pub(super) fn is_running(&self, command: &str) -> bool {
        self.sandbox.processes().iter().any(|process| process.command == command)
    }

    pub(super) fn host_pid(&self) -> u32 {
        pid(&self.cli(&["coordinator", "status"]).success().line("coordinator")["pid"])
    }

    pub(super) fn kill_host(&self) {
        crate::team::kill_coordinator(&self.sandbox);
    }

    /// What has reached the far end: each request to a real CLI's model, or each line of a fake's log.
    pub(super) fn heard(&self) -> Vec<String> {
        if self.agent.is_real() {
            let requests = self.sandbox.model().requests().into_iter();
            return requests.map(|request| format!("{} {}", request.path, request.body)).collect();
        }
        fs::read_to_string(self.sandbox.agent_log_path()).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Ends a test: no coordinator, keeper, agent or grandchild may be left.
    #[track_caller]
    pub(super) fn shut_down(&self) {
        self.cli(&["close", "--shutdown"]).success();
        self.sandbox.wait_for_no_processes();
    }
}

impl Drop for Subject {
    /// A failure is rarely understood without the events that led to it.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let output = |args: &[&str]| {
            let output = self.sandbox.supermux(["--json", "--no-start"]).args(args).into_command().output();
            output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
        };
        for session in output(&["ls"]).lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let events = output(&["events", session["sessionId"].as_str().unwrap_or_default()]);
            let events = Vec::from_iter(events.lines());
            eprintln!("--- {session}\n{}", events[events.len().saturating_sub(30)..].join("\n"));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Session<'a> {
    pub(super) subject: &'a Subject,
    pub(super) id: &'static str,
}

impl<'a> Session<'a> {
    /// Runs `supermux COMMAND SESSION ARGS`.
    #[track_caller]
    pub(super) fn cli(self, command: &str, args: &[&str]) -> Finished {
        self.subject.cli(&[&[command, self.id], args].concat())
    }

    #[track_caller]
    pub(super) fn status(self) -> Value {
        self.cli("status", &[]).success().line("session")
    }

    #[track_caller]
    pub(super) fn agent_pid(self) -> u32 {
        pid(&self.status()["agentPid"])
    }

    #[track_caller]
    pub(super) fn can(self, capability: &str) -> bool {
        self.status()["capabilities"][capability].as_bool().expect("there is such a capability")
    }

    #[track_caller]
    pub(super) fn send(self, prompt: &str) -> Task<'a> {
        let receipt = self.cli("send", &["--detach", prompt]).success().line("receipt");
        Task { session: self, id: text(&receipt["taskId"]).to_owned() }
    }

    /// The text of a task that completes with no request.
    #[track_caller]
    pub(super) fn ask(self, prompt: &str) -> String {
        text(&self.cli("send", &[prompt]).success().line("result")["text"]).trim().to_owned()
    }

    #[track_caller]
    pub(super) fn requests(self) -> Vec<Value> {
        self.cli("requests", &[]).success().lines()
    }

    #[track_caller]
    pub(super) fn respond(self, request: &Value, answer: &[&str]) {
        self.subject.cli(&[&["respond", text(&request["id"])], answer].concat()).success();
    }

    #[track_caller]
    pub(super) fn events(self) -> Vec<Value> {
        self.cli("events", &[]).success().lines()
    }

    #[track_caller]
    pub(super) fn wait_for_event(self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.subject.sandbox.supermux(["--json", "events", self.id, "--follow"]).spawn().wait_for_line(wanted)
    }

    #[track_caller]
    pub(super) fn shut_down(self) {
        self.cli("close", &["--shutdown"]).success();
    }
}

pub(super) struct Task<'a> {
    pub(super) session: Session<'a>,
    pub(super) id: String,
}

impl Task<'_> {
    #[track_caller]
    pub(super) fn wait(&self) -> Finished {
        self.session.subject.cli(&["wait", &self.id])
    }

    /// Waits until it completes with no further request.
    #[track_caller]
    pub(super) fn text(&self) -> String {
        text(&self.wait().success().line("result")["text"]).trim().to_owned()
    }

    #[track_caller]
    pub(super) fn request(&self) -> Value {
        self.wait().exits(NEEDS_YOU).line("request")
    }

    /// Gives every request that answer until it completes. Returns its result and those requests.
    #[track_caller]
    pub(super) fn settle(&self, answer: &str) -> (Value, Vec<Value>) {
        let mut requests = Vec::new();
        loop {
            let finished = self.wait();
            // An agent that cannot ask denies by itself, which leaves its turn incomplete.
            if finished.code == Some(1) && !self.session.can("permissionRequests") {
                assert_eq!(finished.line("result")["stopReason"], "denied");
                return (finished.line("result"), requests);
            }
            if finished.code != Some(NEEDS_YOU) {
                return (finished.success().line("result"), requests);
            }
            let request = finished.line("request");
            self.session.respond(&request, &[answer]);
            requests.push(request);
        }
    }

    #[track_caller]
    pub(super) fn wait_until_it_streams(&self) {
        self.session.wait_for_event(|event| event["taskId"] == *self.id && event["kind"] == "assistant-delta");
    }

    #[track_caller]
    pub(super) fn cancel(&self) {
        let result = self.session.subject.cli(&["cancel", &self.id]).success().line("result");
        assert_eq!((text(&result["state"]), &result["stopUnconfirmed"]), ("cancelled", &Value::Null), "{result}");
    }

    /// Its events of one kind.
    #[track_caller]
    pub(super) fn events(&self, kind: &str) -> Vec<Value> {
        self.session.events().into_iter().filter(|event| event["taskId"] == *self.id && event["kind"] == kind).collect()
    }

    /// Its deltas, joined.
    #[track_caller]
    pub(super) fn streamed(&self) -> String {
        self.events("assistant-delta").iter().map(|delta| text(&delta["text"])).collect::<String>().trim().to_owned()
    }
}

/// What `[[drip COUNT …]]` says.
pub(super) fn words(count: usize) -> String {
    Vec::from_iter((0..count).map(|index| format!("w{index}"))).join(" ")
}

#[track_caller]
pub(super) fn text(value: &Value) -> &str {
    value.as_str().expect("the field is a string")
}

#[track_caller]
fn pid(value: &Value) -> u32 {
    serde_json::from_value(value.clone()).expect("the field is a pid")
}

#[track_caller]
pub(super) fn assert_unsupported(finished: Finished) {
    assert_eq!(finished.exits(1).line("error")["code"], "unsupported_operation");
}
