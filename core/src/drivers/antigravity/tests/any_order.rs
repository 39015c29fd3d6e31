//! Whole and mangled frames, and the host's commands, in any order.

use proptest::{prelude::*, sample::Index};

use super::*;
use crate::driver::rig::mangle;

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_prompt_ends_at_most_once_and_an_interrupt_always_ends_it(
        moves in prop::collection::vec((0..12, any::<Index>(), prop::collection::vec(any::<Index>(), 1..5)), 0..120),
    ) {
        let denial = result(json!({ "denied_actions": [{ "display_name": "InvokeSubagent" }] }));
        let frames = [busy_turn(), vec![init("c-1"), failure("HTTP 401"), denial]].concat();
        let (mut rig, mut prompts) = (Rig::start(Antigravity::default()), 0);
        for (kind, pick, path) in moves {
            let mut frame = pick.get(&frames).clone();
            match kind {
                0 | 1 if rig.outputs.contains(&Output::Ready) && ends(&rig).len() == prompts => {
                    prompts += 1;
                    rig.prompt("p", "Hello");
                }
                0 => rig.interrupt(),
                1 => rig.input(Input::Tick),
                2 => rig.input(Input::Reattached),
                3..7 => {
                    mangle(&mut frame, &path);
                    rig.frame(&frame);
                }
                _ => rig.frame(&frame),
            }
            prop_assert!(ends(&rig).len() <= prompts);
        }
        rig.interrupt();
        rig.tick();
        prop_assert_eq!(ends(&rig).len(), prompts);
    }
}
