//! Creating, finding, closing and forgetting sessions.

use serde_json::json;
use supermux_core::{
    CloseMode::{Detach, Shutdown},
    ErrorCode::*,
    McpServer, NewSession, PageRequest, SessionFilter, SessionId, SessionSnapshot,
    event::SessionState,
};
use supermux_tests::{alive, eventually};

use super::rig::*;

embedded_and_connected![
    get_or_create_gives_one_open_session,
    a_shutdown_leaves_nothing_and_a_resume_has_the_conversation,
    bad_input_leaves_no_session,
    a_detached_session_works_on,
    only_a_closed_session_is_forgotten,
    pages_hold_across_a_restart,
    metadata_is_stored_and_listed,
    a_closed_core_refuses_work,
    a_task_can_close_its_session,
];

async fn a_shutdown_leaves_nothing_and_a_resume_has_the_conversation(rig: &mut Rig) {
    for agent in FAKES {
        let session = rig.create(agent).await;
        assert_eq!(ask(&session, "walnut [[say hello]]").await, "hello");
        let before = snapshot(&session).await;
        assert_eq!(before.state, SessionState::Idle);
        assert!(rig.sessions().live(session.id()).await.unwrap().is_some());

        session.close(Shutdown).await.unwrap();
        assert!(!alive(before.agent_pid.unwrap()) && !alive(before.keeper_pid.unwrap()));
        assert!(rig.sessions().live(session.id()).await.unwrap().is_none());
        assert_eq!(code(session.send("more").await), SessionClosed);
        session.close(Shutdown).await.unwrap();

        let resumed = session.resume(rig.resume_options()).await.unwrap();
        assert_eq!((resumed.state, resumed.agent_session_id), (SessionState::Idle, before.agent_session_id));
        assert_eq!(ask(&session, "[[seen walnut]]").await, "seen");
    }
}

async fn bad_input_leaves_no_session(rig: &mut Rig) {
    let (root, state) = (rig.sandbox.root().to_owned(), rig.sandbox.state());
    type Change<'a> = &'a dyn Fn(&mut NewSession);
    let cases: [(Change, _); 13] = [
        (&|new| new.agent = "nobody".into(), UnknownAgent),
        (&|new| new.cwd = "relative".into(), InvalidWorkdir),
        (&|new| new.cwd = root.join("missing"), InvalidWorkdir),
        (&|new| new.cwd = state.clone(), InvalidWorkdir),
        (&|new| new.cwd = root.clone(), InvalidWorkdir),
        (&|new| new.auth_profile = Some("nobody".into()), InvalidAuthProfile),
        (&|new| new.command = Some(Vec::new()), InvalidInput),
        (&|new| new.command = Some(vec![root.join("missing").display().to_string()]), AgentNotInstalled),
        (&|new| new.context.skills.push(root.join("missing")), InvalidContext),
        (&|new| new.context.mcp_servers.push(McpServer::host("nobody")), MissingMcpServers),
        (&|new| new.group = Some(String::new()), InvalidInput),
        (&|new| new.metadata = "x".repeat(64 << 10).into(), InvalidInput),
        (&|new| new.configuration.model = Some("--flag".into()), InvalidInput),
    ];
    for (change, expected) in cases {
        assert_eq!(code(rig.create_with("claude", change).await), expected);
    }
    let instructed = rig.create_with("puppet", |new| new.context.instructions.push("Be brief".into())).await;
    assert_eq!(code(instructed), ContextUnsupported);
    for prompt in [" \n".to_owned(), "x".repeat((1 << 20) + 1)] {
        assert_eq!(code(rig.sessions().run(rig.new_session("claude"), prompt, rig.send_options()).await), InvalidInput);
    }
    assert_eq!(all(rig.sessions().list(SessionFilter::default())).await, []);
    eventually("nothing runs", async || rig.sandbox.processes().is_empty()).await;

    assert_eq!(code("../up".parse::<SessionId>()), InvalidSessionId);
    assert_eq!(code(rig.sessions().get(&id("none")).await), SessionNotFound);
    assert_eq!(code(rig.tasks().get(&"none".into()).await), TaskNotFound);
    rig.sessions().close(&id("none"), Shutdown).await.unwrap();
    rig.create_with("linked", |new| (new.cwd, new.allow_state_in_cwd) = (root.clone(), true)).await.unwrap();
}

async fn a_detached_session_works_on(rig: &mut Rig) {
    let session = rig.create("claude").await;
    let (task, gate) = rig.hold(&session, "[[drip 2 0]] {gate} [[drip 2 0]]").await;
    session.close(Detach).await.unwrap();
    eventually("it is detached", async || snapshot(&session).await.detached).await;
    assert_eq!(code(rig.sessions().forget(session.id()).await), SessionBusy);
    gate.open();
    rig.sandbox.wait_for_agent_event("turn-end");
    assert_eq!(task.result().await.unwrap().trim(), "w0 w1 w2 w3");
    assert_eq!(rig.count("start"), 1);

    assert_eq!(code(rig.create("linked").await.close(Detach).await), UnsupportedOperation);
}

async fn only_a_closed_session_is_forgotten(rig: &mut Rig) {
    let create = async || rig.create_with("puppet", |new| new.id = Some(id("One"))).await;
    let session = create().await.unwrap();
    let task = session.send("end").await.unwrap();
    assert_eq!(code(create().await), SessionExists);
    assert_eq!(code(rig.sessions().forget(session.id()).await), SessionBusy);
    session.close(Shutdown).await.unwrap();
    assert_eq!(code(create().await), SessionExists);

    let forgotten_at = snapshot(&session).await.seq + 1;
    rig.sessions().forget(session.id()).await.unwrap();
    assert_eq!(code(rig.sessions().forget(session.id()).await), SessionNotFound);
    assert_eq!(code(task.snapshot().await), TaskNotFound);
    let first = stored(&create().await.unwrap()).await.remove(0);
    assert_eq!((first.seq, kind(&first).as_str()), (forgotten_at + 1, "session.created"));
}

