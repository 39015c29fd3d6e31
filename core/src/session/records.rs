//! The rows that the store keeps of a session: its record, its tasks, its requests and its effects.
//!
//! Every type here is a stored format, and a change to one needs a migration. Callers never see them: they get
//! snapshots, which can change without one. The machine's own state is in [`machine::state`](super::machine).

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use supermux_accounts::AccountId;

pub(crate) use crate::model::Lineage;
use crate::{
    config::ConfigFile,
    context::{Context, ContextPolicy, Sealed},
    driver::{AccountSecret, Capabilities, Conversation, Edit, EnvValue, ReasonRoute},
    drivers::NamedAcp,
    error::Error,
    event::{Answer, ParkReason, Request, RequestOutcome, SessionState, TaskState, UsageTotals},
    id::{SessionId, TaskId, TurnId},
    model::{Budget, Diffstat, OnLimit, Pause, RetryPolicy, SessionSnapshot, TaskSummary, TaskWorktree},
    prompt::Prompt,
    settings::{Approve, Configuration, Permissions},
    store::Change,
    types::to_json,
    worktree::{Snapshot, Worktree, WorktreeState},
};

/// A session's settings and visible state. [`SessionSnapshot`] explains the fields that the two share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionRecord {
    pub(crate) session_id: SessionId,
    pub(crate) agent: String,
    pub(crate) state: SessionState,
    pub(crate) cwd: PathBuf,
    pub(crate) repository: Option<PathBuf>,
    #[serde(default)]
    pub(crate) trusted: bool,
    #[serde(default)]
    pub(crate) left_out: Vec<PathBuf>,
    pub(crate) definition: Option<String>,
    pub(crate) parent_session_id: Option<SessionId>,
    pub(crate) keeper_pid: Option<u32>,
    pub(crate) agent_pid: Option<u32>,
    pub(crate) agent_session_id: Option<String>,
    pub(crate) protocol: String,
    #[serde(default)]
    pub(crate) reopening: bool,
    pub(crate) error: Option<Error>,
    pub(crate) turn_id: Option<TurnId>,
    pub(crate) active_task_id: Option<TaskId>,
    pub(crate) newest_task_id: Option<TaskId>,
    #[serde(default)]
    pub(crate) queued: Vec<TaskId>,
    pub(crate) pause: Option<Pause>,
    #[serde(default)]
    pub(crate) pending_requests: usize,
    pub(crate) capabilities: Capabilities,
    pub(crate) command: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) configuration: Configuration,
    pub(crate) permissions: Option<Permissions>,
    #[serde(default)]
    pub(crate) context: Context,
    pub(crate) context_policy: Option<ContextPolicy>,
    #[serde(default)]
    pub(crate) updating_context: bool,
    #[serde(default)]
    pub(crate) approve: Approve,
    pub(crate) account: Option<AccountId>,
    pub(crate) auth_profile: Option<String>,
    pub(crate) group: Option<String>,
    #[serde(default)]
    pub(crate) metadata: Value,
    #[serde(default)]
    pub(crate) created_at: u64,
    #[serde(default)]
    pub(crate) updated_at: u64,
    #[serde(default)]
    pub(crate) revision: u64,

    #[serde(default)]
    pub(crate) conversation: Conversation,
    /// The end of the newest turn, if that completed.
    pub(crate) bookmark: Option<String>,
    #[serde(default)]
    pub(crate) allow_state_in_cwd: bool,
    /// The repository or folder that its caller trusted for this session and its descendants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trusted_folder: Option<PathBuf>,
    /// No descendant gets a looser policy than this session's, whatever its definition says.
    #[serde(default)]
    pub(crate) policy_binds: bool,
    /// What its ancestors ran on, by agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) ancestors_sign_ins: BTreeMap<String, SignIn>,
    /// Its caller's config file, where that is not the core's. Its children's defaults come from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) config_file: Option<ConfigFile>,
    /// Its caller chose its environment, so no other stands in for that.
    #[serde(default)]
    pub(crate) own_environment: bool,
    /// For its tasks that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retry: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) on_limit: Option<OnLimit>,
    /// The vault holds its environment until it is shut down, so that its tasks go on after a reboot.
    #[serde(default)]
    pub(crate) keeps_environment: bool,
    /// The vault holds its environment for as long as it waits for a slot with no keeper.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) queues_in_vault: bool,
    /// Its agent's name is from a config file, which the next host may not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) named_acp: Option<NamedAcp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<UsageTotals>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) all_frames: bool,
    /// The session whose registration with a `Host` has its agent, unless it has one of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) registration: Option<SessionId>,
    /// The events up to this one were those of a forgotten session of the same id.
    #[serde(default)]
    pub(crate) after_seq: u64,
    /// It serves one call, and is neither listed nor kept.
    #[serde(default)]
    pub(crate) unlisted: bool,
    /// It only serves to sign in, and opens no conversation.
    #[serde(default)]
    pub(crate) auth_only: bool,
    /// It was adopted and not yet launched, so the history that the agent replays is news.
    #[serde(default)]
    pub(crate) adopted: bool,
    /// Nobody chose its account, and no prompt has reached its agent: a connection that fails gives way to the next.
    #[serde(default)]
    pub(crate) tries_connections: bool,
    /// The names of the sealed files with its instructions and with its team.
    pub(crate) instructions: Option<String>,
    pub(crate) team: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<Box<SessionWorktree>>,
    /// What its options say of a worktree, until that is planned.
    #[serde(skip)]
    pub(crate) wanted_worktree: Option<WantedWorktree>,
    /// While the agent's own interface has the conversation: the file that its borrower holds a lock on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) loan: Option<PathBuf>,
    /// For a new record: the conversation of the agent that it takes over from.
    #[serde(skip)]
    pub(crate) handover: Option<String>,
    /// Files that a new record names, to be saved before it is.
    #[serde(skip)]
    pub(crate) unsaved: Vec<Sealed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionWorktree {
    pub(crate) plan: Worktree,
    pub(crate) state: WorktreeState,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WantedWorktree {
    pub(crate) base: Option<String>,
}

/// An account or an auth profile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SignIn {
    pub(crate) account: Option<AccountId>,
    pub(crate) auth_profile: Option<String>,
}

