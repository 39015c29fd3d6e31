//! The rules that hold for every agent.

use super::*;
use crate::{Configuration, Prompt, event::ToolCategory, settings::Applied};

fn resuming(saved: bool) -> Rig {
    let mut rig = Rig::start_with(Acp::default(), |_, conversation| {
        (conversation.id, conversation.saved) = (Some("s".to_owned()), saved);
    })
    .unwrap();
    rig.result("initialize", greeting());
    rig
}

#[test]
fn only_its_own_reply_ends_a_turn() {
    let mut rig = prompted(Acp::default());
    let id = rig.sent("session/prompt")["id"].clone();
    rig.frame(&json!({"id": id, "method": "fs/read_text_file", "params": {}}));
    assert_eq!(rig.written().last().unwrap()["error"]["code"], -32601);
    rig.frame(&json!({"id": id.to_string(), "result": end_turn()}));
    rig.frame(&json!({"id": id, "level": "info"}));
    assert_eq!(rig.outputs.last(), Some(&Output::Unreadable));
    assert_eq!(rig.ends(), []);

    rig.result("session/prompt", end_turn());
    rig.prompt("u", "next");
    rig.frame(&json!({"id": id, "result": end_turn()}));
    assert_eq!(rig.ends(), [completed()]);
}

#[test]
fn an_odd_field_loses_no_text_request_or_result() {
    let mut rig = prompted(Acp::default());
    rig.update(json!({"sessionUpdate": "agent_message_chunk", "messageId": 7, "content": {"text": "hi"}}));
    assert_eq!(rig.bodies(), [json!({"kind": "assistant-delta", "text": "hi"})]);

    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let call = format!(r#"{{"toolCallId":"c","kind":"edit","rawInput":{deep}}}"#);
    rig.input(Input::Frame(&format!(
        r#"{{"id":0,"method":"session/request_permission","params":{{"toolCall":{call}}}}}"#
    )));
    assert_eq!(rig.pending[0].tool_call.as_ref().unwrap().category, ToolCategory::Edit);

    let id = &rig.sent("session/prompt")["id"];
    rig.input(Input::Frame(&format!(r#"{{"id":{id},"result":{{"stopReason":"end_turn","usage":1e999}}}}"#)));
    assert_eq!(rig.ends(), [completed()]);
}

#[test]
fn another_sessions_text_is_not_the_main_threads() {
    let mut rig = prompted(Acp::default());
    let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "hi"}});
    rig.frame(&json!({"method": "session/update", "params": {"sessionId": "other", "update": update}}));
    assert_eq!(rig.bodies(), [] as [Value; 0]);
}

#[test]
fn requests_echo_their_ids_and_offer_nothing_lasting() {
    let mut rig = prompted(Acp::default());
    for id in [json!(0), json!("0"), json!(u64::MAX)] {
        rig.permission(id.clone(), json!({"toolCallId": "c"}));
        let offered: Vec<_> = rig.pending[0].actions.iter().map(|action| action.id.as_str()).collect();
        assert_eq!(offered, ["allow_once", "reject_once"]);
        rig.answer(0, Some(&Answer::action("allow_once")));
        let outcome = json!({"outcome": {"outcome": "selected", "optionId": "allow_once"}});
        assert_eq!(rig.written().pop(), Some(json!({"jsonrpc": "2.0", "id": id, "result": outcome})));
    }
}

#[test]
fn policies_answer_once_or_leave_it_to_the_host() {
    let only_edits =
        Permissions::Acp { policy: AcpPolicy::Ask, native_mode: None, ask_kinds: Some(vec![ToolCategory::Edit]) };
    // The core does the allowing, since only it knows whether the work is being stopped.
    for (permissions, kind, allowed_by_mode) in [
        (permissions(AcpPolicy::AutoApprove, None), "execute", Some(true)),
        (permissions(AcpPolicy::ReadOnly, None), "delete", None),
        (permissions(AcpPolicy::ReadOnly, None), "fetch", Some(false)),
        (only_edits.clone(), "execute", Some(true)),
        (only_edits, "edit", Some(false)),
    ] {
        let mut rig = prompted(Acp::default());
        rig.operation(Operation::SetPermissions(permissions));
        rig.permission(json!(0), json!({"toolCallId": "c", "kind": kind}));
        let denial = allowed_by_mode.is_none().then_some("reject_once");
        assert_eq!(rig.written().pop().unwrap()["result"]["outcome"]["optionId"].as_str(), denial, "{kind}");
        assert_eq!(rig.bodies().pop().map(|auto| auto["optionId"].clone()), denial.map(Value::from));
        assert_eq!(rig.pending.first().map(|ask| ask.allowed_by_mode), allowed_by_mode, "{kind}");
    }
}

#[test]
fn cancels_repeat_until_the_turn_ends_and_not_for_ever() {
    let mut rig = prompted(Acp::default());
    rig.interrupt();
    rig.permission(json!(0), json!({"toolCallId": "c"}));
    assert_eq!(rig.written().pop().unwrap()["result"]["outcome"]["outcome"], "cancelled");
    assert!(rig.tick());
    assert_eq!(rig.count("session/cancel"), 2);
    rig.error("session/prompt", -32603, "aborted");
    assert_eq!(rig.ends(), [TurnEnd::Interrupted]);
    assert!(!rig.tick());

    rig.take();
    rig.prompt("u", "ignore the cancel");
    rig.interrupt();
    while rig.tick() {}
    assert_eq!(rig.count("session/cancel"), 40);
}

#[test]
fn failures_are_told_apart() {
    for (code, message, expected) in [
        (-32000, "Authentication required", ErrorCode::AuthRequired),
        (403, "{}", ErrorCode::AuthRequired),
        (-32603, "Internal error: invalid x-api-key", ErrorCode::AuthRequired),
        (-32603, "status 429 for this API key", ErrorCode::RateLimited),
        (-32603, "no route to port 14012", ErrorCode::AgentError),
    ] {
        let mut rig = prompted(Acp::default());
        rig.error("session/prompt", code, message);
        assert_eq!(rig.failure(), Some(expected), "{message}");
        assert!(!rig.conversation.saved);
    }
}

#[test]
fn another_protocol_version_is_refused() {
    let mut rig = Rig::start(Acp::default());
    rig.result("initialize", json!({"protocolVersion": 2}));
    assert_eq!(rig.failure(), Some(ErrorCode::ProtocolVersion));
}

#[test]
fn a_load_retells_and_only_a_saved_conversation_can_be_lost() {
    let mut rig = resuming(true);
    rig.text("earlier");
    assert_eq!(rig.outputs.last(), Some(&Output::Retell(Body::AssistantMessage { text: "earlier".into() })));
    rig.result("session/load", Value::Null);
    assert!(rig.is_ready());

    for (code, message, expected) in [
        (-32002, "Session not found", ErrorCode::ConversationLost),
        (-32000, "Authentication required", ErrorCode::AuthRequired),
    ] {
        let mut rig = resuming(true);
        rig.error("session/load", code, message);
        assert_eq!(rig.failure(), Some(expected));
    }

    let mut rig = resuming(false);
    rig.error("session/load", -32002, "Session not found");
    rig.result("session/new", json!({"sessionId": "fresh"}));
    assert!(rig.is_ready());
    assert_eq!(rig.conversation.id.as_deref(), Some("fresh"));
}

#[test]
fn signing_in_takes_a_listed_method() {
    let initialized = |method: Option<&str>, auth_only| {
        let mut rig = Rig::start_with(Acp::default(), |setup, _| {
            (setup.auth_method, setup.auth_only) = (method.map(str::to_owned), auth_only);
        })
        .unwrap();
        rig.result("initialize", greeting());
        rig
    };
    assert_eq!(initialized(Some("other"), false).failure(), Some(ErrorCode::AuthMethod));

    let mut rig = initialized(Some("key"), false);
    assert_eq!(rig.count("session/new"), 0);
    rig.result("authenticate", json!({}));
    assert_eq!(rig.count("session/new"), 1);

    let mut rig = initialized(None, true);
    assert!(rig.is_ready());
    rig.operation(Operation::AuthMethods);
    assert!(matches!(&rig.replies()[0], Ok(Reply::AuthMethods(methods)) if methods[0].id == "key"));
    rig.operation(Operation::Authenticate { method_id: "key".to_owned() });
    rig.error("authenticate", -32603, "no");
    assert_eq!(rig.replies()[1], Err(ErrorCode::AuthRequired));
    assert_eq!(rig.count("session/new"), 0);
}

#[test]
fn a_configuration_applies_whole_or_not_at_all() {
    const SET: &str = "session/set_config_option";
    let options = [select("model", "model", &["a", "b"]), select("depth", "thought_level", &["low", "high"])];
    let mut rig = opened(Acp::default(), json!({"configOptions": options}));
    let configure = |model: Option<&str>, effort: Option<&str>| {
        let (model, reasoning_effort) = (model.map(str::to_owned), effort.map(str::to_owned));
        Operation::Configure(Configuration { model, reasoning_effort, service_tier: None })
    };
    rig.operation(configure(Some("b"), Some("extreme")));
    rig.result(SET, json!({}));
    rig.result(SET, json!({}));
    rig.operation(configure(None, Some("HIGH")));
    rig.result(SET, json!({}));
    rig.operation(configure(None, None));
    rig.result(SET, json!({}));
    let values: Vec<_> = rig.written().iter().map(|frame| frame["params"]["value"].clone()).collect();
    assert_eq!(values, ["b", "a", "high", "low"]);
    let now = Ok(Reply::Applied(Applied::Now));
    assert_eq!(rig.replies(), [Err(ErrorCode::InvalidInput), now.clone(), now]);
}

#[test]
fn what_the_agent_does_not_have_is_unsupported() {
    let mut rig = opened(Acp::default(), json!({}));
    rig.operation(Operation::SetPermissions(permissions(AcpPolicy::Ask, Some("plan"))));
    assert_eq!(rig.replies(), [Err(ErrorCode::UnsupportedOperation)]);
    rig.prompt("u", Prompt::from("look").with_image("image/png", b"x"));
    assert_eq!(rig.failure(), Some(ErrorCode::UnsupportedOperation));
    assert_eq!(rig.written(), [] as [Value; 0]);
    assert_eq!(Acp::default().read_only_permissions(), None);
}

#[test]
fn a_diff_is_reported_once_the_change_is_made() {
    let mut rig = prompted(Acp::default());
    for (id, status) in [("kept", "completed"), ("dropped", "failed")] {
        let diff = json!({"type": "diff", "path": "/a", "oldText": "1\n", "newText": "2\n"});
        rig.update(json!({"sessionUpdate": "tool_call", "toolCallId": id, "kind": "edit", "content": [diff]}));
        rig.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status}));
    }
    let diffs: Vec<_> = rig.bodies().into_iter().filter(|body| body["kind"] == "file-diff").collect();
    let diff = "@@ -1 +1 @@\n-1\n+2\n";
    assert_eq!(
        diffs,
        [json!({"kind": "file-diff", "callId": "kept", "path": "/a", "diff": diff, "changeKind": "update"})]
    );
}

