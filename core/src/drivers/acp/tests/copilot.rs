//! What Copilot's transcripts do not show.

use super::*;

fn spent(tokens: u64) -> Value {
    json!({"stopReason": "end_turn", "usage": {"outputTokens": tokens}})
}

#[test]
fn its_model_is_a_flag_and_no_variable_stops_it_asking() {
    let mut rig = Rig::start_with(Copilot::default(), |setup, _| setup.configuration.model = Some("m".into())).unwrap();
    assert_eq!(rig.args, ["--acp", "--model=m"]);
    assert_eq!(variable(&rig, "COPILOT_ALLOW_ALL"), EnvValue::Unset);
    rig.operation(Operation::Configure(crate::Configuration::default()));
    assert_eq!(rig.replies(), [Ok(Reply::Relaunch)]);
}

#[test]
fn the_model_may_say_error() {
    let mut rig = prompted(Copilot::default());
    rig.text("Error: 401 means unauthorized");
    rig.result("session/prompt", spent(5));
    rig.prompt("u", "again");
    rig.update(call("c", json!({"kind": "read"})));
    rig.text("Error: the");
    rig.text(" file is missing");
    rig.result("session/prompt", spent(12));
    assert_eq!(rig.ends(), [completed(), completed()]);
    assert_eq!(rig.fields("assistant-delta", "text").len(), 3);
    assert_eq!(rig.fields("usage", "outputTokens"), [5, 7]);
}

#[test]
fn a_failure_after_some_work_fails_the_turn() {
    let mut rig = prompted(Copilot::default());
    rig.update(call("c", json!({"kind": "read"})));
    rig.text("Error: Failed to get response from the AI model. Last error: 429");
    rig.result("session/prompt", spent(5));
    assert_eq!(rig.failure(), Some(ErrorCode::RateLimited));
}

#[test]
fn a_cancel_that_may_have_missed_gets_time_to_die() {
    let mut rig = prompted(Copilot::default());
    rig.interrupt();
    rig.result("session/prompt", end_turn());
    let cancelled_at = rig.now_ms;
    assert_eq!(rig.ends(), []);
    while rig.tick() {}
    assert_eq!((rig.ends(), rig.now_ms - cancelled_at), (vec![TurnEnd::Interrupted], 1000));
    assert_eq!(rig.count("session/cancel"), 1);
}

#[test]
fn a_subagents_work_is_its_own() {
    let mut rig = prompted(Copilot::default());
    let input = json!({"description": "Job", "name": "kid", "agent_type": "general-purpose", "prompt": "Do it"});
    rig.update(call("task", json!({"title": "Job", "kind": "other", "rawInput": input})));
    rig.update(call("c", json!({"kind": "execute", "_meta": {"github.com/copilot": {"agentId": "a"}}})));
    rig.permission(json!(0), json!({"toolCallId": "c"}));
    assert_eq!(rig.pending[0].speaker.as_deref(), Some("task"));
    rig.text("child");
    rig.update(change("task", json!({"status": "completed", "rawOutput": {"content": "child"}})));
    rig.text("parent");
    let said = |speaker: Option<&str>, text: &str| {
        let (speaker, body) = (speaker.map(str::to_owned), Body::AssistantDelta { text: text.into() });
        rig.outputs.contains(&Output::Emit { speaker, body })
    };
    assert!(said(Some("task"), "child") && said(None, "parent"));
    assert_eq!(rig.fields("subagent", "result"), [Value::Null, json!("child")]);
    assert!(!rig.subagents["task"].actions.can_message);
}

#[test]
fn a_conversation_that_allowed_everything_asks_again_before_it_is_ready() {
    let mut rig = Rig::start(Copilot::default());
    rig.result("initialize", greeting());
    rig.result(
        "session/new",
        json!({"sessionId": "s", "configOptions": [select("allow_all", "permissions", &["on"])]}),
    );
    assert_eq!(rig.sent("session/set_config_option")["params"]["value"], "off");
    assert!(!rig.is_ready());
    rig.result("session/set_config_option", json!({}));
    assert!(rig.is_ready());
}
