//! The one event stream that every agent's frames become.

mod answer;
mod body;
mod context;
mod markdown;
mod request;
mod state;
mod subagent;
mod tool;
mod usage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{body::*, context::*, markdown::*, request::*, state::*, subagent::*, tool::*, usage::*};
use crate::id::{SessionId, TaskId, TurnId};

/// One stored event. In JSON the envelope and the body are one flat object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// The session that it belongs to.
    pub session_id: SessionId,
    /// The name of that session's agent.
    pub agent: Arc<str>,
    /// Its place in the session, counted from 1. Where it skips, readers get a [`Body::Gap`].
    pub seq: u64,
    /// When it happened, in Unix milliseconds.
    pub ts: u64,
    /// The turn during which it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// The task that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// The subagent that it comes from or is about. Absent on the main thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_id: Option<String>,
    /// It retells what an adopted conversation held before supermux had it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub replay: bool,
    /// What happened.
    #[serde(flatten)]
    pub body: Body,
    /// The frame that it was made from, when that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
    /// Its place among the events of all sessions, for those who read them all. It holds across restarts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<u64>,
}

impl Event {
    /// What stands for the events between `seen` and this one, if there are any.
    pub(crate) fn gap_since(&self, seen: u64) -> Option<Self> {
        let seq = self.seq.checked_sub(1).filter(|missing| *missing > seen)?;
        let (session_id, agent, body) = (self.session_id.clone(), self.agent.clone(), Body::Gap { from: seen + 1 });
        let (turn_id, task_id, subagent_id, replay, native) = Default::default();
        let cursor = self.cursor.map(|own| own - 1);
        Some(Self { session_id, agent, seq, ts: self.ts, turn_id, task_id, subagent_id, replay, body, native, cursor })
    }
}

/// An agent's own frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Native {
    /// The agent's protocol, or `core` for an event that no frame caused.
    pub protocol: String,
    /// The frame's `method`, where it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The frame.
    pub payload: Value,
}

pub(crate) fn is_false(value: &bool) -> bool {
    !value
}
