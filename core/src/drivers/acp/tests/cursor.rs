//! Cursor, on frames made up after its documentation and others' recordings.

use super::*;

/// With edits allowed, so that it stays in the mode in which it starts.
pub(super) fn just_opened(settings: Value) -> Rig {
    let rig = Rig::start_with(Cursor::default(), |setup, _| setup.approve = crate::Approve::All);
    shake_hands(rig.unwrap(), settings)
}

pub(super) fn prompted() -> Rig {
    let mut rig = just_opened(json!({}));
    rig.take();
    rig.prompt("u", "go");
    rig
}

fn said(session: &str, text: &str) -> Value {
    update_in(session, json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))
}

fn update_in(session: &str, update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
}

fn task() -> Value {
    let input =
        json!({"_toolName": "task", "prompt": "Audit", "description": "Job", "subagentType": {"unspecified": {}}});
    call("task\n0", json!({"title": "Task: Job", "kind": "other", "status": "pending", "rawInput": input}))
}

fn subagent_run(session: &str) -> [Value; 6] {
    let meta = json!({"cursor": {"toolCallId": "task\n0", "agentId": "k", "model": "default"}});
    let about = |kind: &str| {
        let update = json!({
            "sessionUpdate": kind, "subagentSessionId": session, "name": "generalPurpose", "task": "Audit",
            "state": "completed", "_meta": meta,
        });
        update_in("s", update)
    };
    [
        about("subagent_spawned"),
        update_in("s", task()),
        said(session, "All good"),
        about("subagent_state_update"),
        update_in("s", change("task\n0", json!({"status": "completed"}))),
        json!({"id": 3, "method": "cursor/task", "params": {"toolCallId": "task\n0", "agentId": "other"}}),
    ]
}

fn question() -> Value {
    let options = json!([{"id": "pg", "label": "Postgres"}, {"id": "lite", "label": "SQLite"}]);
    let params = json!({"toolCallId": "q", "questions": [{"id": "db", "prompt": "Which?", "options": options}]});
    json!({"id": 0, "method": "cursor/ask_question", "params": params})
}

pub(super) fn frames() -> Vec<Value> {
    let diff = json!({"type": "diff", "path": "/a", "oldText": "-- /dev/null", "newText": "++ b//a\nhi\n"});
    let mcp = json!({"providerIdentifier": "orders", "toolName": "echo", "args": {}});
    let ran = json!({"exitCode": 1, "stdout": "out\n", "stderr": "err\n"});
    let tools = [
        call("sh", json!({"title": "Terminal", "kind": "execute", "status": "pending", "rawInput": {}})),
        change("sh", json!({"title": "`make`", "rawInput": {"command": "make"}})),
        change("sh", json!({"status": "completed", "rawOutput": ran})),
        call("edit", json!({"title": "Edit File", "kind": "edit", "rawInput": {"path": "/a"}})),
        change("edit", json!({"status": "completed", "content": [diff]})),
        call("mcp", json!({"title": "orders: echo", "kind": "other", "rawInput": mcp})),
        change("mcp", json!({"status": "completed", "rawOutput": {"error": "no"}})),
    ];
    let todos =
        |merge, todos| json!({"id": 1, "method": "cursor/update_todos", "params": {"merge": merge, "todos": todos}});
    let requests = [
        todos(false, json!([{"id": "1", "content": "a", "status": "pending"}, {"id": "2", "content": "b"}])),
        todos(true, json!([{"id": "1", "status": "completed"}])),
        question(),
        json!({"id": 2, "method": "cursor/create_plan", "params": {"toolCallId": "p", "plan": "# Plan"}}),
    ];
    tools.map(|update| update_in("s", update)).into_iter().chain(requests).chain(subagent_run("k")).collect()
}

#[test]
fn a_turn_with_everything() {
    let mut rig = prompted();
    frames().iter().for_each(|frame| rig.frame(frame));
    rig.answer(0, Some(&Answer::Answers { answers: [("db".into(), vec!["SQLite".into()])].into() }));
    rig.answer(0, Some(&Answer::action("deny")));
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("cursor", rig.render());
    });
}

