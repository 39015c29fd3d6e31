//! The machine's state: one type for each concern, which owns its fields and keeps its own rules.
//!
//! These types know nothing of each other. What spans several of them is in the `impl Machine` files one level up,
//! and `invariants.rs` there checks it. All that is serialized here is a stored format.

mod children;
mod journal;
mod log;
mod operations;
mod process;
mod queue;
mod requests;
mod subagents;
mod tasks;
mod work;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use supermux_accounts::AccountId;

pub(crate) use self::children::{Child, ChildSpec, DelegationJob};
pub(super) use self::{
    children::Children,
    journal::{Journal, Received},
    log::{Envelope, EventLog},
    operations::{Operations, PendingOperation, changes_settings},
    process::Process,
    queue::Queue,
    requests::{Approval, Requests},
    subagents::Subagents,
    tasks::Tasks,
    work::{End, Parked, PromptStage, Stop, Turn, Waiting, Work},
};
use super::{account::AccountState, context::PendingUpdate, events::OpenItems, host_calls::HostCall};
use crate::{id::TaskId, prompt::Prompt};

/// One row of the store. A commit rewrites it only if it has changed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    pub(super) desired: DesiredState,
    pub(super) journal: Journal,
    pub(super) process: Process,
    pub(super) queue: Queue,
    pub(super) work: Work,
    pub(super) requests: Requests,
    pub(super) operations: Operations,
    pub(super) children: Children,
    pub(super) subagents: Subagents,
    pub(super) account: AccountState,
    pub(in crate::session) open: OpenItems,
    pub(super) context_update: Option<PendingUpdate>,
    pub(super) host_calls: Vec<HostCall>,
    pub(super) last_turn: LastTurn,
    /// The newest `message.stalled` event. One silence is reported once.
    pub(super) stalled_seq: u64,
    /// The newest caller's login variables, where they differ from the keeper's. `None` is one that it lacks.
    pub(super) login: BTreeMap<String, Option<String>>,
    /// Another agent's conversation, which goes before each prompt until the model has answered one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) handover: Option<String>,
    /// Why calls of this turn were denied, for an agent that can be told only in another turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) denial_reasons: Vec<Prompt>,
}

/// What the session's owner has asked for. The machine works towards it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum DesiredState {
    Open,
    #[default]
    Closed,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LastTurn {
    /// A later turn in the agent's own files was taken outside the session.
    pub(super) ended_at: Option<u64>,
    pub(super) failed: bool,
    pub(super) task: Option<TaskId>,
    pub(super) was_lost: bool,
    /// The agent's own interface has had the conversation since, and its files have not been read yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) was_lent: bool,
    /// The conversation counts as saved only because a continuation needs it.
    pub(super) assumed_saved: bool,
}

impl State {
    /// The current task, and then the queued ones.
    pub(in crate::session) fn open_tasks(&self) -> impl Iterator<Item = &TaskId> {
        self.work.current_task().into_iter().chain(self.queue.ids())
    }

    pub(crate) fn has_agent_on(&self, account: &AccountId) -> bool {
        !self.process.is_down() && self.account.launched() == Some(account)
    }
}
