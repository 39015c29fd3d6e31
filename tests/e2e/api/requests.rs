//! Permission requests, questions, and who answers them.

use std::time::Duration;

use supermux_core::{
    Approve,
    ErrorCode::*,
    Queued,
    event::{Answer, RequestKind, SessionState, TaskState},
};
use supermux_tests::kill;

use super::{puppet::cue, rig::*};

embedded_and_connected![
    a_request_outlives_its_host_and_is_answered_once,
    a_denied_command_does_not_run,
    a_question_takes_an_option,
    a_late_answer_reaches_nothing,
    the_answer_deadline_denies,
    a_policy_answers_for_the_host,
    pending_requests_have_a_limit,
];

const WRITE: &str = "[[escalate echo x >> ran]]";

async fn a_request_outlives_its_host_and_is_answered_once(rig: &mut Rig) {
    for (before, agent) in FAKES.into_iter().enumerate() {
        let session = rig.create(agent).await;
        let task = session.send(WRITE).await.unwrap();
        let behind = session.send("[[say behind]]").await.unwrap();
        let request = first_request(&task).await;
        assert_eq!(state_of(&task).await, TaskState::AwaitingApproval);
        assert_eq!(snapshot(&session).await.state, SessionState::Waiting);

        rig.reopen().await;
        let requests = rig.requests();
        assert_eq!(requests.list(None).await.unwrap(), std::slice::from_ref(&request));
        assert_eq!(code(requests.respond(&request.id, Answer::action("none")).await), InvalidInput);
        for _ in 0..2 {
            requests.respond(&request.id, request.allow_once().unwrap()).await.unwrap();
        }
        assert_eq!(code(requests.respond(&request.id, request.deny_once().unwrap()).await), InvalidApprovalResponse);
        assert_eq!(rig.task(&behind).await.result().await.unwrap(), "behind");
        assert_eq!(rig.sandbox.read("ran").unwrap(), "x\n".repeat(before + 1));
        assert_eq!(requests.get(&request.id).await.unwrap(), request);
    }
    assert_eq!(code(rig.requests().respond(&"none".into(), Answer::Decline).await), RequestNotFound);
}

async fn a_denied_command_does_not_run(rig: &mut Rig) {
    for agent in FAKES {
        let task = rig.create(agent).await.send(WRITE).await.unwrap();
        let request = first_request(&task).await;
        rig.requests().respond(&request.id, request.deny_once().unwrap()).await.unwrap();
        let summary = task.wait().await.unwrap().summary;
        assert_eq!((summary.state, summary.denied), (TaskState::Completed, 1), "{agent}");
    }
    assert_eq!(rig.sandbox.read("ran"), None);
}

async fn a_question_takes_an_option(rig: &mut Rig) {
    for agent in ["claude", "codex"] {
        let task = rig.create(agent).await.send("[[ask Colour red blue]] [[result]]").await.unwrap();
        let request = first_request(&task).await;
        assert_eq!(request.kind, RequestKind::Question);
        let question = &request.questions[0];
        let answer = |id: &str| Answer::Answers { answers: [(id.into(), vec![question.options[1].id.clone()])].into() };
        for wrong in [answer("none"), Answer::action("allow")] {
            assert_eq!(code(rig.requests().respond(&request.id, wrong).await), InvalidInput);
        }
        rig.requests().respond(&request.id, answer(&question.id)).await.unwrap();
        let text = task.result().await.unwrap();
        assert!(text.contains("blue"), "{agent}: {text}");
    }
}

async fn a_late_answer_reaches_nothing(rig: &mut Rig) {
    let session = rig.create("acp").await;
    let interrupted = first_request(&session.send(WRITE).await.unwrap()).await;
    session.interrupt(Queued::Keep).await.unwrap();
    let task = session.send(WRITE).await.unwrap();
    let orphaned = first_request(&task).await;
    kill(snapshot(&session).await.agent_pid.unwrap());
    assert_eq!(code(task.result().await), AgentLost);

    for request in [interrupted, orphaned] {
        assert_eq!(code(rig.requests().respond(&request.id, request.allow_once().unwrap()).await), RequestExpired);
    }
    assert_eq!(fields(&session, "request-resolved", "outcome").await, ["cancelled", "expired"]);
    assert_eq!(rig.sandbox.read("ran"), None);
}

async fn the_answer_deadline_denies(rig: &mut Rig) {
    rig.limit(|limits| limits.answer_deadline = Some(Duration::from_millis(20))).await;
    let session = rig.create("claude").await;
    assert_eq!(session.send(WRITE).await.unwrap().wait().await.unwrap().summary.denied, 1);
    assert_eq!(fields(&session, "request-resolved", "outcome").await, ["expired"]);
    assert_eq!(rig.sandbox.read("ran"), None);
}

async fn a_policy_answers_for_the_host(rig: &mut Rig) {
    for (approve, decision) in [(Approve::None, "deny"), (Approve::Reads, "deny"), (Approve::All, "allow")] {
        for agent in ["claude", "codex"] {
            let session = rig.create_with(agent, |new| new.approve = Some(approve)).await.unwrap();
            ask(&session, WRITE).await;
            ask(&session, "[[ask Colour red blue]]").await;
            assert_eq!(fields(&session, "permission-auto", "decision").await, [decision], "{agent} {approve:?}");
            assert!(fields(&session, "request-resolved", "outcome").await.is_empty());
        }
    }
    assert_eq!(rig.sandbox.read("ran").unwrap(), "x\nx\n");
    assert_eq!(code(rig.create_with("acp", |new| new.approve = Some(Approve::Reads)).await), UnsupportedOperation);
}

async fn pending_requests_have_a_limit(rig: &mut Rig) {
    rig.limit(|limits| limits.max_pending = 2).await;
    let session = rig.create("linked").await;
    cue(&session, "ask a; ask a; ask b; ask c").await.unwrap();
    assert_eq!(session.requests().await.unwrap().len(), 2);
    assert_eq!(fields(&session, "warning", "source").await, ["core"]);
    cue(&session, "withdraw a").await.unwrap();
    assert_eq!(snapshot(&session).await.pending_requests, 1);
}
