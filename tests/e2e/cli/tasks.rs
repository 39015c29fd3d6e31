//! Giving work, waiting for it, and what is printed of it.

use serde_json::json;
use supermux_tests::{Sandbox, TestAgent, wait_until};

use super::{Cli, assert_has, column, refused, text};

#[test]
fn stdout_holds_the_last_message_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\n");
    let script = "[[say first]] [[shell echo printed]] [[edit a.txt old new]] [[say last]]";
    let run = sandbox.start(&[script, "--approve", "all"]).run().success();
    assert_eq!(run.stdout, "last\n");
    for activity in ["session s1, task ", "echo printed", "\n  printed\n", "  -old\n  +new\n"] {
        assert_has(&run.stderr, activity);
    }
    assert_eq!(sandbox.supermux(["wait", "s1"]).run().success().stdout, "last\n");
    assert_eq!(sandbox.supermux(["wait", "s1", "--stream"]).run().success().stdout, "first\nlast\n");
}

#[test]
fn json_is_a_receipt_and_a_result() {
    let sandbox = Sandbox::new();
    let run = sandbox.start(&["[[say hello]]", "--format", "jsonl"]).run().success();
    let [receipt, result] = &run.lines()[..] else { panic!("{}", run.stdout) };
    let task = &receipt["taskId"];
    let queued = json!({"type": "receipt", "sessionId": "s1", "taskId": task,
        "requestedDelivery": "queue", "effectiveDelivery": "queue"});
    assert_eq!(*receipt, queued);
    let fields = ["type", "sessionId", "taskId", "state", "text"].map(|field| &result[field]);
    assert_eq!(json!(fields), json!(["result", "s1", task, "completed", "hello"]));
    assert_eq!(run.stderr, "");
    assert_eq!(sandbox.json(&["wait", &text(task), "--timeout", "0"]).success().line("result"), *result);
}

#[test]
fn a_stream_is_shown_as_it_comes_and_holds_only_its_task() {
    let sandbox = Sandbox::new();
    let (earlier, _) = sandbox.hold("[[say earlier]]");
    let gate = sandbox.gate("halfway");
    let send = sandbox.supermux(["send", "s1", "--stream", &format!("[[drip 2 0]] {gate} [[drip 1 0]]")]).spawn();
    wait_until("it is queued", || send.stderr().contains("task"));
    earlier.open();
    send.wait_for_stdout("w0 w1");
    gate.open();
    assert_eq!(send.wait().success().stdout.trim_end(), "w0 w1 w2");
}

#[test]
fn a_long_stream_arrives_whole_and_in_order() {
    let sandbox = Sandbox::new();
    let run = sandbox.run_on(TestAgent::FakeAcp, &["--id", "s1", "--stream", "[[stream 20000]]"]).run().success();
    assert!(run.stdout.split_whitespace().eq((0..20_000).map(|number| format!("c{number:07}"))));
    let events = sandbox.json(&["events", "s1"]).success().lines();
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq && event["type"] == "event"));
    let deltas = events.iter().filter(|event| event["kind"] == "assistant-delta");
    assert!(deltas.map(|delta| delta["text"].as_str().unwrap()).collect::<String>().trim() == run.stdout.trim());
}

#[test]
fn a_failed_task_exits_1_and_says_why() {
    let sandbox = Sandbox::new();
    let result = sandbox.start(&["[[die]]", "--json"]).run().exits(1).line("result");
    assert_eq!([&result["state"], &result["text"], &result["error"]["code"]], ["failed", "", "agent_lost"]);
    let wait = sandbox.supermux(["wait", "s1"]).run().exits(1);
    assert_eq!(wait.stdout, "");
    assert_has(&wait.stderr, "died on cue");
}

#[test]
fn wait_prints_every_result_and_exits_as_the_first_that_did_not_complete() {
    let sandbox = Sandbox::new();
    let (_, held) = sandbox.hold("");
    sandbox.json(&["send", "s1", "[[say second]]", "--detach"]).success();
    assert_eq!(sandbox.json(&["cancel", "s1"]).success().line("result")["taskId"], held);
    assert_eq!(column(&sandbox.json(&["wait", &held, "s1"]).exits(6).lines(), "state"), ["cancelled", "completed"]);
    assert_eq!(sandbox.json(&["cancel", "s1"]).success().line("session")["state"], "idle");
}

#[test]
fn a_timeout_leaves_the_task_running() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("held");
    let run = sandbox.start(&[&format!("{gate} [[say late]]"), "--timeout", "0.1", "--json"]).run();
    assert_has(&refused(run, 3, "timeout"), "supermux wait t");
    assert_eq!(sandbox.supermux(["wait", "s1", "--timeout", "0"]).run().exits(3).stdout, "");
    gate.open();
    assert_eq!(sandbox.supermux(["wait", "s1", "--timeout", "1e15"]).run().success().stdout, "late\n");
}

#[test]
fn a_deadline_and_close_hold_with_nobody_waiting() {
    let sandbox = Sandbox::new();
    sandbox.start(&[&sandbox.gate("never").to_string(), "--deadline", "0.5", "--close", "--detach"]).run().success();
    wait_until("the session closes", || sandbox.session()["state"] == "closed");
    assert_eq!(sandbox.json(&["wait", "s1"]).exits(6).line("result")["state"], "cancelled");
    assert_eq!(sandbox.session().get("keeperPid"), None);
}

