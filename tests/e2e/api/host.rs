//! Sessions that bring their own agent, behind the admission fence.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use supermux_core::{
    Agent,
    CloseMode::{Detach, Shutdown},
    Context, CoreBuilder, Definition, Error,
    ErrorCode::*,
    ForkOptions, Host, HostProvider, Limits, Registration, Session,
    event::SessionState,
};
use supermux_tests::{Signal, alive, answering_tool, eventually, external_server, signal, team::delegate};
use tokio::sync::Semaphore;

use super::{puppet, rig::*};

once![
    each_session_has_its_own_variables,
    a_session_waits_for_its_registration,
    one_handle_owns_an_id,
    a_failed_start_undoes_only_what_it_did,
    a_leftover_is_ended_before_the_next_start,
    a_close_fences_a_start_under_way,
    a_provider_opens_once,
    children_and_forks_run_on_their_sources_registration,
    prepare_can_give_a_context,
];

async fn open(rig: &mut Rig, limits: Limits) -> Host {
    rig.crash();
    unlocked(async |builder: CoreBuilder| Host::open(builder).await, rig.builder().limits(limits)).await.unwrap()
}

fn of_puppet() -> Registration {
    Registration::new(id("s"), puppet::kept().shutdown_step(Duration::from_millis(50)))
}

/// Its `prepare` counts its calls, and then takes a permit.
fn gated(calls: &Arc<AtomicUsize>, permits: &Arc<Semaphore>) -> Registration {
    let (calls, permits) = (calls.clone(), permits.clone());
    of_puppet().prepare(move |agent| {
        calls.fetch_add(1, SeqCst);
        let permit = permits.clone().acquire_owned();
        async { Ok(permit.await.map(|_| agent).unwrap()) }
    })
}

async fn each_session_has_its_own_variables(rig: &mut Rig) {
    let host = open(rig, Limits::default()).await;
    let mut conversation = None;
    for name in ["ann", "bob"] {
        let registration = Registration::new(id(name), fake("claude").variable("KEY", "made-up-key-4711"))
            .prepare(move |agent: Agent| async move { Ok(agent.variable("WHO", name)) });
        let adopting = conversation.iter().fold(registration, Registration::adopt);
        let handle = host.register(adopting).unwrap();
        assert_eq!(code(handle.resume(rig.resume_options()).await), SessionNotFound);
        assert_eq!(code(handle.start(rig.new_session("codex")).await), InvalidInput);
        let session = handle.start(rig.new_session("claude")).await.unwrap();
        assert_eq!(ask(&session, "walnut [[env WHO]]").await, name);
        let own = snapshot(&session).await.agent_session_id;
        assert_eq!(own.as_ref(), Some(&*conversation.get_or_insert(own.clone().unwrap())));
        assert_not_stored(rig, "made-up-key-4711");
        handle.stop(Shutdown).await.unwrap();
        assert_eq!(code(session.resume(rig.resume_options()).await), UnknownAgent);
    }
}

async fn a_session_waits_for_its_registration(rig: &mut Rig) {
    let start = async |host: &Host, rig: &Rig| {
        let handle = host.register(Registration::new(id("s"), fake("acp").variable("WHO", "ann"))).unwrap();
        handle.start(rig.new_session("acp")).await.unwrap()
    };
    let host = open(rig, Limits::default()).await;
    let session = start(&host, rig).await;
    let (task, gate) = rig.hold(&session, "{gate} [[say whole]]").await;
    let behind = session.send("[[env WHO]]").await.unwrap();
    drop(host);

    let host = open(rig, Limits::default()).await;
    gate.open();
    rig.sandbox.wait_for_agent_event("turn-end");
    let waiting = snapshot(&host.core().sessions().get(&id("s")).await.unwrap()).await;
    assert_eq!((waiting.detached, waiting.error.unwrap().code, rig.count("prompt")), (true, UnknownAgent, 1));
    start(&host, rig).await;
    for (task, text) in [(task, "whole"), (behind, "ann")] {
        assert_eq!(host.core().tasks().get(task.id()).await.unwrap().result().await.unwrap(), text);
    }
    assert_eq!(rig.count("start"), 1);
}

