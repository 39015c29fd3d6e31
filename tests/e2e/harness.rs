//! "Nothing is left running" is only as true as the harness that looks.

use supermux_tests::{Sandbox, TestAgent, alive, kill, wait_until};

#[test]
fn a_sandbox_finds_its_own_processes_and_no_others() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let by_environment = sandbox.command("sleep").args(["600"]).spawn();
    let by_argument =
        sandbox.command("env").args(["-i", "/bin/sh", "-c", "echo ready; read line"]).args([sandbox.state()]).spawn();
    by_argument.wait_for_stdout("ready");
    let mut expected = [by_environment.pid(), by_argument.pid()];
    expected.sort();
    wait_until("both are found", || {
        let mut pids = Vec::from_iter(sandbox.processes().iter().map(|process| process.pid));
        pids.sort();
        pids == expected
    });
    assert_eq!(other.processes(), []);

    // Killed, but not reaped: zombies do not count.
    expected.into_iter().for_each(kill);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn dropping_a_sandbox_ends_its_orphans() {
    let sandbox = Sandbox::new();
    let script = "trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $!";
    let started = sandbox.command("sh").args(["-c", script]).run().success();
    let orphan = started.stdout.trim().parse().unwrap();
    wait_until("it runs", || sandbox.processes().iter().any(|p| p.command == "sleep 600"));
    drop(sandbox);
    assert!(!alive(orphan));
}

#[test]
#[should_panic(expected = "tests/real-agents")]
fn a_real_agent_is_refused_outside_its_tier() {
    Sandbox::for_agent(TestAgent::Claude);
}
