//! Session context and host tools on the real CLIs.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use supermux_core::{
    Approve, CloseMode, Context, ContextPatch, Definition, ErrorCode, McpServer, ResumeOptions, Takes, mcp::HostServer,
};
use supermux_tests::{
    Sandbox,
    TestAgent::{self, *},
    answer, answering_tool, binary, call, events_of, files_holding, wait_until,
};

const MARKS: [&str; 3] = ["Speak \\\"Zulu\\\"", "greet-zq", "alpha-skill"];

/// A folder whose skill is a link, and whose file is one too, as dotfile managers leave them.
fn linked_skills(sandbox: &Sandbox, name: &str) -> PathBuf {
    let [skill, folder] = ["skill", "skills"].map(|name| sandbox.root().join("linked").join(name));
    [&skill, &folder].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    symlink(sandbox.skills(name).join(name).join("SKILL.md"), skill.join("SKILL.md")).unwrap();
    symlink(skill, folder.join(name)).unwrap();
    folder
}

async fn context_reaches_one_session_and_changes(agent: TestAgent) {
    let sandbox = Sandbox::for_agent(agent);
    let orders = HostServer::new("orders").with_tool(answering_tool("lookup"));
    let core = sandbox.core_with_helpers().host_server(orders.clone()).open().await.unwrap();
    let items =
        Context::default().with_mcp_server(McpServer::host("orders")).with_skills(linked_skills(&sandbox, "greet-zq"));
    let items = items.with_plugin(sandbox.plugin("alpha", &Value::Null));
    let session = sandbox.session_with(agent, items.clone().with_instructions("Speak \"Zulu\",\né."));
    let session = core.sessions().create(session).await.unwrap();
    let takes = session.snapshot().await.unwrap().capabilities.context;
    let pid = async || session.snapshot().await.unwrap().agent_pid.unwrap();
    let calls = async |tool: &str, turn: &str| {
        let said = answer(&session, &format!("{turn} {}", call(agent, &format!("orders__{tool}"), &json!({})))).await;
        let result = format!("{tool} answered {}", session.id());
        assert!(said.contains(&result), "{said}");
        let card = events_of(&session, "tool-call").await.pop().unwrap();
        assert!(card["output"].as_str().is_some_and(|output| output.contains(&result)), "{card}");
        sandbox.sent_with(turn)
    };
    let sent = calls("lookup", "turn-one").await;
    assert_eq!(MARKS.map(|mark| sent.contains(mark)), [true; 3]);

    let (first, conversation) = (pid().await, session.snapshot().await.unwrap().agent_session_id);
    orders.add(answering_tool("refund")).await.unwrap();
    calls("refund", "turn-two").await;
    let second = pid().await;
    assert_eq!(second == first, takes.live_tools);

    session
        .update_context(ContextPatch::adding(Context::default().with_skills(sandbox.skills("later-zq"))))
        .await
        .unwrap();
    assert!(calls("lookup", "turn-three").await.contains("later-zq"));
    let third = pid().await;
    assert_eq!(third == second, takes.skills == Takes::Live);
    let how = |event: &Value| event["applied"][0]["how"].clone();
    let expected = [second == first, third == second].map(|live| if live { "live" } else { "reload" });
    assert_eq!(Vec::from_iter(events_of(&session, "context.updated").await.iter().map(how)), expected);

    let resume = async |context: Context| {
        let mut options = ResumeOptions::default();
        options.context = Some(context);
        session.resume(options).await.unwrap();
    };
    session.close(CloseMode::Detach).await.unwrap();
    resume(items.clone().with_skills(sandbox.skills("later-zq"))).await;
    let gate = sandbox.gate("held");
    let running = session.send(format!("turn-held {gate} [[say finished]]")).await.unwrap();
    wait_until("the turn runs", || !sandbox.sent_with("turn-held").is_empty());
    resume(items.with_skills(sandbox.skills("last-zq"))).await;
    assert_eq!(pid().await, third);
    gate.open();
    assert_eq!(running.result().await.unwrap(), "finished");
    let sent = calls("lookup", "turn-four").await;
    assert_eq!([MARKS[0], "last-zq", "turn-one"].map(|mark| sent.contains(mark)), [true; 3]);
    assert_ne!(pid().await, third);
    assert_eq!(session.snapshot().await.unwrap().agent_session_id, conversation);
    session.close(CloseMode::Shutdown).await.unwrap();

    let program = binary("fake-agent");
    let setting = |name, text| {
        McpServer::external(name, ["env", &format!("TEXT={text}"), program.to_str().unwrap(), "mcp-server"])
    };
    let texts = [("quoted", "a \"b\" 'c'\né {env:HOME}"), ("dollar", "${HOME} $HOME")];
    let servers = texts.iter().fold(Context::default(), |all, (name, text)| all.with_mcp_server(setting(*name, text)));
    let other = core.sessions().create(sandbox.session_with(agent, servers)).await.unwrap();
    for (server, text) in texts {
        answer(&other, &format!("turn-other {}", call(agent, &format!("{server}__env"), &json!({"name": "TEXT"}))))
            .await;
        let card = events_of(&other, "tool-call").await.pop().unwrap();
        assert!(card["output"].as_str().is_some_and(|output| output.contains(text)), "{card}");
    }
    let sent = sandbox.sent_with("turn-other");
    assert!(!sent.is_empty() && MARKS.iter().chain(&["refund"]).all(|mark| !sent.contains(mark)));
    core.close(CloseMode::Shutdown).await.unwrap();
    assert_eq!(fs::read_dir(sandbox.work()).unwrap().count(), 0);
    for mark in ["Zulu", "-zq", "plugin alpha", "__core-bridge"] {
        let settings: Vec<_> =
            files_holding(&sandbox.home(), mark).into_iter().filter(|path| !is_record(path)).collect();
        assert!(settings.is_empty(), "{mark} is in {settings:?}");
    }
}

