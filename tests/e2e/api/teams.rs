//! Definitions as Rust values, and the tasks that they delegate.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use supermux_core::{
    AgentScope, Approve, Definition, ErrorCode, Interruption, Queued,
    event::TaskState,
    mcp::{Call, Tool},
};
use supermux_tests::team::{call, delegate};

use super::rig::{Rig, all, code, find, first_request};

embedded_and_connected!(a_team_goes_on_in_the_next_core, a_waiting_task_is_interrupted_with_its_children);
once!(a_bad_definition_is_refused_at_open, a_definition_can_be_added_later);

type Notes = Arc<Mutex<Vec<Value>>>;

fn remember(name: &str, notes: &Notes) -> Tool {
    let notes = notes.clone();
    Tool::new(name, "Keeps a note.", move |input: Map<String, Value>, _: Call| {
        notes.lock().unwrap().push(input.into());
        async { Ok("kept") }
    })
}

fn lead(notes: &Notes) -> Definition {
    let researcher = Definition::new("researcher", "codex").with_tool(remember("remember", notes));
    Definition::new("lead", "claude").with_description("Plans.").with_subagent("research", researcher)
}

async fn a_team_goes_on_in_the_next_core(rig: &mut Rig) {
    let (before, after) = (Notes::default(), Notes::default());
    rig.reopen_with(|core| core.definition(lead(&before))).await;
    let listed = rig
        .agents()
        .list(rig.sandbox.work())
        .await
        .unwrap()
        .into_iter()
        .find(|it| it.scope == AgentScope::Host)
        .unwrap();
    assert_eq!((&*listed.name, &*listed.description, &*listed.subagents["research"]), ("lead", "Plans.", "researcher"));

    let prompt =
        delegate("research", &format!("[[escalate true]] {} [[result]]", call("remember", json!({"fruit": "kiwi"}))));
    let task = rig.create("lead").await.send(&*prompt).await.unwrap();
    let request = first_request(&task).await;
    let interim = task.responses(None).next().await.unwrap().unwrap();
    assert_eq!((interim.state, &*interim.text), (TaskState::Waiting, "done"));

    rig.reopen_with(|core| core.definition(lead(&after))).await;
    let task = rig.task(&task).await;
    let details = task.inspect().await.unwrap();
    assert_eq!((details.prompt.text(), details.snapshot.summary.state), (prompt, TaskState::Waiting));
    assert_eq!(details.snapshot.requests, std::slice::from_ref(&request));
    assert_eq!(details.snapshot.children[0].parent_task_id.as_ref(), Some(task.id()));
    rig.requests().respond(&request.id, request.allow_once().unwrap()).await.unwrap();
    let of_tool =
        find(&mut task.watch(), |now| now.requests.iter().any(|it| it.tool.is_some())).await.requests.remove(0);
    rig.requests().respond(&of_tool.id, of_tool.allow_once().unwrap()).await.unwrap();

    let answer = task.result().await.unwrap();
    assert!(answer.contains("kept"), "{answer}");
    assert_eq!((before.lock().unwrap().len(), after.lock().unwrap().clone()), (0, vec![json!({"fruit": "kiwi"})]));
    let later = all(task.responses(Some(&interim.response_id))).await;
    assert_eq!(later.iter().map(|it| (it.state, &it.text)).collect::<Vec<_>>(), [(TaskState::Completed, &answer)]);
    assert_eq!(code(task.responses(Some("t0.1")).next().await), ErrorCode::UnknownResponse);
}

async fn a_waiting_task_is_interrupted_with_its_children(rig: &mut Rig) {
    rig.reopen_with(|core| core.definition(lead(&Notes::default()))).await;
    let session = rig.create_with("lead", |session| session.approve = Some(Approve::All)).await.unwrap();
    let task = session.send(delegate("research", &rig.sandbox.gate("never").to_string())).await.unwrap();
    find(&mut task.watch(), |now| now.summary.state == TaskState::Waiting).await;

    assert_eq!(session.interrupt(Queued::Discard).await.unwrap(), Interruption::Stopped);
    let ended = task.snapshot().await.unwrap();
    assert_eq!((ended.summary.state, ended.children[0].state), (TaskState::Interrupted, TaskState::Cancelled));
}

async fn a_bad_definition_is_refused_at_open(rig: &mut Rig) {
    let (notes, plain) = (Notes::default(), || Definition::new("lead", "claude"));
    for (definition, wanted) in [
        (
            plain().with_subagent("a", Definition::new("b", "codex").with_tool(remember("agent_run", &notes))),
            "reserved",
        ),
        (plain().with_tool(remember("x", &notes)).with_tool(remember("x", &notes)), "twice"),
        (plain().with_tool(remember("a b", &notes)), "bad tool"),
        (plain().with_subagent("self", plain()), "two different definitions"),
        (plain().with_subagent("a key", Definition::new("b", "codex")), "letters"),
        (Definition::new("codex", "claude"), "taken"),
        (Definition::new("lead", "nobody"), "does not have"),
    ] {
        let error = rig.builder().definition(definition).open().await.unwrap_err();
        assert_eq!((error.code, error.message.contains(wanted)), (ErrorCode::InvalidDefinition, true), "{error}");
    }
}

async fn a_definition_can_be_added_later(rig: &mut Rig) {
    let notes = Notes::default();
    let clerk = Definition::new("clerk", "claude").with_tool(remember("remember", &notes).without_approval());
    assert_eq!(code(rig.create_with("clerk", |_| {}).await), ErrorCode::UnknownAgent);
    rig.core().define(&clerk).and(rig.core().define(&clerk)).unwrap();
    assert_eq!(code(rig.core().define(&clerk.clone().with_description("Another."))), ErrorCode::InvalidDefinition);
    let (task, gate) = rig.hold(&rig.create("clerk").await, "{gate} [[call remember {}]] [[result]]").await;

    rig.reopen().await;
    gate.open();
    rig.core().define(&clerk).unwrap();
    assert_eq!(rig.task(&task).await.result().await.unwrap(), "kept");
}
