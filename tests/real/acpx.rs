//! `supermux acp` under acpx, a real ACP client.

use supermux_tests::{Invocation, Sandbox, TestAgent, alive, binary, kill, only_block, wait_until};

const AGENT: TestAgent = TestAgent::Claude;

fn acpx(sandbox: &Sandbox, args: &[&str]) -> Invocation {
    let supermux = [binary("supermux").to_string_lossy().into_owned(), "acp".into()];
    let agent = shell_words::join(supermux.into_iter().chain(AGENT.run_args()));
    sandbox.installed("acpx").args(["--agent", &agent, "--approve-all"]).args(args)
}

#[test]
fn the_command_of_the_manual_works() {
    let mut sandbox = Sandbox::for_agent(AGENT);
    sandbox.alias("supermux", &shell_words::quote(binary("supermux").to_str().unwrap()));
    let script = only_block(include_str!("../../docs/editors.md"), "sh");
    let turn = sandbox.command("sh").args(["-ec", script]).run().success();
    assert!(turn.stdout.contains("I am the demo agent."), "{}", turn.stdout);
}

#[test]
fn it_runs_a_turn_with_a_permission() {
    let sandbox = Sandbox::for_agent(AGENT);
    let turn = acpx(&sandbox, &["exec", "[[escalate touch made]] [[drip 3 0]]"]).run().success();
    assert!(turn.stdout.contains("w0 w1 w2") && turn.stdout.contains("session/request_permission"), "{}", turn.stdout);
    assert_eq!(turn.stderr, "");
    assert!(sandbox.read("made").is_some());
}

#[test]
fn after_it_is_killed_in_a_turn_another_gets_the_whole_answer() {
    let sandbox = Sandbox::for_agent(AGENT);
    let gate = sandbox.gate("halfway");
    acpx(&sandbox, &["sessions", "new"]).run().success();
    let first = acpx(&sandbox, &["prompt", &format!("[[drip 3 0]] {gate} [[drip 3 0]]")]).spawn();
    first.wait_for_stdout("w2");
    // A process of its own holds the connection, and has `supermux acp` as its child.
    let mut client = sandbox.processes();
    client.retain(|process| process.command.contains("acpx") || process.command.contains("supermux acp "));
    assert!(client.len() >= 3, "{client:#?}");
    client.iter().filter(|process| process.command.contains("acpx")).for_each(|process| kill(process.pid));
    first.kill();
    wait_until("the client is gone", || client.iter().all(|process| !alive(process.pid)));

    let second = acpx(&sandbox, &["prompt", "[[say next]]"]).spawn();
    second.wait_for_stdout("w2");
    gate.open();
    let output = second.wait().success().stdout;
    assert!(output.contains("w0 w1 w2 w3 w4 w5") && output.contains("\nnext"), "{output}");
    assert_eq!(output.matches("w0").count(), 1, "{output}");
    assert_eq!(sandbox.supermux(["ls", "--json"]).run().success().lines().len(), 1);
}
