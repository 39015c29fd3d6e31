//! Tools that run in the host.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::Map;
use supermux_core::mcp::{
    Call, Tool, ToolError,
    rmcp::{
        ErrorData, RoleServer, ServerHandler,
        model::{
            CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
            PaginatedRequestParams, ServerCapabilities, ServerConfig,
        },
        service::RequestContext,
    },
};
use supermux_tests::wait_until;

use super::*;

#[derive(Default)]
struct Counts {
    began: AtomicUsize,
    cancelled: AtomicUsize,
}

/// Its tool `hang` ends only when it is cancelled.
fn hanging(counts: &Arc<Counts>) -> HostServer {
    let counts = counts.clone();
    orders().with_tool(Tool::new("hang", "Hangs", move |_: Map<String, Value>, call: Call| {
        let counts = counts.clone();
        async move {
            counts.began.fetch_add(1, SeqCst);
            call.cancelled().await;
            Ok(counts.cancelled.fetch_add(1, SeqCst))
        }
    }))
}

async fn outcomes(session: &Session, count: usize) -> Vec<Value> {
    eventually("the calls have ended", async || events_of(session, "tool.finished").await.len() >= count).await;
    let (called, finished) = (events_of(session, "tool.called").await, events_of(session, "tool.finished").await);
    let ids = |events: &[Value]| Vec::from_iter(events.iter().map(|event| event["callId"].clone()));
    assert_eq!(ids(&called), ids(&finished));
    finished.iter().map(|event| json!([event["tool"], event["ok"]])).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_that_fails_or_panics_tells_the_model_and_the_next_call_works() {
    let sandbox = Sandbox::new();
    let moody = Tool::new("moody", "Fails", async |input: Map<String, Value>, _: Call| {
        assert!(input.is_empty(), "on cue");
        Err::<(), ToolError>("not today".into())
    });
    let core = serving(&sandbox, &orders().with_tool(moody)).await;
    let session = create(&core, &sandbox, FakeClaude, with_orders()).await;
    assert_eq!(answer(&session, "[[call moody {}]] [[result]]").await, "not today");
    assert_eq!(answer(&session, r#"[[call moody {"a":1}]] [[result]]"#).await, "The tool panicked.");
    answer(&session, "[[call lookup {}]]").await;
    assert_eq!(json!(outcomes(&session, 3).await), json!([["moody", false], ["moody", false], ["lookup", true]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tool_that_is_added_or_removed_reaches_the_next_turn() {
    for (agent, reloads, how) in
        [(FakeClaude, true, "live"), (FakeCodex, true, "reload"), (FakeAcp, false, "unsupported")]
    {
        let sandbox = Sandbox::new();
        let server = if reloads { orders() } else { orders().never_reloading() };
        let core = serving(&sandbox, &server).await;
        let session = create(&core, &sandbox, agent, with_orders()).await;
        assert_eq!(answer(&session, "[[tools]]").await, "orders/lookup");
        let before = pid(&session).await;

        server.add(answering_tool("refund")).await.unwrap();
        assert!(server.remove("lookup").await);
        assert_eq!(answer(&session, "[[tools]]").await, if reloads { "orders/refund" } else { "orders/lookup" });
        assert_eq!(pid(&session).await != before, how == "reload");
        let events = events_of(&session, "context.updated").await;
        let told = events.iter().map(|event| &event["applied"][0]).map(|it| json!([it["op"], it["item"], it["how"]]));
        assert_eq!(Value::from_iter(told), json!([["add", "orders/refund", how], ["remove", "orders/lookup", how]]));
    }
}

struct Greeter(Call);

impl ServerHandler for Greeter {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = serde_json::from_value(json!({"name": "greet", "inputSchema": {"type": "object"}})).unwrap();
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = format!("hello {} of {}", self.0.agent, self.0.session_id);
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_custom_server_is_built_for_each_connection() {
    let sandbox = Sandbox::new();
    let core = serving(&sandbox, &HostServer::custom("orders", Greeter)).await;
    for agent in [FakeClaude, FakeCodex] {
        let session = create(&core, &sandbox, agent, with_orders()).await;
        assert_eq!(
            answer(&session, "[[call greet {}]] [[result]]").await,
            format!("hello {} of {}", agent.name(), session.id())
        );
        assert_eq!(outcomes(&session, 1).await, [json!(["greet", true])]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_a_task_cancels_its_call() {
    for agent in [FakeClaude, FakeAcp] {
        let (sandbox, counts) = (Sandbox::new(), Arc::<Counts>::default());
        let core = serving(&sandbox, &hanging(&counts)).await;
        let session = create(&core, &sandbox, agent, with_orders()).await;
        let task = session.send("[[call hang {}]]").await.unwrap();
        wait_until("the call runs", || counts.began.load(SeqCst) == 1);
        task.cancel().await.unwrap();
        wait_until("the call is cancelled", || counts.cancelled.load(SeqCst) == 1);
        answer(&session, "[[call lookup {}]]").await;
        assert_eq!(json!(outcomes(&session, 2).await), json!([["hang", false], ["lookup", true]]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_ran_when_the_host_died_is_not_run_again() {
    let (sandbox, counts) = (Sandbox::new(), Arc::<Counts>::default());
    let core = serving(&sandbox, &hanging(&counts)).await;
    let session = create(&core, &sandbox, FakeCodex, with_orders()).await;
    let task = session.send("[[call hang {}]] [[result]]").await.unwrap();
    wait_until("the call runs", || counts.began.load(SeqCst) == 1);
    drop(core);

    let core = serving(&sandbox, &hanging(&counts)).await;
    let task = core.tasks().get(task.id()).await.unwrap();
    assert!(task.result().await.unwrap().contains("its outcome is unknown"));
    assert_eq!(counts.began.load(SeqCst), 1);
    assert_eq!(outcomes(&task.session(), 1).await, [json!(["hang", false])]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_never_resent_ends_with_its_turn() {
    let (sandbox, counts) = (Sandbox::new(), Arc::<Counts>::default());
    let core = serving(&sandbox, &hanging(&counts)).await;
    let session = create(&core, &sandbox, FakeCodex, with_orders()).await;
    let task = session.send("[[call hang {}]] [[say on]]").await.unwrap();
    wait_until("the call runs", || counts.began.load(SeqCst) == 1);
    drop(core);
    wait_until("the bridge has given the call up", || !sandbox.agent_events("turn-end").is_empty());

    let core = serving(&sandbox, &hanging(&counts)).await;
    let task = core.tasks().get(task.id()).await.unwrap();
    assert_eq!(task.result().await.unwrap(), "on");
    assert_eq!(events_of(&task.session(), "tool.finished").await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_waits_for_a_server_that_the_next_host_lacks() {
    let sandbox = Sandbox::new();
    let core = serving(&sandbox, &orders()).await;
    let session = create(&core, &sandbox, FakeCodex, with_orders()).await;
    let before = pid(&session).await;
    drop(core);

    let core = open(&sandbox).await;
    let session = core.sessions().get(session.id()).await.unwrap();
    refused(session.send("[[tools]]").await, ErrorCode::MissingMcpServers, "orders");
    assert!(session.snapshot().await.unwrap().detached);

    core.host_servers().register(orders()).unwrap();
    refused(core.host_servers().register(orders()), ErrorCode::InvalidInput, "orders");
    assert!(answer(&session, "[[call lookup {}]] [[result]]").await.starts_with("lookup answered"));
    assert_eq!(pid(&session).await, before);
}

#[test]
fn the_example_hosts_tool_outlives_a_kill() {
    let sandbox = Sandbox::new();
    let host = sandbox.host_with_tool();
    let call = |id: &str| format!(r#"[[call lookup {{"id":{id}}}]] [[result]]"#);
    let run = sandbox.supermux(["run"]).args(FakeCodex.run_args()).args(["--id", "s1", &call("\"one\"")]);
    assert!(run.run().success().stdout.starts_with("Input validation error"));

    let gate = sandbox.gate("down");
    sandbox.supermux(["send", "s1", &format!("{gate} {}", call("2")), "--detach"]).run().success();
    let agent = sandbox.wait_for_agent_event("gate")["pid"].take();
    host.kill();
    gate.open();
    wait_until("the agent calls the dead host", || sandbox.agent_events("mcp-call").len() == 2);

    let host = sandbox.host_with_tool();
    assert_eq!(sandbox.supermux(["wait", "s1"]).run().success().stdout.trim(), "order 2 has shipped");
    assert_eq!(sandbox.supermux(["send", "s1", &call("3")]).run().success().stdout.trim(), "order 3 has shipped");
    assert_eq!(sandbox.agent_events("mcp-call")[2]["pid"], agent);
    sandbox.supermux(["close", "--shutdown"]).run().success();
    assert_eq!(host.wait().success().stdout.matches("looks up order").count(), 2);
}