async fn pages_hold_across_a_restart(rig: &mut Rig) {
    let names = |sessions: &[SessionSnapshot]| sessions.iter().map(|it| it.session_id.as_str()).collect::<String>();
    let add = async |rig: &Rig, name: &str, group: &str| {
        let new = |new: &mut NewSession| (new.id, new.group) = (Some(id(name)), Some(group.into()));
        ask(&rig.create_with("linked", new).await.unwrap(), &format!("say {name}; end")).await;
    };
    for (name, group) in [("c", "odd"), ("a", "even"), ("b", "odd")] {
        add(rig, name, group).await;
    }
    let (everyone, two) = (SessionFilter::default, || PageRequest::default().with_limit(2));
    let sessions = rig.sessions().page(everyone(), two()).await.unwrap();
    let tasks = rig.tasks().page(None, two()).await.unwrap();
    assert_eq!(names(&sessions.items), "ca");
    add(rig, "d", "even").await;
    rig.reopen().await;

    let cursor = PageRequest::after(sessions.next_cursor.unwrap());
    let rest = rig.sessions().page(everyone(), cursor.clone()).await.unwrap();
    assert_eq!((names(&rest.items), rest.next_cursor), ("b".into(), None));
    let rest = rig.tasks().page(None, PageRequest::after(tasks.next_cursor.unwrap())).await.unwrap();
    assert_eq!(rest.items.iter().map(|task| &task.title).collect::<Vec<_>>(), ["say b; end"]);

    let odd = with(everyone(), |filter| filter.group = Some("odd".into()));
    assert_eq!(names(&all(rig.sessions().list(odd.clone())).await), "cb");
    assert_eq!(all(rig.sessions().list(with(everyone(), |filter| filter.agent = Some("acp".into())))).await, []);
    assert_eq!(all(rig.tasks().list(Some(&id("a")))).await.len(), 1);
    assert_eq!(code(rig.sessions().page(odd, cursor.clone()).await), InvalidCursor);
    assert_eq!(code(rig.tasks().page(None, cursor).await), InvalidCursor);
    assert_eq!(code(rig.tasks().page(None, PageRequest::after("1.2.3")).await), InvalidCursor);
    assert_eq!(code(rig.tasks().page(None, two().with_limit(1001)).await), InvalidInput);
}

async fn metadata_is_stored_and_listed(rig: &mut Rig) {
    let session = rig.create_with("linked", |new| new.metadata = json!({"chat": 1})).await.unwrap();
    assert_eq!(snapshot(&session).await.metadata, json!({"chat": 1}));
    session.close(Shutdown).await.unwrap();
    session.set_metadata(json!(["中"])).await.unwrap();
    assert_eq!(code(session.set_metadata((0..125).fold(json!(0), |inner, _| json!([inner]))).await), InvalidInput);
    rig.reopen().await;
    assert_eq!(all(rig.sessions().list(SessionFilter::default())).await[0].metadata, json!(["中"]));
}

async fn a_closed_core_refuses_work(rig: &mut Rig) {
    let session = rig.create("codex").await;
    let (task, _gate) = rig.hold(&session, "{gate}").await;
    let pid = snapshot(&session).await.agent_pid.unwrap();
    rig.core().close(Detach).await.unwrap();
    rig.core().closed().await;
    assert_eq!(code(session.send("more").await), CoreClosed);
    assert!(alive(pid));

    rig.reopen().await;
    let queued = rig.session(&session).await.send("next").await.unwrap();
    rig.core().close(Shutdown).await.unwrap();
    assert!(!alive(pid));
    rig.reopen().await;
    for task in [task, queued] {
        assert_eq!(code(rig.task(&task).await.result().await), Cancelled);
    }
}

async fn a_task_can_close_its_session(rig: &mut Rig) {
    let options = with(rig.send_options(), |options| (options.close, options.resume) = (true, true));
    let task = rig.sessions().run(rig.new_session("acp"), "walnut", options.clone()).await.unwrap().task;
    assert_eq!(task.result().await.unwrap(), "ok");
    assert_eq!(snapshot(&task.session()).await.state, SessionState::Closed);
    let again = task.session().submit("[[seen walnut]]", options).await.unwrap().task;
    assert_eq!(again.result().await.unwrap(), "seen");
    assert_eq!(rig.sandbox.processes(), []);
}

async fn get_or_create_gives_one_open_session(rig: &mut Rig) {
    let (sessions, new) = (rig.sessions(), |agent| rig.new_session(agent).with_id(id("chat")));
    let (session, _) =
        tokio::try_join!(sessions.get_or_create(new("claude")), sessions.get_or_create(new("claude"))).unwrap();
    assert_eq!((ask(&session, "walnut").await.as_str(), rig.count("start")), ("ok", 1));
    session.close(supermux_core::CloseMode::Shutdown).await.unwrap();
    assert_eq!(ask(&sessions.get_or_create(new("claude")).await.unwrap(), "[[seen walnut]]").await, "seen");
    assert_eq!(code(sessions.get_or_create(new("codex")).await), supermux_core::ErrorCode::SessionExists);
    assert_eq!(code(sessions.get_or_create(rig.new_session("claude")).await), supermux_core::ErrorCode::InvalidInput);
}
