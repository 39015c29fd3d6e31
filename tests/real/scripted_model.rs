//! Each real CLI, run directly in its one-shot mode, follows a script on the model server.

use serde_json::json;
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

#[test]
fn escalate_makes_codex_ask() {
    let sandbox = Sandbox::for_agent(TestAgent::Codex);
    let mut codex = sandbox.agent(TestAgent::Codex).args(["app-server"]).spawn();
    let mut request = |method: &str, params| {
        codex.write_line(json!({"id": method, "method": method, "params": params}));
        codex.wait_for_line(|line| line["id"] == method)["result"].take()
    };
    request("initialize", json!({"clientInfo": {"name": "test", "version": "0"}}));
    let policy = json!({"approvalPolicy": "on-request", "sandbox": "workspace-write"});
    let thread = request("thread/start", policy)["thread"]["id"].take();
    let input = json!([{"type": "text", "text": "[[escalate touch a]]"}]);
    request("turn/start", json!({"threadId": thread, "input": input}));
    codex.wait_for_line(|line| line["method"] == "item/commandExecution/requestApproval");
    assert_eq!(sandbox.read("a"), None);
}

#[test]
fn ask_makes_claude_ask_after_a_gate() {
    let sandbox = Sandbox::for_agent(TestAgent::Claude);
    let arguments = "--print --input-format stream-json --output-format stream-json --verbose \
        --include-partial-messages --permission-prompt-tool stdio";
    let mut claude = sandbox.agent(TestAgent::Claude).args(arguments.split(' ')).spawn();
    let gate = sandbox.gate("first");
    let script = format!("[[drip 2 0]] {gate} [[ask Which colour? Red Blue]]");
    claude.write_line(json!({"type": "user", "message": {"role": "user", "content": script}}));
    claude.wait_for_stdout("w1 ");
    assert!(!claude.stdout().contains("can_use_tool"));
    gate.open();
    let asked = claude.wait_for_line(|line| line["type"] == "control_request");
    assert_eq!(asked["request"]["input"]["questions"][0]["question"], "Which colour?");
}

#[test]
fn fail_reaches_claude_as_its_status() {
    let sandbox = Sandbox::for_agent(TestAgent::Claude);
    let arguments = ["--output-format", "json", "-p", "[[fail 401]]"];
    let finished = sandbox.agent(TestAgent::Claude).args(arguments).run().exits(1);
    assert_eq!(finished.line("result")["api_error_status"], 401);
}
