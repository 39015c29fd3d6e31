//! Codex's requests to the host, and the answers to them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    State, items,
    questions::{self, Inline},
    rpc::Call,
};
use crate::{
    driver::{Ask, ReasonRoute, Step},
    drivers::{
        elicitation::{self, Form},
        json::Lenient,
    },
    event::{Action, Answer, ChangeKind, Decision, Grant, Scope, ToolCall, ToolCategory},
};

// The ids of our actions are Codex's decisions.
const ACCEPT: &str = "accept";
const ACCEPT_FOR_SESSION: &str = "acceptForSession";
const DECLINE: &str = "decline";
const CANCEL: &str = "cancel";

/// What is needed to answer a request.
#[derive(Serialize, Deserialize)]
struct Memo {
    /// Codex's id for the request. An inline question has none.
    id: Value,
    speaker: Option<String>,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    /// A command or a patch.
    Decision,
    /// The permissions that were asked for, by grant.
    Grants(Map<String, Value>),
    /// The approval of an MCP server's tool.
    Consent,
    Form(Form),
    UserInput,
    Inline(Inline),
}

/// Names a pending request. `1` and `"1"` are two.
pub(super) fn key(id: &Value) -> String {
    id.to_string()
}

impl State {
    pub(super) fn request(&mut self, id: &Value, method: &str, params: &Value, step: &mut Step<'_>) {
        self.guards.warn_of_limitation(method == "item/commandExecution/requestApproval", step);
        let speaker = self.speaker(params["threadId"].as_str().unwrap_or_default());
        let mut open_call = |test: &dyn Fn(&ToolCall) -> bool| self.thread(speaker)?.ask_about(test);
        let same_item = |call: &ToolCall| params["itemId"] == call.call_id;
        let request = match method {
            "item/commandExecution/requestApproval" => Ok(command(params, open_call(&same_item))),
            "item/fileChange/requestApproval" => Ok(patch(params, open_call(&same_item))),
            "item/permissions/requestApproval" => Ok(grants(params)),
            "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
                let meta = &params["_meta"];
                let mut call = items::mcp(&params["serverName"], &meta["tool_name"], &meta["tool_params"]);
                // The request names no item.
                call.call_id = open_call(&|open| open.name == call.name).map_or_else(|| key(id), |open| open.call_id);
                Ok(mcp_call(params, call))
            }
            "mcpServer/elicitation/request" => {
                let server = params["serverName"].text().or(Some("An MCP server"));
                elicitation::read(server, params, &params["requestedSchema"]).map(|(form, ask)| (Kind::Form(form), ask))
            }
            "item/tool/requestUserInput" => questions::user_input(params).map(|ask| (Kind::UserInput, ask)),
            _ => return refuse(id, "supermux does not know this method", step),
        };
        match request {
            Ok((kind, ask)) => {
                raise(key(id), Memo { id: id.clone(), speaker: speaker.map(Into::into), kind }, ask, step)
            }
            Err(why) => {
                step.warn(format!("A request from Codex was refused: {why}"));
                refuse(id, why, step);
            }
        }
    }

    /// A message with questions is no request: the turn goes on, and the answer is steered into it.
    pub(super) fn ask_inline(&mut self, params: &Value, speaker: Option<&str>, step: &mut Step<'_>) {
        if let Some((inline, ask)) = Inline::read(params) {
            let memo = Memo { id: Value::Null, speaker: speaker.map(Into::into), kind: Kind::Inline(inline) };
            raise(format!("inline {}", params["item"]["id"]), memo, ask, step);
        }
    }

    pub(super) fn answer(&mut self, memo: &Value, answer: Option<&Answer>, step: &mut Step<'_>) {
        let Ok(Memo { id, speaker, kind }) = Memo::deserialize(memo) else { return };
        let (action, granted) = match answer {
            Some(Answer::Action { action_id, grants, .. }) => (action_id.as_str(), grants.as_deref()),
            // `cancel` ends the turn, which a request that merely expired must not do.
            None if speaker.is_none() && self.turn.is_stopping() => (CANCEL, None),
            _ => (DECLINE, None),
        };
        let answers = match answer {
            Some(Answer::Answers { answers }) => Some(answers),
            _ => None,
        };
        let result = match kind {
            Kind::Decision => {
                if let (Some(id), CANCEL) = (&speaker, action) {
                    self.host_ends_child(id);
                }
                json!({"decision": action})
            }
            Kind::Grants(mut permissions) => {
                let allowed = action == ACCEPT || action == ACCEPT_FOR_SESSION;
                permissions.retain(|grant, _| allowed && granted.unwrap_or_default().contains(grant));
                json!({"permissions": permissions, "scope": if action == ACCEPT_FOR_SESSION { "session" } else { "turn" }})
            }
            Kind::Consent => match action {
                ACCEPT => json!({"action": ACCEPT, "content": {}}),
                ACCEPT_FOR_SESSION => json!({"action": ACCEPT, "content": {}, "_meta": {"persist": "session"}}),
                _ => json!({"action": action}),
            },
            Kind::Form(form) => form.result(answer),
            Kind::UserInput => questions::user_input_result(answers),
            Kind::Inline(_) if answer.is_none() => return,
            Kind::Inline(inline) => {
                return self.calls.send(Call::InlineAnswer, "turn/steer", inline.steer(answers), step);
            }
        };
        step.write(&json!({"id": id, "result": result}));
    }
}