#[test]
fn a_denied_call_has_failed_and_nothing_lasting_is_offered() {
    let mut rig = prompted();
    rig.update(call("c", json!({"kind": "execute", "status": "in_progress"})));
    rig.permission(json!(0), json!({"toolCallId": "c", "title": "`make`"}));
    assert_eq!((rig.pending[0].message.as_str(), rig.pending[0].actions.len()), ("execute: make", 2));
    rig.answer(0, Some(&Answer::action("reject_once")));
    rig.update(change("c", json!({"status": "completed"})));
    assert_eq!(rig.fields("tool-call", "status"), ["in_progress", "failed"]);
}

#[test]
fn the_reason_for_denying_a_plan_is_left_to_the_core() {
    let mut rig = prompted();
    rig.frame(&json!({"id": 2, "method": "cursor/create_plan", "params": {"toolCallId": "p", "plan": "# Plan"}}));
    let denial = json!({"type": "action", "actionId": "deny", "message": "too risky"});
    rig.answer(0, Some(&serde_json::from_value(denial).unwrap()));
    let written = rig.render();
    assert!(written.contains(r#"{"outcome":"rejected"}"#) && !written.contains("too risky"), "{written}");
}

#[test]
fn a_spent_quota_is_no_answer() {
    let mut rig = prompted();
    rig.text("\n\nUpgrade your plan to continue");
    rig.result("session/prompt", end_turn());
    assert_eq!(rig.failure(), Some(ErrorCode::RateLimited));
}

#[test]
fn a_relayed_message_resumes_the_subagent() {
    let mut rig = prompted();
    subagent_run("k").iter().for_each(|frame| rig.frame(frame));
    rig.result("session/prompt", end_turn());
    rig.take();
    rig.prompt("u", Cursor::default().relay_prompt(&rig.subagents["k"], &"More".into()).unwrap());
    subagent_run("k.2").iter().for_each(|frame| rig.frame(frame));
    assert_eq!(rig.fields("subagent", "phase"), ["resumed", "progress", "completed"]);
    assert_eq!(rig.fields("subagent", "delivery")[0], json!({"status": "delivered"}));
    assert_eq!(rig.subagents["k"].facts.native_id.as_deref(), Some("k.2"));
}

#[test]
fn without_the_opt_in_a_subagent_is_its_call() {
    let mut rig = Rig::start(Cursor::default());
    assert_eq!(rig.sent("initialize")["params"]["clientCapabilities"]["_meta"], json!({"subagents": true}));
    rig.result("initialize", json!({"protocolVersion": 1}));
    rig.result("session/new", json!({"sessionId": "s"}));
    rig.update(task());
    rig.update(change("task\n0", json!({"status": "completed"})));
    let child = &rig.subagents["task\n0"];
    assert_eq!((child.status, child.actions.can_message), (SubagentStatus::Completed, false));
}

#[test]
fn read_only_is_a_mode_and_a_model_is_taken_by_its_name() {
    let models = json!([{"value": "x[fast=true]", "name": "x"}, {"value": "default[]", "name": "Auto"}]);
    let model = json!({"id": "model", "currentValue": "x[fast=true]", "options": models});
    let mut rig = just_opened(json!({"configOptions": [model, select("mode", "mode", &["agent", "ask"])]}));
    rig.take();
    rig.operation(Operation::SetPermissions(Cursor::default().parse_permissions("read-only").unwrap()));
    rig.operation(Operation::Configure(crate::Configuration { model: Some("auto".into()), ..Default::default() }));
    let values: Vec<_> = rig.written().iter().map(|frame| frame["params"]["value"].clone()).collect();
    assert_eq!(values, ["ask", "default[]"]);
}

#[test]
fn by_default_it_does_not_start_without_its_reading_mode() {
    let mut rig = Rig::start(Cursor::default());
    rig.result("initialize", greeting());
    rig.result("session/new", json!({"sessionId": "s"}));
    assert!(!rig.is_ready() && rig.render().contains("cannot change its mode"));
}
