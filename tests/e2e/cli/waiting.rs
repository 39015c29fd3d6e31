//! No command waits silently, or longer than it was told to.

use supermux_tests::{Sandbox, Signal, Terminal, signal, wait_until};

use super::{AGENT, Cli, assert_has, refused};

#[test]
fn every_command_says_that_it_waits_for_a_frozen_coordinator_and_a_timeout_ends_that() {
    let sandbox = Sandbox::new();
    sandbox.start(&["hello"]).run().success();
    let coordinator = sandbox.coordinator_pid();
    signal(coordinator, Signal::STOP);
    let commands = [
        "ls",
        "run demo hi",
        "send s1 hi",
        "wait s1",
        "cancel s1",
        "logs s1",
        "coordinator status",
        "close s1 --detach",
    ];
    for command in commands.map(|line| sandbox.supermux(line.split(' ')).spawn()) {
        wait_until("it says what it waits for", || command.stderr().starts_with("waiting for the "));
    }
    sandbox.on_screen(&["dashboard"]).shows("waiting for the coordinator");
    let commands = ["run demo hi", "send s1 hi", "wait s1"];
    for command in commands.map(|line| sandbox.supermux(line.split(' ')).args(["--timeout", "0.1", "--json"]).spawn()) {
        assert_has(&refused(command.wait(), 3, "timeout"), "nothing was sent");
    }
    signal(coordinator, Signal::CONT);
    assert_eq!(sandbox.prompts(), ["hello"]);
}

#[test]
fn off_a_terminal_each_wait_is_one_line() {
    let sandbox = Sandbox::new();
    let gate = sandbox.gate("held");
    let mut run = sandbox.start(&["-"]).spawn();
    wait_until("it waits for the prompt", || run.stderr().contains("waiting for the prompt on stdin\n"));
    run.write_line(&gate);
    run.close_stdin();
    wait_until("it waits for the task", || run.stderr().contains("waiting for task "));
    gate.open();
    let run = run.wait().success();
    assert_eq!((run.stdout.as_str(), run.stderr.matches("waiting for task ").count()), ("done\n", 1));
}

#[test]
fn the_progress_line_leaves_no_trace_in_the_text() {
    let sandbox = Sandbox::new();
    let gates = ["tool", "text"].map(|name| sandbox.gate(name));
    sandbox.write("slow", "until [ -e ../gate-tool ]; do sleep 0.05; done");
    let script = format!("[[shell sh slow]] [[stream 300]] [[drip 2 0]] {} [[drip 2 0]]", gates[1]);
    let terminal = Terminal::start(sandbox.start(&[&script, "--approve", "all"]).env("TERM", "xterm"));
    terminal.shows("s Bash: sh slow");
    gates[0].open();
    terminal
        .until("showed progress below the text", |display| display.contains("w1\n") && display.ends_with("s writing"));
    gates[1].open();
    let display = terminal.exits_restored(0);
    assert!(display.trim_end().ends_with("w0 w1 w2 w3") && !display.contains("writing"), "{display}");
}

#[test]
fn a_later_tasks_request_does_not_wait_for_an_earlier_task() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold("[[say first]]");
    sandbox.run_on(AGENT, &["[[shell touch made]] [[say second]]", "--id", "s2", "--detach"]).run().success();
    assert_eq!(sandbox.json(&["wait", "s1", "s2"]).exits(5).line("request")["sessionId"], "s2");
    let mut terminal = Terminal::start(sandbox.supermux(["wait", "s1", "s2"]));
    terminal.wait_for("Allow? [");
    terminal.press("y\n");
    wait_until("the command has run", || sandbox.read("made").is_some());
    gate.open();
    let screen = terminal.exits(0);
    assert_has(&screen, "session s2 asks");
    assert_has(screen.split_once("first\n").unwrap().1, "second\n");
}
