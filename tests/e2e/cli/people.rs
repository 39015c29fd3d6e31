//! What helps a person at a terminal: help, lists, reasons and policies.

use supermux_tests::{Sandbox, TestAgent};

use super::{AGENT, Cli, assert_has, column, refused};

#[test]
fn help_is_grouped_and_a_word_from_elsewhere_gets_its_command() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.supermux(["--help"]).run().success().stdout, "\nEvery day:\n  run ");
    assert_has(&sandbox.supermux([""; 0]).run().exits(2).stderr, "Every day:");
    let meant: [(&[&str], &str); 6] = [
        (&["ps"], "`supermux ls`"),
        (&["stop", "fix"], "`supermux cancel fix`"),
        (&["rm", "fix"], "`supermux forget fix`"),
        (&["claude", "fix it"], "`supermux run claude 'fix it'`"),
        (&["run", "fix it"], "`supermux run claude 'fix it'`"),
        (&["fix it"], "`supermux run claude 'fix it'`"),
    ];
    for (args, command) in meant {
        assert_has(&sandbox.supermux(args).run().exits(2).stderr, command);
    }
    assert!(!sandbox.state().exists());
}

#[test]
fn an_agent_that_is_not_installed_leaves_no_session() {
    let sandbox = Sandbox::new();
    sandbox.write(".supermux/agents/reviewer.toml", "harness = 'fx'");
    for args in
        [&["fx"][..], &["reviewer", "--detach"], &["fx", "--key", "k"], &["claude", "--command", "no-such-program"]]
    {
        refused(sandbox.supermux(["--json", "run", "--prompt", "hello"]).args(args).run(), 1, "agent_not_installed");
    }
    assert_eq!(sandbox.json(&["ls"]).success().stdout, "");
}

#[test]
fn a_repeat_gives_the_first_result_though_the_agent_is_gone() {
    let mut sandbox = Sandbox::new();
    sandbox.alias("claude", &AGENT.command_line());
    let run = |sandbox: &Sandbox| sandbox.json(&["run", "claude", "hi", "--key", "k"]).success().line("result");
    let first = run(&sandbox);
    sandbox.set_env("PATH", "/usr/bin:/bin");
    assert_eq!(run(&sandbox)["taskId"], first["taskId"]);
    refused(sandbox.json(&["run", "claude", "hi", "--key", "other"]), 1, "agent_not_installed");
}

#[test]
fn a_long_title_is_cut_to_the_terminals_width() {
    let sandbox = Sandbox::new();
    sandbox.json(&["run", "demo", "--id", "a-rather-long-name", &"word ".repeat(20)]).success();
    let shown = sandbox.on_screen(&["ls"]).exits_restored(0);
    let row = shown.lines().find(|row| row.starts_with("a-rather")).unwrap();
    assert!(row.ends_with('…') && row.chars().count() == 80, "{shown}");
}

#[test]
fn a_terminal_is_shown_the_open_and_recent_sessions_newest_first() {
    let sandbox = Sandbox::new();
    sandbox.json(&["run", "demo", "--id", "open", "Stay here"]).success();
    for number in 1..=12 {
        sandbox.json(&["run", "demo", "--id", &format!("c{number}"), "--close", "hello"]).success();
    }
    let ids = |shown: &str| {
        Vec::from_iter(shown.lines().filter_map(|row| Some(row.split_once("  demo")?.0.trim().to_owned())))
    };
    let shown = sandbox.on_screen(&["ls"]).exits_restored(0);
    assert_eq!(ids(&shown).join(" "), "c12 c11 c10 c9 c8 c7 c6 c5 c4 c3 open");
    assert!(shown.contains("now") && shown.contains("Stay here") && shown.contains("ls --all"), "{shown}");
    assert_eq!(ids(&sandbox.on_screen(&["ls", "--all"]).exits_restored(0)).len(), 13);
    assert_eq!(column(&sandbox.json(&["ls"]).lines(), "sessionId").len(), 13);
}

#[test]
fn the_reason_for_a_denial_reaches_every_agent_once() {
    for agent in [TestAgent::FakeClaude, TestAgent::FakeCodex, TestAgent::FakeAcp] {
        let sandbox = Sandbox::new();
        sandbox.run_on(agent, &["--id", "s1", "--close", "[[escalate touch made]] [[result]]"]).run().exits(5);
        sandbox.json(&["respond", "s1", "--deny", "--message", "use the quince"]).success();
        supermux_tests::team::kill_coordinator(&sandbox);
        sandbox.json(&["wait", "s1"]).success();
        let told = ["prompt", "steer", "answer"].into_iter().flat_map(|event| sandbox.agent_events(event));
        assert_eq!(told.filter(|line| line.to_string().contains("use the quince")).count(), 1, "{agent:?}");
        refused(sandbox.json(&["respond", "s1", "--allow"]), 4, "request_not_found");
    }
}

#[test]
fn the_policy_is_loosened_at_once_and_tightened_between_tasks() {
    let sandbox = Sandbox::new();
    let (gate, _) = sandbox.hold("[[shell touch first]]");
    sandbox.json(&["configure", "s1", "--approve", "all"]).success();
    refused(sandbox.json(&["configure", "s1", "--approve", "reads"]), 1, "session_busy");
    gate.open();
    sandbox.json(&["wait", "s1"]).success();

    sandbox.json(&["configure", "s1", "--approve", "reads"]).success();
    assert_eq!(sandbox.json(&["send", "s1", "[[shell touch second]]"]).line("result")["denied"], 1);
    sandbox.json(&["configure", "s1", "--approve", "ask"]).success();
    sandbox.json(&["send", "s1", "[[shell touch third]]"]).exits(5);
    assert_eq!(["first", "second", "third"].map(|file| sandbox.read(file).is_some()), [true, false, false]);

    supermux_tests::team::define(&sandbox, "lead", AGENT, "[subagents]\nnext = 'demo'");
    sandbox.json(&["run", "lead", "--id", "lead", "--approve", "all", "hello"]).success();
    assert_has(&refused(sandbox.json(&["configure", "lead", "--approve", "reads"]), 2, "invalid_input"), "children");
}
