//! The socket of a core that serves, and how clients find it.

use std::fs;

use futures_util::FutureExt;
use serde_json::{Value, json};
use supermux_core::{Client, CloseMode, ErrorCode::*};
use supermux_tests::alive;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use super::rig::*;

once![
    a_bad_greeting_gets_its_code,
    a_bad_request_gets_its_code,
    the_hello_names_a_store_that_outlasts_its_hosts,
    a_connection_has_only_so_many_open_calls,
    a_hello_that_is_late_or_long_ends_its_connection,
    a_client_trusts_no_bad_endpoint,
    a_client_goes_on_with_the_next_host,
    a_call_that_is_set_aside_while_it_reconnects_holds_up_no_other,
    a_client_starts_nothing_for_an_embedder,
    a_coordinator_that_cannot_start_is_reported,
];

pub(super) struct Raw(BufReader<UnixStream>);

impl Raw {
    pub(super) async fn connect(rig: &Rig) -> Self {
        Self(BufReader::new(UnixStream::connect(endpoint(rig)["socket"].as_str().unwrap()).await.unwrap()))
    }

    pub(super) async fn exchange(&mut self, line: impl AsRef<[u8]>) -> Value {
        // The server may refuse a line before it has all of it.
        let _ = self.0.write_all(&[line.as_ref(), b"\n"].concat()).await;
        let mut response = String::new();
        self.0.read_line(&mut response).await.unwrap();
        serde_json::from_str(&response).unwrap()
    }

    pub(super) async fn call(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.exchange(call(method, params)).await;
        response.get_mut("result").map(Value::take).unwrap_or_else(|| panic!("{response}"))
    }

    async fn refusal(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.exchange(line).await["error"]["data"]["code"].take()
    }
}

pub(super) fn endpoint(rig: &Rig) -> Value {
    serde_json::from_slice(&fs::read(rig.sandbox.state().join("coordinator.json")).unwrap()).unwrap()
}

