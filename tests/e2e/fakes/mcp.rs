//! The fakes take MCP servers and skills the way their real CLIs do.

use serde_json::{Value, json};
use supermux_tests::{Sandbox, TestAgent, TestAgent::*, binary, wait_until};

use super::host::Host;

const REGION: &str = "a \"b\"\né";
const TOOLS: &str = "orders/echo orders/env orders/fail orders/grow orders/hang";

fn servers(name: &str) -> Value {
    json!({name: {"command": binary("fake-agent"), "args": ["mcp-server"], "env": {"REGION": REGION}}})
}

fn with_server(check: impl Fn(TestAgent, &Sandbox, Host)) {
    for agent in TestAgent::FAKES {
        println!("{agent:?}");
        let sandbox = Sandbox::for_agent(agent);
        let config = json!({"mcpServers": servers("orders")}).to_string();
        let file = sandbox.write(sandbox.home().join(".gemini/config/mcp_config.json"), config);
        let program = json!(binary("fake-agent"));
        let arguments = match agent {
            FakeClaude => vec![format!("--mcp-config={}", file.display())],
            FakeCodex => vec![
                format!("-c=mcp_servers.orders.command={program}"),
                "-c=mcp_servers.orders.args=['mcp-server']".into(),
                format!("-c=mcp_servers.orders.env={{REGION={}}}", json!(REGION)),
            ],
            _ => Vec::new(),
        };
        let env = [json!({"name": "REGION", "value": REGION})];
        let listed = json!([{"name": "orders", "command": program, "args": ["mcp-server"], "env": env}]);
        check(agent, &sandbox, Host::start_with(&sandbox, agent, None, &arguments, &listed));
        sandbox.wait_for_no_processes();
    }
}

fn control(host: &mut Host, request: Value) {
    host.process.write_line(json!({"type": "control_request", "request_id": "c", "request": request}));
}

#[test]
fn a_tool_is_listed_asked_for_and_called() {
    with_server(|agent, sandbox, mut host| {
        assert_eq!(host.ask("[[tools]]").text, TOOLS);
        assert_eq!(host.ask(r#"[[call env {"name":"REGION"}]] [[result]]"#).text, REGION);
        assert_eq!(sandbox.agent_events("answer").len(), usize::from(agent != FakeAntigravity));
        assert_eq!(host.ask("[[call orders/fail]] [[result]]").text, "failed on cue");
        assert_eq!(host.ask("[[call other/echo]] [[result]]").text, "no such tool");
    });
}

#[test]
fn an_interrupt_cancels_a_call() {
    with_server(|agent, sandbox, mut host| {
        host.prompt("[[call hang]]");
        if agent != FakeAntigravity {
            host.allow_next();
        }
        sandbox.wait_for_agent_event("mcp-call");
        host.interrupt();
        host.finish();
        wait_until("the server is told", || host.process.stderr().contains("call 2 was cancelled"));
    });
}

#[test]
fn only_claude_lists_again() {
    with_server(|agent, _, mut host| {
        assert_eq!(host.ask("[[call grow]] [[tools]]").text.contains("orders/grown"), agent == FakeClaude);
    });
}

#[test]
fn claude_takes_servers_and_plugins_between_turns() {
    let sandbox = Sandbox::new();
    let arguments = [format!("--plugin-dir={}", sandbox.work().join("plugins").display())];
    let mut host = Host::start_with(&sandbox, FakeClaude, None, &arguments, &Value::Null);
    assert_eq!(host.ask("[[tools]] [[seen kiwi]]").text, "noneunseen");
    control(&mut host, json!({"subtype": "mcp_set_servers", "servers": servers("orders")}));
    assert_eq!(host.ask("[[tools]]").text, TOOLS);

    sandbox.write("plugins/p/.claude-plugin/plugin.json", r#"{"name":"beta"}"#);
    sandbox.write("plugins/p/.mcp.json", json!({"mcpServers": servers("orders")}).to_string());
    sandbox.write("plugins/p/skills/peel/SKILL.md", "---\ndescription: Peels a kiwi\n---\n");
    control(&mut host, json!({"subtype": "mcp_set_servers", "servers": {}}));
    control(&mut host, json!({"subtype": "reload_plugins"}));
    assert_eq!(host.ask("[[tools]]").text, TOOLS.replace("orders", "plugin:beta:orders"));
    assert_eq!(host.ask("[[seen kiwi]]").text, "seen");
}

#[test]
fn codex_takes_skills_between_turns() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, FakeCodex, None);
    sandbox.write("skills/kiwi/SKILL.md", "");
    assert_eq!(host.ask("[[seen kiwi]]").text, "unseen");
    host.request("skills/extraRoots/set", json!({"extraRoots": [sandbox.work().join("skills")]}));
    assert_eq!(host.ask("[[seen kiwi]]").text, "seen");
}
