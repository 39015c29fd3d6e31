//! One host in three languages, with a tool, a team and approvals. It is killed 50 times, and so is the coordinator.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use supermux_tests::{Invocation, Sandbox, Sdk, Signal, alive, binary, example, try_signal, wait_until};

const KILLS: usize = 50;

#[test]
#[ignore = "takes a minute"]
fn in_rust() {
    survives(|sandbox| sandbox.command(example("scenario_host")));
}

#[test]
#[ignore = "needs sdk/install"]
fn in_typescript() {
    survives(|sandbox| sandbox.sdk_host(Sdk::TypeScript, "scenario"));
}

#[test]
#[ignore = "needs sdk/install"]
fn in_python() {
    survives(|sandbox| sandbox.sdk_host(Sdk::Python, "scenario"));
}

fn survives(host: impl Fn(&Sandbox) -> Invocation) {
    let mut sandbox = Sandbox::new();
    sandbox.alias("supermux", &shell_words::quote(binary("supermux").to_str().unwrap()));
    let record = |who| format!(r#"[[call record {{"id": "{who}-ROUND"}}]]"#);
    let delegation = json!({"agent": "helper", "prompt": format!("{} [[result]]", record("helper"))});
    let prompt =
        format!("[[say Round ROUND.]] {} [[permission deploy]] [[call agent_run {delegation}]]", record("lead"));
    let start = || host(&sandbox).args([binary("supermux")]).args([&prompt]).spawn();
    let logged = |file| sandbox.read(file).unwrap_or_default();

    let mut running = start();
    for kill in 0..2 * KILLS {
        let before = logged("events").len();
        wait_until("the host logs an event", || {
            assert!(alive(running.pid()), "{}", running.stderr());
            logged("events").len() > before
        });
        thread::sleep(Duration::from_micros(RandomState::new().hash_one(kill) % 150_000));
        if kill % 2 == 0 {
            assert!(alive(running.pid()), "{}", running.stderr());
            running.kill();
            running = start();
        } else {
            wait_until("the coordinator is killed", || kill_coordinator(&sandbox));
        }
    }
    sandbox.write("stop", "");
    running.wait().success();

    let mut stored = sandbox.supermux(["events", "--all"]).run().success().lines();
    stored.iter_mut().for_each(|event| drop(event.as_object_mut().unwrap().remove("type")));
    let seen: Vec<Value> = logged("events").lines().map(|line| line.parse().unwrap()).collect();
    assert!(stored.starts_with(&seen), "the host's log differs from the store");

    let rounds = logged("answers").lines().inspect(|answer| assert_eq!(*answer, "done")).count();
    let count = |kind: &str| seen.iter().filter(|event| event["kind"] == kind).count();
    assert_eq!(count("permission-request"), 3 * rounds);
    assert_eq!((count("session.created"), count("message.accepted")), (1 + rounds, 2 * rounds));

    let calls = logged("calls");
    let ran: BTreeSet<_> = calls.lines().collect();
    assert_eq!(ran.len(), calls.lines().count(), "a tool ran twice: {calls}");
    let told =
        |text| seen.iter().filter(|it| it["output"].as_str().is_some_and(|output| output.contains(text))).count();
    let (recorded, unknown) = (told("recorded"), told("outcome is unknown"));
    assert!(recorded + unknown == 2 * rounds && recorded <= ran.len() && rounds > 2, "{recorded}, {unknown}, {rounds}");
    println!("{rounds} rounds, {} events, {} calls ran, {unknown} with an unknown outcome", seen.len(), ran.len());
}

/// False if none serves just now.
fn kill_coordinator(sandbox: &Sandbox) -> bool {
    let found = sandbox.supermux(["coordinator", "status", "--json"]).run().lines();
    found.first().and_then(|line| line["pid"].as_u64()).is_some_and(|pid| try_signal(pid as u32, Signal::KILL))
}
