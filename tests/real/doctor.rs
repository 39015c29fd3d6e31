//! `doctor` on the real CLIs.

use serde_json::json;
use supermux_tests::{Sandbox, TestAgent::*};

#[test]
fn doctor_finds_each_cli_at_its_tested_version_and_sees_a_real_login() {
    let agents = [Claude, Codex, OpenCode, Grok, Copilot, Gemini];
    let sandbox = agents[1..].iter().fold(Sandbox::for_agent(agents[0]), |sandbox, agent| sandbox.and_for(*agent));
    let examine = || sandbox.supermux(["doctor", "--json", "--timeout", "55"]).run().success().lines();
    let signed_in = || {
        let findings = examine();
        json!(agents.map(|agent| {
            let finding = findings.iter().find(|finding| finding["subject"] == agent.name()).unwrap();
            assert_eq!(finding["program"], agent.command()[0], "{finding}");
            assert!(finding["version"].is_string() && finding["version"] == finding["testedVersion"], "{finding}");
            finding["signedIn"].clone()
        }))
    };
    assert_eq!(signed_in(), json!([true, false, null, true, true, true]));
    sandbox.agent(Codex).args(["login", "--with-api-key"]).stdin("made-up").run().success();
    assert_eq!(signed_in()[1], true);
    sandbox.wait_for_no_processes();
}
