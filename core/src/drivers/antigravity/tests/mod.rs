//! The driver on made-up frames that follow public descriptions of the protocol.

mod any_order;
mod opening;
mod turns;

use serde_json::{Value, json};

use super::Antigravity;
use crate::{
    driver::{Input, Output, TurnEnd, rig::Rig},
    drivers::testing::*,
    error::ErrorCode,
    event::Body,
};

fn ready() -> Rig {
    let mut rig = Rig::start(Antigravity::default());
    rig.frame(&init("c-1"));
    assert_eq!(rig.take(), [Output::Ready]);
    rig
}

/// A driver whose prompt Antigravity has acknowledged.
fn working() -> Rig {
    let mut rig = ready();
    rig.prompt("p", "Hello");
    rig.frame(&acknowledgement(0));
    rig.take();
    rig
}

fn init(id: &str) -> Value {
    json!({ "event": "init", "conversation_id": id, "init": { "tools": [], "permission_mode": "request-review" } })
}

fn update(index: u64, state: &str, kind: &str, fields: Value) -> Value {
    let head = json!({ "conversation_id": "c-1", "step_index": index, "state": state, "step_type": kind });
    json!({ "event": "step_update", "step_update": with(head, fields) })
}

fn acknowledgement(index: u64) -> Value {
    update(index, "DONE", "user_input", json!({}))
}

fn says(index: u64, text: &str) -> Value {
    update(index, "ACTIVE", "agent_response", json!({ "text_delta": text }))
}

fn tool(index: u64, state: &str, name: &str, info: Value) -> Value {
    update(index, state, "tool", json!({ "tool_name": name, "tool_info": with(json!({ "name": name }), info) }))
}

fn result(fields: Value) -> Value {
    let success = json!({ "conversation_id": "c-1", "status": "SUCCESS", "response": "", "num_turns": 1 });
    json!({ "event": "result", "result": with(success, fields) })
}

fn failure(error: &str) -> Value {
    result(json!({ "status": "ERROR", "error": error }))
}

/// One turn with every kind of step.
fn busy_turn() -> Vec<Value> {
    let usage = |input: u64, output: u64| {
        json!({
            "input_tokens": input, "output_tokens": output, "thinking_tokens": 2, "cache_read_tokens": 0,
        })
    };
    let command = json!({ "CommandLine": "ls" });
    let mcp = json!({ "ServerName": "orders", "ToolName": "lookup", "Arguments": { "id": 7 } });
    let error = json!({ "type": "TOOL_ERROR", "message": "No such file" });
    vec![
        acknowledgement(0),
        update(1, "DONE", "checkpoint", json!({})),
        update(2, "DONE", "agent_response", json!({ "usage": usage(100, 20) })),
        tool(3, "ACTIVE", "run_command", json!({ "parameters": command })),
        tool(3, "ACTIVE", "run_command", json!({ "parameters": command })),
        tool(3, "DONE", "run_command", json!({ "parameters": command, "output": "a.rs\r\nb.rs\r\n" })),
        tool(4, "ERROR", "view_file", json!({ "parameters": { "AbsolutePath": "/c.rs" }, "error": error })),
        tool(5, "DONE", "sed_file", json!({ "parameters": { "TargetFile": "/c.rs" }, "error": error })),
        tool(6, "ACTIVE", "call_mcp_tool", json!({ "parameters": mcp })),
        tool(6, "DONE", "call_mcp_tool", json!({ "parameters": mcp, "output": "shipped" })),
        tool(7, "DONE", "search_web", json!({ "parameters": { "query": "rust" }, "output": "found" })),
        update(8, "DONE", "tool", json!({ "tool_name": "invoke_subagent", "subagent_info": { "subagents": [{}] } })),
        says(9, "Two"),
        update(9, "DONE", "agent_response", json!({ "text_delta": " files.", "usage": usage(130, 5) })),
        result(json!({ "response": "Two files.", "usage": usage(230, 25) })),
    ]
}
