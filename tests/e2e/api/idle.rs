//! Idle agents are stopped, and a coordinator that nothing needs exits.

use std::{future::pending, time::Duration};

use supermux_core::{Client, Coordinator, Limits, event::SessionState};
use supermux_tests::alive;

use super::{puppet::cue, rig::*};

const BRIEF: Duration = Duration::from_millis(50);

once![
    an_idle_agent_is_stopped_and_the_next_prompt_resumes_it,
    an_agent_with_anything_open_is_not_idle,
    a_coordinator_exits_once_no_client_and_no_agent_needs_it,
];

async fn an_idle_agent_is_stopped_and_the_next_prompt_resumes_it(rig: &mut Rig) {
    rig.limit(|limits| limits.idle_stop = Some(BRIEF)).await;
    for agent in FAKES {
        let session = rig.create(agent).await;
        let (task, gate) = rig.hold(&session, "walnut {gate}").await;
        let working = snapshot(&session).await;
        gate.open();
        task.result().await.unwrap();

        let resting = until(&session, |now| now.agent_pid.is_none()).await;
        assert!(!alive(working.agent_pid.unwrap()));
        assert_eq!((resting.state, resting.keeper_pid), (SessionState::Idle, working.keeper_pid));
        assert_eq!(ask(&session, "[[seen walnut]]").await, "seen");
        assert!(fields(&session, "warning", "source").await.iter().all(|source| source != "core"));
    }
}

async fn an_agent_with_anything_open_is_not_idle(rig: &mut Rig) {
    rig.limit(|limits| limits.idle_stop = Some(BRIEF)).await;
    let mut busy = Vec::new();
    for script in ["keep", "spawn child; end", "begin own; end", "background job; end"] {
        let session = rig.create("puppet").await;
        session.send(format!("say begun; {script}")).await.unwrap();
        find(&mut session.follow(0), |event| kind(event) == "assistant-delta").await;
        busy.push((script, snapshot(&session).await.agent_pid.unwrap()));
    }
    let asking = rig.create("puppet").await;
    cue(&asking, "ask outside-a-turn").await.unwrap();
    // On a slow machine it has been stopped before the cue, which starts it again.
    let asked = until(&asking, |now| now.pending_requests > 0 && now.agent_pid.is_some()).await;
    busy.push(("a request", asked.agent_pid.unwrap()));
    let unresumable = rig.create_with("puppet", super::puppet::quirk("unresumable")).await.unwrap();
    let task = unresumable.send("say begun; end").await.unwrap();
    task.result().await.unwrap();
    busy.push(("no resume", snapshot(&unresumable).await.agent_pid.unwrap()));

    // It becomes idle after all of those would have.
    let idle = rig.create("puppet").await;
    until(&idle, |now| now.agent_pid.is_none()).await;
    busy.retain(|(_, pid)| !alive(*pid));
    assert_eq!(busy, []);
}

async fn a_coordinator_exits_once_no_client_and_no_agent_needs_it(rig: &mut Rig) {
    rig.crash();
    std::fs::remove_file(rig.sandbox.state().join("owner")).unwrap();
    let core = rig.builder().limits(with(Limits::default(), |limits| limits.idle_stop = Some(BRIEF)));
    let coordinator = unlocked(Coordinator::start, core).await.unwrap().exit_when_idle(BRIEF);
    let client = Client::find(rig.sandbox.state()).await.unwrap().unwrap();
    let running = tokio::spawn(coordinator.run(pending()));

    let (gate, new) = (rig.sandbox.gate("held"), rig.new_session("acp"));
    let first = client.sessions().run(new, gate.to_string(), rig.send_options()).await.unwrap().task;
    let (session, second) =
        (first.session().id().clone(), first.session().send("[[drip 5 50]]").await.unwrap().id().clone());
    drop((first, client));
    gate.open();
    running.await.unwrap().unwrap();

    assert_eq!((rig.count("turn-end"), rig.count("eof")), (2, 1));
    rig.reopen().await;
    assert_eq!(rig.tasks().get(&second).await.unwrap().result().await.unwrap().trim(), "w0 w1 w2 w3 w4");
    let resting = snapshot(&rig.sessions().get(&session).await.unwrap()).await;
    assert!(resting.agent_pid.is_none() && alive(resting.keeper_pid.unwrap()));
}
