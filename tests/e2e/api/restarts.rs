//! A core is dropped, and another finds its sessions.

use std::time::Duration;

use supermux_core::{CloseMode, Configuration, ErrorCode::*, PauseReason, event::SessionState};
use supermux_tests::{Signal, alive, eventually, kill, signal};

use super::rig::*;

embedded_and_connected![
    the_same_agent_goes_on_without_a_handshake,
    other_settings_relaunch_after_the_turn,
    a_session_without_its_agent_waits_and_says_why,
    a_killed_keeper_fails_only_its_turn,
    a_lost_environment_must_be_given_again,
    a_linked_agent_loses_its_turn_and_keeps_its_queue,
];
once![a_keeper_that_does_not_answer_is_waited_for];

async fn the_same_agent_goes_on_without_a_handshake(rig: &mut Rig) {
    for agent in FAKES {
        let session = rig.create(agent).await;
        let (task, gate) = rig.hold(&session, "[[drip 2 0]] {gate} [[drip 2 0]]").await;
        let (pid, requests, turns) = (snapshot(&session).await.agent_pid, rig.count("request"), rig.count("turn-end"));
        rig.reopen().await;
        rig.crash();
        gate.open();
        eventually("the turn ends with no host", async || rig.count("turn-end") > turns).await;

        rig.reopen().await;
        let session = rig.session(&session).await;
        assert_eq!(rig.task(&task).await.result().await.unwrap().trim(), "w0 w1 w2 w3");
        assert_eq!(fields(&session, "assistant-delta", "text").await.concat().trim(), "w0 w1 w2 w3");
        assert_eq!((snapshot(&session).await.agent_pid, rig.count("request")), (pid, requests), "{agent}");
    }
}

async fn other_settings_relaunch_after_the_turn(rig: &mut Rig) {
    let session = rig.create("claude").await;
    let (task, gate) = rig.hold(&session, "walnut {gate} [[say whole]]").await;
    let (behind, before) = (session.send("[[seen walnut]]").await.unwrap(), snapshot(&session).await);
    let haiku = with(Configuration::default(), |it| it.model = Some("haiku".into()));
    rig.reopen_with(|core| core.agent(fake("claude").configuration(haiku))).await;
    let session = rig.session(&session).await;
    assert!(alive(before.agent_pid.unwrap()) && !snapshot(&session).await.reopening);

    gate.open();
    assert_eq!(rig.task(&task).await.result().await.unwrap(), "whole");
    assert_eq!(rig.task(&behind).await.result().await.unwrap(), "seen");
    let start = rig.sandbox.wait_for_agent_event("start");
    assert!(start["argv"].to_string().contains("haiku") && !alive(before.agent_pid.unwrap()));
    assert_eq!(rig.sandbox.wait_for_agent_event("prompt")["pid"], start["pid"]);
    assert_eq!(snapshot(&session).await.agent_session_id, before.agent_session_id);
}

async fn a_session_without_its_agent_waits_and_says_why(rig: &mut Rig) {
    let (kept, ended) = (rig.create("codex").await, rig.create("acp").await);
    let (task, gate) = rig.hold(&kept, "{gate} [[say whole]]").await;
    rig.reopen_with(|core| core.without_agents()).await;
    let session = rig.session(&kept).await;
    let now = snapshot(&session).await;
    assert_eq!((now.detached, now.error.unwrap().code), (true, UnknownAgent));
    assert_eq!(code(session.send("more").await), UnknownAgent);
    assert_eq!(code(rig.task(&task).await.result().await), UnknownAgent);

    let ended = rig.session(&ended).await;
    let pid = snapshot(&ended).await.agent_pid.unwrap();
    ended.close(CloseMode::Shutdown).await.unwrap();
    assert!(!alive(pid));
    rig.sessions().forget(ended.id()).await.unwrap();

    gate.open();
    rig.reopen().await;
    assert_eq!(rig.task(&task).await.result().await.unwrap(), "whole");
}

async fn a_killed_keeper_fails_only_its_turn(rig: &mut Rig) {
    let session = rig.create("codex").await;
    ask(&session, "walnut").await;
    let (task, _gate) = rig.hold(&session, "{gate}").await;
    let before = snapshot(&session).await;
    kill(before.keeper_pid.unwrap());
    assert_eq!(code(task.result().await), AgentLost);
    assert!(!alive(before.agent_pid.unwrap()));
    assert_eq!(ask(&session, "[[seen walnut]]").await, "seen");
    assert_eq!(rig.count("prompt"), 3);
}

async fn a_lost_environment_must_be_given_again(rig: &mut Rig) {
    let session = rig.create("codex").await;
    let (task, _gate) = rig.hold(&session, "{gate}").await;
    let behind = session.send("[[env WHO]]").await.unwrap();
    let keeper = snapshot(&session).await.keeper_pid.unwrap();
    rig.core().close(CloseMode::Detach).await.unwrap();
    kill(keeper);

    rig.reopen().await;
    let (session, behind) = (rig.session(&session).await, rig.task(&behind).await);
    assert_eq!(code(rig.task(&task).await.result().await), AgentLost);
    session.release_queue().await.unwrap();
    assert_eq!(behind.snapshot().await.unwrap().pause.unwrap().reason, PauseReason::EnvironmentRequired);
    assert_eq!(code(session.history(Default::default()).await), EnvironmentRequired);
    rig.sandbox.set_env("WHO", "the second caller");
    session.resume(rig.resume_options()).await.unwrap();
    assert_eq!(behind.result().await.unwrap(), "the second caller");
}

async fn a_linked_agent_loses_its_turn_and_keeps_its_queue(rig: &mut Rig) {
    let session = rig.create("linked").await;
    let (task, behind) = (session.send("keep").await.unwrap(), session.send("say behind; end").await.unwrap());
    rig.reopen().await;
    let error = rig.task(&task).await.result().await.unwrap_err();
    assert_eq!((error.code, error.message.as_str()), (AgentLost, "the agent ended with its host"));
    rig.session(&session).await.release_queue().await.unwrap();
    assert_eq!(rig.task(&behind).await.result().await.unwrap(), "behind");
}

async fn a_keeper_that_does_not_answer_is_waited_for(rig: &mut Rig) {
    let session = rig.create("puppet").await;
    let before = snapshot(&session).await;
    signal(before.keeper_pid.unwrap(), Signal::STOP);
    rig.limit(|limits| limits.keeper_timeout = Duration::from_millis(200)).await;
    let session = rig.session(&session).await;
    let (sent, stuck) = (session.send("end").await, snapshot(&session).await);
    signal(before.keeper_pid.unwrap(), Signal::CONT);
    assert_eq!((code(sent), stuck.detached), (KeeperUnconfirmed, true));

    eventually("it is attached again", async || !snapshot(&session).await.detached).await;
    let after = snapshot(&session).await;
    assert_eq!((after.state, after.agent_pid, after.error), (SessionState::Idle, before.agent_pid, None));
    rig.reopen().await;
}