fn raise(key: String, memo: Memo, ask: Ask, step: &mut Step<'_>) {
    step.ask(Ask { key, speaker: memo.speaker.clone(), memo: json!(memo), ..ask });
}

fn refuse(id: &Value, message: &str, step: &mut Step<'_>) {
    step.write(&json!({"id": id, "error": {"code": -32601, "message": message}}));
}

fn command(params: &Value, open: Option<ToolCall>) -> (Kind, Ask) {
    let call = open.filter(|_| params["command"].is_null()).unwrap_or_else(|| items::command(params));
    let command = params["command"].text().or(call.title.as_deref()).unwrap_or("a command");
    let mut message = match params["networkApprovalContext"]["host"].text() {
        Some(host) => format!("Let {command} reach {host}"),
        None if params["kind"] == "writeStdin" => format!("Send input to a running command: {command}"),
        None => format!("Run {command}"),
    };
    let more: Vec<_> = requested(&params["additionalPermissions"]).map(|(_, grant)| grant.label).collect();
    if !more.is_empty() {
        message = format!("{message} ({})", more.join("; "));
    }
    decision(params, message, call, "Codex does not ask again for exactly this command")
}

fn patch(params: &Value, open: Option<ToolCall>) -> (Kind, Ask) {
    let call = open.unwrap_or_else(|| items::patch(&Value::Null));
    let changes = call.input.as_ref().map(|input| json!({"id": call.call_id, "changes": input["changes"]}));
    let call = ToolCall { diffs: items::diffs(&changes.unwrap_or_default()), ..call };
    let verb = match call.category {
        ToolCategory::Delete => "Delete",
        ToolCategory::Move => "Move",
        _ if !call.diffs.is_empty() && call.diffs.iter().all(|diff| diff.change_kind == ChangeKind::Add) => "Create",
        _ => "Change",
    };
    let message = format!("{verb} {}", call.title.as_deref().unwrap_or("files"));
    let lasting = match params["grantRoot"].text() {
        Some(root) => format!("Codex does not ask again for files under {root}"),
        None => "Codex does not ask again for these files".to_owned(),
    };
    decision(params, message, call, &lasting)
}

/// `availableDecisions` is no guide: it leaves out two that work, and adds some that write rules
/// into the user's settings.
fn decision(params: &Value, message: String, call: ToolCall, lasting: &str) -> (Kind, Ask) {
    let call_id = params["itemId"].string().unwrap_or_default();
    let tool_call = Some(Box::new(ToolCall { call_id, description: params["reason"].string(), ..call }));
    let cancel = Action::new(CANCEL, "Deny and end the turn", Decision::Cancel, None);
    let actions = vec![allow_once(), allow_for_session(lasting), deny(), cancel];
    (Kind::Decision, Ask { message, actions, reason_route: ReasonRoute::Steer, tool_call, ..Ask::default() })
}

