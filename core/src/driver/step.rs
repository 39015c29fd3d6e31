//! What a driver can see and do while it takes one input.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use supermux_accounts::Occasion;

use super::{Capabilities, Conversation, OperationId, Secret, Setup};
use crate::{
    error::{Error, Result},
    event::{Action, Body, Grant, Question, Subagent, SubagentDelivery, ToolCall},
    settings::{Applied, Permissions},
};

/// Collects the consequences of one input. They take effect in order once the driver returns, and
/// reach the agent and the subscribers only after they are committed.
///
/// Where a method takes a `speaker`, that is a subagent's id, or `None` for the main thread.
pub struct Step<'a> {
    pub(crate) now_ms: u64,
    pub(crate) setup: &'a Setup,
    pub(crate) conversation: &'a mut Conversation,
    pub(crate) subagents: &'a BTreeMap<String, Subagent>,
    pub(crate) outputs: &'a mut Vec<Output>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Output {
    Write(String),
    WriteSecret { frame: Value, pointer: String, occasion: Occasion },
    Interrupt,
    StopAgent,
    Restart,
    Http(HttpRequest),
    Emit { speaker: Option<String>, body: Body },
    Retell(Body),
    EndMessage { speaker: Option<String> },
    ContinueMessage,
    Retract { speaker: Option<String> },
    RestartAnswer,
    Answer(String),
    Unreadable,
    DropNative,
    Ready,
    Capabilities(Capabilities),
    Fail(Error),
    Bookmark(String),
    EndTurn(TurnEnd),
    Activity { id: String, started: bool },
    ActivityEnd(TurnEnd),
    ExpectTurn(bool),
    ServerFailed { name: String, reason: String },
    KeepPermissions(Permissions),
    Ask(Box<Ask>),
    Withdraw(String),
    Reply(OperationId, Result<Reply>),
}

