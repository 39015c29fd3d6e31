//! The least host that can hold a conversation with each fake, without supermux.

use serde_json::{Value, json};
use supermux_tests::{Running, Sandbox, Signal, TestAgent, TestAgent::*, wait_for};

pub(crate) struct Host {
    agent: TestAgent,
    pub(crate) process: Running,
    pub(crate) session: Value,
    /// Every frame read so far.
    pub(crate) frames: Vec<Value>,
    lines_read: usize,
    codex_turn: Value,
}

/// The text that a turn streamed, and the frame that ended it.
pub(crate) struct Turn {
    pub(crate) text: String,
    pub(crate) result: Value,
}

impl Host {
    pub(crate) fn start(sandbox: &Sandbox, agent: TestAgent, resume: Option<&Value>) -> Self {
        Self::start_with(sandbox, agent, resume, &[], &json!([]))
    }

    /// `servers` is ACP's `mcpServers`.
    pub(crate) fn start_with(
        sandbox: &Sandbox,
        agent: TestAgent,
        resume: Option<&Value>,
        more_arguments: &[String],
        servers: &Value,
    ) -> Self {
        let (arguments, resume_flag) = match agent {
            FakeClaude => ("--print --permission-prompt-tool stdio", "--resume"),
            FakeAntigravity => (
                "--input-format stream-json --output-format stream-json --dangerously-skip-permissions",
                "--conversation",
            ),
            FakeCodex => ("app-server", ""),
            _ => ("acp", ""),
        };
        let mut command = sandbox.agent(agent).args(arguments.split(' ')).args(more_arguments);
        if let Some(id) = resume.and_then(Value::as_str).filter(|_| !resume_flag.is_empty()) {
            command = command.args([resume_flag, id]);
        }
        let mut host = Self {
            agent,
            process: command.env("FX_PERMISSION_MODE", "ask").spawn(),
            session: resume.cloned().unwrap_or_default(),
            frames: Vec::new(),
            lines_read: 0,
            codex_turn: Value::Null,
        };
        if resume_flag.is_empty() {
            host.open_session(resume.is_some(), servers);
        }
        host
    }

    fn open_session(&mut self, resume: bool, servers: &Value) {
        self.request("initialize", json!({"clientCapabilities": {"_meta": {"subagents": true}}}));
        let method = match (self.agent, resume) {
            (FakeCodex, false) => "thread/start",
            (FakeCodex, true) => "thread/resume",
            (_, false) => "session/new",
            (_, true) => "session/load",
        };
        let id = &self.session;
        self.request(
            method,
            json!({"sessionId": id, "threadId": id, "approvalPolicy": "untrusted", "mcpServers": servers}),
        );
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.process.write_line(json!({"id": method, "method": method, "params": params}));
        self.read_until(|frame| frame["id"] == method)
    }

    pub(crate) fn ask(&mut self, prompt: &str) -> Turn {
        self.prompt(prompt);
        self.finish()
    }

    pub(crate) fn prompt(&mut self, text: &str) {
        let (content, id) = (json!([{"type": "text", "text": text}]), &self.session);
        let (method, params) = match self.agent {
            FakeClaude => return self.process.write_line(json!({"type": "user", "message": {"content": content}})),
            FakeAntigravity => {
                return self.process.write_line(json!({"event": "user", "message": {"content": content}}));
            }
            FakeCodex => ("turn/start", json!({"threadId": id, "input": content})),
            _ => ("session/prompt", json!({"sessionId": id, "prompt": content})),
        };
        self.process.write_line(json!({"id": method, "method": method, "params": params}));
        if self.agent == FakeCodex {
            let started = self.read_until(|frame| frame["method"] == "turn/started");
            self.codex_turn = started["params"]["turn"]["id"].clone();
        }
    }

    pub(crate) fn interrupt(&mut self) {
        let turn = json!({"threadId": self.session, "turnId": self.codex_turn});
        self.process.write_line(match self.agent {
            FakeAntigravity => return self.process.signal(Signal::INT),
            FakeClaude => json!({"type": "control_request", "request_id": "i", "request": {"subtype": "interrupt"}}),
            FakeCodex => json!({"id": "i", "method": "turn/interrupt", "params": turn}),
            _ => json!({"method": "session/cancel", "params": {"sessionId": self.session}}),
        });
    }

    pub(crate) fn allow_next(&mut self) {
        let request = self.read_until(|frame| answer(frame).is_some());
        self.process.write_line(answer(&request).unwrap());
    }

    /// Reads to the end of the turn, allowing every permission and refusing every other request.
    pub(crate) fn finish(&mut self) -> Turn {
        let mut text = String::new();
        loop {
            let frame = self.read_until(|_| true);
            let deltas = ["/event/delta/text", "/step_update/text_delta", "/params/update/content/text"];
            text.extend(deltas.iter().filter_map(|path| frame.pointer(path)?.as_str()));
            let ends = [&frame["type"], &frame["event"], &frame["method"], &frame["id"]];
            if frame["method"] == "item/agentMessage/delta" {
                text.extend(frame["params"]["delta"].as_str());
            } else if ends
                .iter()
                .any(|mark| matches!(mark.as_str(), Some("result" | "turn/completed" | "session/prompt")))
            {
                return Turn { text, result: frame };
            } else if let Some(answer) = answer(&frame) {
                self.process.write_line(answer);
            }
        }
    }

    /// Skips what is not JSON, and notes the session's id wherever the protocol tells it.
    fn read_until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("a frame from {:?}", self.agent), || {
            let stdout = self.process.stdout();
            let lines = stdout.split_inclusive('\n').skip(self.lines_read);
            for line in lines.take_while(|line| line.ends_with('\n')) {
                self.lines_read += 1;
                let frame: Value = serde_json::from_str(line).unwrap_or_default();
                let ids = ["/session_id", "/conversation_id", "/result/sessionId", "/result/thread/id"];
                if let Some(id) = ids.iter().find_map(|path| frame.pointer(path)) {
                    self.session = id.clone();
                }
                self.frames.push(frame.clone());
                if wanted(&frame) {
                    return Some(frame);
                }
            }
            None
        })
    }
}

fn answer(frame: &Value) -> Option<Value> {
    if frame["type"] == "control_request" {
        let known = frame["request"]["subtype"] == "can_use_tool";
        let response = json!({
            "subtype": if known { "success" } else { "error" }, "request_id": frame["request_id"],
            "response": {"behavior": "allow"},
        });
        return Some(json!({"type": "control_response", "response": response}));
    }
    let (id, method) = (frame.get("id")?, frame["method"].as_str()?);
    let mut options = frame["params"]["options"].as_array().into_iter().flatten();
    Some(match options.find(|option| option["kind"] == "allow_once") {
        Some(once) => json!({"id": id, "result": {"outcome": {"outcome": "selected", "optionId": once["optionId"]}}}),
        None if method.ends_with("Approval") => json!({"id": id, "result": {"decision": "accept"}}),
        None if method.starts_with("mcpServer/") => json!({"id": id, "result": {"action": "accept"}}),
        None => json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}),
    })
}
