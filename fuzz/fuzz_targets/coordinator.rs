#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| supermux_core::fuzzing::coordinator(input));