async fn one_handle_owns_an_id(rig: &mut Rig) {
    let (host, calls, permits) = (open(rig, Limits::default()).await, Arc::default(), Arc::new(Semaphore::new(0)));
    let [winner, loser, unused] = [(); 3].map(|()| host.register(gated(&calls, &permits)).unwrap());
    let new = || rig.new_session("puppet");
    let meanwhile = async {
        eventually("the winner prepares", async || calls.load(SeqCst) == 1).await;
        assert_eq!(code(loser.start(new()).await), SessionBusy);
        assert_eq!(code(host.register(of_puppet())), SessionBusy);
        permits.add_permits(1);
    };
    let (session, joined, ()) = tokio::join!(winner.start(new()), winner.start(new()), meanwhile);
    let session = session.and(joined).unwrap();
    assert_eq!(code(host.register(of_puppet())), AlreadyLive);
    assert_eq!(code(loser.start(new()).await), AlreadyLive);
    unused.stop(Shutdown).await.unwrap();
    assert_eq!((ask(&session, "say live; end").await.as_str(), calls.load(SeqCst)), ("live", 1));

    let pid = snapshot(&session).await.agent_pid;
    winner.stop(Detach).await.unwrap();
    loser.start(new()).await.unwrap();
    winner.stop(Shutdown).await.unwrap();
    assert_eq!(code(winner.resume(rig.resume_options()).await), SessionClosed);
    assert_eq!((ask(&session, "say live; end").await.as_str(), snapshot(&session).await.agent_pid), ("live", pid));
}

async fn a_failed_start_undoes_only_what_it_did(rig: &mut Rig) {
    let host = open(rig, Limits::default()).await;
    let start = async |registration| host.register(registration).unwrap().start(rig.new_session("puppet")).await;
    let refuse = |_| async { Err(Error::new(InvalidInput, "refused")) };
    assert_eq!(code(start(of_puppet().on_opened(refuse)).await), InvalidInput);
    assert_eq!(rig.sandbox.processes(), []);

    let panics = host.register(of_puppet().prepare(|_| async { panic!("on cue") })).unwrap();
    let new = rig.new_session("puppet");
    assert!(tokio::spawn(async move { panics.start(new).await }).await.unwrap_err().is_panic());

    let handle = host.register(of_puppet()).unwrap();
    let session = handle.resume(rig.resume_options()).await.unwrap();
    session.send("keep").await.unwrap();
    handle.stop(Detach).await.unwrap();
    assert_eq!(code(start(of_puppet().on_opened(refuse)).await), InvalidInput);
    assert_eq!(snapshot(&start(of_puppet()).await.unwrap()).await.state, SessionState::Running);
}

async fn a_leftover_is_ended_before_the_next_start(rig: &mut Rig) {
    let host = open(rig, with(Limits::default(), |limits| limits.keeper_timeout = Duration::from_secs(3))).await;
    let freeze = |session: Session| async move {
        signal(snapshot(&session).await.keeper_pid.unwrap(), Signal::STOP);
        Err(Error::new(InvalidInput, "refused"))
    };
    let failed = host.register(of_puppet().on_opened(freeze)).unwrap();
    assert_eq!(code(failed.start(rig.new_session("puppet")).await), InvalidInput);
    let leftover = snapshot(&host.core().sessions().get(&id("s")).await.unwrap()).await;

    let calls = Arc::default();
    let next = host.register(gated(&calls, &Arc::new(Semaphore::new(1)))).unwrap();
    let refused = next.start(rig.new_session("puppet")).await;
    signal(leftover.keeper_pid.unwrap(), Signal::CONT);
    assert_eq!((code(refused), calls.load(SeqCst)), (KeeperUnconfirmed, 0));

    let session = next.start(rig.new_session("puppet")).await.unwrap();
    assert!(!alive(leftover.keeper_pid.unwrap()));
    assert_eq!(code(failed.start(rig.new_session("puppet")).await), SessionClosed);
    failed.stop(Shutdown).await.unwrap();
    assert_eq!(ask(&session, "say live; end").await, "live");
}