/// An agent's own record of a conversation holds what the model was sent.
fn is_record(path: &Path) -> bool {
    let name = path.file_name().unwrap().to_string_lossy();
    let folders = ["sessions", "projects", "session-state", "chats", "logs", "log"];
    name.contains(".db")
        || name.contains(".sqlite")
        || path.iter().any(|part| folders.iter().any(|folder| part == *folder))
}

fn a_host_tool_outlives_its_host(agent: TestAgent) {
    let sandbox = Sandbox::for_agent(agent);
    // A request for permission would wait for the host, and the call with it.
    let (mut command, mut options) = (agent.command(), Vec::new());
    match agent {
        Claude => command.push("--allowedTools=mcp__orders".into()),
        Copilot => command.push("--allow-tool=orders".into()),
        Gemini => options.extend(["--permissions", "yolo"]),
        Grok => {
            let path = sandbox.home().join(".grok/config.toml");
            sandbox.write(&path, sandbox.read(&path).unwrap() + "\n[permission]\nallow = [\"MCPTool(orders__*)\"]\n");
        }
        _ => {}
    }
    let lookup = |id: u32| call(agent, "orders__lookup", &json!({"id": id}));
    let shipped = |args: &[&str], id: u32| {
        let said = sandbox.supermux(args).run().success().stdout;
        assert!(said.contains(&format!("order {id} has shipped")), "{said}");
        sandbox.supermux(["status", "s1", "--json"]).run().success().line("session")["agentPid"].take()
    };
    let host = sandbox.host_with_tool();
    let (command, prompt) = (shell_words::join(command), lookup(1));
    let pid =
        shipped(&[&["run", agent.name(), &prompt, "--id", "s1", "--command", &command], &options[..]].concat(), 1);

    let gate = sandbox.gate("down");
    sandbox.supermux(["send", "s1", &format!("turn-down {gate} {}", lookup(271_828)), "--detach"]).run().success();
    wait_until("the turn runs", || !sandbox.sent_with("turn-down").is_empty());
    host.kill();
    let journals = || {
        let files = files_holding(&sandbox.state(), "271828").into_iter().filter_map(|path| fs::read(path).ok());
        files.map(|bytes| String::from_utf8_lossy(&bytes).matches("lookup").count()).sum::<usize>()
    };
    let before = journals();
    gate.open();
    wait_until("the agent reports its call", || journals() > before);

    let host = sandbox.host_with_tool();
    assert_eq!(shipped(&["wait", "s1"], 271_828), pid);
    assert_eq!(shipped(&["send", "s1", &lookup(3)], 3), pid);
    sandbox.supermux(["close", "--shutdown"]).run().success();
    assert_eq!(host.wait().success().stdout.matches("looks up order").count(), 2);
}

