//! Interrupts, cancels and deadlines.

use std::time::Duration;

use supermux_core::{ErrorCode::*, Interruption, Limits, PauseReason, Queued, SendOptions, event::TaskState};
use supermux_tests::{Signal, alive, signal};

use super::{puppet, rig::*};

embedded_and_connected![
    an_interrupt_keeps_or_discards_the_queue,
    a_cancel_replaces_an_agent_that_ignored_an_interrupt,
    a_deadline_cancels_a_task_wherever_it_is,
];
once![a_cancel_that_cannot_be_confirmed_stays_in_force];

async fn an_interrupt_keeps_or_discards_the_queue(rig: &mut Rig) {
    for agent in FAKES {
        let session = rig.create(agent).await;
        assert_eq!(session.interrupt(Queued::Keep).await.unwrap(), Interruption::AlreadyIdle);
        for (queued, end) in [(Queued::Keep, TaskState::Completed), (Queued::Discard, TaskState::Cancelled)] {
            let (running, _gate) = rig.hold(&session, "{gate}").await;
            let behind = session.send("[[say behind]]").await.unwrap();
            assert_eq!(session.interrupt(queued).await.unwrap(), Interruption::Stopped);
            assert_eq!(state_of(&running).await, TaskState::Interrupted);
            let pause = snapshot(&session).await.pause.map(|pause| pause.reason);
            assert_eq!(pause, (queued == Queued::Keep).then_some(PauseReason::Interrupted));
            session.release_queue().await.unwrap();
            assert_eq!(behind.wait().await.unwrap().summary.state, end);
        }
        let (running, _gate) = rig.hold(&session, "{gate}").await;
        assert_eq!(running.cancel().await.unwrap().summary.state, TaskState::Cancelled);
    }
    assert_eq!(rig.count("start"), FAKES.len());
}

async fn a_cancel_replaces_an_agent_that_ignored_an_interrupt(rig: &mut Rig) {
    rig.limit(|limits| limits.interrupt_timeout = Duration::from_millis(50)).await;
    for agent in FAKES {
        let session = rig.create(agent).await;
        ask(&session, "walnut").await;
        let (stuck, _gate) = rig.hold(&session, "[[ignore-cancel]] {gate}").await;
        let pid = snapshot(&session).await.agent_pid.unwrap();
        assert_eq!(session.interrupt(Queued::Keep).await.unwrap(), Interruption::Unconfirmed);
        assert!(stuck.snapshot().await.unwrap().summary.stop_unconfirmed);
        let next = session.submit("[[seen walnut]]", SendOptions::default()).await.unwrap();
        assert_eq!(next.receipt.blocked_by_task_id.as_ref(), Some(stuck.id()));

        assert_eq!(stuck.cancel().await.unwrap().summary.state, TaskState::Cancelled);
        assert!(!alive(pid));
        assert_eq!(next.task.result().await.unwrap(), "seen");
    }
}

async fn a_deadline_cancels_a_task_wherever_it_is(rig: &mut Rig) {
    let (session, brief) = (rig.create("puppet").await, with(SendOptions::default(), |it| it.deadline_ms = Some(50)));
    let running = session.submit("keep", brief.clone()).await.unwrap().task;
    assert!(running.result().await.unwrap_err().message.contains("deadline"));
    let patient = session.send("keep").await.unwrap();
    let queued = session.submit("end", brief).await.unwrap().task.wait().await.unwrap().summary;
    assert_eq!((queued.state, queued.dispatched_at), (TaskState::Cancelled, None));
    assert_eq!(state_of(&patient).await, TaskState::Running);
}

async fn a_cancel_that_cannot_be_confirmed_stays_in_force(rig: &mut Rig) {
    let brief = Duration::from_millis(50);
    let limits = with(Limits::default(), |it| (it.interrupt_timeout, it.keeper_timeout) = (brief, brief * 100));
    rig.reopen_with(|core| core.limits(limits).agent(puppet::kept().shutdown_step(brief))).await;
    let session = rig.create("puppet").await;
    let (task, keeper) = (session.send("keep").await.unwrap(), snapshot(&session).await.keeper_pid.unwrap());
    signal(keeper, Signal::STOP);
    let cancelled = task.cancel().await;
    signal(keeper, Signal::CONT);
    assert_eq!(code(cancelled), CancelFailed);
    assert_eq!(code(task.result().await), Cancelled);
}
