//! Permissions and questions, with no terminal.

use serde_json::json;
use supermux_tests::{Sandbox, TestAgent};

use super::{Cli, assert_has, refused, text};

const WRITE: &str = "[[shell touch made]]";

#[test]
fn a_request_exits_5_and_stays_pending() {
    let sandbox = Sandbox::new();
    let request = sandbox.start(&[WRITE, "--json"]).run().exits(5).line("request");
    let id = text(&request["id"]);
    assert_eq!([&request["sessionId"], &request["kind"]], ["s1", "permission"]);
    assert_eq!(sandbox.json(&["requests"]).success().lines(), std::slice::from_ref(&request));
    assert_eq!(sandbox.json(&["wait", "s1"]).exits(5).lines(), [request]);
    let wait = sandbox.supermux(["wait", "s1"]).stdin("y\n").run().exits(5);
    assert_eq!(wait.stdout, "");
    assert_has(&wait.stderr, &format!("supermux respond {id} --allow"));
    assert_has(&sandbox.supermux(["requests", "s1"]).run().success().stdout, "touch made");
    assert_eq!(sandbox.read("made"), None);

    refused(sandbox.json(&["respond", &id, "--action", "nonsense"]), 2, "invalid_input");
    sandbox.json(&["respond", &id, "--allow"]).success();
    sandbox.json(&["respond", &id, "--allow"]).success();
    refused(sandbox.json(&["respond", &id, "--deny"]), 1, "invalid_approval_response");
    sandbox.json(&["wait", "s1"]).success();
    assert!(sandbox.read("made").is_some());
    assert_eq!(sandbox.json(&["requests"]).success().stdout, "");
}

#[test]
fn a_denied_turn_completes_and_counts_the_denial() {
    let sandbox = Sandbox::new();
    let id = text(&sandbox.start(&[WRITE, "--json"]).run().exits(5).line("request")["id"]);
    sandbox.json(&["respond", &id, "--deny"]).success();
    assert_eq!(sandbox.json(&["wait", "s1"]).success().line("result")["denied"], 1);
    assert_eq!(sandbox.read("made"), None);
}

#[test]
fn a_policy_answers_instead() {
    let sandbox = Sandbox::new();
    for (policy, denied) in [("none", 1), ("reads", 1), ("all", 0)] {
        let result =
            sandbox.run_on(super::AGENT, &[WRITE, "--json", "--approve", policy]).run().success().line("result");
        assert_eq!((&result["denied"], sandbox.read("made").is_some()), (&json!(denied), denied == 0));
    }
    let unguarded = sandbox.run_on(TestAgent::FakeAcp, &[WRITE, "--json", "--approve", "reads"]).run();
    refused(unguarded, 1, "unsupported_operation");
}

#[test]
fn a_question_is_answered_or_declined() {
    let sandbox = Sandbox::new();
    let script = "[[ask x=? red blue]] [[result]]";
    let request = sandbox.start(&[script, "--json"]).run().exits(5).line("request");
    let id = text(&request["id"]);
    assert_has(&refused(sandbox.json(&["respond", &id, "--allow"]), 2, "invalid_input"), "--answer");
    refused(sandbox.json(&["respond", &id, "--answer", "other=red"]), 2, "invalid_input");
    sandbox.json(&["respond", &id, "--answer", "x=?=a=b"]).success();
    let by_id = format!("{}=a=b", text(&request["questions"][0]["id"]));
    sandbox.json(&["respond", &id, "--answer", &by_id]).success();
    assert_has(&sandbox.supermux(["wait", "s1"]).run().success().stdout, "a=b");

    let id = text(&sandbox.json(&["send", "s1", script]).exits(5).line("request")["id"]);
    sandbox.json(&["respond", &id, "--decline"]).success();
    sandbox.json(&["wait", "s1"]).success();
}

#[test]
fn only_the_chosen_grants_are_given() {
    let sandbox = Sandbox::new();
    let wanted = json!({"permissions": {"network": {"enabled": true}, "file_system": {"write": [sandbox.home()]}}});
    let script = format!("[[call request_permissions {wanted} ]]");
    let request = sandbox.run_on(TestAgent::FakeCodex, &[&script, "--json"]).run().exits(5).line("request");
    let find = |list: &str, word: &str| {
        let found = request[list].as_array().unwrap().iter().find(|it| it.to_string().to_lowercase().contains(word));
        text(&found.unwrap_or_else(|| panic!("no {word} in {request}"))["id"])
    };
    let (action, grant) = (find("actions", "\"allow\""), find("grants", "home"));
    sandbox.json(&["respond", &text(&request["id"]), "--action", &action, "--grant", &grant]).success();
    let given = sandbox.wait_for_agent_event("answer")["answer"].to_string();
    assert!(given.contains("home") && !given.contains("enabled"), "{given}");
}
