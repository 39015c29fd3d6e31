//! Every agent's frames, whole or mangled, and the host's commands, in any order.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::Index};

use super::*;
use crate::driver::rig::{Recorded, mangle};

/// The frames for each driver of [`start`].
static FRAMES: LazyLock<[Vec<Value>; 6]> = LazyLock::new(|| {
    let from_agent = |line| if let Recorded::FromAgent(frame) = line { Some(frame) } else { None };
    let recorded = |agent| transcripts::recorded(agent).into_values().flatten().filter_map(from_agent).collect();
    [recorded("opencode"), recorded("grok"), recorded("copilot"), recorded("gemini"), cursor::frames(), fx::frames()]
});

fn start(agent: usize) -> Rig {
    match agent {
        0 => just_opened(OpenCode::default(), json!({})),
        1 => just_opened(Grok::default(), json!({})),
        2 => just_opened(Copilot::default(), json!({})),
        3 => just_opened(Gemini::default(), json!({})),
        4 => cursor::just_opened(json!({})),
        _ => just_opened(Fx::default(), json!({})),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 192, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_panics_and_a_prompt_ends_at_most_once(
        agent in 0..6_usize,
        moves in prop::collection::vec((0..28, any::<[Index; 2]>(), prop::collection::vec(any::<Index>(), 2..7)), 0..120),
    ) {
        let mut rig = start(agent);
        let (mut open, mut ids, mut tags) = (false, vec![json!(0)], vec![String::new()]);
        for (kind, [which, other], path) in moves {
            let child = rig.subagents.keys().next().cloned().unwrap_or_default();
            match kind {
                0 | 1 if !open => {
                    open = true;
                    rig.prompt("", "go");
                }
                0 => rig.steer("", "also"),
                1 => rig.interrupt(),
                2 if !rig.pending.is_empty() => rig.answer(0, which.get(&[None, Some(Answer::Decline)]).as_ref()),
                3 => _ = rig.operation(stop(&child)),
                4 => _ = rig.operation(Operation::MessageSubagent { subagent_id: child, prompt: "hi".into() }),
                5 => _ = rig.operation(Operation::History { cursor: None, limit: 1 }),
                6 => _ = rig.tick(),
                7 => rig.input(Input::Reattached),
                8 | 9 => rig.frame(&json!({"id": ids.pop(), "result": end_turn()})),
                10 | 11 => {
                    let mut body = which.get(&[opencode::requests(), opencode::messages()]).clone();
                    if kind == 11 {
                        mangle(&mut body, &path);
                    }
                    let response = HttpResponse { status: 200, body: body.to_string(), ..HttpResponse::default() };
                    rig.input(Input::Http { tag: &tags.pop().unwrap_or_default(), response: Ok(&response) });
                }
                _ => {
                    let mut frame = which.get(&FRAMES[agent]).clone();
                    if let Some(session) = frame.pointer_mut("/params/sessionId") {
                        *session = json!(other.get(&["s", "s", "s", &child]));
                    }
                    if kind >= 22 {
                        mangle(&mut frame, &path);
                    }
                    rig.frame(&frame);
                }
            }
            for _ in rig.ends() {
                prop_assert!(std::mem::take(&mut open), "a turn ended that no prompt had begun");
            }
            ids.extend(rig.written().iter().filter(|frame| frame["method"].is_string()).map(|frame| frame["id"].clone()));
            tags.extend(pick(&rig, |output| if let Output::Http(request) = output { Some(request.tag.clone()) } else { None }));
            rig.take();
        }
    }
}