async fn a_close_fences_a_start_under_way(rig: &mut Rig) {
    let (host, calls, permits) = (open(rig, Limits::default()).await, Arc::default(), Arc::new(Semaphore::new(0)));
    let handle = host.register(gated(&calls, &permits)).unwrap();
    let close = async {
        eventually("it prepares", async || calls.load(SeqCst) == 1).await;
        host.close(Shutdown).await.unwrap();
        permits.add_permits(1);
    };
    assert_eq!(code(tokio::join!(handle.start(rig.new_session("puppet")), close).0), HostClosing);
    assert_eq!(code(host.register(of_puppet())), HostClosing);
    handle.stop(Shutdown).await.unwrap();
    assert_eq!(rig.sandbox.processes(), []);
}

async fn a_provider_opens_once(rig: &mut Rig) {
    let builder = rig.builder();
    let provider = HostProvider::new(move || Host::open(builder.clone()));
    assert_eq!(code(provider.get().await), StateLocked);
    rig.core().close(Detach).await.unwrap();
    let (one, other) = tokio::try_join!(provider.get(), provider.get()).unwrap();
    assert!(Arc::ptr_eq(&one, &other));
    one.register(of_puppet()).unwrap().start(rig.new_session("puppet")).await.unwrap();
    provider.close(Shutdown).await.unwrap();
    assert_eq!((code(provider.get().await), rig.sandbox.processes()), (HostClosing, Vec::new()));
}

async fn children_and_forks_run_on_their_sources_registration(rig: &mut Rig) {
    let lead = Definition::new("lead", "claude").with_subagent("help", Definition::new("helper", "codex"));
    let start = async |host: &Host, rig: &Rig, name| {
        host.core().define(&lead).unwrap();
        let [claude, codex] = ["claude", "codex"].map(|agent| fake(agent).variable("WHO", name));
        let handle = host.register(Registration::new(id(name), claude).with_agent(codex)).unwrap();
        (handle.start(rig.new_session("lead")).await.unwrap(), handle)
    };
    let (host, gate) = (open(rig, Limits::default()).await, rig.sandbox.gate("child"));
    let (ann, _) = start(&host, rig, "ann").await;
    start(&host, rig, "bob").await;
    let task = ann.send(delegate("help", &format!("{gate} [[env WHO]]"))).await.unwrap();
    eventually("the child is at its gate", async || rig.count("gate") == 1).await;
    drop(host);

    let host = open(rig, Limits::default()).await;
    gate.open();
    let (ann, handle) = start(&host, rig, "ann").await;
    let answer = host.core().tasks().get(task.id()).await.unwrap().result().await.unwrap();
    assert!(answer.contains(r#""ann""#), "{answer}");
    let fork = ann.fork(ForkOptions::default()).await.unwrap();
    assert_eq!(ask(&fork, "[[env WHO]]").await, "ann");
    handle.stop(Shutdown).await.unwrap();
    assert_eq!(snapshot(&fork).await.state, SessionState::Closed);
    assert_eq!(code(fork.resume(rig.resume_options()).await), UnknownAgent);
}

async fn prepare_can_give_a_context(rig: &mut Rig) {
    let host = open(rig, Limits::default()).await;
    host.core().define(&Definition::new("clerk", "claude").with_tool(answering_tool("lookup"))).unwrap();
    for server in ["first", "second"] {
        let context = move || Context::default().with_instructions("walnut").with_mcp_server(external_server(server));
        let registration = Registration::new(id("s"), fake("claude"));
        let handle = host
            .register(registration.prepare_with_context(move |agent| async move { Ok((agent, context())) }))
            .unwrap();
        let session = handle.start(rig.new_session("clerk")).await.unwrap();
        let context = session.context().await.unwrap();
        assert_eq!(context.instructions, ["walnut"]);
        assert_eq!(context.mcp_servers.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["clerk", server]);
        handle.stop(Detach).await.unwrap();
    }
}
