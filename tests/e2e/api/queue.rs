//! Admission: order, receipts, deliveries and keys.

use futures_util::future::join_all;
use supermux_core::{Delivery, ErrorCode::*, PauseReason, SendOptions, SessionFilter, event::TaskState};

use super::rig::*;

embedded_and_connected![
    tasks_run_in_order_up_to_the_limit,
    an_interrupting_prompt_runs_next,
    a_steer_joins_the_running_task,
    a_steer_interrupts_an_agent_that_takes_none,
    a_key_runs_once_also_after_a_restart,
    a_key_creates_one_session,
    queued_tasks_can_be_cancelled_and_cleared,
    a_failure_holds_only_what_was_behind_it,
];

fn by(delivery: Delivery) -> SendOptions {
    SendOptions::default().with_delivery(delivery)
}

async fn tasks_run_in_order_up_to_the_limit(rig: &mut Rig) {
    rig.limit(|limits| limits.max_pending = 2).await;
    let session = rig.create("claude").await;
    let (first, gate) = rig.hold(&session, "{gate} [[say 1]]").await;
    let (second, third) = (session.send("[[say 2]]").await.unwrap(), session.send("[[say 3]]").await.unwrap());
    assert_eq!(code(session.send("[[say 4]]").await), QueueFull);
    assert_eq!(code(session.submit("[[say 5]]", by(Delivery::Reject)).await), SessionBusy);
    let now = snapshot(&session).await;
    assert_eq!(
        (now.active_task_id.as_ref(), now.queued),
        (Some(first.id()), [&second, &third].map(|it| it.id().clone()).into())
    );
    assert_eq!(third.inspect().await.unwrap().prompt.text(), "[[say 3]]");

    gate.open();
    assert_eq!(third.wait().await.unwrap().summary.ordinal, 3);
    assert_eq!(fields(&session, "assistant-message", "text").await, ["1", "2", "3"]);
    let receipt = session.submit("idle", by(Delivery::Reject)).await.unwrap().receipt;
    assert_eq!((receipt.requested_delivery, receipt.effective_delivery), (Delivery::Reject, Delivery::Queue));
}

async fn an_interrupting_prompt_runs_next(rig: &mut Rig) {
    for agent in FAKES {
        let session = rig.create(agent).await;
        let (first, _gate) = rig.hold(&session, "{gate}").await;
        let last = session.send("[[say last]]").await.unwrap();
        session.submit("[[say urgent]]", by(Delivery::Interrupt)).await.unwrap();
        last.result().await.unwrap();
        assert_eq!(code(first.result().await), Interrupted);
        assert_eq!(fields(&session, "assistant-message", "text").await, ["urgent", "last"], "{agent}");
    }
}

async fn a_steer_joins_the_running_task(rig: &mut Rig) {
    for agent in ["claude", "codex"] {
        let session = rig.create(agent).await;
        assert_eq!(code(session.steer("early").await), SessionNotRunning);
        let (task, gate) = rig.hold(&session, "{gate}").await;
        assert_eq!(session.steer("walnut").await.unwrap().id(), task.id());
        gate.open();
        task.result().await.unwrap();
        assert_eq!(ask(&session, "[[seen walnut]]").await, "seen", "{agent}");
        assert_eq!(all(rig.tasks().list(Some(session.id()))).await.len(), 2);
    }
}

async fn a_steer_interrupts_an_agent_that_takes_none(rig: &mut Rig) {
    let session = rig.create("acp").await;
    let (task, _gate) = rig.hold(&session, "{gate}").await;
    assert_eq!(code(session.steer("no").await), UnsupportedOperation);
    assert_eq!(state_of(&task).await, TaskState::Running);
    let sent = session.submit("[[say instead]]", by(Delivery::Steer)).await.unwrap();
    assert_eq!(sent.receipt.effective_delivery, Delivery::Interrupt);
    assert_eq!(sent.task.result().await.unwrap(), "instead");
    assert_eq!(state_of(&task).await, TaskState::Interrupted);
}

async fn a_key_runs_once_also_after_a_restart(rig: &mut Rig) {
    let (session, keyed) = (rig.create("codex").await, || SendOptions::default().with_key("k"));
    let sent = join_all((0..5).map(|_| session.submit("[[say once]]", keyed()))).await;
    let first = sent[0].clone().unwrap();
    assert!(sent.into_iter().all(|it| it.unwrap().receipt == first.receipt));
    first.task.result().await.unwrap();

    rig.reopen().await;
    let session = rig.session(&session).await;
    assert_eq!(session.submit("[[say once]]", keyed()).await.unwrap().receipt, first.receipt);
    assert_eq!(code(session.submit("[[say twice]]", keyed()).await), IdempotencyConflict);
    assert_eq!(code(session.submit("long", keyed().with_key("k".repeat(257))).await), InvalidInput);
    ask(&session, "behind any repeat").await;
    assert_eq!(rig.count("prompt"), 2);
}

async fn a_key_creates_one_session(rig: &mut Rig) {
    let run = async |rig: &Rig, prompt: &str| {
        rig.sessions().run(rig.new_session("acp"), prompt, SendOptions::default().with_key("k")).await
    };
    let first = run(rig, "[[say once]]").await.unwrap().receipt;
    rig.reopen().await;
    let again = run(rig, "[[say once]]").await.unwrap();
    assert_eq!((again.receipt, again.task.result().await.unwrap().as_str()), (first, "once"));
    assert_eq!(code(run(rig, "other").await), IdempotencyConflict);
    assert_eq!(all(rig.sessions().list(SessionFilter::default())).await.len(), 1);
    assert_eq!((rig.count("start"), rig.count("prompt")), (1, 1));
}

async fn queued_tasks_can_be_cancelled_and_cleared(rig: &mut Rig) {
    let session = rig.create("acp").await;
    let (running, gate) = rig.hold(&session, "{gate}").await;
    let (one, other) = (session.send("one").await.unwrap(), session.send("other").await.unwrap());
    assert_eq!(one.cancel().await.unwrap().summary.state, TaskState::Cancelled);
    assert_eq!(snapshot(&session).await.queued, [other.id().clone()]);
    session.clear_queue().await.unwrap();
    assert_eq!(code(other.result().await), Cancelled);
    gate.open();
    running.result().await.unwrap();
    assert_eq!(running.cancel().await.unwrap().summary.state, TaskState::Completed);
    assert_eq!(rig.count("prompt"), 1);
}

async fn a_failure_holds_only_what_was_behind_it(rig: &mut Rig) {
    let session = rig.create("claude").await;
    assert_eq!(code(session.send("[[fail 429]]").await.unwrap().result().await), RateLimited);
    let (failing, gate) = rig.hold(&session, "{gate} [[fail 500]]").await;
    let behind = session.send("[[say behind]]").await.unwrap();
    gate.open();
    assert_eq!(code(failing.result().await), AgentError);

    let pause = behind.snapshot().await.unwrap().pause.unwrap();
    assert_eq!((pause.reason, pause.blocked_by_task_id.as_ref()), (PauseReason::TaskFailed, Some(failing.id())));
    let receipt = session.submit("later", SendOptions::default()).await.unwrap().receipt;
    assert_eq!((receipt.paused, receipt.blocked_by_task_id), (true, pause.blocked_by_task_id));
    assert_eq!(failing.cancel().await.unwrap().summary.state, TaskState::Failed);
    assert_eq!(behind.result().await.unwrap(), "behind");
}
