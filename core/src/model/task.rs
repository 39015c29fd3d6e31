//! Tasks: how one is sent, and how it stands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Budget, Environment, Pause};
use crate::{
    error::Error,
    event::{Messaging, ParkReason, Request, SubagentDelivery, TaskState, UsageTotals, is_false},
    id::{SessionId, TaskId},
    prompt::Prompt,
};

/// How a prompt meets a session that is working.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// It waits its turn.
    #[default]
    Queue,
    /// It joins the running task. Where the agent cannot take that, it interrupts instead.
    Steer,
    /// It stops the running task and runs next. The rest of the queue stays.
    Interrupt,
    /// It is refused with `session_busy`.
    Reject,
}

/// What a task does when its agent's account has reached a usage limit, and no other account takes over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnLimit {
    /// It fails with `rate_limited`.
    #[default]
    Fail,
    /// It is parked until the limit resets, and then goes on.
    Wait,
}

/// The most that [`SendOptions::retry`] can be.
pub(crate) const MAX_RETRIES: u32 = 100;

pub(crate) fn check_retry(retry: Option<u32>) -> Result<(), Error> {
    match retry {
        Some(retry) if retry > MAX_RETRIES => Err(Error::invalid_input(format!("`retry` is at most {MAX_RETRIES}"))),
        _ => Ok(()),
    }
}

/// How a task may go on after a failure, with nobody there. It is a stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RetryPolicy {
    pub(crate) retry: u32,
    pub(crate) on_limit: OnLimit,
}

impl RetryPolicy {
    pub(crate) fn is_off(&self) -> bool {
        *self == Self::default()
    }
}

/// How a prompt is sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct SendOptions {
    /// What to do when the session is busy.
    pub delivery: Delivery,
    /// The same key with the same input gives the first receipt again and runs nothing, also after a
    /// restart. At most 256 bytes.
    pub key: Option<String>,
    /// The core cancels the task this many milliseconds after admitting it.
    pub deadline_ms: Option<u64>,
    /// The session is shut down when the task ends, however it ends.
    pub close: bool,
    /// How often the task goes on after a lost agent, a reboot or a passing fault of the service. Without a
    /// number, the session's holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<u32>,
    /// What it does at a usage limit. Without a choice, the session's holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_limit: Option<OnLimit>,
    /// A JSON Schema that the final answer must fit. An answer that does not gets two repair turns, and then the
    /// task fails with `output_invalid`. At most 64 KiB, with no reference to another document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Once the task and its descendants have used more input and output tokens, they are stopped with
    /// `budget_exceeded`. It is refused for an agent that reports no tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// The same for their cost in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    /// The task stays queued, with no agent, while this many tasks of its session's group run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<u32>,
    /// A closed or failed session is opened again for it.
    pub resume: bool,
    /// The agent's variables, if its keeper no longer holds any. Without them it gets the caller's.
    pub environment: Option<Environment>,
    #[serde(skip)]
    pub(crate) lineage: Option<Lineage>,
}

/// Where a delegated task comes from. It is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// Its parent's name for it.
    pub(crate) ticket: String,
    /// From the root down to its parent.
    pub(crate) ancestors: Vec<(SessionId, TaskId)>,
    /// Its parent's deadline, which it keeps by itself, since a new host attaches sessions in any order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deadline_at: Option<u64>,
    /// Its parent's, for a session that has none of its own.
    #[serde(default, skip_serializing_if = "RetryPolicy::is_off")]
    pub(crate) policy: RetryPolicy,
    /// What was left of its parent's.
    #[serde(default, skip_serializing_if = "Budget::is_unlimited")]
    pub(crate) budget: Budget,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_parallel: Option<u32>,
}

impl SendOptions {
    /// The same with that type's schema as the output schema. [`Task::output`](crate::Task::output) gives the value.
    pub fn with_output<T: JsonSchema>(self) -> Self {
        Self { output_schema: Some(schemars::schema_for!(T).to_value()), ..self }
    }

    pub(crate) fn budget(&self) -> Budget {
        let own = Budget { tokens: self.max_tokens, cost_usd: self.max_cost_usd };
        self.lineage.as_ref().map_or(own, |lineage| lineage.budget)
    }

