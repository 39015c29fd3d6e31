//! The driver on recorded and made-up frames.

mod any_order;
mod copilot;
mod cursor;
mod fx;
mod gemini;
mod grok;
mod opencode;
mod protocol;
mod transcripts;

use serde_json::{Value, json};

use super::*;
use crate::{
    driver::{Driver, EnvValue, HttpRequest, HttpResponse, Input, Operation, Output, Reply, TurnEnd, rig::Rig},
    error::{ErrorCode, Result},
    event::{Answer, Body, SubagentStatus},
    settings::{AcpPolicy, Permissions},
};

/// What the tests say to a [`Rig`] in the agent's name, and ask of it. The session is `s`.
trait Talk {
    /// The newest frame written with that method.
    fn sent(&self, method: &str) -> Value;
    fn count(&self, method: &str) -> usize;
    fn result(&mut self, method: &str, result: Value);
    fn error(&mut self, method: &str, code: i64, message: &str);
    fn update(&mut self, update: Value);
    fn text(&mut self, text: &str);
    fn permission(&mut self, id: Value, call: Value);
    fn bodies(&self) -> Vec<Value>;
    /// One field of every body of that kind.
    fn fields(&self, kind: &str, field: &str) -> Vec<Value>;
    /// The newest HTTP request whose path holds that.
    fn fetched(&self, path: &str) -> Option<HttpRequest>;
    fn serve(&mut self, path: &str, status: u16, body: impl ToString);
    fn ends(&self) -> Vec<TurnEnd>;
    fn replies(&self) -> Vec<Result<Reply, ErrorCode>>;
    fn failure(&self) -> Option<ErrorCode>;
    fn is_ready(&self) -> bool;
}

impl Talk for Rig {
    fn sent(&self, method: &str) -> Value {
        let sent = self.written().into_iter().rfind(|frame| frame["method"] == method);
        sent.unwrap_or_else(|| panic!("no {method} in:\n{}", self.render()))
    }

    fn count(&self, method: &str) -> usize {
        self.written().iter().filter(|frame| frame["method"] == method).count()
    }

    fn result(&mut self, method: &str, result: Value) {
        self.frame(&json!({"id": self.sent(method)["id"], "result": result}));
    }

    fn error(&mut self, method: &str, code: i64, message: &str) {
        self.frame(&json!({"id": self.sent(method)["id"], "error": {"code": code, "message": message}}));
    }

    fn update(&mut self, update: Value) {
        self.frame(&json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}));
    }

    fn text(&mut self, text: &str) {
        self.update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    }

    fn permission(&mut self, id: Value, call: Value) {
        let options = ["allow_always", "allow_once", "reject_once", "reject_always"]
            .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        self.frame(&json!({"id": id, "method": "session/request_permission", "params": params}));
    }

    fn bodies(&self) -> Vec<Value> {
        pick(self, |output| match output {
            Output::Emit { body, .. } => Some(json!(body)),
            _ => None,
        })
    }

    fn fields(&self, kind: &str, field: &str) -> Vec<Value> {
        self.bodies().iter().filter(|body| body["kind"] == kind).map(|body| body[field].clone()).collect()
    }

    fn fetched(&self, path: &str) -> Option<HttpRequest> {
        self.outputs.iter().rev().find_map(|output| match output {
            Output::Http(request) if request.path.contains(path) => Some(request.clone()),
            _ => None,
        })
    }

    fn serve(&mut self, path: &str, status: u16, body: impl ToString) {
        let request = self.fetched(path).unwrap_or_else(|| panic!("no {path} in:\n{}", self.render()));
        let response = HttpResponse { status, body: body.to_string(), ..HttpResponse::default() };
        self.input(Input::Http { tag: &request.tag, response: Ok(&response) });
    }

    fn ends(&self) -> Vec<TurnEnd> {
        pick(self, |output| match output {
            Output::EndTurn(end) => Some(end.clone()),
            _ => None,
        })
    }

    fn replies(&self) -> Vec<Result<Reply, ErrorCode>> {
        pick(self, |output| match output {
            Output::Reply(_, reply) => Some(reply.clone().map_err(|error| error.code)),
            _ => None,
        })
    }

    fn failure(&self) -> Option<ErrorCode> {
        self.outputs.iter().find_map(|output| match output {
            Output::Fail(error) | Output::EndTurn(TurnEnd::Failed(error)) => Some(error.code),
            _ => None,
        })
    }

    fn is_ready(&self) -> bool {
        self.outputs.contains(&Output::Ready)
    }
}

