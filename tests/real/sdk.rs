//! Real agents call functions of TypeScript and Python programs.

use serde_json::json;
use supermux_tests::{Sandbox, Sdk, TestAgent, call};

fn calls_a_function_in_each_language(agent: TestAgent) {
    let sandbox = Sandbox::for_agent(agent);
    let prompt = call(agent, "tools__add", &json!({"a": 40, "b": 2}));
    for sdk in [Sdk::TypeScript, Sdk::Python] {
        let printed = sandbox.sdk_host(sdk, "tool").args([agent.name(), &prompt]).run().success().stdout;
        let (request, answer) = printed.split_once('\n').unwrap();
        assert!(request == "tools/add" && answer.contains("42 for ann"), "{sdk:?}: {printed}");
        assert!(!answer.contains("tools/add\n"), "{sdk:?} was asked twice: {printed}");
    }
}

#[test]
fn claude() {
    calls_a_function_in_each_language(TestAgent::Claude);
}

#[test]
fn codex() {
    calls_a_function_in_each_language(TestAgent::Codex);
}

#[test]
fn opencode() {
    calls_a_function_in_each_language(TestAgent::OpenCode);
}
