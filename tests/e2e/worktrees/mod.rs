//! Sessions in Git worktrees, on fake agents and the real Git.

mod crashes;
mod creating;
mod merging;
mod removing;
mod reviewing;

use serde_json::Value;
use supermux_tests::{Finished, Invocation, Sandbox, TestAgent, wait_until};

fn repository() -> Sandbox {
    Sandbox::new().with_repository()
}

fn start(sandbox: &Sandbox, id: &str, prompt: &str) -> Invocation {
    let options = ["--id", id, "--worktree", "--approve", "all", "--json", "--prompt", prompt];
    sandbox.supermux(["run"]).args(TestAgent::FakeClaude.run_args()).args(options)
}

/// Creates a session whose first task runs that script, and gives the result.
#[track_caller]
fn work(sandbox: &Sandbox, id: &str, script: &str) -> Value {
    start(sandbox, id, &format!("Work of {id}\n[[shell {script}]] [[say done]]")).run().success().line("result")
}

#[track_caller]
fn more_work(sandbox: &Sandbox, id: &str, script: &str) -> Value {
    json(sandbox, &["send", id, &format!("More\n[[shell {script}]] [[say done]]")]).success().line("result")
}

fn json(sandbox: &Sandbox, args: &[&str]) -> Finished {
    sandbox.supermux(["--json"]).args(args).run()
}

fn read(sandbox: &Sandbox, session: &str, path: &str) -> Option<String> {
    sandbox.read(sandbox.worktree(session).join(path))
}

fn task(result: &Value) -> &str {
    result["taskId"].as_str().unwrap()
}

fn last_prompt(sandbox: &Sandbox) -> String {
    sandbox.agent_events("prompt").pop().unwrap()["text"].as_str().unwrap().to_owned()
}

fn warnings(sandbox: &Sandbox, session: &str) -> String {
    Value::from(supermux_tests::team::events_of(sandbox, session, "warning")).to_string()
}

#[track_caller]
fn refused(finished: Finished, code: &str, cause: &str) {
    assert_ne!(finished.lines().last().unwrap()["type"], "result");
    let error = finished.line("error");
    assert!(error["code"] == code && error["message"].as_str().unwrap().contains(cause), "{error}");
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// The repository and the data directory show no trace of any worktree.
#[track_caller]
fn assert_no_trace(sandbox: &Sandbox) {
    assert_eq!(sandbox.git(&["for-each-ref", "refs/heads/supermux/", "refs/supermux/"]), "");
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
    let root = sandbox.home().join(".local/share/supermux/worktrees");
    // The folder of a lock stays until that is released.
    wait_until("no folder is left", || {
        sandbox.command("find").args([&root]).args(["-mindepth", "2"]).run().stdout.is_empty()
    });
}
