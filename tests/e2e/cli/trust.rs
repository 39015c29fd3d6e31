//! `trust`, `--trust`, and the question on a terminal.

use serde_json::{Value, json};
use supermux_tests::{Sandbox, Terminal, TestAgent, team::events_of};

use super::{AGENT, Cli, assert_has, column, refused};

/// A repository with a hook for Claude Code.
fn clone() -> Sandbox {
    let sandbox = Sandbox::new();
    git(
        &sandbox,
        "init --quiet && git -c user.name=a -c user.email=a@example.com commit --quiet --allow-empty -m first",
    );
    sandbox.write(".claude/settings.json", r#"{"permissions":{"deny":["Read(/.env)"]}}"#);
    sandbox
}

fn git(sandbox: &Sandbox, words: &str) {
    sandbox.shell(&format!("git {words}")).run().success();
}

/// Runs a session, and gives whether its agent was told to leave the repository's settings out.
fn leaves_out(sandbox: &Sandbox, args: &[&str]) -> bool {
    sandbox.run_on(AGENT, &["hi", "--close"]).args(args).run().success();
    newest_arguments(sandbox).contains(&json!("--setting-sources=user"))
}

fn newest_arguments(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.agent_events("start").pop().unwrap()["argv"].as_array().unwrap().clone()
}

#[test]
fn one_warning_names_what_is_left_out_and_deny_rules_hold() {
    let sandbox = clone();
    let stderr = sandbox.start(&["hi"]).run().success().stderr;
    assert_has(&stderr, &format!("supermux trust {}", sandbox.work().display()));
    let warnings = column(&events_of(&sandbox, "s1", "warning"), "message");
    assert_eq!(warnings.iter().filter(|warning| warning.contains(".claude/settings.json")).count(), 1, "{warnings:?}");
    let denial = format!("--disallowedTools=Read(/{}/.env)", sandbox.work().display());
    assert!(newest_arguments(&sandbox).contains(&json!(denial)));
}

#[test]
fn the_warning_is_shown_though_the_task_has_ended_before_the_command_looks() {
    let sandbox = clone();
    sandbox.start(&["hi", "--key", "k", "--json"]).run().success();
    assert_has(&sandbox.start(&["hi", "--key", "k"]).run().success().stderr, "supermux trust");
}

#[test]
fn trust_covers_a_repository_and_its_worktrees_but_not_a_clone_inside() {
    let sandbox = clone();
    git(&sandbox, "worktree add --quiet ../tree && git init --quiet inner && mkdir src");
    assert!(leaves_out(&sandbox, &[]) && !leaves_out(&sandbox, &["--trust"]) && leaves_out(&sandbox, &[]));

    sandbox.json(&["trust", "src"]).success();
    assert_eq!(sandbox.supermux(["trust", "--list"]).run().success().stdout, format!("{}\n", sandbox.work().display()));
    assert_eq!(["src", "../tree", "inner"].map(|cwd| leaves_out(&sandbox, &["--cwd", cwd])), [false, false, true]);
    sandbox.json(&["trust", "--remove", "../tree"]).success();
    assert!(leaves_out(&sandbox, &[]));
    refused(sandbox.json(&["trust", "missing"]), 1, "invalid_workdir");
}

#[test]
fn the_agents_own_record_counts_and_a_repositorys_copy_of_it_does_not() {
    let sandbox = clone();
    let record = json!({"projects": {sandbox.work().to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string();
    sandbox.write(".claude.json", &record);
    assert!(leaves_out(&sandbox, &[]));
    sandbox.write(sandbox.home().join(".claude.json"), format!("\u{feff}{record}\r\n"));
    assert!(!leaves_out(&sandbox, &[]));
}

#[test]
fn a_running_agent_follows_a_change_of_trust_before_its_next_turn() {
    let sandbox = clone();
    sandbox.json(&["trust"]).success();
    sandbox.start(&["walnut"]).run().success();
    sandbox.json(&["trust", "--remove"]).success();
    assert_eq!(sandbox.supermux(["send", "s1", "[[seen walnut]]"]).run().success().stdout, "seen\n");
    assert!(newest_arguments(&sandbox).contains(&json!("--setting-sources=user")));
}

#[test]
fn what_an_agent_cannot_leave_out_is_refused_before_it_starts() {
    for (agent, file) in
        [(TestAgent::FakeCursor, ".cursor/hooks.json"), (TestAgent::FakeAntigravity, ".agents/hooks.json")]
    {
        let sandbox = Sandbox::for_agent(agent);
        sandbox.write(file, "{}");
        sandbox.write("src/main.rs", "");
        assert_has(
            &refused(sandbox.run_on(agent, &["hi", "--json", "--cwd", "src"]).run(), 1, "workdir_untrusted"),
            file,
        );
        assert!(sandbox.agent_events("start").is_empty() && sandbox.json(&["ls"]).success().lines().is_empty());
        sandbox.run_on(agent, &["hi", "--trust"]).run().success();
    }
}

#[test]
fn a_person_is_asked_once() {
    for (answer, is_trusted) in [("y\r", true), ("\r", false)] {
        let sandbox = clone();
        let mut terminal = Terminal::start(sandbox.run_on(AGENT, &["hi", "--close"]));
        terminal.wait_for("[y/N]");
        terminal.press(answer);
        assert_has(&terminal.exits(0), ".claude/settings.json");
        assert!(!Terminal::start(sandbox.run_on(AGENT, &["hi", "--close"])).exits(0).contains("[y/N]"));
        assert_eq!(leaves_out(&sandbox, &[]), !is_trusted);
    }
}
