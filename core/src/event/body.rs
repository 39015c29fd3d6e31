//! The kinds of event.

use serde::{Deserialize, Serialize};
use supermux_accounts::AccountId;

use super::*;
use crate::{
    error::{Error, ErrorCode},
    id::RequestId,
    settings::{Applied, Configuration, Permissions},
};

/// What happened. In JSON, `kind` names the variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Body {
    /// The agent began to work.
    TurnStart,
    /// The agent finished working.
    #[non_exhaustive]
    TurnComplete {
        /// How the turn ended.
        status: TaskState,
        /// The agent's own word for it, or why the turn was incomplete.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stop_reason: Option<String>,
    },
    /// A prompt went to the agent.
    #[non_exhaustive]
    UserMessage {
        /// Its text.
        text: String,
        /// How many images came with it.
        #[serde(default, skip_serializing_if = "is_zero")]
        images: usize,
    },
    /// The next piece of the agent's message.
    #[non_exhaustive]
    AssistantDelta {
        /// The piece.
        text: String,
    },
    /// A whole message. It repeats the deltas before it, if there were any.
    #[non_exhaustive]
    AssistantMessage {
        /// The message.
        text: String,
    },
    /// The next message goes on where the last one stopped, with nothing between them.
    AssistantContinued,
    /// The deltas since the last whole message were an attempt that the agent gave up. They end in no message.
    AssistantRetracted,
    /// The next piece of the agent's reasoning.
    #[non_exhaustive]
    ReasoningDelta {
        /// The piece.
        text: String,
    },
    /// A whole stretch of reasoning.
    #[non_exhaustive]
    Reasoning {
        /// The reasoning; empty when redacted.
        text: String,
        /// The agent reasoned and gave no text.
        #[serde(default, skip_serializing_if = "is_false")]
        redacted: bool,
    },
    /// A tool call began, changed or ended.
    ToolCall(Box<ToolCall>),
    /// The next piece of a command's output.
    #[non_exhaustive]
    CommandOutput {
        /// The tool call that runs the command.
        call_id: String,
        /// The piece.
        text: String,
    },
    /// A tool call changed a file.
    FileDiff(FileDiff),
    /// The agent searched the web.
    #[non_exhaustive]
    WebSearch {
        /// The tool call.
        call_id: String,
        /// What it searched for.
        query: String,
    },
    /// A call of an MCP server's tool began or ended. A `tool-call` has its input and output.
    #[non_exhaustive]
    McpTool {
        /// The tool call.
        call_id: String,
        /// The server's name.
        server: String,
        /// The tool's name.
        tool: String,
        /// Where the call stands.
        status: ToolStatus,
    },
    /// The agent's whole plan, as it stands now.
    #[non_exhaustive]
    Plan {
        /// The steps, in order.
        entries: Vec<PlanEntry>,
    },
    /// Background work that is not a subagent, such as a shell command, began or ended.
    #[serde(rename = "task")]
    BackgroundTask(BackgroundTask),
    /// The subagent named by [`Event::subagent_id`] changed.
    Subagent(Box<SubagentUpdate>),
    /// The agent waits for a permission.
    #[non_exhaustive]
    PermissionRequest {
        /// The id to answer with.
        request_id: RequestId,
        /// What it asks for.
        message: String,
        /// The possible answers.
        actions: Vec<Action>,
        /// What an allowing answer must choose from.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        grants: Option<Vec<Grant>>,
        /// The call that needs the permission.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool_call: Option<Box<ToolCall>>,
    },
    /// The agent waits for answers to questions.
    #[non_exhaustive]
    UserQuestion {
        /// The id to answer with.
        request_id: RequestId,
        /// The questions.
        questions: Vec<Question>,
    },
    /// A request no longer waits.
    #[non_exhaustive]
    RequestResolved {
        /// The request.
        request_id: RequestId,
        /// Why.
        outcome: RequestOutcome,
        /// The action that was chosen.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        action_id: Option<String>,
    },
    /// A policy decided, so no request was raised.
    #[non_exhaustive]
    PermissionAuto {
        /// The call that needed the permission.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool_call: Option<Box<ToolCall>>,
        /// The action that was taken. Absent when the agent refused by itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        option_id: Option<String>,
        /// What that came to.
        decision: Decision,
    },
    /// The session's permissions changed.
    #[non_exhaustive]
    PermissionsUpdate {
        /// The new permissions.
        spec: Permissions,
        /// When they take effect.
        applied: Applied,
    },
    /// The session's configuration changed.
    #[non_exhaustive]
    ConfigurationUpdate {
        /// The new configuration.
        configuration: Configuration,
    },
    /// The session has another approval policy.
    #[non_exhaustive]
    PolicyUpdate {
        /// The policy.
        approve: crate::settings::Approve,
    },
    /// The agent's slash commands, as they stand now.
    #[non_exhaustive]
    CommandsUpdate {
        /// The commands.
        commands: Vec<SlashCommand>,
    },
    /// The models that the agent offers.
    #[non_exhaustive]
    ModelsUpdate {
        /// The models.
        models: Vec<Model>,
    },
    /// The agent is in another mode of its own.
    #[non_exhaustive]
    ModeUpdate {
        /// The agent's name for the mode.
        mode: String,
    },
    /// The agent said something about the session.
    #[non_exhaustive]
    SessionInfo {
        /// The title that it gave the conversation.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        /// The model that it uses.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// Tokens, cost or rate limits.
    Usage(Box<Usage>),
    /// The agent is shortening its context, or has done so.
    #[non_exhaustive]
    Compaction {
        /// Where that stands.
        status: ToolStatus,
        /// The context's size before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tokens_before: Option<u64>,
    },
    /// Something that deserves a look and stops nothing.
    #[non_exhaustive]
    Warning {
        /// What.
        message: String,
        /// `core`, or the agent's name for itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<String>,
    },
    /// A frame that made no other event, in a session with [`all_frames`](crate::NewSession::all_frames). It is in
    /// [`Event::native`], for those who ask for that.
    Frame,
    /// A turn failed.
    #[non_exhaustive]
    Error {
        /// The kind of failure.
        code: ErrorCode,
        /// What happened.
        message: String,
        /// `account_unavailable` when the agent's service refused the account itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error_type: Option<String>,
    },

    /// The session was created, forked or adopted.
    #[serde(rename = "session.created")]
    SessionCreated,
    /// A closed or failed session was opened again.
    #[serde(rename = "session.resumed")]
    SessionResumed,
    /// The session is in another state.
    #[serde(rename = "session.stateChanged")]
    #[non_exhaustive]
    SessionStateChanged {
        /// The new state.
        state: SessionState,
    },
    /// The session's worktree was made, changed by the host, or removed.
    #[serde(rename = "worktree.updated")]
    #[non_exhaustive]
    WorktreeUpdated {
        /// Which of those.
        action: crate::model::WorktreeAction,
    },
    /// The session's agent could not start or go on.
    #[serde(rename = "session.failed")]
    #[non_exhaustive]
    SessionFailed {
        /// Why.
        error: Error,
    },
    /// The session was deleted. Only those who read all sessions get this.
    #[serde(rename = "session.forgotten")]
    SessionForgotten,
    /// A task joined the queue.
    #[serde(rename = "message.accepted")]
    MessageAccepted,
    /// A task left the queue for the agent.
    #[serde(rename = "message.started")]
    MessageStarted,
    /// A task's turn failed, and the task waits to be continued.
    #[serde(rename = "message.parked")]
    #[non_exhaustive]
    MessageParked {
        /// What it waits out.
        reason: ParkReason,
        /// Why the turn failed.
        error: Error,
        /// When the limit resets, if the agent has said so.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        until: Option<u64>,
    },
    /// A parked or failed task goes on.
    #[serde(rename = "message.continued")]
    #[non_exhaustive]
    MessageContinued {
        /// Which of the task's continuations this is, from 1.
        continuation: u32,
    },
    /// A running task has been silent for a long time. It runs on.
    #[serde(rename = "message.stalled")]
    #[non_exhaustive]
    MessageStalled {
        /// For how long.
        silent_ms: u64,
    },
    /// A task ended.
    #[serde(rename = "message.completed")]
    #[non_exhaustive]
    MessageCompleted {
        /// How.
        status: TaskState,
        /// Why, unless it completed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
    },
    /// The session is on another account. Its agent follows between turns, on the same conversation.
    #[serde(rename = "account.switched")]
    #[non_exhaustive]
    AccountSwitched {
        /// The old account.
        from: AccountId,
        /// The new one.
        to: AccountId,
        /// Why.
        reason: SwitchReason,
    },
    /// The session would have switched, and no account is left.
    #[serde(rename = "account.exhausted")]
    #[non_exhaustive]
    AccountExhausted {
        /// The account that it stays on.
        account: AccountId,
        /// Why it would have left.
        reason: SwitchReason,
    },
    /// The agent is launched anew with a fresh token.
    #[serde(rename = "account.refreshed")]
    #[non_exhaustive]
    AccountRefreshed {
        /// The token's account.
        account: AccountId,
    },
    /// An account was refused, and no session moves to it by itself any more.
    #[serde(rename = "account.unavailable")]
    #[non_exhaustive]
    AccountUnavailable {
        /// The account.
        account: AccountId,
        /// What the agent said.
        reason: String,
    },
    /// A turn completed on an account that had been refused.
    #[serde(rename = "account.available")]
    #[non_exhaustive]
    AccountAvailable {
        /// The account.
        account: AccountId,
    },
    /// The agent is launched without some of the session's context.
    #[serde(rename = "context.degraded")]
    #[non_exhaustive]
    ContextDegraded {
        /// What it cannot take.
        dropped: Vec<DroppedItem>,
    },
    /// The session's context, or the tools of one of its host servers, changed.
    #[serde(rename = "context.updated")]
    #[non_exhaustive]
    ContextUpdated {
        /// Each item, with the way by which it reaches the agent.
        applied: Vec<ChangedItem>,
    },
    /// The agent called a tool of the host. Arguments and results are left out, as they may be secret.
    #[serde(rename = "tool.called")]
    #[non_exhaustive]
    ToolCalled {
        /// The host's id for the call, which is not the agent's.
        call_id: String,
        /// The host server.
        server: String,
        /// Its tool.
        tool: String,
    },
    /// A call of a host's tool ended.
    #[serde(rename = "tool.finished")]
    #[non_exhaustive]
    ToolFinished {
        /// The host's id for the call.
        call_id: String,
        /// The host server.
        server: String,
        /// Its tool.
        tool: String,
        /// False after an error, a cancel or a crash.
        ok: bool,
        /// How long it took.
        duration_ms: u64,
    },
    /// Events were dropped by retention, or may have been lost with the power: those from `from` up to this event's `seq`.
    #[non_exhaustive]
    Gap {
        /// The first one that is missing.
        from: u64,
    },
    /// A kind from a newer supermux.
    #[serde(other)]
    Unknown,
}

/// For drivers in other crates, which cannot write out a variant that may get more fields.
impl Body {
    /// An [`AssistantMessage`](Body::AssistantMessage).
    pub fn message(text: impl Into<String>) -> Self {
        Self::AssistantMessage { text: text.into() }
    }

    /// A [`CommandOutput`](Body::CommandOutput).
    pub fn command_output(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self::CommandOutput { call_id: call_id.into(), text: text.into() }
    }

    /// A [`Plan`](Body::Plan).
    pub fn plan(entries: Vec<PlanEntry>) -> Self {
        Self::Plan { entries }
    }
}

/// One step of a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PlanEntry {
    /// What is to be done.
    pub content: String,
    /// Where it stands.
    pub status: ToolStatus,
}

/// A command that a prompt can start with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SlashCommand {
    /// Its name, without the slash.
    pub name: String,
    /// What it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A model that a session can be configured with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Model {
    /// The value for [`Configuration::model`].
    pub id: String,
    /// Its name, for people.
    pub name: String,
    /// The values for [`Configuration::reasoning_effort`], where the agent lists them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub efforts: Vec<String>,
}

fn is_zero(value: &usize) -> bool {
    *value == 0
}