async fn delegation_needs_no_permission(agent: TestAgent, modes: &[&str]) {
    let mut sandbox = Sandbox::for_agent(agent);
    // Claude Code's default, under which it hides the tools of other servers.
    sandbox.set_env("ENABLE_TOOL_SEARCH", "true");
    let lead = Definition::new("lead", agent.name()).with_subagent("helper", Definition::new("helper", agent.name()));
    let core = sandbox.core_with_helpers().definition(lead).open().await.unwrap();
    for mode in modes {
        let mut session = sandbox.session_with(agent, Context::default());
        (session.agent, session.approve) = ("lead".into(), Some(Approve::Ask));
        session.permissions = Some(core.agents().parse_permissions(agent.name(), mode).await.unwrap());
        let session = core.sessions().create(session).await.unwrap();
        let said = answer(&session, &call(agent, "supermux__agent_status", &json!({"taskId": "none"}))).await;
        assert_eq!(events_of(&session, "tool.called").await.len(), 1, "{mode}: {said}");
        session.close(CloseMode::Shutdown).await.unwrap();
    }
}

macro_rules! on {
    ($($name:ident: $agent:ident $modes:expr),*) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread")]
            async fn context_reaches_one_session_and_changes() {
                super::context_reaches_one_session_and_changes(super::$agent).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn delegation_needs_no_permission() {
                super::delegation_needs_no_permission(super::$agent, &$modes).await;
            }

            #[test]
            fn a_host_tool_outlives_its_host() {
                super::a_host_tool_outlives_its_host(super::$agent);
            }
        }
    )*};
}

on!(
    claude: Claude ["plan", "dontAsk"],
    codex: Codex ["read-only,never"],
    opencode: OpenCode ["read-only,plan"],
    grok: Grok ["read-only,plan"],
    copilot: Copilot ["read-only,plan"],
    gemini: Gemini ["read-only,plan"]
);

#[tokio::test(flavor = "multi_thread")]
async fn gemini_says_why_it_takes_no_server_in_a_folder_that_it_does_not_trust() {
    let mut sandbox = Sandbox::for_agent(Gemini);
    sandbox.set_env("GEMINI_CLI_TRUST_WORKSPACE", "false");
    let core = sandbox.core_with_helpers().host_server(HostServer::new("orders")).open().await.unwrap();
    let session = sandbox.session_with(Gemini, Context::default().with_mcp_server(McpServer::host("orders")));
    let error = core.sessions().create(session).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::ContextUnsupported, "{error}");
}

#[test]
fn the_official_sdk_lists_and_calls_tools_through_the_bridge() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("PATH", env::var("PATH").unwrap());
    sandbox.set_env("NODE_PATH", env::var("SUPERMUX_AGENTS_DIR").unwrap() + "/node_modules");
    let _host = sandbox.host_with_tool();
    // A host's tool runs only while the agent works.
    let prompt = sandbox.gate("never").to_string();
    sandbox.supermux(["run", "--detach", "--approve", "all"]).args(FakeAcp.run_args()).args([prompt]).run().success();
    sandbox.wait_for_agent_event("gate");
    let ticket = files_holding(&sandbox.state(), r#""server":"orders","token""#).remove(0);
    let script = sandbox.write("client.cjs", include_str!("../agents/mcp-client.cjs"));
    let client = sandbox.command("node").args([script, binary("supermux"), "__core-bridge".into(), ticket]);
    let report = client.run().success().line("report");
    assert_eq!(report["tools"][0]["name"], "lookup");
    assert_eq!(report["tools"][0]["inputSchema"]["required"], json!(["id"]));
    assert_eq!(report["good"]["content"], json!([{"type": "text", "text": "order 7 has shipped"}]));
    assert_eq!(
        (&report["bad"]["isError"], &report["bad"]["content"][0]["text"]),
        (&json!(true), &json!("there is no order 0"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_is_offered_only_the_tools_that_are_named() {
    let sandbox = Sandbox::for_agent(TestAgent::Claude);
    let claude = supermux_core::drivers::Claude::default().with_tools(vec!["Read".into(), "Edit".into()]);
    let core = sandbox.core_with_helpers().agent(supermux_core::Agent::new("claude", claude)).open().await.unwrap();
    let session = core.sessions().create(sandbox.session_with(TestAgent::Claude, Context::default())).await.unwrap();
    answer(&session, "hello").await;
    let requests = sandbox.model().requests();
    let tools = requests.iter().flat_map(|request| request.body["tools"].as_array()).flatten();
    let names: std::collections::BTreeSet<_> = tools.filter_map(|tool| tool["name"].as_str()).collect();
    assert_eq!(Vec::from_iter(names), ["Edit", "Read"]);
}
