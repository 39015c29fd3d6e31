//! `acp`, with the test as the editor.

use serde_json::{Value, json};
use supermux_tests::{Invocation, Running, Sandbox, binary, team::kill_coordinator, wait_for};

use super::{AGENT, Cli, assert_has, remote::Pair, text};

struct Editor {
    agent: Running,
    calls: u64,
}

impl Editor {
    fn start(sandbox: &Sandbox) -> Self {
        Self::of(sandbox.supermux(["acp"]))
    }

    fn of(command: Invocation) -> Self {
        let mut editor = Self { agent: command.args(AGENT.run_args()).spawn(), calls: 0 };
        let introduction = editor.call("initialize", json!({"protocolVersion": 1}));
        assert_eq!(introduction["result"]["agentCapabilities"]["loadSession"], true);
        editor
    }

    fn with_session(sandbox: &Sandbox) -> (Self, String) {
        let mut editor = Self::start(sandbox);
        let created = editor.call("session/new", json!({"cwd": sandbox.work(), "mcpServers": []}));
        (editor, text(&created["result"]["sessionId"]))
    }

    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.calls += 1;
        self.agent.write_line(json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}));
        self.calls
    }

    fn reply(&self, id: u64) -> Value {
        self.agent.wait_for_line(|line| line["id"] == id)
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply(id)
    }

    fn prompt(&mut self, session: &str, text: &str) -> u64 {
        self.begin("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}))
    }

    fn request(&self, title: &str) -> Value {
        self.agent
            .wait_for_line(|line| line["params"]["toolCall"]["title"].as_str().is_some_and(|it| it.contains(title)))
    }

    fn choose(&mut self, request: &Value, name: &str) {
        let option = request["params"]["options"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.agent.write_line(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"outcome": outcome}}));
    }

    fn updates(&self, kind: &str) -> Vec<Value> {
        let updates = self.agent.lines().into_iter().map(|line| line["params"]["update"].clone());
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn said(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|update| text(&update["content"]["text"])).collect()
    }
}

#[test]
fn a_turn_has_text_tool_calls_a_diff_and_a_permission() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "same\nold\n");
    let (mut editor, session) = Editor::with_session(&sandbox);
    let prompt = editor.prompt(&session, "[[think hm]] [[say first]] [[edit a.txt old new]] [[drip 2 0]]");
    let request = editor.request("a.txt");
    assert_eq!(request["params"]["toolCall"]["toolCallId"], editor.updates("tool_call")[0]["toolCallId"]);
    assert_eq!(request["params"]["options"][0]["kind"], "allow_once");
    editor.choose(&request, "Allow once");
    assert_eq!(editor.reply(prompt)["result"], json!({"stopReason": "end_turn"}));
    assert_eq!(
        (editor.said("agent_message_chunk"), editor.said("user_message_chunk")),
        ("firstw0 w1 ".into(), "".into())
    );
    assert!(editor.said("agent_thought_chunk").ends_with("hm"));
    let card = editor.updates("tool_call_update").into_iter().rfind(|it| it["content"].is_array()).unwrap();
    assert_eq!([&card["content"][0]["oldText"], &card["content"][0]["newText"]], ["same\nold\n", "same\nnew\n"]);
}

#[test]
fn a_new_editor_loads_the_past_and_joins_the_turn_across_a_coordinator_kill() {
    let sandbox = Sandbox::new();
    let (mut first, session) = Editor::with_session(&sandbox);
    let past = first.prompt(&session, "[[say past]]");
    first.reply(past);
    let gate = sandbox.gate("halfway");
    let script = format!("[[drip 2 0]] {gate} [[drip 2 0]] [[shell touch made]] [[say end]]");
    first.prompt(&session, &script);
    first.agent.wait_for_stdout("w1");
    first.agent.kill();

    let mut second = Editor::start(&sandbox);
    let listed = second.call("session/list", json!({"cwd": sandbox.work()}));
    assert_eq!(
        listed["result"]["sessions"],
        json!([{"sessionId": session, "cwd": sandbox.work(), "title": "[[say past]]"}])
    );
    second.call("session/load", json!({"sessionId": session, "cwd": sandbox.work(), "mcpServers": []}));
    assert!(second.said("agent_message_chunk").starts_with("past"));
    second.agent.wait_for_stdout("w1");
    kill_coordinator(&sandbox);
    gate.open();
    let request = second.request("touch made");
    second.choose(&request, "Allow once");
    let said =
        wait_for("the answer ends", || Some(second.said("agent_message_chunk")).filter(|it| it.ends_with("end")));
    assert_eq!(said, "pastw0 w1 w2 w3 end");
    assert_eq!(second.said("user_message_chunk"), format!("[[say past]]{script}"));
    second.agent.close_stdin();
    second.agent.wait().success();
    assert_eq!(sandbox.prompts().len(), 2);
}