impl Step<'_> {
    /// The time in Unix milliseconds. For a frame, it is when the agent wrote it.
    pub fn now_ms(&self) -> u64 {
        self.now_ms
    }

    /// The session's settings.
    pub fn setup(&self) -> &Setup {
        self.setup
    }

    /// The agent's conversation. Keep its id and `saved` true to life.
    pub fn conversation(&mut self) -> &mut Conversation {
        self.conversation
    }

    /// The session's subagents by id, those of earlier launches too, as they stood before this step.
    pub fn subagents(&self) -> &BTreeMap<String, Subagent> {
        self.subagents
    }

    /// Writes one line to the agent, exactly once.
    pub fn write(&mut self, frame: &Value) {
        self.outputs.push(Output::Write(frame.to_string()));
    }

    /// The same, with the account's key or token in place of the value that the JSON pointer leads to.
    /// It is filled in as the line is sent, and never stored. If it cannot be had, the session fails.
    pub fn write_secret(&mut self, frame: Value, pointer: &str, occasion: Occasion) {
        self.outputs.push(Output::WriteSecret { frame, pointer: pointer.to_owned(), occasion });
    }

    /// Sends the agent SIGINT.
    pub fn send_sigint(&mut self) {
        self.outputs.push(Output::Interrupt);
    }

    /// Stops the agent, which is no failure: the next prompt launches it again. End the turn first.
    pub fn stop_agent(&mut self) {
        self.outputs.push(Output::StopAgent);
    }

    /// During the handshake: gives up this process and prepares another launch, as after a change
    /// to the conversation. The third in a row fails the session.
    pub fn restart(&mut self) {
        self.outputs.push(Output::Restart);
    }

    /// Sends a request to the agent's HTTP server on loopback. Unlike a write it is lost in a crash:
    /// on [`Input::Reattached`](super::Input::Reattached), send again what still applies.
    pub fn http(&mut self, request: HttpRequest) {
        self.outputs.push(Output::Http(request));
    }

    /// Emits an event. The core joins deltas: they end in a whole message when you emit that message
    /// yourself, or else at `end_message`, at a delta of the other kind, and when the speaker's turn
    /// ends. It also cancels the tool calls that an ended turn leaves open.
    pub fn emit(&mut self, speaker: Option<&str>, body: Body) {
        self.outputs.push(Output::Emit { speaker: speaker.map(str::to_owned), body });
    }

    /// Emits the next piece of a message.
    pub fn say(&mut self, speaker: Option<&str>, text: impl Into<String>) {
        self.emit(speaker, Body::AssistantDelta { text: text.into() });
    }

    /// Emits the next piece of reasoning.
    pub fn think(&mut self, speaker: Option<&str>, text: impl Into<String>) {
        self.emit(speaker, Body::ReasoningDelta { text: text.into() });
    }

    /// Ends the speaker's open message or reasoning, if there is one.
    pub fn end_message(&mut self, speaker: Option<&str>) {
        self.outputs.push(Output::EndMessage { speaker: speaker.map(str::to_owned) });
    }

    /// Says that the main thread's next message goes on where the last one stopped, as after the output
    /// limit. Otherwise the answer has a blank line between the two.
    pub fn continue_message(&mut self) {
        self.outputs.push(Output::ContinueMessage);
    }

    /// Drops the speaker's open message, because the agent gave that attempt up.
    pub fn retract(&mut self, speaker: Option<&str>) {
        self.outputs.push(Output::Retract { speaker: speaker.map(str::to_owned) });
    }

    /// Says that the main thread's next message begins the answer anew. The core assumes so after a
    /// tool call that it sees begin.
    pub fn restart_answer(&mut self) {
        self.outputs.push(Output::RestartAnswer);
    }

    /// Gives the turn's whole answer from the agent's own record, where its stream cannot be trusted.
    pub fn set_answer(&mut self, text: impl Into<String>) {
        self.outputs.push(Output::Answer(text.into()));
    }

    /// Reports an MCP server that did not start. For one of the context's, the context policy decides.
    pub fn server_failed(&mut self, name: &str, reason: &str) {
        self.outputs.push(Output::ServerFailed { name: name.to_owned(), reason: reason.to_owned() });
    }

    /// Reports that the agent has moved to other permissions, as when its plan was approved. The core
    /// stores them, so that a relaunch does not undo that.
    pub fn keep_permissions(&mut self, permissions: Permissions) {
        self.outputs.push(Output::KeepPermissions(permissions));
    }

    /// Emits a warning in the agent's name.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.emit(None, Body::Warning { message: message.into(), source: None });
    }

    /// Emits history that the agent replays as it loads a conversation. The core keeps it for an
    /// adopted conversation's first launch, and otherwise has it already.
    pub fn retell(&mut self, body: Body) {
        self.outputs.push(Output::Retell(body));
    }

    /// Reports that this frame is not of the protocol at all. The core warns a few times.
    pub fn unreadable(&mut self) {
        self.outputs.push(Output::Unreadable);
    }

    /// Stores this frame's events without the frame. Use it for a frame that repeats earlier ones, such
    /// as a command's whole output so far: storing each of those would take quadratic space.
    pub fn drop_native(&mut self) {
        self.outputs.push(Output::DropNative);
    }

    /// Ends the handshake: the agent takes prompts now.
    pub fn ready(&mut self) {
        self.outputs.push(Output::Ready);
    }

    /// Replaces the described capabilities with what this agent turned out to have.
    pub fn set_capabilities(&mut self, capabilities: Capabilities) {
        self.outputs.push(Output::Capabilities(capabilities));
    }

    /// Fails the session: the agent cannot start or go on, and is stopped.
    pub fn fail(&mut self, error: Error) {
        self.outputs.push(Output::Fail(error));
    }

    /// Notes the agent's name for the running turn's newest point, at which it could be forked.
    pub fn bookmark(&mut self, bookmark: impl Into<String>) {
        self.outputs.push(Output::Bookmark(bookmark.into()));
    }

    /// Ends the turn that [`Input::Prompt`](super::Input::Prompt) began. The core emits the `error`
    /// of a failure, and cancels the main thread's pending requests.
    pub fn end_turn(&mut self, end: TurnEnd) {
        self.outputs.push(Output::EndTurn(end));
    }

    /// Reports a turn that the agent began by itself. The queue waits until it has ended.
    pub fn begin_activity(&mut self, id: impl Into<String>) {
        self.outputs.push(Output::Activity { id: id.into(), started: true });
    }

    /// Reports the end of an activity.
    pub fn end_activity(&mut self, id: impl Into<String>) {
        self.outputs.push(Output::Activity { id: id.into(), started: false });
    }

    /// The same for an activity that may not have finished its work.
    pub fn end_activity_as(&mut self, id: impl Into<String>, end: TurnEnd) {
        self.outputs.push(Output::ActivityEnd(end));
        self.end_activity(id);
    }

    /// Says whether the agent will take up a subagent's result in an activity. The task that started
    /// the subagent waits for that activity, whose answer becomes the task's.
    pub fn expect_turn(&mut self, expected: bool) {
        self.outputs.push(Output::ExpectTurn(expected));
    }

    /// Raises a request. A second one under the key of a pending one is ignored.
    pub fn ask(&mut self, ask: Ask) {
        self.outputs.push(Output::Ask(Box::new(ask)));
    }

    /// Withdraws the pending request with that key, if there is one.
    pub fn withdraw(&mut self, key: impl Into<String>) {
        self.outputs.push(Output::Withdraw(key.into()));
    }

    /// Settles an operation.
    pub fn reply(&mut self, id: OperationId, reply: Result<Reply>) {
        self.outputs.push(Output::Reply(id, reply));
    }
}

