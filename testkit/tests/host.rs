//! The kit as its users have it: a plain test program, with nothing installed.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::{Map, Value, json};
use supermux_core::{
    Approve, Context, Definition, ErrorCode, McpServer, NewSession, Task,
    event::{Answer, Request},
    mcp::{Call, HostServer, Tool},
};
use supermux_testkit::{Sandbox, scripted, scripted_with};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
}

#[tokio::test]
async fn a_refund_waits_for_approval() -> supermux_core::Result<()> {
    let refund = Tool::new("refund", "Refund an order", async |input: Refund, _: Call| Ok(input.order));
    let model = scripted_with("claude", [("money back", r#"[[call refund {"order": 7}]] [[result]]"#)]);
    let sandbox = Sandbox::new();
    let core = sandbox.core().agent(model).definition(Definition::new("clerk", "claude").with_tool(refund));
    let core = core.open().await?;

    let session = core.sessions().create(NewSession::new("clerk", sandbox.work())).await?;
    let task = session.send("I want my money back").await?;
    let mut snapshots = task.watch();
    while let Some(now) = snapshots.next().await? {
        for request in now.requests {
            assert_eq!(request.tool.as_deref(), Some("refund"));
            core.requests().respond(&request.id, Answer::Allow).await?;
        }
    }
    assert_eq!(task.result().await?, "7");
    Ok(())
}

async fn next_request(task: &Task) -> Request {
    let mut snapshots = task.watch();
    loop {
        if let Some(request) = snapshots.next().await.unwrap().unwrap().requests.pop() {
            return request;
        }
    }
}

#[tokio::test]
async fn the_agent_asks_fails_and_says_back() {
    let sandbox = Sandbox::new();
    let core = sandbox.core().agent(scripted("model")).open().await.unwrap();
    let session =
        core.sessions().create(NewSession::new("model", sandbox.work()).with_instructions("Be brief.")).await.unwrap();
    assert_eq!(session.send("no script").await.unwrap().result().await.unwrap(), "no script");

    let pear = Answer::Answers { answers: [("answer".to_owned(), vec!["pear".to_owned()])].into() };
    for (directive, answer, result) in [
        ("[[permission rm -rf build]]", Answer::Allow, "allowed"),
        ("[[permission rm -rf build]]", Answer::Deny { message: None }, "denied"),
        ("[[ask Which fruit? | kiwi | pear]]", pear, "pear"),
        ("[[ask Why?]]", Answer::Decline, "declined"),
    ] {
        let task = session.send(format!("{directive} [[result]]")).await.unwrap();
        core.requests().respond(&next_request(&task).await.id, answer).await.unwrap();
        assert_eq!(task.result().await.unwrap(), result);
    }
    for (script, cause) in [("[[fail no luck]]", "no luck"), ("[[call missing]]", "the tool missing")] {
        let error = session.send(script).await.unwrap().result().await.unwrap_err();
        assert!(error.code != ErrorCode::Cancelled && error.message.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_crash_repeats_only_a_repeatable_call() {
    for (repeatable, result, runs) in [(false, "outcome is unknown", 1), (true, "ann", 2)] {
        let (sandbox, began) = (Sandbox::new(), Arc::new(AtomicUsize::new(0)));
        let (running, mut is_running) = tokio::sync::watch::channel(());
        let count = began.clone();
        let tool = Tool::new("work", "Hangs the first time", move |_: Map<String, Value>, call: Call| {
            let is_first = count.fetch_add(1, SeqCst) == 0;
            running.send_replace(());
            async move {
                if is_first {
                    call.cancelled().await;
                }
                Ok(call.metadata["user"].clone())
            }
        });
        let server = HostServer::new("jobs").with_tool(if repeatable { tool.repeatable() } else { tool });
        let builder = sandbox.core().agent(scripted("model")).host_server(server);
        let core = builder.clone().open().await.unwrap();
        let new =
            NewSession::new("model", sandbox.work()).with_approve(Approve::All).with_metadata(json!({"user": "ann"}));
        let new = new.with_context(Context::default().with_mcp_server(McpServer::host("jobs")));
        let session = core.sessions().create(new).await.unwrap();
        let task = session.send("[[call work]] [[result]]").await.unwrap();
        is_running.changed().await.unwrap();
        drop(core);

        let core = builder.open().await.unwrap();
        let answer = core.tasks().get(task.id()).await.unwrap().result().await.unwrap();
        assert_eq!((answer.contains(result), began.load(SeqCst)), (true, runs), "{answer}");
    }
}

#[tokio::test]
async fn a_sandbox_leaves_no_agent_behind() {
    let sandbox = Sandbox::new();
    let core = sandbox.core().agent(scripted("model")).open().await.unwrap();
    let session = core.sessions().create(NewSession::new("model", sandbox.work())).await.unwrap();
    session.send("[[gate never]]").await.unwrap();
    let (pid, state) = (session.snapshot().await.unwrap().agent_pid.unwrap(), sandbox.state().to_owned());
    drop((core, sandbox));
    let is_alive = std::process::Command::new("kill").args(["-0", &pid.to_string()]).output().unwrap().status.success();
    assert!(!is_alive && !state.exists());
}