#[test]
fn read_only_needs_a_new_process_after_a_slash_command() {
    for (prompt, expected) in [("go", Reply::Applied(Applied::Now)), ("/allow-all on", Reply::Relaunch)] {
        let mut rig = opened(Acp::default(), json!({}));
        rig.prompt("u", prompt);
        rig.operation(Operation::SetPermissions(permissions(AcpPolicy::ReadOnly, None)));
        assert_eq!(rig.replies(), [Ok(expected)]);
    }
}

#[test]
fn frames_that_repeat_a_commands_output_are_not_stored() {
    let mut rig = prompted(Acp::default());
    rig.update(call("t", json!({"title": "make", "kind": "execute"})));
    let updates = [("in_progress", "a"), ("in_progress", "ab"), ("in_progress", "abc"), ("completed", "abcd")];
    let seen = updates.map(|(status, output)| {
        rig.take();
        rig.update(change("t", json!({"status": status, "rawOutput": output})));
        (rig.fields("command-output", "text").remove(0), rig.outputs.contains(&Output::DropNative))
    });
    assert_eq!(seen, [("a", false), ("b", true), ("c", true), ("d", false)].map(|(new, gone)| (json!(new), gone)));
}

#[test]
fn the_state_stays_the_same_from_chunk_to_chunk() {
    let rigs = [
        prompted(Acp::default()),
        prompted(Copilot::default()),
        cursor::prompted(),
        prompted(Gemini::default()),
        prompted(Grok::default()),
        prompted(OpenCode::default()),
    ];
    for mut rig in rigs {
        crate::drivers::testing::assert_chunks_keep_state(&mut rig, |text| {
            let update = json!({"sessionUpdate": "agent_message_chunk", "messageId": "m", "content": {"text": text}});
            json!({"method": "session/update", "params": {"sessionId": "s", "update": update}})
        });
    }
}
