//! Tools that run in a client, and definitions that come with a session.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use supermux_core::{
    Api, Approve, Callers, Client, Context, Definition, ErrorCode, McpServer, NewSession, Session,
    event::{Answer, TaskState},
    mcp::{Call, HostServer, Tool},
};
use supermux_tests::{
    eventually,
    team::{call, delegate},
};
use tokio::{sync::Semaphore, task::JoinHandle};

use super::{
    rig::*,
    socket::{Raw, endpoint},
};

embedded_and_connected![a_call_is_gated_and_held_until_a_client_takes_it, a_team_travels_with_its_session];
once![
    a_call_that_runs_outlives_the_host,
    a_call_whose_client_dies_is_repeated_only_if_it_may_be,
    a_stop_cancels_a_call_and_waits_for_it,
    a_client_gets_only_the_calls_that_it_asks_for,
    other_tools_reach_the_next_turn,
    bad_tools_and_definitions_are_refused,
];

/// Its tool `work` notes each call, and then waits for a permit.
#[derive(Clone)]
struct Worker {
    calls: Arc<Mutex<Vec<Call>>>,
    permits: Arc<Semaphore>,
}

impl Worker {
    fn new(permits: usize) -> Self {
        Self { calls: Arc::default(), permits: Arc::new(Semaphore::new(permits)) }
    }

    fn tool(&self, name: &str) -> Tool {
        let worker = self.clone();
        Tool::new(name, "Works.", move |_: Map<String, Value>, call: Call| {
            worker.calls.lock().unwrap().push(call);
            let permit = worker.permits.clone().acquire_owned();
            async { Ok(permit.await.map(|permit| permit.forget()).map(|()| "worked")?) }
        })
    }

    fn server(&self) -> HostServer {
        let free = self.tool("work").without_approval();
        HostServer::new("jobs")
            .with_tool(free)
            .with_tool(self.tool("write"))
            .with_tool(self.tool("again").read_only().repeatable())
    }

    fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    async fn has_begun(&self) -> Call {
        eventually("the tool runs", async || !self.calls().is_empty()).await;
        self.calls().remove(0)
    }

    fn serve(&self, api: &Api, callers: Callers) -> JoinHandle<supermux_core::Result<()>> {
        let (api, server) = (api.clone(), self.server());
        tokio::spawn(async move { api.serve_tools(callers, &[server]).await })
    }
}

fn of(session: &Session) -> Callers {
    Callers::Session { session_id: session.id().clone() }
}

fn with_jobs(rig: &Rig, agent: &str) -> NewSession {
    rig.new_session(agent).with_context(Context::default().with_mcp_server(McpServer::served(&Worker::new(0).server())))
}

async fn connect(rig: &Rig) -> Raw {
    let mut raw = Raw::connect(rig).await;
    raw.call("hello", json!({"token": endpoint(rig)["token"], "protocol": 1})).await;
    raw
}

async fn a_call_is_gated_and_held_until_a_client_takes_it(rig: &mut Rig) {
    for agent in FAKES {
        let (worker, session) = (Worker::new(9), rig.sessions().create(with_jobs(rig, agent)).await.unwrap());
        let task = session.send("[[call write {}]] [[call write {}]] [[result]]").await.unwrap();
        let request = first_request(&task).await;
        assert_eq!((request.server.as_deref(), request.tool.as_deref()), (Some("jobs"), Some("write")));
        rig.requests().respond(&request.id, Answer::Allow).await.unwrap();

        // Nobody has taken it, so the next host still has it to give.
        rig.reopen().await;
        let (serving, task) = (worker.serve(rig, of(&session)), rig.task(&task).await);
        let second = find(&mut task.watch(), |now| now.requests.iter().any(|it| it.id != request.id)).await;
        rig.requests().respond(&second.requests[0].id, Answer::Deny { message: Some("no".into()) }).await.unwrap();
        assert_eq!(task.result().await.unwrap(), "The call was not run: it was denied: no", "{agent}");
        assert_eq!(fields(&task.session(), "permission-request", "requestId").await.len(), 2);
        assert_eq!(worker.calls().iter().map(|call| call.task_id.as_ref()).collect::<Vec<_>>(), [Some(task.id())]);

        task.session().close(supermux_core::CloseMode::Shutdown).await.unwrap();
        serving.await.unwrap().unwrap();
    }
}

async fn a_call_that_runs_outlives_the_host(rig: &mut Rig) {
    let (worker, session) = (Worker::new(0), rig.sessions().create(with_jobs(rig, "claude")).await.unwrap());
    worker.serve(rig, of(&session));
    let task = session.send("[[call work {}]] [[result]]").await.unwrap();
    let call = worker.has_begun().await;
    rig.reopen().await;
    worker.permits.add_permits(1);
    assert_eq!((task.result().await.unwrap().as_str(), worker.calls().len()), ("worked", 1));
    assert!(!call.is_cancelled());
}

async fn a_call_whose_client_dies_is_repeated_only_if_it_may_be(rig: &mut Rig) {
    let mut lost = Vec::new();
    for tool in ["work", "again"] {
        let session = rig.sessions().create(with_jobs(rig, "claude").with_group("g")).await.unwrap();
        let task = session.send(format!("[[call {tool} {{}}]] [[result]]")).await.unwrap();
        let taken = connect(rig).await.call("tools.next", json!({"callers": of(&session)})).await;
        lost.push((task, taken["callId"].clone()));
    }
    let worker = Worker::new(9);
    worker.serve(rig, Callers::Group { group: "g".into() });
    assert!(lost[0].0.result().await.unwrap().contains("outcome is unknown"));
    assert_eq!(lost[1].0.result().await.unwrap(), "worked");
    assert_eq!(json!(worker.calls().iter().map(|call| &call.call_id).collect::<Vec<_>>()), json!([lost[1].1]));
}