/// How a turn ended, as the agent tells it. The core decides what that means for the task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TurnEnd {
    /// The agent ended it, with its stop reason. Any but none, `end_turn` and `stop_sequence` is `turn_incomplete`.
    Completed(Option<String>),
    /// The agent did not finish, and says more than a stop reason.
    Incomplete {
        /// Such as `max_tokens` or `refusal`.
        reason: String,
        /// The agent's own words.
        detail: String,
    },
    /// It was cut short. After a denial, that is put down to the denial.
    Interrupted,
    /// It failed: `auth_required`, `rate_limited` or else `agent_error`.
    Failed(Error),
}

/// A request to the host: for a permission, or with `questions` for answers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Ask {
    /// Names it among the launch's pending requests.
    pub key: String,
    /// What the driver needs in order to answer, such as the agent's id for it. It comes back as is.
    pub memo: Value,
    /// The subagent that asks. Its requests outlive the main thread's turn, until it ends itself.
    pub speaker: Option<String>,
    /// What it asks, for people.
    pub message: String,
    /// The possible answers to a permission request.
    pub actions: Vec<Action>,
    /// What an allowing answer must choose from.
    pub grants: Option<Vec<Grant>>,
    /// The call that needs the permission. Its category decides under [`Approve::Reads`](crate::Approve::Reads).
    pub tool_call: Option<Box<ToolCall>>,
    /// The files or folders that the call would read, where its input does not show them.
    pub paths: Vec<PathBuf>,
    /// It is a command that reads [`Ask::paths`] and does nothing else. `reads` allows it, and so does
    /// `none` if they are all in the working directory, where agents read unasked.
    pub only_reads: bool,
    /// The session's [permissions](super::Setup::permissions) allow it, so the core does unless the work is being stopped.
    pub allowed_by_mode: bool,
    /// The questions.
    pub questions: Vec<Question>,
    /// The call's edits, where only the file as it is now can give their diffs.
    pub edits: Vec<Edit>,
    /// How the model learns why it was denied.
    pub reason_route: ReasonRoute,
}

/// How the `message` of a denial reaches the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReasonRoute {
    /// The driver passes it on with the answer.
    Answer,
    /// The core sends it as a correction, just before the answer.
    Steer,
    /// The core gives the task one more turn with it.
    #[default]
    NextTurn,
}

impl ReasonRoute {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// A change that a call would make to a file. The core reads the file, and shows the change as a diff.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// The file: absolute, or relative to the working directory.
    pub path: String,
    /// The pieces of text to replace, in order.
    pub replacements: Vec<Replacement>,
}

/// One step of an [`Edit`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replacement {
    /// The text to find. Empty stands for the whole file.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Every occurrence is replaced, and not only the first.
    pub all: bool,
}

/// The outcome of an [`Operation`](super::Operation).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// It was done.
    Done,
    /// The running agent has the change.
    Applied(Applied),
    /// Only a new process can have the change. The core launches one between turns.
    Relaunch,
    /// A page of turns.
    History(HistoryPage),
    /// What became of a direct message.
    Delivery(SubagentDelivery),
    /// The ways to sign in.
    AuthMethods(Vec<AuthMethod>),
}

/// Some turns of a conversation, as the agent has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryPage {
    /// The turns, oldest first.
    pub turns: Vec<HistoryTurn>,
    /// Gives the next page. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// One turn of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HistoryTurn {
    /// The agent's id for it, at which a fork can be made.
    pub id: String,
    /// Its messages and tool calls.
    pub items: Vec<Body>,
}

/// A way to sign in to an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AuthMethod {
    /// The id to sign in with.
    pub id: String,
    /// Its name, for people.
    pub name: String,
    /// What it involves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A request to an HTTP server on 127.0.0.1.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HttpRequest {
    /// Comes back with the response.
    pub tag: String,
    /// The server's port.
    pub port: u16,
    /// The path and query, already percent-encoded.
    pub path: String,
    /// With a body it is a POST of that JSON, without one a GET.
    pub body: Option<Value>,
    /// The user and password for Basic authentication.
    pub basic_auth: Option<(String, Secret)>,
}
