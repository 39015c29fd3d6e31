//! The orders in which a subagent's frames can come.

use super::*;
use crate::event::{EndedBy, SubagentPhase, SubagentStatus};

fn collab(rig: &mut Rig, phase: &str, tool: &str) {
    let call = json!({"type": "collabAgentToolCall", "id": tool, "tool": tool, "status": "completed", "receiverThreadIds": ["C"]});
    item(rig, phase, call);
}

fn stop(rig: &mut Rig) {
    rig.operation(Operation::StopSubagent { subagent_id: "C".into() });
}

fn lifecycle(rig: &Rig) -> Vec<SubagentPhase> {
    let phase = |output: &Output| match output {
        Output::Emit { body: Body::Subagent(update), .. } => Some(update.phase),
        _ => None,
    };
    rig.outputs.iter().filter_map(phase).filter(|phase| *phase != SubagentPhase::Progress).collect()
}

#[test]
fn one_that_ends_before_it_is_named_has_one_run() {
    let mut rig = running();
    started(&mut rig, "C", "V");
    assert!(!rig.subagents["C"].actions.can_message);
    notify(&mut rig, "item/agentMessage/delta", json!({"threadId": "C", "turnId": "V", "delta": "hi"}));
    ended(&mut rig, "C", "V", "completed");
    collab(&mut rig, "completed", "spawnAgent");
    assert_eq!(lifecycle(&rig), [SubagentPhase::Started, SubagentPhase::Completed]);
    assert!(
        rig.outputs
            .contains(&Output::Emit { speaker: Some("C".into()), body: Body::AssistantDelta { text: "hi".into() } })
    );
    let child = &rig.subagents["C"];
    assert!(child.actions.can_message && !child.actions.can_stop);
    assert_eq!(child.facts.spawn_call_id.as_deref(), Some("spawnAgent"));
}

#[test]
fn an_early_stop_waits_for_its_turn_and_is_done_at_its_end() {
    let mut rig = running();
    collab(&mut rig, "completed", "spawnAgent");
    stop(&mut rig);
    started(&mut rig, "C", "V");
    assert_eq!(sent(&rig)["params"], json!({"threadId": "C", "turnId": "V"}));
    reply(&mut rig, json!({}));
    assert_eq!(replies(&rig), []);
    ended(&mut rig, "C", "V", "interrupted");
    assert_eq!(replies(&rig), [Ok(Reply::Done)]);
    assert_eq!(rig.subagents["C"].ended_by, Some(EndedBy::Client));
}

#[test]
fn a_refused_stop_fails_and_leaves_it_running() {
    let mut rig = running();
    started(&mut rig, "C", "V");
    stop(&mut rig);
    refuse(&mut rig, "not allowed");
    assert_eq!(replies(&rig), [Err(ErrorCode::SubagentUnavailable)]);
    assert_eq!(rig.subagents["C"].status, SubagentStatus::Running);
}

#[test]
fn its_parent_ends_it_and_wakes_it() {
    let mut rig = running();
    collab(&mut rig, "completed", "spawnAgent");
    collab(&mut rig, "completed", "closeAgent");
    assert_eq!(rig.subagents["C"].ended_by, Some(EndedBy::Parent));
    collab(&mut rig, "started", "sendInput");
    started(&mut rig, "C", "V");
    ended(&mut rig, "C", "V", "failed");
    use SubagentPhase::{Cancelled, Failed, Resumed, Started};
    assert_eq!(lifecycle(&rig), [Started, Cancelled, Resumed, Failed]);
    assert_eq!(rig.subagents["C"].facts.parent_call_id.as_deref(), Some("sendInput"));
}
