//! A state directory that is damaged, deleted, copied or put back.

use supermux_tests::{Sandbox, TestAgent::FakeAcp, alive, wait_until};

use super::{host, json, number, open, prompts, send_detached};

/// Runs a script in the state directory.
fn in_state(sandbox: &Sandbox, script: &str) {
    sandbox.command("sh").args(["-ec", script]).current_dir(sandbox.state()).run().success();
}

fn agent_of(sandbox: &Sandbox, id: &str) -> u32 {
    number(&json(sandbox, &["status", id]).success().line("session")["agentPid"])
}

fn problems(sandbox: &Sandbox) -> String {
    let mut findings = json(sandbox, &["doctor"]).lines();
    findings.retain(|it| ["state", "keepers"].contains(&it["subject"].as_str().unwrap()) && it["level"] == "problem");
    findings.iter().map(|finding| finding["message"].as_str().unwrap()).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_shutdown_ends_the_agents_whatever_is_damaged_and_doctor_names_it() {
    for (damage, named) in [
        ("rm -f store.db-*; dd if=/dev/urandom of=store.db bs=4096 count=1 conv=notrunc", "store.db is damaged"),
        ("cp -al . ../snapshot", "hard link"),
        ("echo '{' > coordinator.json", ""),
        ("rm keepers/s/socket", ""),
    ] {
        let sandbox = Sandbox::new();
        open(&sandbox, FakeAcp, "s");
        json(&sandbox, &["coordinator", "stop"]).success();
        in_state(&sandbox, damage);
        assert!(problems(&sandbox).contains(named), "{damage}");
        json(&sandbox, &["close", "--shutdown"]).success();
        sandbox.wait_for_no_processes();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn deleted_sockets_come_back() {
    let sandbox = Sandbox::new();
    open(&sandbox, FakeAcp, "s");
    let (coordinator, agent) = (host(&sandbox), agent_of(&sandbox, "s"));
    in_state(&sandbox, "rm coordinator.sock coordinator.json mcp.sock keepers/s/socket");
    assert_eq!((agent_of(&sandbox, "s"), host(&sandbox)), (agent, coordinator));
    wait_until("bridges can connect", || sandbox.state().join("mcp.sock").exists());
    json(&sandbox, &["coordinator", "stop"]).success();
    in_state(&sandbox, "rm -f keepers/s/socket");
    json(&sandbox, &["send", "s", "again"]).success();
    assert_eq!(agent_of(&sandbox, "s"), agent);
}

#[test]
fn the_processes_of_a_deleted_directory_leave_and_spare_their_successors() {
    let sandbox = Sandbox::new();
    open(&sandbox, FakeAcp, "s");
    let old = sandbox.processes();
    // A process may write its log while the files go.
    wait_until("the directory is deleted", || std::fs::remove_dir_all(sandbox.state()).is_ok());
    open(&sandbox, FakeAcp, "s");
    let new = (host(&sandbox), agent_of(&sandbox, "s"));
    wait_until("the old ones have gone", || old.iter().all(|process| !alive(process.pid)));
    assert!(["coordinator.sock", "keepers/s/socket"].iter().all(|name| sandbox.state().join(name).exists()));
    json(&sandbox, &["send", "s", "again"]).success();
    assert_eq!((host(&sandbox), agent_of(&sandbox, "s")), new);
}

#[test]
fn a_store_that_went_back_is_named_and_no_agent_dies_for_it() {
    let sandbox = Sandbox::new();
    open(&sandbox, FakeAcp, "known");
    json(&sandbox, &["coordinator", "stop"]).success();
    in_state(&sandbox, "cp store.db ../old.db");
    json(&sandbox, &["send", "known", "newer"]).success();
    let keyed =
        || sandbox.supermux(["run", "--prompt", "pay", "--key", "pay", "--json"]).args(FakeAcp.run_args()).run();
    let unknown = keyed().success().line("result")["sessionId"].take();
    let agents = ["known", unknown.as_str().unwrap()].map(|id| agent_of(&sandbox, id));
    json(&sandbox, &["coordinator", "stop"]).success();
    in_state(&sandbox, "rm -f store.db*; cp ../old.db store.db");

    for refused in [json(&sandbox, &["send", "known", "swallowed"]), keyed()] {
        assert_eq!(refused.exits(1).line("error")["code"], "store_outdated");
    }
    assert_eq!(json(&sandbox, &["ls"]).line("session")["error"]["code"], "store_outdated");
    assert_eq!(prompts(&sandbox), ["walnut", "newer", "pay"]);
    #[cfg(target_os = "linux")]
    wait_until("doctor names it", || problems(&sandbox).contains("the store is older"));
    assert!(agents.into_iter().all(alive));
    json(&sandbox, &["close", "--shutdown"]).success();
    sandbox.wait_for_no_processes();
    assert_eq!(json(&sandbox, &["send", "known", "[[seen newer]]"]).success().line("result")["text"], "seen");
}

#[test]
fn an_unreadable_row_costs_only_itself() {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        open(&sandbox, FakeAcp, id);
        json(&sandbox, &["send", id, "[[shell true]]"]).exits(5);
    }
    json(&sandbox, &["coordinator", "stop"]).success();
    let damage = "UPDATE requests SET json = '{' WHERE session = 'a'; UPDATE tasks SET json = '[]' WHERE key = 1;
                  UPDATE events SET lines = '{' || char(10) WHERE key = 1";
    rusqlite::Connection::open(sandbox.state().join("store.db")).unwrap().execute_batch(damage).unwrap();
    assert_eq!(json(&sandbox, &["requests"]).success().line("request")["sessionId"], "b");
    let events = json(&sandbox, &["events", "a"]).success().lines();
    assert!(events[0]["kind"] == "gap" && events.iter().any(|event| event["kind"] == "permission-request"));
    json(&sandbox, &["events", "--all"]).success();
    assert!(json(&sandbox, &["doctor"]).stdout.contains("1 of requests"));
    json(&sandbox, &["close", "--shutdown"]).success();
    sandbox.wait_for_no_processes();
}

#[test]
fn a_backup_of_running_sessions_opens_and_repeats_nothing() {
    let mut sandbox = Sandbox::new();
    let run = sandbox.supermux(["run", "--id", "s", "--prompt", "walnut", "--instructions", "Speak Zulu."]);
    run.args(FakeAcp.run_args()).run().success();
    let running = send_detached(&sandbox, "s", &["[[drip 5000 5]]"]);
    let queued = send_detached(&sandbox, "s", &["queued"]);
    wait_until("it streams", || prompts(&sandbox).len() == 2);
    json(&sandbox, &["backup", "../copy"]).success();
    json(&sandbox, &["backup", "../copy"]).exits(2);
    json(&sandbox, &["backup", "../state/inside"]).exits(2);
    json(&sandbox, &["close", "--shutdown"]).success();

    sandbox.set_env("SUPERMUX_STATE_DIR", sandbox.root().join("copy").to_string_lossy());
    assert_eq!(json(&sandbox, &["wait", &running]).exits(1).line("result")["error"]["code"], "agent_lost");
    json(&sandbox, &["wait", &queued]).exits(5);
    assert!(json(&sandbox, &["context", "s"]).success().stdout.contains("Speak Zulu."));
    assert_eq!((problems(&sandbox), prompts(&sandbox).len()), (String::new(), 2));
}
