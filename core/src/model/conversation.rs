//! Conversations: finding them, and lending one to the agent's own interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::id::{SessionId, TaskId};

/// A task whose prompt or answer holds the text that was searched for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SearchMatch {
    /// Its session.
    pub session_id: SessionId,
    /// Its task. A turn that was taken outside supermux has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// The first place that holds it, with the words around it, on one line.
    pub text: String,
}

/// A conversation in an agent's own files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SavedConversation {
    /// The agent's id for it, by which it is adopted.
    pub id: String,
    /// The beginning of its first prompt.
    pub title: String,
    /// When it last changed, in Unix milliseconds.
    pub updated_at: u64,
}

/// How to run the agent's own interface on a conversation that is lent to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Loan {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Where to run it.
    pub cwd: PathBuf,
}
