//! What goes into a turn, what comes out, and the ways in which it ends.

use std::fs;

use serde_json::Value;

use super::subject::{Session, Subject, Task, assert_unsupported, text, words};
use crate::{Gate, TestAgent, kill};

const IMAGE: &[u8] = include_bytes!("../../agents/image.png");
/// How every PNG begins in base64. A CLI may encode the image anew.
const PNG: &str = "iVBORw0KGgo";

/// Text, images, questions, interrupts, steering, a failure and the history.
pub fn turns(agent: TestAgent) {
    let subject = Subject::new(agent);
    let session = subject.open("s", &[]);
    text_turn(session);
    history(session);
    image(session);
    question(session);
    if agent == TestAgent::Codex {
        question_inside_a_message(session);
    }
    interrupt_mid_stream(session);
    interrupt_at_once(session);
    steer(session);
    refused_credentials(session);
    subagent_operations_are_refused_by_name(session);
    agent_killed_mid_turn(session);
    subject.shut_down();
}

fn text_turn(session: Session<'_>) {
    let prompt = "[[drip 5 0]] naïve \"中😀\"\nsecond line";
    let task = session.send(prompt);
    assert_eq!(task.text(), words(5));
    assert_eq!(task.streamed(), words(5));

    let events = session.events();
    let outline = events.iter().filter(|event| event["taskId"] == *task.id).map(|event| text(&event["kind"]));
    let expected = ["user-message", "turn-start", "assistant-message", "turn-complete", "message.completed"];
    let mut outline = Vec::from_iter(outline.filter(|kind| expected.contains(kind)));
    outline[..2].sort_by_key(|kind| *kind != "user-message");
    assert_eq!(outline, expected);
    assert_eq!(task.events("user-message")[0]["text"], prompt);
    assert!(session.subject.heard().iter().any(|heard| heard.contains(r#"naïve \"中😀\"\nsecond line"#)));
}

fn history(session: Session<'_>) {
    let history = session.cli("history", &[]);
    if !session.can("history") {
        return assert_unsupported(history);
    }
    let answer = |turn: &Value| {
        let items = turn["items"].as_array().expect("a turn has items");
        assert_eq!(items[0]["kind"], "user-message", "{turn}");
        text(&items[items.len() - 1]["text"]).trim().to_owned()
    };
    assert_eq!(Vec::from_iter(history.success().lines().iter().map(answer)), ["ok".to_owned(), words(5)]);
}

fn image(session: Session<'_>) {
    let subject = session.subject;
    let path = subject.sandbox.write("image.png", IMAGE);
    let newest_task = session.status()["newestTaskId"].take();
    let sent = session.cli("send", &["[[say looked]]", "--image", &path.to_string_lossy()]);
    if !session.can("images") {
        assert_eq!(session.status()["newestTaskId"], newest_task);
        return assert_unsupported(sent);
    }
    assert_eq!(sent.success().line("result")["text"], "looked");
    if subject.agent == TestAgent::FakeAntigravity {
        let prompt = subject.sandbox.wait_for_agent_event("prompt");
        let (_, attached) = text(&prompt["text"]).split_once("[Attached image: ").expect("the prompt names a file");
        assert_eq!(fs::read(attached.trim_end().trim_end_matches(']')).expect("the file is there"), IMAGE);
    } else {
        assert!(subject.heard().iter().any(|heard| heard.contains(PNG)), "the image did not arrive");
    }
}

fn question(session: Session<'_>) {
    let prompt = "[[ask Which colour? Red Blue]] [[result]]";
    if !session.can("questions") {
        return assert_eq!(session.ask(prompt), "no such tool");
    }
    let task = session.send(prompt);
    let request = task.request();
    assert_eq!((text(&request["kind"]), text(&request["questions"][0]["question"])), ("question", "Which colour?"));
    session.subject.kill_host();
    session.respond(&request, &["--answer", "Which colour?=Blue"]);
    let told = task.text().to_lowercase();
    assert!(told.contains("blue") && !told.contains("red\""), "the model was told: {told}");

    let (result, declined) = session.send(prompt).settle("--decline");
    assert_eq!(declined.len(), 1);
    assert!(!text(&result["text"]).contains("Blue"), "{result}");
}

/// Codex's only way to ask unless its user has turned the other on. The turn does not wait.
fn question_inside_a_message(session: Session<'_>) {
    let gate = session.subject.sandbox.gate("answered");
    let ask = r#"[[call request_user_input_async {"questions":[{"title":"Which colour?"}]}]]"#;
    let task = session.send(&format!("{ask} {gate}"));
    session.respond(&task.request(), &["--answer", "Which colour?=ultramarine"]);
    gate.open();
    task.text();
    assert_eq!(session.ask("[[seen ultramarine]]"), "seen");
}

/// A task that has streamed some words, and goes on to `rest` when the gate opens.
fn held<'a>(session: Session<'a>, rest: &str) -> (Task<'a>, Gate) {
    let gate = session.subject.sandbox.gate(&session.subject.fresh_name());
    let task = session.send(&format!("[[drip 20 0]] {gate} {rest}"));
    task.wait_until_it_streams();
    (task, gate)
}

fn interrupt_mid_stream(session: Session<'_>) {
    let (task, _gate) = held(session, "[[say never]]");
    task.cancel();
    assert_eq!(task.wait().exits(6).line("result")["state"], "cancelled");
    assert!(words(20).starts_with(&task.streamed()), "{}", task.streamed());
    assert_eq!(session.ask("[[seen naïve]]"), "seen");
}

/// Agents tend to miss an interrupt that comes before their turn has begun.
fn interrupt_at_once(session: Session<'_>) {
    session.send(&session.subject.sandbox.gate("never").to_string()).cancel();
    assert_eq!(session.ask("[[say next]]"), "next");
}

fn steer(session: Session<'_>) {
    let (task, gate) = held(session, "");
    let receipt =
        session.cli("send", &["[[say steered]]", "--delivery", "steer", "--detach"]).success().line("receipt");
    if session.can("steer") {
        assert_eq!((text(&receipt["effectiveDelivery"]), text(&receipt["taskId"])), ("steer", &*task.id));
        session.subject.kill_host();
        gate.open();
        assert_eq!(task.text(), "steered");
    } else {
        // The one operation that is not refused: the receipt says what was done in its place.
        assert_eq!(receipt["effectiveDelivery"], "interrupt");
        assert_eq!(Task { session, id: text(&receipt["taskId"]).to_owned() }.text(), "steered");
        task.wait().exits(6);
    }
}

fn refused_credentials(session: Session<'_>) {
    let result = session.cli("send", &["[[fail 401]]"]).exits(1).line("result");
    assert_eq!((text(&result["state"]), text(&result["text"])), ("failed", ""), "{result}");
    assert_eq!(result["error"]["code"], "auth_required", "{result}");
    assert_eq!(session.ask("[[say recovered]]"), "recovered");
}

fn agent_killed_mid_turn(session: Session<'_>) {
    let (task, _gate) = held(session, "");
    kill(session.agent_pid());
    assert_eq!(task.wait().exits(1).line("result")["error"]["code"], "agent_lost");
    assert_eq!(session.ask("[[seen naïve]]"), "seen");
}

fn subagent_operations_are_refused_by_name(session: Session<'_>) {
    let stop = ["subagents", "stop", session.id, "nobody"];
    let message = ["subagents", "message", session.id, "nobody", "hello"];
    for (capability, args) in [("stopSubagent", &stop[..]), ("messageSubagent", &message)] {
        let expected = if session.can(capability) { "subagent_not_found" } else { "unsupported_operation" };
        assert_eq!(session.subject.cli(args).line("error")["code"], expected);
    }
}