fn grants(params: &Value) -> (Kind, Ask) {
    let (permissions, grants): (Map<_, _>, Vec<_>) =
        requested(&params["permissions"]).map(|(value, grant)| ((grant.id.clone(), value.clone()), grant)).unzip();
    let title = grants.iter().map(|grant| grant.label.as_str()).collect::<Vec<_>>().join("; ");
    let message = format!("Grant more permissions: {title}");
    let call = ToolCall {
        call_id: params["itemId"].string().unwrap_or_default(),
        name: "request_permissions".to_owned(),
        title: Some(title),
        description: params["reason"].string(),
        input: Some(json!(permissions)),
        ..ToolCall::default()
    };
    let actions = vec![
        Action::new(ACCEPT, "Allow for this turn", Decision::Allow, Some(Scope::Turn)),
        allow_for_session("The chosen grants hold for later turns too"),
        deny(),
    ];
    let ask = Ask {
        message,
        actions,
        reason_route: ReasonRoute::Steer,
        grants: Some(grants),
        tool_call: Some(Box::new(call)),
        ..Ask::default()
    };
    (Kind::Grants(permissions), ask)
}

/// The paths stay one grant: some entries narrow others, so a part could give more than the whole.
fn requested(permissions: &Value) -> impl Iterator<Item = (&Value, Grant)> {
    let grants = permissions.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    grants.map(|(id, value)| {
        let (label, description) = match id.as_str() {
            "network" => (Some("use the network".to_owned()), Some("Its commands can then reach any host")),
            "fileSystem" => (paths(value), Some("These go together, and each covers what is below its path")),
            _ => (None, None),
        };
        let label = label.unwrap_or_else(|| format!("{id} {value}"));
        (value, Grant { id: id.clone(), label, description: description.map(str::to_owned) })
    })
}

fn paths(file_system: &Value) -> Option<String> {
    let entries = file_system["entries"].list().iter().map(|entry| {
        let path = &entry["path"];
        let place = path["path"].string().or_else(|| path["pattern"].string());
        format!("{} {}", entry["access"].text().unwrap_or("use"), place.unwrap_or_else(|| path["value"].to_string()))
    });
    let listed = ["read", "write"].into_iter().flat_map(|access| {
        file_system[access].list().iter().filter_map(move |path| Some(format!("{access} {}", path.text()?)))
    });
    let join = |all: String, next: String| all + ", " + &next;
    entries.reduce(join).or_else(|| listed.reduce(join))
}

/// Codex also offers `always`, which would be written into the user's config.toml.
fn mcp_call(params: &Value, call: ToolCall) -> (Kind, Ask) {
    let persist = &params["_meta"]["persist"];
    let mut actions = vec![allow_once(), deny()];
    if persist == "session" || persist.list().iter().any(|scope| scope == "session") {
        actions.insert(1, allow_for_session("Codex does not ask again for this tool"));
    }
    let message = params["message"].string().unwrap_or_else(|| format!("Call {}", call.name));
    (
        Kind::Consent,
        Ask { message, actions, reason_route: ReasonRoute::Steer, tool_call: Some(Box::new(call)), ..Ask::default() },
    )
}

fn allow_once() -> Action {
    Action::new(ACCEPT, "Allow once", Decision::Allow, Some(Scope::Once))
}

fn allow_for_session(description: &str) -> Action {
    let action = Action::new(ACCEPT_FOR_SESSION, "Allow for this session", Decision::Allow, Some(Scope::Session));
    Action { description: Some(description.to_owned()), ..action }
}

fn deny() -> Action {
    Action::new(DECLINE, "Deny", Decision::Deny, Some(Scope::Once))
}
