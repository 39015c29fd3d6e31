#![no_main]

use supermux_core::{drivers::built_in, fuzzing::Player};

thread_local! {
    static PLAYER: Player = {
        let name = std::env::var("FUZZ_AGENT").expect("FUZZ_AGENT names an agent");
        let agent = built_in().into_iter().find(|agent| agent.name() == name).expect("it is a built-in one");
        Player::new(agent, &supermux_fuzz::scratch(&name))
    };
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(PLAYER.with(|player| player.play(input))));