#[test]
fn questions_are_options_and_an_answer_elsewhere_withdraws_a_request() {
    let sandbox = Sandbox::new();
    let (mut editor, session) = Editor::with_session(&sandbox);
    let prompt = editor.prompt(&session, "[[shell touch made]] [[ask Which? red blue]] [[result]]");
    let request = editor.request("touch made");
    editor.agent.write_line(json!({"id": request["id"], "error": {"code": -32603, "message": "closing"}}));
    editor.call("initialize", json!({}));
    let id = text(&sandbox.json(&["requests"]).success().line("request")["id"]);
    sandbox.json(&["respond", &id, "--deny"]).success();
    let question = editor.request("Which?");
    editor.choose(&question, "blue");
    editor.reply(prompt);
    assert_has(&editor.said("agent_message_chunk"), "blue");

    editor.prompt(&session, "[[shell touch other]]");
    let request = editor.request("touch other");
    sandbox.json(&["cancel", &session]).success();
    editor
        .agent
        .wait_for_line(|line| line["method"] == "$/cancel_request" && line["params"]["requestId"] == request["id"]);
}

#[test]
fn a_cancel_ends_the_running_and_the_queued_prompt_and_a_failure_is_an_error() {
    let sandbox = Sandbox::new();
    let (mut editor, session) = Editor::with_session(&sandbox);
    let prompts = [editor.prompt(&session, &sandbox.gate("never").to_string()), editor.prompt(&session, "next")];
    sandbox.wait_for_agent_event("gate");
    editor.agent.write_line(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}));
    for prompt in prompts {
        assert_eq!(editor.reply(prompt)["result"]["stopReason"], "cancelled");
    }
    assert_eq!(sandbox.prompts().len(), 1);
    let prompt = editor.prompt(&session, "[[die]]");
    assert_has(&text(&editor.reply(prompt)["error"]["message"]), "died on cue");
}

#[test]
fn the_editors_mcp_servers_reach_the_agent() {
    let sandbox = Sandbox::new();
    let mut editor = Editor::start(&sandbox);
    let server = json!({"name": "my tools", "command": binary("fake-agent"), "args": ["mcp-server"], "env": []});
    let created = editor.call("session/new", json!({"cwd": sandbox.work(), "mcpServers": [server]}));
    let prompt = editor.prompt(&text(&created["result"]["sessionId"]), "[[tools]]");
    editor.reply(prompt);
    assert_has(&editor.said("agent_message_chunk"), "my-tools/echo");
}

#[test]
fn bad_frames_are_refused_and_it_goes_on() {
    let sandbox = Sandbox::new();
    let mut editor = Editor { agent: sandbox.supermux(["acp"]).spawn(), calls: 0 };
    for line in ["", "not json", "7", &"x".repeat(33 << 20)] {
        editor.agent.write_line(line);
    }
    let calls = [
        ("session/unheard_of", json!({}), -32601),
        ("session/load", json!({}), -32602),
        ("session/load", json!({"sessionId": "nobody"}), -32002),
        ("session/new", json!({"cwd": sandbox.work()}), -32602),
    ];
    for (method, params, code) in calls {
        assert_eq!(editor.call(method, params)["error"]["code"], code, "{method}");
    }
    let codes = Vec::from_iter(editor.agent.lines().iter().take(3).map(|line| line["error"]["code"].clone()));
    assert_eq!(codes, [-32700, -32600, -32600]);
}

#[test]
fn an_edit_is_asked_with_its_diff_and_a_cut_answer_has_its_stop_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\n");
    let (mut editor, session) = Editor::with_session(&sandbox);
    let prompt = editor.prompt(&session, "[[edit a.txt old new]] [[say half]] [[cut]]");
    let request = editor.request("a.txt");
    let diff = json!({"type": "diff", "path": sandbox.work().join("a.txt"), "oldText": "old\n", "newText": "new\n"});
    assert_eq!(request["params"]["toolCall"]["content"], json!([diff]));
    assert_has(&sandbox.supermux(["requests"]).run().stdout, "| -old\n    | +new\n");
    editor.choose(&request, "Allow once");
    assert_eq!(editor.reply(prompt)["result"]["stopReason"], "max_tokens");
}

