//! A conversation in each version of the coordinator's protocol, with every method.

use std::{collections::BTreeMap, fs, mem::discriminant};

use serde_json::{Value, json};
use supermux_core::{Agent, drivers::Claude};
use supermux_tests::{TestAgent, binary, eventually};

use super::{fixture, is_recording, lack, recording::Places};
use crate::api::{
    rig::{Rig, with},
    socket::{Raw, endpoint},
};

once![every_request_is_taken_and_every_field_is_given, so_is_each_that_version_2_adds];

/// A client branches on these, so their values must stay too.
const TAGS: [&str; 12] = [
    "kind", "type", "state", "status", "code", "phase", "decision", "outcome", "category", "method", "scope", "jsonrpc",
];

async fn every_request_is_taken_and_every_field_is_given(rig: &mut Rig) {
    // As it was by default when that version was recorded.
    let claude = with(Claude::default(), |claude| claude.honor_allow_rules = false);
    rig.reopen_with(|core| core.agent(Agent::new("claude", claude).command(TestAgent::FakeClaude.command()))).await;
    converse(rig, 1).await;
}

async fn so_is_each_that_version_2_adds(rig: &mut Rig) {
    rig.sandbox.make_repository();
    let saved = json!({"type": "user", "cwd": rig.sandbox.work(), "timestamp": "2026-01-01T00:00:00Z", "message": {"content": "hello"}});
    rig.sandbox.write(rig.sandbox.home().join(".claude/projects/work/earlier.jsonl"), saved.to_string());
    rig.sandbox.write(".mcp.json", "{}");
    converse(rig, 2).await;
}

async fn converse(rig: &mut Rig, version: u8) {
    let sandbox = &rig.sandbox;
    let given = json!({
        "work": sandbox.work(), "environment": rig.environment(), "fake": binary("fake-agent"),
        "lock": sandbox.write(sandbox.home().join("lock"), ""),
        "skills": sandbox.skills("greet"), "plugin": sandbox.plugin("alpha", &Value::Null),
    });
    let mut results = BTreeMap::from([("sandbox".to_owned(), given), ("endpoint".to_owned(), endpoint(rig))]);
    let (mut raw, mut responses) = (Raw::connect(rig).await, Vec::new());
    let requests = fs::read_to_string(fixture(&format!("coordinator-{version}/requests.jsonl"))).unwrap();
    let mut requests = Vec::from_iter(requests.lines());
    if version == 1 {
        // A task now waits for its subagent, so the two calls that read its end come after the subagent's stop.
        requests[43..48].rotate_left(2);
    }
    for line in requests {
        let (mut request, mut response) = (line.parse().unwrap(), Value::Null);
        fill_in(&mut request, &results);
        eventually("the list has an entry", async || {
            response = raw.exchange(request.to_string()).await;
            response["result"] != json!([])
        })
        .await;
        results.insert(request["method"].as_str().unwrap().to_owned(), response["result"].clone());
        responses.push(response);
    }
    responses.sort_by_key(|response| response["id"].as_u64());

    let recorded = fixture(&format!("coordinator-{version}/responses.jsonl"));
    if is_recording(version) {
        let text: String = responses.iter().map(|response| format!("{response}\n")).collect();
        fs::write(&recorded, Places::of(sandbox).hide(&text)).unwrap();
    }
    let recorded: Vec<Value> =
        fs::read_to_string(recorded).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(recorded.len(), responses.len());
    let agree = |name: &str, old: &Value, now: &Value| {
        // An event that had no native frame may gain one.
        let gained_frame = name == "payload" && old.is_null();
        // A quick CLI has printed its link by the time that its login's start is answered.
        let is_ahead = name == "phase" && old == "starting" && now == "awaiting_user";
        gained_frame || is_ahead || (discriminant(old) == discriminant(now) && (old == now || !TAGS.contains(&name)))
    };
    for (old, now) in recorded.iter().zip(&responses) {
        assert_eq!(lack(old, now, "", &agree), None, "in {now}");
    }
}

/// `"$METHOD/POINTER"` stands for that part of the method's newest result.
fn fill_in(value: &mut Value, results: &BTreeMap<String, Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, results)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, results)),
        Value::String(text) if text.starts_with('$') => {
            let (method, pointer) = text[1..].split_at(text.find('/').unwrap() - 1);
            *value =
                results[method].pointer(pointer).unwrap_or_else(|| panic!("no {text} in {}", results[method])).clone();
        }
        _ => {}
    }
}
