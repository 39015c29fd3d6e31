//! Tools that run in a client of the host: how one is declared, called and answered.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use supermux_accounts::AccountId;

use crate::{
    event::is_false,
    id::{SessionId, TaskId},
};

/// A tool that a client runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ToolSpec {
    /// 1 to 64 ASCII letters, digits, `_` or `-`.
    pub(crate) name: String,
    /// What the model is told of it.
    #[serde(default)]
    pub(crate) description: String,
    /// The JSON Schema of an object. The client checks the input against it.
    pub(crate) input_schema: Map<String, Value>,
    /// The JSON Schema of its `structuredContent`, an object too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Map<String, Value>>,
    /// What the session's policy makes of it.
    #[serde(default)]
    pub(crate) access: ToolAccess,
    /// A call that a crash cut short is run again.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) repeatable: bool,
}

/// What a session's policy makes of a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolAccess {
    /// It needs approval.
    #[default]
    Writes,
    /// It changes nothing and sends nothing out, so it runs unasked under every policy but `none`.
    Reads,
    /// It runs unasked under every policy.
    Free,
}

/// Refuses a tool that agents would not take.
pub(crate) fn check_tool<'a>(
    name: &str,
    schemas: impl IntoIterator<Item = &'a Map<String, Value>>,
) -> Result<(), String> {
    if !crate::id::is_plain_name(name, 64) {
        Err(format!("{:.80} is not a tool's name: use 1 to 64 letters, digits, `_` or `-`", format!("{name:?}")))
    } else if schemas.into_iter().any(|schema| schema.get("type").is_none_or(|kind| kind != "object")) {
        Err(format!("the schemas of the tool {name} must be those of structs or objects"))
    } else {
        Ok(())
    }
}

/// One call of a client's tool. The policy has allowed it, and it is committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClientCall {
    /// The `callId` of its `tool.called` event. It stays the same when a repeatable call is run again.
    pub(crate) call_id: String,
    /// The session whose agent calls.
    pub(crate) session_id: SessionId,
    /// That session's running task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) task_id: Option<TaskId>,
    /// The agent's name.
    pub(crate) agent: String,
    /// The session's account, unless that is the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) account: Option<AccountId>,
    /// The session's metadata.
    #[serde(default)]
    pub(crate) metadata: Arc<Value>,
    /// The server's name.
    pub(crate) server: String,
    /// The tool's name.
    pub(crate) tool: String,
    /// The model's arguments, unchecked.
    pub(crate) input: Map<String, Value>,
}

/// What the model gets for a call, as MCP has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolResult {
    /// MCP content blocks, such as `{"type": "text", "text": "…"}`.
    pub(crate) content: Vec<Map<String, Value>>,
    /// The value of a tool that has an output schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) structured_content: Option<Map<String, Value>>,
    /// The call failed, and `content` says why.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) is_error: bool,
}

/// Whose calls a client takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Callers {
    /// One session, and the sessions that it delegates to.
    Session {
        /// The session.
        session_id: SessionId,
    },
    /// Every session of a group. Children and forks are in their source's.
    Group {
        /// The group.
        group: String,
    },
}
