//! What Gemini's transcripts do not show.

use super::*;

#[test]
fn a_lax_mode_in_the_users_settings_is_left_and_a_change_is_not_a_message() {
    let mut rig = Rig::start(Gemini::default());
    rig.result("initialize", greeting());
    let modes = json!({"currentModeId": "yolo", "availableModes": [{"id": "default"}, {"id": "yolo"}]});
    rig.result("session/new", json!({"sessionId": "s", "modes": modes}));
    assert_eq!(rig.sent("session/set_mode")["params"]["modeId"], "default");
    assert!(!rig.is_ready());
    rig.text("[MODE_UPDATE] default");
    rig.result("session/set_mode", json!({}));
    assert_eq!(rig.fields("mode-update", "mode"), ["yolo", "default"]);
    assert!(rig.is_ready() && rig.fields("assistant-delta", "text").is_empty());
}

#[test]
fn searches_and_calls_that_its_policy_refused_are_reported() {
    let mut rig = prompted(Gemini::default());
    rig.update(call("google_web_search__1", json!({"title": "Searching the web for: \"a \"b\"\"", "kind": "search"})));
    rig.update(change("invoke_agent__2", json!({"status": "failed", "kind": "think"})));
    assert_eq!(rig.fields("web-search", "query"), ["a \"b\""]);
    assert_eq!(rig.fields("tool-call", "name"), ["google_web_search", "invoke_agent"]);
}
