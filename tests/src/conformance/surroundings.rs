//! What a session stands on: its folder, the servers that it was given, and those that it left running.

use std::fs;

use serde_json::json;

use super::subject::{Subject, assert_unsupported, text};
use crate::{TestAgent, alive, binary, kill, wait_for, wait_until};

/// The folder is made anew under a running agent, and then moved.
pub fn moved_folder(agent: TestAgent) {
    let subject = Subject::new(agent);
    let [old, new, copy] = ["old", "new", "copy"].map(|name| subject.sandbox.work().join(name));
    let path = |folder: &std::path::Path| folder.to_string_lossy().into_owned();
    fs::create_dir(&old).expect("the folder is made");
    let mode: &[&str] = if agent == TestAgent::FakeAntigravity { &["--permissions", "bypass"] } else { &[] };
    let session = subject.open("s", &[&["--approve", "all", "--cwd", &path(&old)], mode].concat());
    session.ask("[[say noted]] kiwi");
    let works_in = |id, folder: &std::path::Path| {
        assert_eq!(subject.session(id).ask(&format!("[[shell touch {id}]] [[seen kiwi]]")), "seen");
        fs::remove_file(folder.join(id)).unwrap_or_else(|_| panic!("{id} does not work in {folder:?}"));
    };
    fs::remove_dir(&old).and_then(|()| fs::create_dir(&old)).expect("the folder is made anew");
    works_in("s", &old);

    fs::create_dir(&copy).expect("the folder is made");
    let fork = session.cli("fork", &["--id", "f", "--cwd", &path(&copy)]);
    if session.can("forkCwd") {
        fork.success();
        works_in("f", &copy);
    } else {
        assert_unsupported(fork);
    }

    fs::rename(&old, &new).expect("the folder is moved");
    let stranded = session.cli("send", &["hello"]).exits(1).stdout;
    assert!(stranded.contains("invalid_workdir") && stranded.contains("--cwd"), "{stranded}");
    let resumed = session.cli("resume", &["--cwd", &path(&new)]);
    if session.can("resumeCwd") {
        assert_eq!(resumed.success().line("session")["cwd"], json!(new));
        works_in("s", &new);
    } else {
        assert_unsupported(resumed);
    }
    subject.shut_down();
}

/// A server that a turn started holds the idle stop back. The agent's MCP server does not.
pub fn idle_stop(agent: TestAgent) {
    let subject = Subject::new(agent);
    subject.sandbox.configure("[limits]\nidle-stop = 1\n");
    let server = "echo $$ > pid; exec sleep 600";
    let call = |tool, more: &str| format!(r#"[[call {tool} {{"command":"{server}","description":"Serve",{more}}}]]"#);
    let script = match agent {
        TestAgent::Copilot => call("bash", r#""mode":"async","detach":true"#),
        TestAgent::Grok => call("run_terminal_command", r#""background":true"#),
        _ => format!("[[escalate setsid -f sh -c '{server}' </dev/null >/dev/null 2>&1; sleep 1]]"),
    };
    let mcp = format!("tools={} mcp-server", binary("fake-agent").display());
    let mode: &[&str] = if agent == TestAgent::FakeAntigravity { &["--permissions", "bypass"] } else { &[] };
    subject.create("run", "s", &[&["--approve", "all", "--mcp", &mcp, &script], mode].concat()).success();
    let pid = wait_for("the server runs", || subject.sandbox.read("pid")?.trim().parse().ok());

    // It became idle later, so its stop shows that the time has passed.
    subject.sandbox.supermux(["run", "--id", "later"]).args(TestAgent::FakeAcp.run_args()).args(["hi"]).run().success();
    let is_stopped = |id| subject.session(id).status()["agentPid"].is_null();
    wait_until("the later session is stopped", || is_stopped("later"));
    assert!(alive(pid) && !is_stopped("s"));
    kill(pid);
    wait_until("the agent is stopped", || is_stopped("s"));
    subject.shut_down();
}

/// A server that does not exist, and one that ends as it starts.
pub fn broken_server(agent: TestAgent) {
    let subject = Subject::new(agent);
    let missing = subject.create("run", "missing", &["--mcp", "shop=no-such-program", "hello"]);
    assert!(text(&missing.exits(1).line("result")["error"]["message"]).contains("no-such-program"));
    // A fake tells nothing of its servers, and neither does the plain protocol.
    if agent.is_real() && agent != TestAgent::OpenCodeAsAcp {
        let refused = subject.create("run", "strict", &["--mcp", "shop=false", "hello"]).exits(1).stdout;
        assert!(refused.contains("context_unsupported") && refused.contains("shop"), "{refused}");
        // Grok would announce the failure only once the prompt is out.
        assert!(agent != TestAgent::Grok || subject.sandbox.model().requests().is_empty());
        let lenient = subject.open("lenient", &["--mcp", "shop=false", "--context-policy", "warn"]);
        let degraded = lenient.wait_for_event(|event| event["kind"] == "context.degraded");
        assert!(degraded.to_string().contains("shop"), "{degraded}");
    }
    subject.shut_down();
}
