//! Recorded frames, whole or mangled, and the host's commands, in any order.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::Index};

use super::{
    transcripts::{NAMES, recorded},
    *,
};
use crate::{
    driver::rig::{Recorded, mangle},
    event::Answer,
};

static FRAMES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let from_agent = |line| if let Recorded::FromAgent(frame) = line { Some(frame) } else { None };
    NAMES.iter().flat_map(|name| recorded(name)).filter_map(from_agent).collect()
});

/// A recorded frame, with its ids drawn from a few so that frames meet.
fn frame(which: Index, thread: &str, turn: &str, id: &Value) -> Value {
    let mut frame = which.get(&FRAMES).clone();
    let ids = [
        ("/params/threadId", json!(thread)),
        ("/params/turnId", json!(turn)),
        ("/params/turn/id", json!(turn)),
        ("/result/turn/id", json!(turn)),
        ("/id", id.clone()),
    ];
    for (pointer, id) in ids {
        if let Some(field) = frame.pointer_mut(pointer) {
            *field = id;
        }
    }
    frame
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nothing_panics_and_a_prompt_ends_at_most_once(
        moves in prop::collection::vec((0..20, any::<[Index; 3]>(), prop::collection::vec(any::<Index>(), 2..6)), 0..120),
    ) {
        let mut rig = ready();
        let (mut open, mut last_id) = (false, json!(0));
        for (kind, [which, thread, turn], path) in moves {
            let (thread, turn) = (*thread.get(&["T", "T", "C"]), *turn.get(&["U", "V", "W", "X", "Y", "Z"]));
            match kind {
                0 | 1 if !open => {
                    open = true;
                    rig.prompt("", "go");
                }
                0 => rig.steer("", "also"),
                1 => rig.interrupt(),
                2 if !rig.pending.is_empty() => rig.answer(0, which.get(&[None, Some(Answer::Decline)]).as_ref()),
                3 => _ = rig.operation(Operation::StopSubagent { subagent_id: "C".into() }),
                4 => _ = rig.operation(Operation::MessageSubagent { subagent_id: "C".into(), prompt: "hi".into() }),
                5 => _ = rig.operation(Operation::History { cursor: None, limit: 1 }),
                6 | 7 => rig.frame(&json!({"id": last_id, "result": {"turn": {"id": turn}}})),
                _ => {
                    let mut frame = frame(which, thread, turn, &last_id);
                    if kind >= 15 {
                        mangle(&mut frame, &path);
                    }
                    rig.frame(&frame);
                }
            }
            for _ in ends(&rig) {
                prop_assert!(std::mem::take(&mut open), "a turn ended that no prompt had begun");
            }
            if let Some(request) = rig.written().iter().rfind(|frame| frame["method"].is_string()) {
                last_id = request["id"].clone();
            }
            rig.take();
        }
    }
}
