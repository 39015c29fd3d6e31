#![no_main]

use std::sync::LazyLock;

use supermux_core::driver::PrivateDir;

static SCRATCH: LazyLock<PrivateDir> = LazyLock::new(|| supermux_fuzz::scratch("journal"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| supermux_keeper::fuzzing::journal(input, &SCRATCH));
