//! Contexts that are refused, and text that must stay text.

use supermux_tests::binary;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_context_is_refused_by_name_before_anything_is_launched() {
    use ErrorCode::{ContextUnsupported, InvalidContext, MissingMcpServers};
    let sandbox = Sandbox::new();
    let core = open(&sandbox).await;
    let none = Context::default;
    let broken = sandbox.plugin("broken", &Value::Null);
    sandbox.write(broken.join(".mcp.json"), "{");
    let cases = [
        (FakeClaude, none().with_skills("/no/such/skills"), InvalidContext, "/no/such/skills"),
        (FakeClaude, none().with_plugin("/no/such/plugin"), InvalidContext, "/no/such/plugin"),
        (FakeClaude, none().with_skills("relative"), InvalidContext, "relative"),
        (FakeClaude, none().with_skills(sandbox.write("a-file", "")), InvalidContext, "a-file"),
        (FakeClaude, with_external("twin").with_mcp_server(external_server("twin")), InvalidContext, "twin"),
        (FakeCodex, with_external("a.b"), InvalidContext, "a.b"),
        (FakeCodex, with_external("é\n"), InvalidContext, "é\\n"),
        (FakeCodex, with_external(""), InvalidContext, "name"),
        (FakeCodex, none().with_mcp_server(McpServer::external("mute", [""])), InvalidContext, "mute"),
        (FakeCodex, none().with_mcp_server(external_server("nul").with_variable("K", "\0")), InvalidContext, "nul"),
        (FakeCodex, none().with_plugin(broken), InvalidContext, ".mcp.json"),
        (FakeCodex, none().with_instructions("x".repeat(257 << 10)), InvalidContext, "256 KiB"),
        (FakeCodex, with_orders(), MissingMcpServers, "orders"),
        (FakeCursor, with_skills(&sandbox, "greet"), ContextUnsupported, "greet"),
        (FakeAcp, none().with_plugin(sandbox.plugin("alpha", &Value::Null)), ContextUnsupported, "alpha"),
    ];
    for (agent, context, code, named) in cases {
        refused(core.sessions().create(sandbox.session_with(agent, context)).await, code, named);
    }
    assert!(core.sessions().list(Default::default()).next().await.unwrap().is_none());
    assert!(sandbox.agent_events("start").is_empty() && sandbox.processes().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_patch_changes_nothing() {
    let sandbox = Sandbox::new();
    let core = sandbox.core_with_helpers().context(with_skills(&sandbox, "common")).open().await.unwrap();
    let session = create(&core, &sandbox, FakeClaude, with_external("files")).await;
    let removing = |name| {
        let mut patch = ContextPatch::default();
        patch.remove_skills.push(sandbox.skills(name));
        patch
    };
    let cases = [
        (ContextPatch::adding(Context::default().with_instructions("More.")), "fixed"),
        (ContextPatch::adding(with_skills(&sandbox, "fine").with_skills("/no/such")), "/no/such"),
        (ContextPatch::adding(with_external("files")), "files"),
        (ContextPatch::adding(with_skills(&sandbox, "common")), "already"),
        (removing("common"), "every session"),
        (removing("stranger"), "stranger"),
    ];
    for (patch, named) in cases {
        refused(session.update_context(patch).await, ErrorCode::InvalidContext, named);
    }
    refused(session.update_context(ContextPatch::adding(with_orders())).await, ErrorCode::MissingMcpServers, "orders");
    refused(
        session.resume(replacing(Context::default().with_instructions("More."))).await,
        ErrorCode::InvalidContext,
        "fixed",
    );
    assert_eq!(session.context().await.unwrap(), with_external("files"));
}

#[tokio::test(flavor = "multi_thread")]
async fn awkward_text_reaches_a_server_as_it_was_given() {
    const TEXT: &str = "a \"b\" 'c'\n\\d é\u{7f} = #e";
    for agent in [FakeClaude, FakeCodex, FakeAcp, FakeAntigravity] {
        let sandbox = Sandbox::new();
        let core = open(&sandbox).await;
        let program = binary("fake-agent");
        let setting = |name, text| {
            McpServer::external(name, ["env", &format!("TEXT={text}"), program.to_str().unwrap(), "mcp-server"])
        };
        let context =
            Context::default().with_mcp_server(setting("argv", TEXT)).with_mcp_server(setting("dollar", "${HOME}"));
        let context = context.with_mcp_server(external_server("variable").with_variable("TEXT", TEXT));
        let session = create(&core, &sandbox, agent, context).await;
        for (server, text) in [("argv", TEXT), ("variable", TEXT), ("dollar", "${HOME}")] {
            let said = answer(&session, &format!(r#"[[call {server}/env {{"name":"TEXT"}}]] [[result]]"#)).await;
            assert_eq!(said, text, "{agent:?} {server}");
        }
    }
}