async fn a_stop_cancels_a_call_and_waits_for_it(rig: &mut Rig) {
    let (worker, session) = (Worker::new(0), rig.sessions().create(with_jobs(rig, "acp")).await.unwrap());
    worker.serve(rig, of(&session));
    let task = session.send("[[call work {}]]").await.unwrap();
    let call = worker.has_begun().await;
    let stop = tokio::spawn(async move { task.cancel().await });
    call.cancelled().await;
    until(&session, |now| now.active_task_id.is_none()).await;
    assert!(!stop.is_finished());
    worker.permits.add_permits(1);
    assert_eq!(stop.await.unwrap().unwrap().summary.state, TaskState::Cancelled);
}

async fn a_client_gets_only_the_calls_that_it_asks_for(rig: &mut Rig) {
    let other = Client::find(rig.sandbox.state()).await.unwrap().unwrap();
    let mut served = Vec::new();
    for api in [&**rig, &*other] {
        let (worker, session) = (Worker::new(9), rig.sessions().create(with_jobs(rig, "claude")).await.unwrap());
        worker.serve(api, of(&session));
        served.push((worker, session));
    }
    for (worker, session) in &served {
        ask(session, &"[[call work {}]]".repeat(4)).await;
        assert_eq!(worker.calls().iter().map(|call| &call.session_id).collect::<Vec<_>>(), [session.id(); 4]);
    }
}

async fn other_tools_reach_the_next_turn(rig: &mut Rig) {
    let (worker, session) = (Worker::new(0), rig.sessions().create(with_jobs(rig, "codex")).await.unwrap());
    session.register_tools(&worker.server()).await.unwrap();
    let (held, gate) = rig.hold(&session, "{gate} [[tools]]").await;
    session.register_tools(&HostServer::new("jobs").with_tool(worker.tool("new"))).await.unwrap();
    gate.open();
    assert_eq!(held.result().await.unwrap(), "jobs/again jobs/work jobs/write");
    assert_eq!((ask(&session, "[[tools]]").await.as_str(), rig.count("start")), ("jobs/new", 2));
}

async fn a_team_travels_with_its_session(rig: &mut Rig) {
    let worker = Worker::new(9);
    let helper = Definition::new("helper", "codex").with_tool(worker.tool("note"));
    let lead = Definition::new("lead", "claude").with_subagent("help", helper);
    let new = NewSession::of(&lead, rig.sandbox.work()).unwrap().with_environment(rig.environment().unwrap());
    let session =
        rig.sessions().create(new.with_approve(Approve::All).with_metadata(json!({"user": "ann"}))).await.unwrap();
    let task = session.send(delegate("help", &format!("{} [[result]]", call("note", json!({}))))).await.unwrap();

    rig.reopen().await;
    let (session, task, servers) = (rig.session(&session).await, rig.task(&task).await, lead.servers());
    tokio::select! {
        ended = session.serve_tools(&servers) => panic!("{ended:?}"),
        answer = task.result() => assert!(answer.unwrap().contains("worked")),
    }
    let [call] = &worker.calls()[..] else { panic!("{:?}", worker.calls()) };
    assert_eq!((call.agent.as_str(), &*call.metadata), ("codex", &json!({"user": "ann"})));
    let child = call.api().tasks().get(call.task_id.as_ref().unwrap()).await.unwrap();
    assert_eq!(child.snapshot().await.unwrap().summary.parent_task_id.as_ref(), Some(task.id()));
}

async fn bad_tools_and_definitions_are_refused(rig: &mut Rig) {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
    let server = |server: Value| (json!({"context": {"mcpServers": [server]}}), ErrorCode::InvalidContext);
    let defined = |all: Value| (json!({"agent": "a", "definitions": all}), ErrorCode::InvalidDefinition);
    let claude = json!({"agent": "claude"});
    for ((options, code), cause) in [
        (server(json!({"name": "s", "tools": [tool("a b")]})), "not a tool's name"),
        (server(json!({"name": "s", "tools": [tool("a"), tool("a")]})), "two tools"),
        (server(json!({"name": "s", "tools": [{"name": "a", "inputSchema": {"type": "string"}}]})), "objects"),
        (server(json!({"name": "s", "tools": [tool("a")], "command": ["x"]})), "takes no command"),
        (server(json!({"name": "supermux", "tools": [tool("a")]})), "delegate"),
        (server(json!({"name": "s", "toolNames": ["a"]})), "does not describe"),
        (server(json!({"name": "s", "tools": Vec::from_iter((0..257).map(|n| tool(&format!("t{n}"))))})), "256"),
        (defined(json!({"a": {"session": {"agent": "nobody"}}})), "does not have"),
        (defined(json!({"a": {"session": claude}, "codex": {"session": claude}})), "taken"),
        (defined(json!({"a": {"session": claude, "subagents": {"me": "a"}}})), "cycle"),
        (defined(json!({"a": {"session": {"agent": "claude", "environment": []}}})), "only a session"),
    ] {
        let mut session = json!(rig.new_session("claude"));
        session.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let error = rig.sessions().create(serde_json::from_value(session).unwrap()).await.unwrap_err();
        assert_eq!((error.code, error.message.contains(cause)), (code, true), "{error}");
    }
    assert_eq!(rig.count("start"), 0);
}
