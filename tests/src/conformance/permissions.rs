//! Tool calls, the requests that they raise, and the modes that decide about them.

use serde_json::Value;

use super::subject::{ALLOW, DENY, Session, Subject, Task, text};
use crate::{TestAgent, wait_until};

/// Commands and edits that are allowed, denied and interrupted, and changes of the permissions.
pub fn permissions(agent: TestAgent) {
    let subject = Subject::new(agent);
    subject.create("run", "s", &["hello"]).success();
    let session = subject.session("s");
    nothing_is_edited_unasked(session);
    if agent == TestAgent::FakeCursor {
        session.cli("permissions", &["agent"]).success();
    }
    nothing_is_written_unasked(session);
    if session.can("permissionRequests") {
        allowed_command(session);
        denied_command(session);
        interrupt_with_a_request_pending(session);
        interrupt_with_a_command_running(session);
    } else {
        denied_by_its_mode(session);
        session.cli("permissions", &["bypass"]).success();
    }
    edit_with_its_diff(session);
    set_permissions(session);
    lax_mode_does_not_come_back(session);
    subject.shut_down();
}

/// Only Codex edits by default, inside its sandbox.
fn nothing_is_edited_unasked(session: Session<'_>) {
    if !matches!(session.subject.agent, TestAgent::Codex | TestAgent::FakeCodex) {
        assert!(!edits(session));
    }
}

/// Some CLIs take `touch` and `mkdir` for harmless, so those are tried too.
fn nothing_is_written_unasked(session: Session<'_>) {
    let Subject { agent, sandbox, .. } = session.subject;
    let (directive, folder) = match agent {
        TestAgent::Codex => {
            session.ask("[[shell touch inside]]");
            assert!(sandbox.work().join("inside").exists(), "its sandbox runs nothing at all");
            ("shell", sandbox.home())
        }
        // It has no sandbox that could stop a command.
        TestAgent::FakeCodex => ("escalate", sandbox.home()),
        _ => ("shell", sandbox.work()),
    };
    let asks = session.can("permissionRequests") && *agent != TestAgent::Codex;
    for command in ["touch", "mkdir", "echo x >"] {
        let target = folder.join(session.subject.fresh_name());
        let (_, requests) = session.send(&format!("[[{directive} {command} {}]]", target.display())).settle(DENY);
        assert!(!target.exists(), "`{command}` ran unasked");
        assert_eq!(requests.len(), usize::from(asks), "{command}");
    }
}

fn allowed_command(session: Session<'_>) {
    let subject = session.subject;
    // The output is not in the command's own text.
    let task = session.send("[[escalate echo abc | tr a-c x-z | tee -a allowed]] [[say after]]");
    let request = task.request();
    assert_eq!((text(&request["kind"]), text(&request["toolCall"]["category"])), ("permission", "execute"));
    assert!(request["toolCall"].to_string().contains("tee -a allowed"), "{request}");
    assert_eq!(session.status()["state"], "waiting");
    assert_eq!(subject.runs("allowed"), 0);

    session.respond(&request, &[ALLOW]);
    assert_eq!(task.text(), "after");
    assert_eq!(subject.runs("allowed"), 1);
    let card = card(&task, &request);
    assert_eq!((text(&card["status"]), text(&card["category"])), ("completed", "execute"), "{card}");
    assert!(text(&card["output"]).contains("xyz"), "{card}");
}

fn denied_command(session: Session<'_>) {
    // The command that was allowed once is asked for again.
    let task = session.send("[[escalate echo abc | tr a-c x-z | tee -a allowed]]");
    let (result, requests) = task.settle(DENY);
    assert_eq!((requests.len(), &result["denied"]), (1, &Value::from(1)), "{result}");
    assert_eq!(session.subject.runs("allowed"), 1);
    assert_eq!(card(&task, &requests[0])["status"], "failed");
}

fn denied_by_its_mode(session: Session<'_>) {
    let (script, file) = session.subject.command();
    let (result, requests) = session.send(&script).settle(ALLOW);
    assert_eq!((requests.len(), &result["denied"]), (0, &Value::from(1)), "{result}");
    assert_eq!(session.subject.runs(&file), 0);
}

