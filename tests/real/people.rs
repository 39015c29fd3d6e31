//! Reasons, hand-overs and loans on the real CLIs.

use supermux_tests::{Sandbox, Terminal, TestAgent};

/// `one_prompt` has the agent's own interface take a prompt without a terminal. It gets the arguments of `open`.
fn goes_through(agent: TestAgent, one_prompt: &str) {
    let mut sandbox = Sandbox::for_agent(agent);
    let real = agent.command_line();
    let script = format!(
        "case $#:$1 in 2:--resume|3:resume|2:--session) exec {real} {one_prompt} '[[say outside]]' </dev/null;; esac\nexec {real} \"$@\""
    );
    let wrapper = sandbox.install("wrapper", &script);
    let run = ["run", agent.name(), "--command", wrapper.to_str().unwrap(), "--id", "s"];
    sandbox.supermux(run).args(["First prompt\n[[escalate touch made]]"]).run().exits(5);
    sandbox.supermux(["respond", "s", "--deny", "--message", "use the quince"]).run().success();
    sandbox.supermux(["wait", "s"]).run().success();
    assert!(sandbox.model().requests().iter().any(|request| format!("{request:?}").contains("use the quince")));

    let id = sandbox.supermux(["status", "s", "--json"]).run().line("session")["agentSessionId"].clone();
    let listed = sandbox.supermux(["adopt", agent.name(), "--list", "--json"]).run().success().lines();
    assert_eq!(Vec::from_iter(listed.iter().map(|conversation| &conversation["id"])), [&id]);

    Terminal::start(sandbox.supermux(["open", "s"]).env("TERM", "xterm")).exits(0);
    let log = sandbox.supermux(["logs", "s"]).run().success().stdout;
    assert_eq!((log.matches("\noutside\n").count(), log.matches("First prompt").count()), (1, 1), "{log}");
    assert_eq!(sandbox.supermux(["send", "s", "[[seen outside]]"]).run().success().stdout, "seen\n");
}

#[test]
fn claude() {
    goes_through(TestAgent::Claude, "$1 $2 -p");
}

#[test]
fn codex() {
    goes_through(TestAgent::Codex, "exec --skip-git-repo-check $2 $1 $3");
}

#[test]
fn opencode() {
    goes_through(TestAgent::OpenCode, "run $1 $2");
}

#[test]
fn grok() {
    goes_through(TestAgent::Grok, "$1 $2 -p");
}

#[test]
fn copilot() {
    goes_through(TestAgent::Copilot, "$1 $2 -p");
}

#[test]
fn gemini() {
    goes_through(TestAgent::Gemini, "--skip-trust $1 $2 -p");
}

#[test]
fn codex_takes_over_from_claude() {
    let mut sandbox = Sandbox::for_agent(TestAgent::Claude).and_for(TestAgent::Codex);
    sandbox.alias("codex", &TestAgent::Codex.command_line());
    sandbox
        .supermux(["run"])
        .args(TestAgent::Claude.run_args())
        .args(["--id", "a", "Remember the quince"])
        .run()
        .success();
    sandbox.supermux(["fork", "a", "--id", "b", "--agent", "codex"]).run().success();
    assert_eq!(sandbox.supermux(["send", "b", "[[seen quince]]"]).run().success().stdout, "seen\n");
}