#[test]
fn close_gives_the_answer_first_and_send_resumes() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.start(&["marzipan [[say one]]", "--close", "--stream"]).run().success().stdout, "one\n");
    wait_until("the session closes", || sandbox.session()["state"] == "closed");
    let send = sandbox.supermux(["send", "s1", "[[seen marzipan]]", "--stream"]).run();
    assert_eq!(send.success().stdout, "seen\n");
}

#[test]
fn a_key_runs_nothing_twice() {
    let sandbox = Sandbox::new();
    let run = || sandbox.start(&["one", "--key", "a", "--json"]).run().success().lines();
    let send = |prompt| sandbox.json(&["send", "s1", prompt, "--key", "b"]);
    let first = (run(), send("two").success().lines());
    sandbox.json(&["coordinator", "stop"]).success();
    assert_eq!((run(), send("two").success().lines()), first);
    refused(send("other"), 1, "idempotency_conflict");
    refused(sandbox.start(&["one", "--json"]).run(), 1, "session_exists");
    assert_eq!(sandbox.prompts(), ["one", "two"]);
}

#[test]
fn a_prompt_can_steer_or_interrupt() {
    let sandbox = Sandbox::new();
    let (_, held) = sandbox.hold("");
    refused(sandbox.json(&["send", "s1", "no", "--delivery", "reject"]), 1, "session_busy");
    let receipt = sandbox.json(&["send", "s1", "also", "--delivery", "steer", "--detach"]).success().line("receipt");
    assert_eq!([&receipt["taskId"], &receipt["effectiveDelivery"]], [held.as_str(), "steer"]);
    let send = sandbox.supermux(["send", "s1", "[[say instead]]", "--delivery", "interrupt"]).run();
    assert_eq!(send.success().stdout, "instead\n");
    assert_eq!(sandbox.json(&["wait", &held]).exits(6).line("result")["state"], "interrupted");
}

#[test]
fn a_failure_pauses_the_queue_until_it_is_cancelled() {
    let sandbox = Sandbox::new();
    let (gate, held) = sandbox.hold("[[fail 400]]");
    sandbox.json(&["send", "s1", "[[say next]]", "--detach"]).success();
    assert_eq!(column(&sandbox.json(&["queue", "s1"]).success().lines(), "state"), ["running", "queued"]);
    gate.open();
    assert_eq!(sandbox.json(&["wait", "s1"]).exits(5).line("paused")["blockedByTaskId"], held);
    assert_has(&sandbox.supermux(["wait", "s1"]).run().exits(5).stderr, &format!("supermux cancel {held}"));
    let state = sandbox.state().display().to_string();
    let status = sandbox.supermux(["status", "s1", "--state-dir", &state]).run().success().stdout;
    assert_has(&status, &format!("`supermux --state-dir {state} cancel {held}`"));
    sandbox.json(&["cancel", "s1"]).success();
    assert_eq!(sandbox.supermux(["wait", "s1"]).run().success().stdout, "next\n");
}

#[test]
fn clearing_a_queue_spares_the_running_task() {
    let sandbox = Sandbox::new();
    let (_, held) = sandbox.hold("");
    sandbox.json(&["send", "s1", "next", "--detach"]).success();
    assert_eq!(column(&sandbox.json(&["queue", "s1", "--clear"]).success().lines(), "taskId"), [held]);
    sandbox.json(&["wait", "s1"]).exits(6);
}

#[test]
fn status_cuts_the_text_unless_told_not_to() {
    let sandbox = Sandbox::new();
    let whole = "é".repeat(4001);
    let task = text(&sandbox.start(&[&format!("[[say {whole}]]"), "--json"]).run().success().line("result")["taskId"]);
    let cut = sandbox.json(&["status", &task]).success().line("task");
    assert_eq!((text(&cut["text"]), &cut["textTruncated"]), ("é".repeat(4000), &json!(true)));
    assert_eq!(sandbox.session()["task"]["text"], cut["text"]);
    let full = sandbox.json(&["status", &task, "--full"]).success().line("task");
    assert_eq!((text(&full["text"]), full.get("textTruncated")), (whole, None));
    assert_has(&sandbox.supermux(["status", "s1"]).run().success().stdout, "--full");
}

#[test]
fn events_can_be_read_from_a_cursor_and_followed_to_the_close() {
    let sandbox = Sandbox::new();
    sandbox.run_on(TestAgent::FakeCodex, &["[[say one]]", "--id", "s1"]).run().success();
    let stored = sandbox.json(&["events", "s1"]).success().lines();
    assert!(stored.iter().all(|event| event["agent"] == "codex" && event.get("native").is_none()));
    assert_eq!(sandbox.json(&["logs", "s1", "--after", "3"]).success().lines(), stored[3..]);
    let native = sandbox.supermux(["events", "s1", "--native"]).run().success().lines();
    let delta = native.iter().find(|event| event["kind"] == "assistant-delta").unwrap();
    assert_eq!(delta["native"]["payload"]["method"], "item/agentMessage/delta");

    let follow = sandbox.supermux(["logs", "s1", "--follow"]).spawn();
    follow.wait_for_stdout("\none\n");
    sandbox.supermux(["send", "s1", "[[say two]]"]).run().success();
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    assert_eq!(follow.wait().success().stdout, "> [[say one]]\none\n> [[say two]]\ntwo\n");
}
