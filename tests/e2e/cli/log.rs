//! The coordinator's log.

use std::{fs, os::unix::fs::MetadataExt};

use supermux_tests::{Sandbox, kill};

use super::{Cli, assert_has, text};

fn log(sandbox: &Sandbox) -> String {
    sandbox.read(sandbox.state().join("coordinator.log")).unwrap_or_default()
}

#[test]
fn it_tells_a_sessions_story_across_a_crash() {
    let sandbox = Sandbox::new();
    let (gate, task) = sandbox.hold("[[die]]");
    let (first, session) = (sandbox.coordinator_pid(), sandbox.session());
    kill(first);
    gate.open();
    sandbox.json(&["wait", "s1"]).exits(1);
    sandbox.json(&["close", "--shutdown"]).success();
    let log = log(&sandbox);
    let mut rest = log.as_str();
    for wanted in [
        format!("a host starts pid={first}"),
        "the session was created session=\"s1\" agent=\"claude\"".into(),
        format!("a task started session=\"s1\" task=\"{task}\""),
        format!("keeper={} agent={}", session["keeperPid"], session["agentPid"]),
        "a host starts".into(),
        format!("a task is failed session=\"s1\" task=\"{task}\" code=agent_lost"),
        "the session is closed".into(),
        "the coordinator exits".into(),
    ] {
        rest = rest.split_once(&wanted).unwrap_or_else(|| panic!("{wanted:?} is not in its place in:\n{log}")).1;
    }
    assert!(!log.contains("a call"), "{log}");
}

#[test]
fn at_its_most_detailed_it_holds_no_key_prompt_or_output() {
    let mut sandbox = Sandbox::new();
    sandbox.configure("[coordinator]\nlog-level = 'TRACE'");
    sandbox.set_env("PRIVATE", "hush-variable");
    sandbox.supermux(["accounts", "add", "claude", "--id", "work"]).stdin("hush-key").run().success();
    let prompt = "hush-prompt \x1b[2J [[env ANTHROPIC_API_KEY]] [[env PRIVATE]] [[junk]] [[die]]";
    sandbox.start(&[prompt, "--account", "work"]).run().exits(1);
    sandbox.json(&["respond", "hush-\x1b[2J", "--allow"]).exits(4);
    let token: serde_json::Value = sandbox.read(sandbox.state().join("coordinator.json")).unwrap().parse().unwrap();
    let log = log(&sandbox);
    assert_has(&log, "a call begins method=\"sessions.run\"");
    assert_has(&log, "a call failed method=\"requests.get\" code=request_not_found");
    for unwanted in ["hush", "\x1b", "died on cue", &text(&token["token"])] {
        assert!(!log.contains(unwanted), "{unwanted:?} is in:\n{log}");
    }
}

#[test]
fn it_is_private_and_bounded_and_can_be_off() {
    let sandbox = Sandbox::new();
    let [newer, older] = ["coordinator.log", "coordinator.log.1"].map(|name| sandbox.state().join(name));
    sandbox.configure("[coordinator]\nlog-level = 'off'");
    sandbox.start(&["hi"]).run().success();
    sandbox.json(&["coordinator", "stop"]).success();
    assert!(!newer.exists());

    sandbox.configure("");
    fs::write(&newer, "x".repeat((1 << 20) - 10)).unwrap();
    fs::write(&older, "the oldest").unwrap();
    sandbox.json(&["ls"]).success();
    assert_eq!(fs::read_to_string(older).unwrap(), "x".repeat((1 << 20) - 10));
    assert_has(log(&sandbox).lines().next().unwrap(), "a host starts");
    assert_eq!(newer.metadata().unwrap().mode() & 0o777, 0o600);
}
