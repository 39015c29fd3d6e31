//! The Python client of the protocol's page. It is in this tier because it needs more than Rust.

use supermux_tests::{Sandbox, TestAgent, only_block};

#[test]
fn the_python_client_runs_a_task() {
    let script = only_block(include_str!("../../docs/protocol.md"), "python");
    assert!(script.lines().count() <= 40);
    let sandbox = Sandbox::for_agent(TestAgent::Claude);
    sandbox.supermux(["ls"]).run().success();
    let run = |agent, prompt| {
        sandbox.command("python3").args(["-c", script]).args([sandbox.state()]).args([agent, prompt]).run()
    };

    assert_eq!(run("claude", "[[drip 3 0]]").success().stdout, "w0 w1 w2 \n");
    assert!(run("demo", "ask for permission").success().stdout.contains("You denied it"));
    assert!(run("nobody", "hello").exits(1).stderr.starts_with("unknown_agent: "));
}