fn call(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

fn hello(token: &Value, protocol: u32) -> String {
    call("hello", json!({"token": token, "protocol": protocol}))
}

async fn a_bad_greeting_gets_its_code(rig: &mut Rig) {
    let (session, _silent) = (rig.create("linked").await, Raw::connect(rig).await);
    for (line, expected) in [
        (hello(&json!("wrong"), 1), CoordinatorAuthFailed),
        (call("host.close", json!({"mode": "shutdown"})), CoordinatorAuthFailed),
        (hello(&endpoint(rig)["token"], 999), CoordinatorIncompatible),
        ("{".into(), InvalidInput),
        ("x".repeat(5000), InvalidInput),
    ] {
        let mut raw = Raw::connect(rig).await;
        assert_eq!(raw.refusal(line).await, json!(expected));
        assert_eq!(raw.0.read_line(&mut String::new()).await.unwrap_or(0), 0, "the connection ends");
        assert_eq!(ask(&session, "say served; end").await, "served");
    }
}

async fn a_bad_request_gets_its_code(rig: &mut Rig) {
    let session = rig.create("linked").await;
    for fatal in [b"\xff".to_vec(), vec![b'x'; (64 << 20) + 1]] {
        let mut raw = Raw::connect(rig).await;
        assert_eq!(raw.exchange(hello(&endpoint(rig)["token"], 1)).await["result"]["pid"], std::process::id());
        for (line, expected) in [
            ("{".into(), InvalidInput),
            ("[".repeat(100_000), InvalidInput),
            (call("sessions.explode", json!({})), UnsupportedOperation),
            (call("sessions.get", json!({"sessionId": "../up"})), InvalidInput),
            (call("sessions.get", json!({"sessionId": "a", "typo": 1})), InvalidInput),
            (call("sessions.get", json!({"sessionId": "a"})), SessionNotFound),
        ] {
            assert_eq!(raw.refusal(line).await, json!(expected));
        }
        assert_eq!(raw.exchange(call("sessions.list", Value::Null)).await["result"]["items"][0]["agent"], "linked");
        assert_eq!(raw.refusal(fatal).await, json!(InvalidInput));
        assert_eq!(ask(&session, "say served; end").await, "served");
    }
}

async fn a_connection_has_only_so_many_open_calls(rig: &mut Rig) {
    let mut raw = Raw::connect(rig).await;
    raw.exchange(hello(&endpoint(rig)["token"], 1)).await;
    let waiting = |id| json!({"jsonrpc": "2.0", "id": id, "method": "events.all", "params": {"after": 0}}).to_string();
    let refusal = raw.exchange((1..=4097).map(waiting).collect::<Vec<_>>().join("\n")).await;
    assert_eq!((&refusal["id"], &refusal["error"]["data"]["code"]), (&json!(4097), &json!(QueueFull)));
}

async fn a_hello_that_is_late_or_long_ends_its_connection(rig: &mut Rig) {
    let bridge = async || Raw(BufReader::new(UnixStream::connect(rig.sandbox.state().join("mcp.sock")).await.unwrap()));
    let mut long = bridge().await;
    long.0.write_all(format!("{}\n", "x".repeat(4097)).as_bytes()).await.unwrap();
    for mut raw in [long, bridge().await, Raw::connect(rig).await] {
        assert_eq!(raw.0.read_line(&mut String::new()).await.unwrap_or(0), 0);
    }
}

async fn a_client_trusts_no_bad_endpoint(rig: &mut Rig) {
    let good = endpoint(rig);
    for (bad, expected) in [
        (with(good.clone(), |it| it["token"] = json!("wrong")), CoordinatorAuthFailed),
        (with(good.clone(), |it| it["protocol"] = json!(999)), CoordinatorIncompatible),
        (json!([]), InvalidConfig),
    ] {
        fs::write(rig.sandbox.state().join("coordinator.json"), bad.to_string()).unwrap();
        assert_eq!(code(Client::find(rig.sandbox.state()).await), expected);
    }
}

async fn a_client_goes_on_with_the_next_host(rig: &mut Rig) {
    let session = rig.create("codex").await;
    let (task, gate) = rig.hold(&session, "{gate} [[say whole]]").await;
    let waiting = tokio::spawn(async move { task.result().await });
    snapshot(&session).await;
    rig.reopen().await;
    gate.open();
    assert_eq!(waiting.await.unwrap().unwrap(), "whole");
    assert_eq!(ask(&session, "[[say more]]").await, "more");
}

async fn a_call_that_is_set_aside_while_it_reconnects_holds_up_no_other(rig: &mut Rig) {
    let session = rig.create("codex").await;
    // Other threads can finish the whole call within one poll.
    let aside = loop {
        rig.reopen().await;
        let mut call = Box::pin(session.snapshot());
        if call.as_mut().now_or_never().is_none() {
            break call;
        }
    };
    assert_eq!(ask(&session, "[[say more]]").await, "more");
    aside.await.unwrap();
}

async fn a_client_starts_nothing_for_an_embedder(rig: &mut Rig) {
    let (state, session) = (rig.sandbox.state(), rig.create("puppet").await);
    let pid = snapshot(&session).await.agent_pid.unwrap();
    Client::find(&state).await.unwrap().unwrap().close_host(CloseMode::Detach).await.unwrap();
    rig.core().closed().await;
    assert!(Client::find(&state).await.unwrap().is_none() && alive(pid));
    assert_eq!(code(Client::connect_with(&state, "/bin/false").await), CoordinatorUnavailable);

    Client::for_shutdown(&state).await.unwrap().close_host(CloseMode::Shutdown).await.unwrap();
    assert!(!alive(pid));
}

async fn a_coordinator_that_cannot_start_is_reported(rig: &mut Rig) {
    let fresh = rig.sandbox.root().join("fresh");
    assert!(Client::find(&fresh).await.unwrap().is_none() && !fresh.exists());
    for program in ["/bin/false".into(), fresh.join("missing")] {
        assert_eq!(code(Client::connect_with(&fresh, program).await), StartupFailed);
    }
}

async fn the_hello_names_a_store_that_outlasts_its_hosts(rig: &mut Rig) {
    let info = async |rig: &Rig| Client::find(rig.sandbox.state()).await.unwrap().unwrap().coordinator().await;
    let first = info(rig).await;
    rig.reopen().await;
    let second = info(rig).await;
    assert_eq!((first.store_id.len(), &first.store_id), (32, &second.store_id));
    assert_ne!(first.instance_id, second.instance_id);
    assert_eq!((second.version.as_str(), second.has("clientTools")), (env!("CARGO_PKG_VERSION"), true));
}
