//! Recorded and mangled frames, and the host's commands, in any order.

use std::sync::LazyLock;

use proptest::{prelude::*, sample::Index};

use super::{transcripts::*, *};
use crate::{
    driver::{
        Operation,
        rig::{Recorded, mangle},
    },
    event::Answer,
};

/// Only those with a prompt's uuid can end a turn, so each names ours.
static FRAMES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let from_agent = |line| match line {
        Recorded::FromAgent(frame) if frame["type"] == "command_lifecycle" => {
            Some(with(frame, json!({ "command_uuid": "p" })))
        }
        Recorded::FromAgent(frame) if frame["user_message_uuids"].is_array() => {
            Some(with(frame, json!({ "user_message_uuids": ["p"] })))
        }
        Recorded::FromAgent(frame) if frame["type"] != "stream_event" || frame["event"]["delta"].is_object() => {
            Some(frame)
        }
        _ => None,
    };
    NAMES.iter().flat_map(|name| recording(name)).filter_map(from_agent).collect()
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_prompt_ends_at_most_once(
        moves in prop::collection::vec((0..16, any::<Index>(), prop::collection::vec(any::<Index>(), 1..6)), 0..120),
    ) {
        let (mut rig, mut prompts) = (ready(), 0);
        for (kind, pick, path) in moves {
            let in_turn = ends(&rig).len() < prompts;
            match kind {
                0 if in_turn => rig.steer("p", "More"),
                0 | 1 if !in_turn => {
                    prompts += 1;
                    rig.prompt("p", "Hello");
                }
                1 => rig.interrupt(),
                2 if !rig.pending.is_empty() => {
                    let answers = [Answer::action("allow-session"), Answer::Answers { answers: [].into() }];
                    rig.answer(0, Some(pick.get(&answers)));
                }
                3 => {
                    let subagent_id = rig.subagents.keys().next().cloned().unwrap_or_default();
                    rig.operation(Operation::StopSubagent { subagent_id });
                }
                4..10 => {
                    let mut frame = pick.get(&FRAMES).clone();
                    mangle(&mut frame, &path);
                    rig.frame(&frame);
                }
                _ => rig.frame(pick.get(&FRAMES)),
            }
            prop_assert!(ends(&rig).len() <= prompts);
        }
    }
}
