//! The secrets that we hold stay out of the store, and what is deleted is gone.

use std::path::PathBuf;

use supermux_tests::{Sandbox, TestAgent, files_holding, team::events_of, wait_until};

use super::{Cli, assert_has, column};

const KEY: &str = "sk-made-up-7f3a9c51";

fn with_account() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.supermux(["accounts", "add", "claude", "--id", "work", "--method", "api-key"]).stdin(KEY).run().success();
    sandbox
}

fn stores_holding(sandbox: &Sandbox, text: &str) -> Vec<PathBuf> {
    let mut files = files_holding(&sandbox.state(), text);
    files.retain(|file| file.file_name().unwrap().to_string_lossy().starts_with("store.db"));
    files
}

#[test]
fn a_key_is_masked_whether_a_command_prints_it_or_the_model_spells_it() {
    let sandbox = with_account();
    let script = "[[shell env]] [[spell ANTHROPIC_API_KEY]] [[say  ends in sk-]]";
    let answer = sandbox.start(&[script, "--account", "work", "--approve", "all"]).run().success().stdout;
    assert_eq!(answer.replace(' ', ""), "[secret]endsinsk-\n");
    assert_has(&sandbox.json(&["events", "s1"]).success().stdout, "ANTHROPIC_API_KEY=[secret]");
    assert_eq!(stores_holding(&sandbox, KEY), [] as [PathBuf; 0]);
}

#[test]
fn so_are_other_accounts_keys_and_the_callers_tokens_also_by_the_next_host() {
    for agent in [TestAgent::FakeCodex, TestAgent::FakeAcp] {
        let sandbox = with_account();
        let (gate, vault) = (sandbox.gate("held"), sandbox.state().join("accounts/vault/work"));
        let script = format!("[[shell cat {}]] {gate} [[result]] [[env FORGE_TOKEN]]", vault.display());
        let run = sandbox.run_on(agent, &[&script, "--id", "s1", "--approve", "all", "--detach"]);
        run.env("FORGE_TOKEN", "made-up-forge-token").run().success();
        sandbox.wait_for_agent_event("gate");
        sandbox.json(&["coordinator", "stop"]).success();
        gate.open();
        sandbox.wait_for_agent_event("turn-end");
        assert_has(&sandbox.supermux(["wait", "s1"]).run().success().stdout, "[secret][secret]\n");
    }
}

#[test]
fn an_open_sessions_account_is_not_removed() {
    let sandbox = with_account();
    sandbox.start(&["hi", "--account", "work"]).run().success();
    assert_has(&sandbox.json(&["accounts", "remove", "work"]).exits(1).stdout, "s1");
    sandbox.json(&["close", "s1", "--shutdown"]).success();
    sandbox.json(&["accounts", "remove", "work"]).success();
}

#[test]
fn a_forgotten_prompt_is_in_no_file_even_if_the_host_dies_meanwhile() {
    for crash in ["never:1", "forgotten:1"] {
        let sandbox = Sandbox::new();
        let host = sandbox.supermux(["coordinator", "serve", "--json"]).env("SUPERMUX_CRASH_AT", crash).spawn();
        host.wait_for_line(|line| line["type"] == "coordinator");
        sandbox.start(&["my password is made-up-quince", "--close"]).run().success();
        assert!(!stores_holding(&sandbox, "made-up-quince").is_empty());
        sandbox.json(&["forget", "s1"]).success();
        assert_eq!(files_holding(&sandbox.state(), "made-up-quince"), [] as [PathBuf; 0], "{crash}");
    }
}

#[test]
fn what_antigravity_wrote_to_its_home_outlives_its_session() {
    let mut sandbox = Sandbox::for_agent(TestAgent::FakeAntigravity);
    let profile = sandbox.write(sandbox.home().join(".profile"), "old\n");
    let fake = TestAgent::FakeAntigravity.command_line();
    let script = format!("echo work > ~/report.md; rm ~/.profile; echo new > ~/.profile; exec {fake} \"$@\"");
    sandbox.install("agy", &script);
    sandbox.supermux(["run", "antigravity", "hi", "--id", "s1", "--close"]).run().success();
    sandbox.json(&["forget", "s1"]).success();
    let texts = [profile, sandbox.home().join(".profile.from-s1"), sandbox.home().join("report.md")];
    assert_eq!(texts.map(|file| sandbox.read(file).unwrap()), ["old\n", "new\n", "work\n"]);
}

#[test]
fn cursors_model_is_not_saved_as_the_users_default() {
    let sandbox = Sandbox::for_agent(TestAgent::FakeCursor);
    let config = sandbox.write(sandbox.home().join(".cursor/cli-config.json"), "{}");
    sandbox.run_on(TestAgent::FakeCursor, &["hi", "--model", "composer-2.5[fast=true]"]).run().success();
    assert_eq!(sandbox.read(config).unwrap(), "{}");
}

#[test]
fn the_coordinators_token_holds_back_no_letter_of_streamed_text() {
    let sandbox = Sandbox::new();
    sandbox.start(&["hi"]).run().success();
    let gates = Vec::from_iter("0123456789abcdef".chars().map(|last| (last, sandbox.gate(&last.to_string()))));
    let script: String = gates.iter().map(|(last, gate)| format!("[[say x{last}]] {gate}")).collect();
    sandbox.json(&["send", "s1", &script, "--detach"]).success();
    for (last, gate) in gates {
        let streamed = || column(&events_of(&sandbox, "s1", "assistant-delta"), "text").concat();
        wait_until("the text is streamed", || streamed().ends_with(&format!("x{last}")));
        gate.open();
    }
}
