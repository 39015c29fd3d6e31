//! `prune`.

use serde_json::json;
use supermux_core::Client;
use supermux_tests::{
    Sandbox,
    team::{define, delegate},
};

use super::{AGENT, Cli, assert_has, column, refused, text};

fn pruned(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    column(&sandbox.supermux(["prune", "--json"]).args(flags).run().success().lines(), "sessionId")
}

#[test]
fn it_deletes_what_is_closed_old_and_in_the_group() {
    let sandbox = Sandbox::new();
    for (id, group) in [("old", "a"), ("old-other", "b"), ("recent", "a"), ("open", "a")] {
        sandbox.run_on(AGENT, &["hi", "--id", id, "--group", group]).run().success();
    }
    sandbox.json(&["close", "old", "old-other", "recent", "--shutdown"]).success();
    sandbox.json(&["coordinator", "stop"]).success();
    let age = "UPDATE sessions SET json = json_set(json, '$.updatedAt',
               json_extract(json, '$.updatedAt') - 31 * 86400000) WHERE id != 'recent'";
    assert_eq!(rusqlite::Connection::open(sandbox.state().join("store.db")).unwrap().execute(age, []), Ok(3));

    assert_eq!(pruned(&sandbox, &["--older-than", "32d"]), [""; 0]);
    assert_eq!(pruned(&sandbox, &["--dry-run"]), ["old", "old-other"]);
    assert_has(&sandbox.supermux(["prune", "--dry-run"]).run().success().stderr, "session old would be deleted");
    assert_eq!(pruned(&sandbox, &["--group", "a"]), ["old"]);
    assert_eq!(pruned(&sandbox, &["--older-than", "0"]), ["old-other", "recent"]);
    assert_eq!(column(&sandbox.json(&["ls"]).lines(), "sessionId"), ["open"]);
    assert_has(&refused(sandbox.json(&["prune", "--older-than", "30"]), 2, "invalid_input"), "with its unit");
}

#[test]
fn it_spares_the_child_of_an_open_session() {
    let sandbox = Sandbox::new();
    define(&sandbox, "helper", AGENT, "");
    define(&sandbox, "lead", AGENT, "[subagents]\nhelp = \"helper\"");
    sandbox.supermux(["run", "lead", &delegate("help", "hi"), "--id", "lead"]).run().success();
    let child = text(&sandbox.json(&["ls"]).line("session")["sessionId"]);
    sandbox.json(&["close", &child, "--shutdown"]).success();
    assert_eq!(pruned(&sandbox, &["--older-than", "0s"]), [""; 0]);
    sandbox.json(&["close", "lead", "--shutdown"]).success();
    assert_eq!(pruned(&sandbox, &["--older-than", "0s"]), ["lead", &child]);
}

#[test]
fn it_spares_a_session_for_as_long_as_it_is_kept_for_someone() {
    let sandbox = Sandbox::new();
    sandbox.start(&["hi", "--close"]).run().success();
    for (metadata, expected) in [(json!({"supermux.keptFor": "a workflow"}), &[][..]), (json!({"other": 1}), &["s1"])] {
        let mark = async {
            let client = Client::find(sandbox.state()).await?.unwrap();
            client.sessions().handle(&"s1".parse()?).set_metadata(metadata).await
        };
        tokio::runtime::Runtime::new().unwrap().block_on(mark).unwrap();
        assert_eq!(pruned(&sandbox, &["--older-than", "0"]), expected);
    }
}
