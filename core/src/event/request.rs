//! Permission requests and questions, and their answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ToolCall, is_false};
use crate::id::{RequestId, SessionId, TaskId};

/// Something that an agent waits for the host to answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request {
    /// The id to answer with. It stays the same across restarts of the host.
    pub id: RequestId,
    /// The session that asks.
    pub session_id: SessionId,
    /// The task that was running when it was raised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    /// The subagent that asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_id: Option<String>,
    /// A permission or a question.
    pub kind: RequestKind,
    /// What it asks, for people.
    pub message: String,
    /// The possible answers to a permission request.
    #[serde(default)]
    pub actions: Vec<Action>,
    /// What an allowing answer must choose from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grants: Option<Vec<Grant>>,
    /// The call that needs the permission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<Box<ToolCall>>,
    /// The MCP server whose tool is being called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// That server's own name for the tool, which is the same on every agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The questions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
}

impl Request {
    /// The answer that allows this one operation and grants all that it asks for.
    pub fn allow_once(&self) -> Option<Answer> {
        let action = self.narrowest(Decision::Allow)?;
        let grants = self.grants.as_ref().map(|grants| grants.iter().map(|grant| grant.id.clone()).collect());
        Some(Answer::Action { action_id: action.id.clone(), grants, message: None })
    }

    /// The answer that denies this one operation, or declines the questions.
    pub fn deny_once(&self) -> Option<Answer> {
        match self.kind {
            RequestKind::Question => Some(Answer::Decline),
            RequestKind::Permission => self.narrowest(Decision::Deny).map(|action| Answer::action(&action.id)),
        }
    }

    pub(crate) fn chosen(&self, answer: &Answer) -> Option<&Action> {
        let Answer::Action { action_id, .. } = answer else { return None };
        self.actions.iter().find(|action| action.id == *action_id)
    }

    /// Grants cannot be given for less than a turn; nothing lasting is ever chosen for the user.
    fn narrowest(&self, decision: Decision) -> Option<&Action> {
        let find =
            |scope| self.actions.iter().find(|action| action.decision == decision && action.scope == Some(scope));
        find(Scope::Once).or_else(|| find(Scope::Turn))
    }
}

/// The two sorts of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RequestKind {
    /// Answered with one of its actions.
    Permission,
    /// Answered with text or options, or declined.
    Question,
}

/// One possible answer to a permission request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Action {
    /// Opaque, and unique in its request.
    pub id: String,
    /// For a button.
    pub label: String,
    /// What the label leaves unsaid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What it comes to.
    pub decision: Decision,
    /// How long it holds. Absent on [`Decision::Cancel`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

impl Action {
    /// An action without a description.
    pub fn new(id: impl Into<String>, label: impl Into<String>, decision: Decision, scope: Option<Scope>) -> Self {
        Self { id: id.into(), label: label.into(), description: None, decision, scope }
    }
}

/// What an action comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The operation runs.
    Allow,
    /// It does not, and the agent may go on.
    Deny,
    /// It does not, and the agent ends its turn.
    Cancel,
}

/// How long a decision holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// For this operation.
    Once,
    /// Until the turn ends.
    Turn,
    /// For this conversation.
    Session,
}

/// A further right that a request asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Grant {
    /// Opaque, and unique in its request.
    pub id: String,
    /// For a checkbox.
    pub label: String,
    /// What the label leaves unsaid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// One question from the agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Question {
    /// Unique in its request.
    pub id: String,
    /// The question.
    pub question: String,
    /// A word or two above it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Suggested answers.
    #[serde(default)]
    pub options: Vec<QuestionOption>,
    /// Whether it takes several answers.
    #[serde(default, skip_serializing_if = "is_false")]
    pub multi_select: bool,
    /// Whether it takes nothing but its options.
    #[serde(default, skip_serializing_if = "is_false")]
    pub options_only: bool,
}

/// A suggested answer to a question.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct QuestionOption {
    /// Unique in its question.
    pub id: String,
    /// The answer.
    pub label: String,
    /// What it means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The host's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Answer {
    /// One of a permission request's actions.
    Action {
        /// The action.
        action_id: String,
        /// The chosen grants. Required exactly when the request has grants and the action allows.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        grants: Option<Vec<String>>,
        /// A word to the model about a denial, where the agent can pass it on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// Answers by question id. Each is an option's id, an option's label or free text.
    Answers {
        /// The answers.
        answers: BTreeMap<String, Vec<String>>,
    },
    /// No answer to the questions.
    Decline,
    /// Stands for [`Request::allow_once`]: it allows this one operation, with all of its grants. It declines questions.
    /// Like `Deny`, it is stored as the answer that it stands for, and a driver never sees it.
    Allow,
    /// Stands for [`Request::deny_once`]: it denies this one operation, or declines the questions.
    Deny {
        /// A word to the model, where the agent can pass it on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
}

impl Answer {
    /// That action, with no grants and no message.
    pub fn action(id: impl Into<String>) -> Self {
        Self::Action { action_id: id.into(), grants: None, message: None }
    }
}

/// Why a request no longer waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RequestOutcome {
    /// The host answered it.
    Answered,
    /// The agent withdrew it, or its turn was stopped.
    Cancelled,
    /// Its agent is gone, or its deadline passed.
    Expired,
}
