//! fx, on frames made up after its source.

use super::*;

pub(super) fn frames() -> Vec<Value> {
    let content = json!([{"type": "content", "content": {"type": "text", "text": "no rule"}}]);
    [
        call("t", json!({"title": "Run make", "kind": "execute", "status": "pending"})),
        change("t", json!({"status": "completed", "content": content, "command_result": {"exit_code": 2}})),
        json!({"sessionUpdate": "session_info_update", "_meta": {"fx": {"modelResponseRecovery": {"attempt": 1}}}}),
        json!({"sessionUpdate": "session_info_update", "_meta": {"fx": {"modelResponseRecovery": null}}}),
    ]
    .map(|update| json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}))
    .into()
}

#[test]
fn it_is_launched_to_ask_and_its_provider_is_not_its_model() {
    let options = [select("provider", "model", &["gateway"]), select("model", "model", &["a/b"])];
    let rig = just_opened(Fx::default(), json!({"configOptions": options}));
    assert_eq!(variable(&rig, "FX_PERMISSION_MODE"), EnvValue::Text("ask".into()));
    assert_eq!(rig.fields("session-info", "model"), ["a/b"]);
}

#[test]
fn a_missing_credential_fails_the_handshake() {
    let mut rig = Rig::start(Fx::default());
    rig.error("initialize", -32600, "No credential is available. Run `fx login` or set AI_GATEWAY_API_KEY.");
    assert_eq!(rig.failure(), Some(ErrorCode::AuthRequired));
}

#[test]
fn exit_codes_and_retries_are_reported() {
    let mut rig = prompted(Fx::default());
    frames().iter().for_each(|frame| rig.frame(frame));
    assert_eq!(rig.fields("tool-call", "status"), ["pending", "failed"]);
    assert_eq!(rig.fields("tool-call", "exitCode")[1], 2);
    assert_eq!(rig.fields("command-output", "text"), ["no rule"]);
    assert_eq!(rig.fields("warning", "message").len(), 1);
}
