//! The README's commands and code.

use supermux_tests::{Sandbox, binary, blocks};

const README: &str = include_str!("../../README.md");

#[test]
fn its_host_is_the_example() {
    assert_eq!(blocks(README, "rust"), [include_str!("../../core/examples/host.rs")]);
}

#[test]
fn its_demo_and_its_kill_work() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PATH", format!("{}:/usr/bin:/bin", binary("supermux").parent().unwrap().display()));
    let scripts = blocks(README, "sh");
    let run = |script: &str| sandbox.command("sh").args(["-ec", script]).run().success().stdout;

    assert!(run(&scripts[0].replace("cargo run -q -p supermux --", "supermux")).starts_with("I am the demo agent."));
    let numbers: Vec<_> = (1..=20).map(|number| number.to_string()).collect();
    assert_eq!(run(scripts[1]), format!("Counting, with no model: {}\n", numbers.join(" ")));
    sandbox.wait_for_no_processes();
}
