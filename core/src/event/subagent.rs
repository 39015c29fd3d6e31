//! Agents that an agent starts by itself.

use serde::{Deserialize, Serialize};

/// A change in a subagent's life. A run has one `started` or `resumed`, and one terminal phase.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentUpdate {
    /// What changed.
    pub phase: SubagentPhase,
    /// What is known of it. An absent fact is unchanged.
    #[serde(flatten)]
    pub facts: SubagentFacts,
    /// What the host can do with it from now on.
    #[serde(flatten)]
    pub actions: SubagentActions,
    /// Who ended it, in a terminal phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_by: Option<EndedBy>,
    /// What it was asked to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// What it is doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    /// How much it has done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<SubagentStats>,
    /// What it reported at its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// What became of a message that was relayed to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<SubagentDelivery>,
}

/// A subagent as it stands: all of its updates, folded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subagent {
    /// Its id in its session.
    pub subagent_id: String,
    /// Where its newest run stands.
    pub status: SubagentStatus,
    /// When it last changed, in Unix milliseconds.
    pub updated_at: u64,
    /// Who ended its newest run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_by: Option<EndedBy>,
    /// What is known of it.
    #[serde(flatten)]
    pub facts: SubagentFacts,
    /// What the host can do with it.
    #[serde(flatten)]
    pub actions: SubagentActions,
}

impl Subagent {
    pub(crate) fn fold(&mut self, update: &SubagentUpdate, now_ms: u64) {
        self.updated_at = now_ms;
        self.actions = update.actions.clone();
        self.facts.learn(&update.facts);
        (self.status, self.ended_by) = match update.phase {
            SubagentPhase::Progress => return,
            SubagentPhase::Started | SubagentPhase::Resumed => (SubagentStatus::Running, None),
            SubagentPhase::Completed => (SubagentStatus::Completed, update.ended_by),
            SubagentPhase::Failed => (SubagentStatus::Failed, update.ended_by),
            SubagentPhase::Cancelled => (SubagentStatus::Cancelled, update.ended_by),
        };
    }
}

/// What is known of a subagent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentFacts {
    /// Its name, or else its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its job, in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether it runs beside its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<bool>,
    /// Its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How a message gets to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messaging: Option<Messaging>,
    /// The agent's id for its conversation, where that is not its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native_id: Option<String>,
    /// The tool call that began its newest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
    /// The tool call that began its first run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawn_call_id: Option<String>,
}

impl SubagentFacts {
    fn learn(&mut self, newer: &Self) {
        let (old, new) = (std::mem::take(self), newer.clone());
        *self = Self {
            spawn_call_id: old.spawn_call_id.or(new.spawn_call_id).or_else(|| new.parent_call_id.clone()),
            name: new.name.or(old.name),
            description: new.description.or(old.description),
            background: new.background.or(old.background),
            model: new.model.or(old.model),
            messaging: new.messaging.or(old.messaging),
            native_id: new.native_id.or(old.native_id),
            parent_call_id: new.parent_call_id.or(old.parent_call_id),
        };
    }
}

/// What the host can do with a subagent right now, and why not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentActions {
    /// Whether a message would be taken.
    pub can_message: bool,
    /// Whether it could be stopped.
    pub can_stop: bool,
    /// Where these flags come from.
    pub actions_source: ActionsSource,
    /// Why it takes no message, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_message_reason: Option<String>,
    /// Why it cannot be stopped, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cannot_stop_reason: Option<String>,
}

impl SubagentActions {
    /// Each action is possible, or has a reason why not.
    pub fn new(source: ActionsSource, message: Result<(), &str>, stop: Result<(), &str>) -> Self {
        Self {
            can_message: message.is_ok(),
            can_stop: stop.is_ok(),
            actions_source: source,
            cannot_message_reason: message.err().map(str::to_owned),
            cannot_stop_reason: stop.err().map(str::to_owned),
        }
    }
}

/// Where the flags of [`SubagentActions`] come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionsSource {
    /// The agent reports them.
    Native,
    /// The driver works them out from that agent's known behaviour.
    #[default]
    Derived,
}

/// What changed in a subagent's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SubagentPhase {
    /// Its first run began.
    Started,
    /// Its facts, actions or activity changed.
    #[default]
    Progress,
    /// It runs again.
    Resumed,
    /// Its run finished.
    Completed,
    /// Its run failed.
    Failed,
    /// Its run was stopped.
    Cancelled,
}

/// Where a subagent's newest run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SubagentStatus {
    /// Under way.
    #[default]
    Running,
    /// Finished.
    Completed,
    /// Failed.
    Failed,
    /// Stopped.
    Cancelled,
}

/// Who ended a subagent's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndedBy {
    /// It finished by itself.
    #[serde(rename = "self")]
    Itself,
    /// Its parent stopped it, or went away.
    Parent,
    /// The host stopped it.
    Client,
}

/// How a message gets to a subagent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Messaging {
    /// Straight to it.
    Direct,
    /// As a task that asks its parent to pass it on.
    Relay,
    /// Not at all.
    None,
}

/// How much a subagent has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentStats {
    /// Tokens used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// Tools called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<u64>,
    /// Time taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
}

/// What became of a message to a subagent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SubagentDelivery {
    /// It arrived.
    Delivered,
    /// The agent refused it.
    Refused {
        /// The agent's reason.
        reason: String,
    },
    /// Nothing says whether it arrived.
    Unconfirmed {
        /// What is known.
        reason: String,
    },
}
