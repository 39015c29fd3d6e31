//! Sessions: how one is asked for, and how it stands.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use supermux_accounts::AccountId;

use super::{Environment, InlineDefinition, OnLimit, TaskSummary, WorktreeInfo};
use crate::{
    context::{Context, ContextPolicy},
    driver::Capabilities,
    error::Error,
    event::{SessionState, is_false},
    id::{SessionId, TaskId, TurnId},
    settings::{Approve, Configuration, Permissions},
};

/// What a new session is to be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewSession {
    /// The name of an agent or of a definition, whose options then fill in what is not set here.
    pub agent: String,
    /// The working directory: absolute, existing, and apart from the state directory.
    pub cwd: PathBuf,
    /// Its id. Without one, an id is made up.
    pub id: Option<SessionId>,
    /// Replaces the agent's executable with a program and leading arguments.
    pub command: Option<Vec<String>>,
    /// The agent's variables. Without them it gets the caller's.
    pub environment: Option<Environment>,
    /// The model and how it runs.
    pub configuration: Configuration,
    /// The agent's own mode or sandbox.
    pub permissions: Option<Permissions>,
    /// Its own instructions, skills, plugins and MCP servers, after those of the core.
    pub context: Context,
    /// What happens to an item that the agent cannot take. Without one, the core's policy holds.
    pub context_policy: Option<ContextPolicy>,
    /// How the core answers requests. Without a policy it asks the host.
    pub approve: Option<Approve>,
    /// The [`retry`](crate::SendOptions::retry) of its tasks that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<u32>,
    /// The [`on_limit`](crate::SendOptions::on_limit) of its tasks that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_limit: Option<OnLimit>,
    /// The account that it runs on. Without one, the agent finds its own login. Not with `auth_profile`.
    pub account: Option<AccountId>,
    /// The name of one of the core's auth profiles.
    pub auth_profile: Option<String>,
    /// A tag by which sessions can be listed.
    pub group: Option<String>,
    /// The host's own data about it, at most 64 KiB as JSON.
    pub metadata: Value,
    /// Allows a working directory that contains the state directory, where the agent can then write.
    pub allow_state_in_cwd: bool,
    /// Trusts the repository around `cwd` for this session and its descendants: its hooks, servers
    /// and allow rules apply, and its definitions may name programs.
    #[serde(skip_serializing_if = "is_false")]
    pub trust: bool,
    /// Each frame of the agent that makes no event is stored as a `frame` event, for readers of native frames. Its
    /// replies to supermux are left out. Deltas are then never merged.
    #[serde(skip_serializing_if = "is_false")]
    pub all_frames: bool,
    /// It works in a Git worktree of its own, made from the repository around `cwd`.
    #[serde(skip_serializing_if = "is_false")]
    pub worktree: bool,
    /// The branch, tag or commit that the worktree begins at, in place of HEAD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Definitions by name, for this session alone. `agent` and their `subagents` can name them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) definitions: BTreeMap<String, InlineDefinition>,
}

impl NewSession {
    /// A session of that agent in that directory, with every default.
    pub fn new(agent: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self { agent: agent.into(), cwd: cwd.into(), ..Self::default() }
    }

    /// The same with the options of `base` for those that it leaves open, and after the context of `base`.
    pub(crate) fn over(self, base: Self) -> Self {
        Self {
            command: self.command.or(base.command),
            configuration: self.configuration.or(&base.configuration),
            permissions: self.permissions.or(base.permissions),
            context: base.context.followed_by(&self.context),
            context_policy: self.context_policy.or(base.context_policy),
            approve: self.approve.or(base.approve),
            retry: self.retry.or(base.retry),
            on_limit: self.on_limit.or(base.on_limit),
            account: self.account.or(base.account),
            auth_profile: self.auth_profile.or(base.auth_profile),
            group: self.group.or(base.group),
            metadata: if self.metadata.is_null() { base.metadata } else { self.metadata },
            allow_state_in_cwd: self.allow_state_in_cwd || base.allow_state_in_cwd,
            trust: self.trust || base.trust,
            all_frames: self.all_frames || base.all_frames,
            worktree: self.worktree || base.worktree,
            base: self.base.or(base.base),
            ..self
        }
    }
}

/// What changes as a session is opened again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ResumeOptions {
    /// The agent's variables, if its keeper no longer holds any. Without them it gets the caller's.
    pub environment: Option<Environment>,
    /// A change to the configuration.
    pub configuration: Option<crate::settings::ConfigurationPatch>,
    /// Replaces its own skills, plugins and MCP servers. If they differ, a running turn finishes,
    /// and then the agent is relaunched on the same conversation.
    pub context: Option<Context>,
    /// Another account. A running turn finishes, and then the agent is relaunched on the same conversation.
    pub account: Option<AccountId>,
    /// Other permissions.
    pub permissions: Option<Permissions>,
    /// Another working directory, as after its folder was moved. The session must be idle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
}

/// What a fork is to be. In all else it is like its source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ForkOptions {
    /// Its id. Without one, an id is made up.
    pub id: Option<SessionId>,
    /// Another agent to take over. It is given the conversation as text, with its first prompt, and has the model, the
    /// permissions and the account that a new session would have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Replaces the source's own skills, plugins and MCP servers.
    pub context: Option<Context>,
    /// The last turn to keep: a task's id, or a turn's id from the history. Without one, all are kept.
    pub at: Option<String>,
    /// Another working directory than the source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// It works in a Git worktree of its own, which begins with the source's files as they are.
    #[serde(skip_serializing_if = "is_false")]
    pub worktree: bool,
    /// The branch, tag or commit that the worktree begins at, in place of those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The agent's variables. Without them it gets the caller's.
    pub environment: Option<Environment>,
}