impl SessionRecord {
    /// What callers are shown. The engine adds what only the running host knows.
    pub(crate) fn snapshot(&self, seq: u64) -> SessionSnapshot {
        SessionSnapshot {
            session_id: self.session_id.clone(),
            agent: self.agent.clone(),
            state: self.state,
            cwd: self.cwd.clone(),
            repository: self.repository.clone(),
            worktree: self.worktree.as_ref().map(|worktree| worktree.plan.info(&worktree.state).into()),
            trusted: self.trusted,
            left_out: self.left_out.clone(),
            definition: self.definition.clone(),
            parent_session_id: self.parent_session_id.clone(),
            keeper_pid: self.keeper_pid,
            agent_pid: self.agent_pid,
            agent_session_id: self.agent_session_id.clone(),
            protocol: self.protocol.clone(),
            reopening: self.reopening,
            error: self.error.clone(),
            turn_id: self.turn_id.clone(),
            active_task_id: self.active_task_id.clone(),
            newest_task_id: self.newest_task_id.clone(),
            queued: self.queued.clone(),
            pause: self.pause.clone(),
            pending_requests: self.pending_requests,
            capabilities: self.capabilities.clone(),
            command: self.command.clone(),
            configuration: self.configuration.clone(),
            permissions: self.permissions.clone(),
            context: self.context.clone(),
            context_policy: self.context_policy,
            updating_context: self.updating_context,
            approve: self.approve,
            account: self.account.clone(),
            auth_profile: self.auth_profile.clone(),
            group: self.group.clone(),
            metadata: self.metadata.clone(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            revision: self.revision,
            usage: self.usage,
            lent: self.loan.is_some(),
            detached: false,
            task: None,
            seq,
        }
    }

    /// What another session needs to run on the same credentials.
    pub(crate) fn sign_in(&self) -> SignIn {
        let Self { agent, account, auth_profile, .. } = self;
        let account = account.clone().unwrap_or_else(|| AccountId::system(agent));
        SignIn { account: Some(account).filter(|_| auth_profile.is_none()), auth_profile: auth_profile.clone() }
    }

    pub(crate) fn sealed_names(&self) -> impl Iterator<Item = &str> {
        self.instructions.iter().chain(&self.team).map(String::as_str).chain(self.context.sealed_names())
    }
}

/// [`TaskSummary`] explains the fields that the two share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskRecord {
    pub(crate) task_id: TaskId,
    pub(crate) session_id: SessionId,
    pub(crate) state: TaskState,
    pub(crate) parent_task_id: Option<TaskId>,
    pub(crate) title: String,
    pub(crate) ordinal: u64,
    pub(crate) after_seq: u64,
    pub(crate) created_at: u64,
    pub(crate) updated_at: u64,
    pub(crate) dispatched_at: Option<u64>,
    pub(crate) finished_at: Option<u64>,
    pub(crate) deadline_at: Option<u64>,
    /// When its agent was last found not to stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unconfirmed_at: Option<u64>,
    #[serde(default)]
    pub(crate) responses: u32,
    #[serde(default)]
    pub(crate) denied: u32,
    pub(crate) stop_reason: Option<String>,
    #[serde(default)]
    pub(crate) stop_unconfirmed: bool,
    pub(crate) error: Option<Error>,

