//! Codex's requests and our answers.

use super::*;
use crate::event::Answer;

/// Raises a request, answers it, and returns the result that Codex gets.
fn exchange(method: &str, params: Value, answer: Option<Answer>) -> Value {
    let mut rig = running();
    rig.frame(&json!({"id": "its own", "method": method, "params": params}));
    rig.answer(0, answer.as_ref());
    assert_eq!(sent(&rig)["id"], "its own");
    sent(&rig)["result"].take()
}

fn answers(answers: Value) -> Option<Answer> {
    Some(Answer::Answers { answers: serde_json::from_value(answers).unwrap() })
}

#[test]
fn an_unknown_request_is_refused_and_settles_none_of_ours() {
    let mut rig = ready();
    rig.prompt("", "go");
    let id = sent(&rig)["id"].take();
    rig.frame(&json!({"id": id, "method": "item/agentMessage/delta", "params": {"delta": "x"}}));
    assert_eq!(json!([sent(&rig)["id"], sent(&rig)["error"]["code"]]), json!([id, -32601]));
    rig.frame(&json!({"id": id.to_string(), "error": {"message": "not ours"}}));
    rig.frame(&json!({"id": id, "level": "info"}));
    assert_eq!((ends(&rig), bodies(&rig)), (vec![], vec![]));
    rig.frame(&json!({"id": id, "error": {"message": "ours"}}));
    assert_eq!(failure(&rig), Some(ErrorCode::AgentError));
}

#[test]
fn an_odd_request_is_still_asked_and_its_expiry_does_not_end_the_turn() {
    for method in ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"] {
        let params = json!({"threadId": 7, "itemId": [], "command": {}, "commandActions": "x"});
        assert_eq!(exchange(method, params, None), json!({"decision": "decline"}));
    }
}

#[test]
fn only_the_chosen_grants_are_given() {
    let params = json!({"permissions": {"network": {"enabled": true}, "fileSystem": {"write": ["/a"]}}});
    let answer =
        Answer::Action { action_id: "acceptForSession".into(), grants: Some(vec!["network".into()]), message: None };
    let result = exchange("item/permissions/requestApproval", params, Some(answer));
    assert_eq!(result, json!({"permissions": {"network": {"enabled": true}}, "scope": "session"}));
}

#[test]
fn an_mcp_tool_is_allowed_for_the_session_at_most() {
    let params = json!({"_meta": {"codex_approval_kind": "mcp_tool_call", "persist": ["session", "always"]}});
    let result = exchange("mcpServer/elicitation/request", params, Some(Answer::action("acceptForSession")));
    assert_eq!(result, json!({"action": "accept", "content": {}, "_meta": {"persist": "session"}}));
}

#[test]
fn a_form_is_filled_in_its_own_types() {
    let properties = json!({
        "name": {"type": "string"},
        "count": {"type": "integer"},
        "sure": {"type": "boolean"},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        "skipped": {"type": "string"},
    });
    let params = json!({"message": "Order", "requestedSchema": {"properties": properties}});
    let given = answers(json!({"name": ["12"], "count": [" 3"], "sure": ["true"], "tags": ["a", "b"]}));
    let content = json!({"name": "12", "count": 3, "sure": true, "tags": ["a", "b"]});
    assert_eq!(
        exchange("mcpServer/elicitation/request", params, given),
        json!({"action": "accept", "content": content})
    );
}

#[test]
fn a_question_is_answered_unless_it_asks_for_a_secret() {
    let params = |secret: bool| json!({"questions": [{"id": "c", "question": "Which?", "isSecret": secret}]});
    let result = exchange("item/tool/requestUserInput", params(false), answers(json!({"c": ["Red"]})));
    assert_eq!(result, json!({"answers": {"c": {"answers": ["Red"]}}}));

    let mut rig = running();
    rig.frame(&json!({"id": 0, "method": "item/tool/requestUserInput", "params": params(true)}));
    assert!(rig.pending.is_empty() && sent(&rig)["error"].is_object());
}

#[test]
fn a_declined_inline_question_is_steered_and_a_cancelled_one_is_not() {
    let mut rig = running();
    for id in ["a", "b"] {
        item(&mut rig, "completed", json!({"type": "agentMessage", "id": id, "questions": [{"title": "Which?"}]}));
    }
    rig.answer(0, None);
    assert!(rig.written().is_empty());
    rig.answer(0, Some(&Answer::Decline));
    assert_eq!(sent(&rig)["params"]["input"][0]["text"], "> Which?\nI decline to answer this.");
}

#[test]
fn a_request_with_a_field_too_deep_to_parse_is_still_asked() {
    let mut rig = running();
    let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    let params = json!({"threadId": "T", "command": "ls", "extra": deep});
    rig.frame(&json!({"id": 7, "method": "item/commandExecution/requestApproval", "params": params}));
    rig.answer(0, None);
    assert_eq!(sent(&rig), json!({"id": 7, "result": {"decision": "decline"}}));
}