/// What becomes of the agent when its session or core is closed. There is no default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CloseMode {
    /// Cancels all work, and ends the agent, everything it started, and its keeper.
    Shutdown,
    /// Lets go and cancels nothing, as if the host had been killed.
    Detach,
}

/// What becomes of queued tasks when a session is interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Queued {
    /// They are cancelled.
    Discard,
    /// They wait until the queue is released.
    Keep,
}

/// What came of an interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Interruption {
    /// The turn has ended.
    Stopped,
    /// There was no turn.
    AlreadyIdle,
    /// The agent did not end its turn in time. Cancelling the task stops its process.
    Unconfirmed,
}

/// An agent or a definition that sessions can be created for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AgentSummary {
    /// Its name, with `repo:` or `global:` before that of a file.
    pub name: String,
    /// Where it comes from.
    pub scope: AgentScope,
    /// What a definition is for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The agent that runs it.
    pub harness: String,
    /// That agent's protocol.
    pub protocol: String,
    /// The program that it runs, with leading arguments. Empty if each session must name one.
    pub command: Vec<String>,
    /// That program is not on the caller's `PATH`.
    pub missing: bool,
    /// What it can do, as far as that is known before it runs.
    pub capabilities: Capabilities,
    /// The usual values of its permissions, the default first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<Mode>,
    /// The definitions that it can delegate to, by key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub subagents: BTreeMap<String, String>,
    /// Why a definition cannot be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// One choice of permissions, for a menu.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Mode {
    /// As a person types it.
    pub name: String,
    /// What it stands for.
    pub permissions: Permissions,
}

/// Where an agent's name comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentScope {
    /// An agent with a driver.
    #[default]
    Harness,
    /// A [`Definition`](crate::Definition) of the host.
    Host,
    /// A file in the project's `.supermux/agents`.
    Repo,
    /// A file in the user's `supermux/agents`.
    Global,
}

/// Which sessions to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct SessionFilter {
    /// Only those of this agent.
    pub agent: Option<String>,
    /// Only those of this group.
    pub group: Option<String>,
    /// Of the sessions that are closed or have failed, only this many: those that changed last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_limit: Option<u32>,
}

/// A session as it stood after one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionSnapshot {
    /// Its id.
    pub session_id: SessionId,
    /// Its agent's name.
    pub agent: String,
    /// Where it stands.
    pub state: SessionState,
    /// Its working directory.
    pub cwd: PathBuf,
    /// The main checkout of the Git repository that it works in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<PathBuf>,
    /// Its own Git worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Box<WorktreeInfo>>,
    /// Whether its agent was last launched with the repository's own settings.
    #[serde(default, skip_serializing_if = "is_false")]
    pub trusted: bool,
    /// The repository's files that this launch went without, for want of trust.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<PathBuf>,
    /// The definition that it was created from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    /// The session whose agent created it by delegating.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session_id: Option<SessionId>,
    /// Its keeper's process id, while there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeper_pid: Option<u32>,
    /// Its agent's process id, while there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_pid: Option<u32>,
    /// The agent's own id for the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_session_id: Option<String>,
    /// The agent's protocol.
    pub protocol: String,
    /// The host is not following its keeper, so this snapshot may be behind the agent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub detached: bool,
    /// The agent's own interface has the conversation, so prompts wait.
    #[serde(default, skip_serializing_if = "is_false")]
    pub lent: bool,
    /// The core is replacing its agent's process, on the same conversation.
    #[serde(default, skip_serializing_if = "is_false")]
    pub reopening: bool,
    /// Why it failed, or why it is detached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The running turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<TurnId>,
    /// The running task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_task_id: Option<TaskId>,
    /// The task that was admitted last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest_task_id: Option<TaskId>,
    /// What its own agent has used. Its children's sessions have theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<crate::event::UsageTotals>,
    /// The running task, or else the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<TaskSummary>>,
    /// The queued tasks, in the order in which they will run.
    #[serde(default)]
    pub queued: Vec<TaskId>,
    /// Why the queue is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    /// How many requests wait for an answer.
    #[serde(default)]
    pub pending_requests: usize,
    /// What its agent can do.
    pub capabilities: Capabilities,
    /// The command that replaces its agent's executable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// Its own configuration.
    #[serde(default)]
    pub configuration: Configuration,
    /// Its own permissions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Permissions>,
    /// Its own skills, plugins and MCP servers.
    #[serde(default, skip_serializing_if = "Context::is_empty")]
    pub context: Context,
    /// Its own policy for items that its agent cannot take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_policy: Option<ContextPolicy>,
    /// A change of its context is stored, and has yet to reach its agent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub updating_context: bool,
    /// How the core answers its requests.
    #[serde(default)]
    pub approve: Approve,
    /// Its account, unless that is the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    /// Its auth profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth_profile: Option<String>,
    /// Its group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The host's own data about it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    /// When it was created, in Unix milliseconds.
    pub created_at: u64,
    /// When it, a task or a request last changed, in Unix milliseconds.
    pub updated_at: u64,
    /// Grows with each such change.
    pub revision: u64,
    /// Its newest event. Follow the events after this one to miss nothing.
    pub seq: u64,
}

/// Why a queue is held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pause {
    /// The cause.
    pub reason: PauseReason,
    /// The task whose cancellation releases the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by_task_id: Option<TaskId>,
    /// The failure that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// The causes of a [`Pause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PauseReason {
    /// A task failed with others queued behind it. Cancel it, or release the queue.
    TaskFailed,
    /// An interrupt kept the queue. Release it.
    Interrupted,
    /// The agent did not end its turn when told to. Cancel the task.
    StopUnconfirmed,
    /// The keeper is gone, and the environment with it. Resume the session, or send it a prompt.
    EnvironmentRequired,
}
