//! Each real CLI, run directly in its one-shot mode, follows a script on the model server.

use supermux_tests::{Sandbox, TestAgent};

/// `arguments` select the one-shot mode, let tools run unasked, and are followed by the prompt.
fn check(agent: TestAgent, arguments: &str, credential: Option<&str>) {
    let sandbox = Sandbox::for_agent(agent);
    let file = sandbox.write("a.txt", "one\ntwo\n");
    let script =
        format!("[[shell echo x >> ran.txt]] [[edit {} two 2]] [[think Nearly there]] [[drip 3 0]]", file.display());
    let command = sandbox.agent(agent).args(arguments.split(' ')).args([script]);
    let finished = command.run().success();

    assert!(finished.stdout.contains("w0 w1 w2"), "{finished:#?}");
    assert_eq!(sandbox.read("ran.txt").as_deref(), Some("x\n"), "{finished:#?}");
    assert_eq!(sandbox.read(file).as_deref(), Some("one\n2\n"), "{finished:#?}");
    let request = sandbox.model().requests().pop().unwrap();
    assert_eq!(request.credential.as_deref(), credential);
}

#[test]
fn claude() {
    check(TestAgent::Claude, "--allowedTools Bash,Edit -p", Some("made-up"));
}

#[test]
fn codex() {
    check(TestAgent::Codex, "exec --skip-git-repo-check --sandbox workspace-write", None);
}

#[test]
fn opencode() {
    check(TestAgent::OpenCode, "run", Some("Bearer made-up"));
}

#[test]
fn grok() {
    check(TestAgent::Grok, "--always-approve -p", Some("Bearer made-up"));
}

#[test]
fn copilot() {
    check(TestAgent::Copilot, "--allow-all-tools -p", Some("Bearer made-up"));
}

#[test]
fn gemini() {
    check(TestAgent::Gemini, "--yolo -p", Some("made-up"));
}
