//! Prefixes of ids.

use supermux_tests::Sandbox;

use super::{AGENT, Cli, assert_has, refused, text};

fn with_sessions(ids: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    ids.iter().for_each(|id| drop(sandbox.run_on(AGENT, &["hi", "--id", id]).run().success()));
    sandbox
}

#[test]
fn a_whole_id_wins_a_unique_prefix_counts_and_another_names_its_candidates() {
    let sandbox = with_sessions(&["fix", "fix-lexer", "fix-parser", "Fix_all"]);
    let status = |id| text(&sandbox.json(&["status", id]).success().line("session")["sessionId"]);
    assert_eq!(["fix", "fix-p", "F"].map(status), ["fix", "fix-parser", "Fix_all"]);
    assert_eq!(sandbox.json(&["send", "fix-l", "hi"]).success().line("result")["sessionId"], "fix-lexer");
    assert_eq!(sandbox.json(&["events", "fix-l"]).success().line("event")["sessionId"], "fix-lexer");
    for command in ["status", "wait", "events", "resume"] {
        assert_has(&refused(sandbox.json(&[command, "fix-"]), 2, "ambiguous_id"), "could be fix-lexer, fix-parser;");
    }
    for pattern in ["fix_", "%", "*", "fix-parser2"] {
        refused(sandbox.json(&["status", pattern]), 4, "session_not_found");
    }
}

#[test]
fn tasks_and_requests_have_prefixes_too() {
    let sandbox = Sandbox::new();
    let request =
        sandbox.run_on(AGENT, &["[[shell touch made]]", "--id", "tidy", "--json"]).run().exits(5).line("request");
    let (request, task) = (text(&request["id"]), text(&request["taskId"]));
    assert_has(&refused(sandbox.json(&["status", "t"]), 2, "ambiguous_id"), &format!("tidy, {task}"));
    refused(sandbox.json(&["respond", "", "--allow"]), 2, "invalid_input");
    assert_eq!(sandbox.json(&["respond", &request[..4], "--allow"]).success().line("answered")["requestId"], request);
    assert_eq!(sandbox.json(&["wait", &task[..4]]).success().line("result")["taskId"], task);
    assert!(sandbox.read("made").is_some());
}

#[test]
fn what_destroys_never_takes_a_prefix() {
    let sandbox = with_sessions(&["closed"]);
    sandbox.json(&["close", "closed", "--shutdown"]).success();
    let (_gate, task) = sandbox.hold("");
    refused(sandbox.json(&["cancel", "s"]), 4, "session_not_found");
    refused(sandbox.json(&["cancel", &task[..8]]), 4, "task_not_found");
    refused(sandbox.json(&["forget", "clo"]), 4, "session_not_found");
    sandbox.json(&["close", "s", "--shutdown"]).success();
    assert_eq!(super::column(&sandbox.json(&["ls"]).lines(), "state"), ["closed", "running"]);
}