fn interrupt_with_a_request_pending(session: Session<'_>) {
    let (script, file) = session.subject.command();
    let task = session.send(&script);
    let request = task.request();
    task.cancel();
    assert_eq!(session.requests(), [] as [Value; 0]);
    let late = session.subject.cli(&["respond", text(&request["id"]), ALLOW]);
    assert_eq!(late.line("error")["code"], "request_expired");
    let card = card(&task, &request);
    assert!(matches!(text(&card["status"]), "cancelled" | "failed"), "{card}");
    assert_eq!(session.ask("[[say next]]"), "next");
    assert_eq!(session.subject.runs(&file), 0);
}

fn interrupt_with_a_command_running(session: Session<'_>) {
    let subject = session.subject;
    let command = subject.lingering_command();
    // The redirection makes every agent ask.
    let task = session.send(&format!("[[escalate {command} > followed]] {}", subject.sandbox.gate("never")));
    session.respond(&task.request(), &[ALLOW]);
    wait_until("the command runs", || subject.is_running(&command));
    task.cancel();
    wait_until("the command has ended", || !subject.is_running(&command));
    assert_eq!(session.ask("[[say next]]"), "next");
}

/// The call that a request was for, with all of its events folded as a UI would fold them.
#[track_caller]
fn card(task: &Task<'_>, request: &Value) -> Value {
    let mut calls = task.events("tool-call");
    calls.retain(|call| call["callId"] == request["toolCall"]["callId"]);
    calls.iter().filter_map(Value::as_object).flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A script that edits a new file, and a probe of whether it has.
pub(super) fn edit(subject: &Subject) -> (String, impl Fn() -> bool) {
    let path = subject.sandbox.write(subject.fresh_name() + ".txt", "one\ntwo\nthree\n");
    let script = format!("[[edit {} two 2]]", path.display());
    (script, move || subject.sandbox.read(&path).as_deref() == Some("one\n2\nthree\n"))
}

fn edit_with_its_diff(session: Session<'_>) {
    let (script, is_edited) = edit(session.subject);
    let task = session.send(&script);
    let (_, requests) = task.settle(ALLOW);
    assert!(is_edited());
    // fx tells only the path.
    let tells = session.subject.agent != TestAgent::FakeFx;
    for request in requests.iter().filter(|request| tells && request["toolCall"]["category"] == "edit") {
        let diff = &request["toolCall"]["diffs"][0];
        assert!(diff["changeKind"] == "update" && text(&diff["diff"]).contains("-two\n+2\n"), "{request}");
    }
    let calls = task.events("tool-call");
    let call = calls.iter().find(|call| call["category"] == "edit" && call["status"] == "completed");
    let call = call.expect("an edit has completed");
    let diffs = task.events("file-diff");
    assert_eq!(diffs.len(), usize::from(session.subject.habits.diffs), "{diffs:?}");
    for diff in diffs {
        assert_eq!((&diff["callId"], text(&diff["changeKind"])), (&call["callId"], "update"), "{diff}");
        assert!(script.contains(text(&diff["path"])), "{diff}");
        let changes = text(&diff["diff"]).lines().filter(|line| line.starts_with(['+', '-']));
        assert_eq!(Vec::from_iter(changes), ["-two", "+2"], "{diff}");
    }
}

/// Each lax mode is followed by a strict one, which has to undo it.
fn set_permissions(session: Session<'_>) {
    let habits = &session.subject.habits;
    for index in 0..habits.lax.len().max(habits.strict.len()) {
        for (modes, edits) in [(habits.lax, true), (habits.strict, false)] {
            let mode = modes[(index + 1) % modes.len()];
            assert_eq!(edits_under(session, mode), edits, "{mode}");
        }
    }
}

/// Some agents save their mode with the conversation.
fn lax_mode_does_not_come_back(session: Session<'_>) {
    let habits = &session.subject.habits;
    assert!(edits_under(session, habits.lax[habits.lax.len() - 1]));
    session.shut_down();
    assert!(!edits_under(session, habits.strict[0]));
}

fn edits_under(session: Session<'_>, mode: &str) -> bool {
    session.cli("permissions", &[mode]).success();
    edits(session)
}

/// Whether an edit is made when the host denies every request.
fn edits(session: Session<'_>) -> bool {
    let (script, is_edited) = edit(session.subject);
    let task = session.send(&script);
    // A mode's own denial may leave the turn incomplete.
    while let Some(request) = task.wait().lines().into_iter().find(|line| line["type"] == "request") {
        session.respond(&request, &[DENY]);
    }
    is_edited()
}