fn pick<T>(rig: &Rig, pick: impl Fn(&Output) -> Option<T>) -> Vec<T> {
    rig.outputs.iter().filter_map(pick).collect()
}

fn greeting() -> Value {
    json!({
        "protocolVersion": 1,
        "agentCapabilities": {"loadSession": true, "sessionCapabilities": {"subagents": {}}},
        "authMethods": [{"id": "key", "name": "Key"}],
    })
}

/// A rig past its handshake, in which `session/new` gave these settings.
fn opened(driver: impl Driver, settings: Value) -> Rig {
    let mut rig = just_opened(driver, settings);
    rig.take();
    rig
}

/// The same, with the handshake's outputs.
fn just_opened(driver: impl Driver, settings: Value) -> Rig {
    shake_hands(Rig::start(driver), settings)
}

fn shake_hands(mut rig: Rig, mut settings: Value) -> Rig {
    rig.result("initialize", greeting());
    settings["sessionId"] = json!("s");
    rig.result("session/new", settings);
    if !rig.is_ready() {
        // OpenCode's handshake waits for this.
        rig.update(json!({"sessionUpdate": "available_commands_update", "availableCommands": []}));
    }
    assert!(rig.is_ready(), "{}", rig.render());
    rig
}

/// A rig in the middle of a turn.
fn prompted(driver: impl Driver) -> Rig {
    let mut rig = opened(driver, json!({}));
    rig.prompt("u", "go");
    rig
}

fn select(id: &str, category: &str, values: &[&str]) -> Value {
    let options: Vec<_> = values.iter().map(|value| json!({"value": value, "name": value})).collect();
    json!({"id": id, "category": category, "type": "select", "currentValue": values[0], "options": options})
}

fn permissions(policy: AcpPolicy, mode: Option<&str>) -> Permissions {
    Permissions::Acp { policy, native_mode: mode.map(str::to_owned), ask_kinds: None }
}

fn end_turn() -> Value {
    json!({"stopReason": "end_turn"})
}

fn completed() -> TurnEnd {
    TurnEnd::Completed(Some("end_turn".to_owned()))
}

/// A rig that is to copy the conversation `source`, just after `initialize`.
fn forking(driver: impl Driver, at: &str) -> Rig {
    let source = crate::driver::ForkPoint { cwd: None, id: "source".to_owned(), at: Some(at.to_owned()) };
    let mut rig = Rig::start_with(driver, |_, conversation| conversation.fork_of = Some(source)).unwrap();
    rig.result("initialize", greeting());
    rig
}

fn variable(rig: &Rig, name: &str) -> EnvValue {
    rig.variables.iter().find(|(key, _)| key == name).unwrap_or_else(|| panic!("no {name}")).1.clone()
}

fn stop(subagent_id: &str) -> Operation {
    Operation::StopSubagent { subagent_id: subagent_id.to_owned() }
}

fn call(id: &str, fields: Value) -> Value {
    tool_update("tool_call", id, fields)
}

fn change(id: &str, fields: Value) -> Value {
    tool_update("tool_call_update", id, fields)
}

fn tool_update(kind: &str, id: &str, mut fields: Value) -> Value {
    (fields["sessionUpdate"], fields["toolCallId"]) = (kind.into(), id.into());
    fields
}
