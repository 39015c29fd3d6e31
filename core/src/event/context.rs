//! What became of the items of a session's context.

use serde::{Deserialize, Serialize};

/// The sorts of item in a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ItemKind {
    /// The instructions.
    Instructions,
    /// A folder of skills.
    Skills,
    /// A plugin, or a part of one.
    Plugins,
    /// An MCP server.
    McpServers,
    /// A tool of a host server, as `server/tool`.
    Tools,
}

/// An item that the agent cannot take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DroppedItem {
    /// Its sort.
    pub kind: ItemKind,
    /// Its path or name.
    pub item: String,
    /// Why not.
    pub reason: String,
}

/// An item that was added or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ChangedItem {
    /// Its sort.
    pub kind: ItemKind,
    /// Which of the two.
    pub op: ItemOp,
    /// Its path or name.
    pub item: String,
    /// How that reaches the agent.
    pub how: ChangeRoute,
    /// Why it does not, or not live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What was done with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ItemOp {
    /// It was added.
    Add,
    /// It was removed.
    Remove,
}

/// How a change reaches the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeRoute {
    /// The running process took it.
    Live,
    /// A new process has it, on the same conversation.
    Reload,
    /// It does not.
    Unsupported,
}
