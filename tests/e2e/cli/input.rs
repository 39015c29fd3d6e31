//! Prompts from every source, and input that must be refused.

use std::{fs, os::unix::fs::symlink};

use supermux_tests::{Sandbox, TestAgent};

use super::{AGENT, Cli, assert_has, refused};

#[test]
fn every_source_gives_the_same_prompt() {
    let sandbox = Sandbox::new();
    let (clean, saved) = ("- één\n\ntwo\n", "\u{feff}- één\r\n\r\ntwo\r\n");
    sandbox.write("prompt.txt", saved);
    sandbox.start(&["--prompt", clean]).run().success();
    sandbox.supermux(["send", "s1", "--prompt-file", "prompt.txt"]).run().success();
    sandbox.supermux(["send", "s1", "-"]).stdin(saved).run().success();
    // Its stdin stays open, so it would never end if it read that.
    sandbox.supermux(["send", "s1", "--", clean]).spawn().wait().success();
    assert_eq!(sandbox.prompts(), [clean; 4]);
}

#[test]
fn an_unusable_prompt_is_refused_with_its_cause_before_anything_starts() {
    let sandbox = Sandbox::new();
    let files: [(&[u8], &str); 5] = [
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"\xff\xfeh\0i\0", "is UTF-16"),
        (b"h\0i\0", "UTF-16"),
        (b"one\ncaf\xe9", "not UTF-8 in line 2"),
        (&vec![b'x'; (1 << 20) + 1], "1 MiB"),
    ];
    let cause = |args: &[&str]| refused(sandbox.start(args).args(["--json"]).run(), 2, "invalid_input");
    for (contents, wanted) in files {
        sandbox.write("prompt.txt", contents);
        assert_has(&cause(&["--prompt-file", "prompt.txt"]), wanted);
    }
    assert_has(&cause(&[""]), "is empty");
    assert_has(&cause(&["--prompt-file", "missing.txt"]), "missing.txt cannot be read");
    assert_has(&cause(&["look", "--image", "prompt.txt"]), "not PNG");
    assert_has(&cause(&["look", "--image", "/dev/zero"]), "15 MiB");
    assert_has(&refused(sandbox.shell(r#"yes | "$0" run "$@" - --json"#).run(), 2, "invalid_input"), "1 MiB");
    assert!(!sandbox.state().exists());
}

#[test]
fn the_limit_counts_a_prompt_after_its_line_ends_are_cleaned() {
    let sandbox = Sandbox::new();
    sandbox.start(&["-"]).stdin("x\r\n".repeat(1 << 19)).run().success();
    assert_eq!(sandbox.prompts()[0].len(), 1 << 20);
}

#[test]
fn an_image_goes_with_the_prompt() {
    let sandbox = Sandbox::new();
    sandbox.write("shot", b"\x89PNG\r\n\x1a\n");
    sandbox.start(&["look", "--image", "shot", "--image", "shot"]).run().success();
    let events = sandbox.json(&["events", "s1"]).success().lines();
    assert_eq!(events.iter().find(|event| event["kind"] == "user-message").unwrap()["images"], 2);
}

#[test]
fn usage_errors_exit_2_also_as_json() {
    let sandbox = Sandbox::new();
    let mistakes: [&[&str]; 13] = [
        &[],
        &["frobnicate"],
        &["run", "demo"],
        &["run", "demo", "one", "--prompt", "two"],
        &["run", "demo", "hi", "--timeout", "NaN"],
        &["run", "demo", "hi", "--deadline=-1"],
        &["run", "acp", "hi", "--command", "'open"],
        &["run", "acp", "hi", "--command", " "],
        &["close"],
        &["close", "--shutdown", "--detach"],
        &["close", "--shutdown", "--group", ""],
        &["respond", "r1"],
        &["ls", "--state-dir", ""],
    ];
    for args in mistakes {
        let plain = sandbox.supermux(args).run().exits(2);
        assert!(plain.stdout.is_empty() && !plain.stderr.is_empty(), "{args:?}");
        refused(sandbox.json(args), 2, "invalid_input");
    }
    refused(sandbox.supermux(["frobnicate", "--format", "jsonl"]).run(), 2, "invalid_input");
    refused(sandbox.json(&["close", "", "--shutdown"]), 2, "invalid_session_id");
    refused(sandbox.json(&["run", "demo", "hi", "--id", "../up"]), 2, "invalid_session_id");
    assert!(!sandbox.state().exists());
}

#[test]
fn what_does_not_exist_exits_4() {
    let sandbox = Sandbox::new();
    sandbox.hold("");
    for command in ["wait", "cancel", "status", "events", "requests", "queue", "resume", "forget", "history", "fork"] {
        refused(sandbox.json(&[command, "x"]), 4, "session_not_found");
    }
    refused(sandbox.json(&["send", "x", "hi"]), 4, "session_not_found");
    refused(sandbox.json(&["wait", "t0123456789abcdef"]), 4, "task_not_found");
    refused(sandbox.json(&["respond", "r1", "--allow"]), 4, "request_not_found");
    refused(sandbox.json(&["run", "nobody", "hi"]), 4, "unknown_agent");
    sandbox.json(&["close", "x", "--shutdown"]).success();
    assert_eq!(sandbox.session()["state"], "running");
}

#[test]
fn an_agent_that_is_missing_or_signed_out_says_so() {
    let sandbox = Sandbox::new();
    refused(sandbox.json(&["run", "claude", "hi"]), 1, "agent_not_installed");
    for agent in [TestAgent::FakeClaude, TestAgent::FakeCodex, TestAgent::FakeAcp] {
        let run = sandbox.run_on(agent, &["hi"]).env("FAKE_AGENT_FAULT", "signed-out").run().exits(1);
        assert_eq!(run.stdout, "");
        assert_has(&run.stderr, "auth_required");
    }
    sandbox.json(&["coordinator", "stop"]).success();
    sandbox.wait_for_no_processes();
}

#[test]
fn a_working_directory_must_exist_apart_from_the_state() {
    let sandbox = Sandbox::new();
    let cause = |cwd| refused(sandbox.start(&["hi", "--json", "--cwd", cwd]).run(), 1, "invalid_workdir");
    assert_has(&cause("missing"), "missing");
    assert_has(&cause("../state"), "inside the state directory");
    assert_has(&cause(".."), "--allow-state-in-cwd");
    sandbox.start(&["hi", "--cwd", "..", "--allow-state-in-cwd"]).run().success();
    assert_eq!(sandbox.wait_for_agent_event("start")["cwd"], sandbox.root().to_str().unwrap());
}

#[test]
fn a_relative_command_is_found_from_the_caller_and_run_without_a_shell() {
    let sandbox = Sandbox::new();
    symlink(&AGENT.command()[0], sandbox.work().join("my agent")).unwrap();
    sandbox.json(&["run", "acp", "hi", "--cwd", "../home", "--command", "'./my agent' acp $HOME"]).success();
    assert_has(&sandbox.wait_for_agent_event("start")["argv"].to_string(), "$HOME");
}

#[test]
fn a_link_in_the_state_directory_is_not_followed() {
    for name in ["coordinator.json", "core.lock", "secret", "keepers"] {
        let sandbox = Sandbox::new();
        let victim = sandbox.write("victim", "precious");
        fs::create_dir(sandbox.state()).unwrap();
        symlink(&victim, sandbox.state().join(name)).unwrap();
        assert_has(&sandbox.start(&["hi", "--json"]).run().exits(1).stdout, "state_unsafe");
        assert_eq!(sandbox.read("victim").unwrap(), "precious");
    }
}
