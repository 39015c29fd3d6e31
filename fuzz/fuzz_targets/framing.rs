#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| supermux_core::fuzzing::framing(input));