#[test]
fn modes_and_models_are_offered_and_hold_when_a_closed_session_is_resumed() {
    let sandbox = Sandbox::new();
    let mut editor = Editor::start(&sandbox);
    let created = editor.call("session/new", json!({"cwd": sandbox.work()}))["result"].take();
    let session = text(&created["sessionId"]);
    assert_eq!([&created["modes"]["currentModeId"], &created["configOptions"][1]["currentValue"]], ["default"; 2]);
    assert_eq!(
        editor.call("session/set_mode", json!({"sessionId": session, "modeId": "odd"}))["error"]["code"],
        -32602
    );
    editor.call("session/set_mode", json!({"sessionId": session, "modeId": "acceptEdits"}));
    editor.call("session/set_config_option", json!({"sessionId": session, "configId": "model", "value": "haiku"}));
    sandbox.json(&["permissions", &session, "plan"]).success();
    editor.agent.wait_for_line(|line| line["params"]["update"]["currentModeId"] == "plan");

    let prompt = editor.prompt(&session, &format!("[[say past]] {}", sandbox.gate("never")));
    sandbox.wait_for_agent_event("gate");
    assert_eq!(editor.call("session/close", json!({"sessionId": session}))["result"], json!({}));
    assert_eq!(editor.reply(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(sandbox.json(&["status", &session]).line("session")["state"], "closed");

    let mut next = Editor::start(&sandbox);
    let resumed = next.call("session/resume", json!({"sessionId": session, "cwd": sandbox.work()}))["result"].take();
    assert_eq!([&resumed["modes"]["currentModeId"], &resumed["configOptions"][1]["currentValue"]], ["plan", "haiku"]);
    let prompt = next.prompt(&session, "[[say again]]");
    next.reply(prompt);
    assert_eq!(next.said("agent_message_chunk"), "again");
}

#[test]
fn a_question_is_a_form_where_the_editor_has_those() {
    let sandbox = Sandbox::new();
    let mut editor = Editor::start(&sandbox);
    editor.call("initialize", json!({"clientCapabilities": {"elicitation": {"form": {}}}}));
    let session = text(&editor.call("session/new", json!({"cwd": sandbox.work()}))["result"]["sessionId"]);
    let prompt = editor.prompt(&session, "[[ask Which? red blue]] [[result]]");
    let form = editor.agent.wait_for_line(|line| line["method"] == "elicitation/create");
    assert_eq!(form["params"]["requestedSchema"]["properties"]["000"]["oneOf"][1]["const"], "blue");
    editor
        .agent
        .write_line(json!({"id": form["id"], "result": {"action": "accept", "content": {"000-other": "teal"}}}));
    editor.reply(prompt);
    assert_has(&editor.said("agent_message_chunk"), "teal");
}

#[test]
fn a_refused_login_names_a_way_to_sign_in_and_half_an_emoji_is_replaced() {
    let sandbox = Sandbox::new();
    let (mut editor, session) = Editor::with_session(&sandbox);
    let prompt = editor.prompt(&session, "[[fail 401]]");
    let error = editor.reply(prompt)["error"].take();
    assert_eq!(error["code"], -32000);
    assert_eq!(
        editor.call("authenticate", json!({"methodId": error["data"]["authMethods"][0]["id"]}))["result"],
        json!({})
    );

    let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": "[[say HALF]]"}]});
    editor.agent.write_line(
        json!({"id": 99, "method": "session/prompt", "params": params}).to_string().replace("HALF", r"\ud83d"),
    );
    assert_eq!(editor.reply(99)["result"]["stopReason"], "end_turn");
    assert_eq!(editor.said("agent_message_chunk"), "\u{fffd}");
}

#[test]
fn a_session_on_another_machine_works_there_without_the_editors_servers() {
    let pair @ Pair { near, far } = &Pair::new();
    let mut editor = Editor::of(pair.remote(&["acp", "--cwd"]).args([far.work()]));
    let server = json!({"name": "local", "command": "true", "env": [{"name": "KEY", "value": "of-the-editor"}]});
    let created = editor.call("session/new", json!({"cwd": near.work(), "mcpServers": [server]}));
    let session = text(&created["result"]["sessionId"]);
    let prompt = editor.prompt(&session, "[[say before]] [[shell touch made]] [[say after]]");
    let request = editor.request("touch made");
    far.drop_line();
    editor.choose(&request, "Allow once");
    assert_eq!(editor.reply(prompt)["result"], json!({"stopReason": "end_turn"}));
    assert_eq!(editor.said("agent_message_chunk").replace('\n', ""), "beforeafter");
    assert!(far.read("made").is_some() && supermux_tests::files_holding(far.root(), "of-the-editor").is_empty());
    assert_eq!(editor.call("session/list", json!({"cwd": near.work()}))["result"]["sessions"][0]["sessionId"], session);
}