    /// All that is wrong with them whatever the session. It can take long.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let shapes_task = self.output_schema.is_some() || !self.budget().is_unlimited() || self.max_parallel.is_some();
        let refusal = if shapes_task && self.delivery == Delivery::Steer {
            "a correction joins a running task, so it takes no output schema, cap or `max_parallel`"
        } else if self.max_tokens == Some(0) || self.max_parallel == Some(0) {
            "`max_tokens` and `max_parallel` must be above 0"
        } else if self.max_cost_usd.is_some_and(|cost| !cost.is_finite() || cost <= 0.0) {
            "`max_cost_usd` must be above 0"
        } else {
            return self.output_schema.iter().try_for_each(crate::output::check_schema);
        };
        Err(Error::invalid_input(refusal))
    }
}

/// What became of a message to a subagent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentMessage {
    /// Whether it went to the subagent itself, or to its parent to be passed on.
    pub via: Messaging,
    /// The task that asked the parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// Whether it arrived.
    pub delivery: SubagentDelivery,
}

/// The proof that a prompt is stored and will reach the agent at most once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Receipt {
    /// The session.
    pub session_id: SessionId,
    /// The new task, or the one that was steered.
    pub task_id: TaskId,
    /// What was asked for.
    pub requested_delivery: Delivery,
    /// What was done.
    pub effective_delivery: Delivery,
    /// The queue was held at that moment.
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
    /// The task that held it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by_task_id: Option<TaskId>,
}

/// A task, without its texts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskSummary {
    /// Its id.
    pub task_id: TaskId,
    /// Its session.
    pub session_id: SessionId,
    /// Where it stands.
    pub state: TaskState,
    /// The task that delegated it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_task_id: Option<TaskId>,
    /// The first line of its prompt, at most 120 characters, without control characters.
    pub title: String,
    /// Its place among its session's tasks, from 1.
    pub ordinal: u64,
    /// Its events all come after this one; after a `retry`, those of the new attempt.
    pub after_seq: u64,
    /// When it was admitted, in Unix milliseconds like the other times.
    pub created_at: u64,
    /// When it last changed.
    pub updated_at: u64,
    /// When it left the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatched_at: Option<u64>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<u64>,
    /// When it failed, or else when its agent was found not to stop. A `retry` clears it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<u64>,
    /// When the core will cancel it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_at: Option<u64>,
    /// How many responses it has given: one for each turn that completed.
    #[serde(default)]
    pub responses: u32,
    /// How many continuations it has been given after a failure or a usage limit.
    #[serde(default)]
    pub continuations: u32,
    /// How many repair turns it has been given. Only a task with an output schema has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repairs: Option<u32>,
    /// What it has used so far, with its continuations, repairs and descendants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<UsageTotals>,
    /// Its session's worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<super::TaskWorktree>,
    /// What it has changed there, once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diffstat: Option<super::Diffstat>,
    /// Why it is `waiting` for a continuation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<ParkReason>,
    /// When its usage limit resets, if the agent has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked_until: Option<u64>,
    /// How many of its tool calls were denied.
    #[serde(default)]
    pub denied: u32,
    /// Why its last turn ended, such as `end_turn`, `max_tokens`, `refusal` or `denied`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// The agent was told to stop and has not.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stop_unconfirmed: bool,
    /// Why it ended, unless it completed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl TaskSummary {
    pub(crate) fn response_id(&self, ordinal: u32) -> String {
        format!("{}.{ordinal}", self.task_id)
    }
}

/// The answer of one completed turn. A task with subagents or children can give several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Response {
    /// Its id, which is also the cursor for the responses after it.
    pub response_id: String,
    /// The answer.
    pub text: String,
    /// `Completed` for the final one, else `Waiting`.
    pub state: TaskState,
}

/// A task with the prompt that it was admitted with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TaskDetails {
    /// How it stands.
    #[serde(flatten)]
    pub snapshot: TaskSnapshot,
    /// The prompt, without later corrections.
    pub prompt: Prompt,
}

/// A task as it stood after one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskSnapshot {
    /// Its state and times.
    #[serde(flatten)]
    pub summary: TaskSummary,
    /// Its session's revision.
    pub revision: u64,
    /// Its session's newest event.
    pub seq: u64,
    /// The requests that it waits for: its own, those of the work before it, and its descendants'.
    #[serde(default)]
    pub requests: Vec<Request>,
    /// Why it or a descendant cannot go on by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    /// The tasks that it has delegated, oldest first; the newest 256 if there are more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<TaskSummary>,
    /// The id of its newest response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    /// Its answer so far: all that the agent has said since its last tool call.
    /// Once a task with an output schema has completed, it is the value's JSON alone.
    pub text: String,
    /// That value.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

/// An output of `null` is a value too.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