    /// The session is shut down when the task ends.
    pub(crate) close: bool,
    /// Where the conversation can be forked after it.
    pub(crate) bookmark: Option<String>,
    pub(crate) lineage: Option<Lineage>,
    #[serde(default)]
    pub(crate) recovery: Recovery,
    #[serde(default)]
    pub(crate) spent: Spent,
    #[serde(default, skip_serializing_if = "Budget::is_unlimited")]
    pub(crate) budget: Budget,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_parallel: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<OutputCheck>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) files: Option<Box<TaskFiles>>,
}

/// The files around a task, in a session that has a worktree. A snapshot is missing if it could not be taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskFiles {
    pub(crate) worktree: TaskWorktree,
    /// The worktree is ready for it, so its prompt may be sent.
    pub(crate) is_prepared: bool,
    pub(crate) before: Option<Snapshot>,
    pub(crate) after: Option<Snapshot>,
    pub(crate) diffstat: Option<Diffstat>,
}

/// What a task and its descendants have used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spent {
    pub(crate) own: UsageTotals,
    pub(crate) ended_children: UsageTotals,
    pub(crate) open_children: UsageTotals,
    /// Its agent has no price for its model.
    pub(crate) unpriced: bool,
    /// It has been told to stop because of its budget.
    pub(crate) stopped: bool,
}

/// A task's output schema, and how its answer stands against that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputCheck {
    pub(crate) schema: Value,
    pub(crate) repairs: u32,
    pub(crate) fits: bool,
}

/// How a task goes on after a failure, and how often it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Recovery {
    pub(crate) policy: RetryPolicy,
    /// How much of that is used up.
    pub(crate) retries: u32,
    pub(crate) limit_waits: u32,
    pub(crate) continuations: u32,
    /// It was told to stop, or may never have got its prompt. So it does not go on by itself.
    pub(crate) forbidden: bool,
    /// No agent has been given its prompt.
    pub(crate) unsent: bool,
    pub(crate) parked: Option<ParkReason>,
    pub(crate) parked_until: Option<u64>,
    /// What it gets in place of its own prompt when it leaves the queue again.
    pub(crate) next_prompt: Option<Prompt>,
}

impl TaskRecord {
    pub(crate) fn usage(&self) -> UsageTotals {
        let Spent { own, ended_children, open_children, .. } = self.spent;
        let partial = self.responses > 0 && !own.has_figures();
        UsageTotals { partial, ..own }.combined(ended_children).combined(open_children)
    }

    pub(crate) fn summary(&self) -> TaskSummary {
        TaskSummary {
            task_id: self.task_id.clone(),
            session_id: self.session_id.clone(),
            state: self.state,
            parent_task_id: self.parent_task_id.clone(),
            title: self.title.clone(),
            ordinal: self.ordinal,
            after_seq: self.after_seq,
            created_at: self.created_at,
            updated_at: self.updated_at,
            dispatched_at: self.dispatched_at,
            finished_at: self.finished_at,
            failed_at: self.finished_at.filter(|_| self.state == TaskState::Failed).or(self.unconfirmed_at),
            deadline_at: self.deadline_at,
            responses: self.responses,
            continuations: self.recovery.continuations,
            repairs: self.output.as_ref().map(|output| output.repairs),
            usage: Some(self.usage()).filter(UsageTotals::has_figures),
            worktree: self.files.as_ref().map(|files| files.worktree.clone()),
            diffstat: self.files.as_ref().and_then(|files| files.diffstat),
            parked: self.recovery.parked,
            parked_until: self.recovery.parked_until,
            denied: self.denied,
            stop_reason: self.stop_reason.clone(),
            stop_unconfirmed: self.stop_unconfirmed,
            error: self.error.clone(),
        }
    }

    pub(super) fn change(&self) -> Change {
        let (id, parent) = (self.task_id.clone(), self.parent_task_id.clone());
        Change::Task { id, parent, open: !self.state.is_terminal(), json: to_json(self) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RequestRecord {
    pub(crate) request: Request,
    pub(crate) key: String,
    pub(crate) memo: Value,
    pub(crate) outcome: Option<RequestOutcome>,
    pub(crate) answer: Option<Answer>,
    /// The core asks, for a call of a host's tool. The memo is the ticket that the call waits on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) raised_by_core: bool,
    #[serde(default, skip_serializing_if = "ReasonRoute::is_default")]
    pub(crate) reason_route: ReasonRoute,
    /// Until they have become the call's diffs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<Edit>,
}

/// Something for the keeper to do. It stays stored until the journal shows that the keeper has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Effect {
    pub(crate) number: u64,
    pub(crate) launch: u64,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action {
    Start(Start),
    Write(String),
    /// The secret goes where the JSON pointer leads.
    WriteSecret {
        frame: Value,
        pointer: String,
        secret: AccountSecret,
    },
    Sigint,
    Stop,
    ShutDown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) command: Vec<String>,
    pub(crate) cwd: PathBuf,
    pub(crate) variables: BTreeMap<String, EnvValue>,
}
