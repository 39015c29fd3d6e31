//! `supermux proxy`, with the test as a client in another language.

use serde_json::{Value, json};
use supermux_tests::{Running, Sandbox, team::kill_coordinator};

use super::{super::AGENT, Pair};

fn call(proxy: &mut Running, method: &str, params: Value) -> Value {
    proxy.write_line(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    proxy.wait_for_line(|line| line["id"] == method)
}

#[test]
fn it_starts_the_coordinator_serves_and_ends_with_either_side() {
    let pair @ Pair { far, .. } = &Pair::new();
    let mut proxy = far.supermux(["proxy"]).env("SUPERMUX_HOST", "elsewhere").spawn();
    let hello = call(&mut proxy, "hello", json!({"protocol": 1}));
    assert_eq!((&hello["result"]["home"], &hello["result"]["stateDir"]), (&json!(far.home()), &json!(far.state())));
    let session = json!({"agent": "claude", "command": AGENT.command(), "cwd": far.work()});
    let run = call(&mut proxy, "sessions.run", json!({"session": session, "prompt": [{"type": "text", "text": "hi"}]}));
    assert_eq!(call(&mut proxy, "tasks.send", json!({"prompt": 1}))["error"]["data"]["code"], "invalid_input");
    kill_coordinator(far);
    proxy.wait().success();

    let mut hop = pair.remote(&["proxy"]).spawn();
    let again = call(&mut hop, "hello", json!({"protocol": 1, "storeId": hello["result"]["storeId"]}));
    assert_ne!(again["result"]["instanceId"], hello["result"]["instanceId"]);
    assert!(call(&mut hop, "tasks.waitAny", json!({"taskIds": [run["result"]["taskId"]]}))["error"].is_null());
    hop.close_stdin();
    hop.wait().success();
}

#[test]
fn it_refuses_another_version_and_leaves_a_client_that_has_gone_silent() {
    let sandbox = Sandbox::new();
    for (method, code) in [("hello", "coordinator_incompatible"), ("sessions.list", "invalid_input")] {
        let mut proxy = sandbox.supermux(["proxy"]).spawn();
        assert_eq!(call(&mut proxy, method, json!({"protocol": 2}))["error"]["data"]["code"], code);
    }
    let mut proxy = sandbox.supermux(["proxy", "--no-start"]).spawn();
    assert_eq!(
        call(&mut proxy, "hello", json!({"protocol": 1})),
        json!({"jsonrpc": "2.0", "id": "hello", "result": null})
    );
    assert!(!sandbox.state().exists());

    let mut proxy = sandbox.supermux(["proxy"]).spawn();
    proxy.write_line(json!({"id": 0, "method": "hello", "params": {"protocol": 1, "heartbeatMs": 400}}));
    proxy.wait_for_stdout("}\n\n");
    supermux_tests::wait_until("it has left, with its stdin open", || !supermux_tests::alive(proxy.pid()));
}
