//! One session as a state machine. It decides everything, and does no I/O.
//!
//! Commands, journal records and the time go in. [`Machine::take`] then gives one [`Transaction`]: what to
//! commit, and what to do only once that is done. Where a decision depends on the outside world, the machine
//! states a [`Need`], and the actor brings the answer. A machine whose commit failed is thrown away and loaded
//! again, exactly as after a crash.
//!
//! Start with [`state`], which has one small type for each concern. The files beside this one hold the rules
//! that span several of them, each for one topic. [`commands`] lists what callers can ask for.

mod account;
mod admission;
mod answer;
mod approvals;
mod budget;
pub(crate) mod commands;
mod context;
mod delegation;
mod events;
mod host_calls;
#[cfg(debug_assertions)]
mod invariants;
mod journal;
mod lifecycle;
mod loan;
mod operations;
mod outputs;
mod policy;
mod recovery;
mod relaunch;
mod requests;
mod servers;
mod shaped_answer;
mod slot;
mod state;
mod subagents;
mod timers;
mod transaction;
mod trust;
mod turn;
mod worktree;

pub(crate) use self::{
    account::{AccountDecision, AccountFault, AccountQuery, Failover},
    delegation::{DelegationReport, delivery_mark},
    lifecycle::{Prepared, Surroundings},
    relaunch::Checkpoint,
    state::{Child, ChildSpec, DelegationJob, State},
    timers::{DEADLINE_PASSED, Now},
    transaction::Transaction,
    worktree::WorktreeJob,
};
use self::{
    recovery::Wake,
    slot::Slot,
    state::{DesiredState, EventLog, Tasks},
    timers::Timers,
    transaction::Committed,
};
use super::{
    binding::Binding,
    framing::Cursor,
    mask::Mask,
    records::{RequestRecord, SessionRecord, TaskRecord},
};
use crate::{
    context::Sealed,
    driver::Setup,
    error::{Error, ErrorCode, Result},
    event::{Body, Subagent},
    id::IdGenerator,
    model::Limits,
    prompt::Prompt,
    types::to_json,
};

/// All the rows that a machine is loaded from. None of this grows with the session's history.
pub(crate) struct Stored {
    pub(crate) record: SessionRecord,
    pub(crate) seq: u64,
    pub(crate) state: State,
    pub(crate) cursor: Cursor,
    pub(crate) tasks: Vec<(TaskRecord, Prompt)>,
    pub(crate) requests: Vec<RequestRecord>,
    pub(crate) subagents: Vec<Subagent>,
    pub(crate) children: Vec<Child>,
}

pub(crate) struct Machine {
    binding: Binding,
    limits: Limits,
    host: HostStatus,
    /// The time of the input at hand, in Unix milliseconds.
    now: u64,
    ids: IdGenerator,

    record: SessionRecord,
    state: State,
    tasks: Tasks,
    wanted: Wanted,
    timers: Timers,
    wake: Wake,
    slot: Slot,
    /// All that the waiting task still waits for is a snapshot of its worktree.
    needs_snapshot: bool,
    /// It is time to see whether the borrower of the conversation is still there.
    checks_loan: bool,
    pub(super) mask: Mask,

    log: EventLog,
    next: Transaction,
    /// `None` until the session is first stored.
    committed: Option<Committed>,
}

/// What the actor says of the host, before it lets the machine advance.
#[derive(Clone, Copy, Default)]
pub(crate) struct HostStatus {
    /// There is an environment to start a keeper or an agent with.
    pub(crate) has_environment: bool,
    /// A stop is on its way to this host, so nothing is allowed or begun.
    pub(crate) held: bool,
}

/// What a launch would apply now. It follows from the record.
#[derive(Default)]
struct Wanted {
    setup: Setup,
    fingerprint: String,
    context: String,
}

/// I/O that must be done before the next commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Answer with `keeper_attached` or `fail`.
    Keeper,
    /// Answer with `launch` or `fail`.
    Launch,
    /// Answer with `context_staged`.
    Context,
    /// Take the `account_query`, and answer with `account_decided`.
    Registry,
    /// Take the `paths_to_judge`, and answer with `paths_judged`.
    Paths,
    /// Take the `edits_to_preview`, and answer with `edits_previewed`.
    Diffs,
    /// Look for commands of the agent's that still run, and answer with `commands_checked`.
    Commands,
    /// Take the `undelivered_marks`, and answer with `deliveries_checked`.
    Deliveries,
    /// A parked task is due. Answer with `wake_after`, so that not all such tasks go on at once.
    Stagger,
    /// Take the `slot_request`, and answer with `slot_answered`.
    Slot,
    /// Take the `output_to_judge`, and answer with `output_judged`.
    Verdict,
    /// Take the `files_to_record`, and answer with `files_recorded`.
    Snapshot,
    /// Take the `loan_to_check`, and answer with `loan_checked`.
    Loan,
}

impl Machine {
    /// A session that is not stored yet, and closed until it is resumed or sent a prompt.
    pub(crate) fn create(record: SessionRecord, binding: Binding, limits: Limits, ids: IdGenerator, now: u64) -> Self {
        let mut machine = Self::new(record, binding, limits, ids, now);
        machine.log = EventLog::after(machine.record.after_seq);
        machine.emit(None, &Body::SessionCreated);
        if let Some(text) = machine.record.handover.take() {
            machine.emit_history(&Body::UserMessage { text: text.clone(), images: 0 });
            machine.state.handover = Some(text);
        }
        machine
    }

    pub(crate) fn load(stored: Stored, binding: Binding, limits: Limits, ids: IdGenerator, now: u64) -> Self {
        let Stored { record, seq, mut state, cursor, tasks, requests, subagents, children } = stored;
        let committed =
            Some(Committed::new(record.clone(), to_json(&state), cursor, state.journal.position().is_some()));
        state.process.restore_driver(&binding.agent);
        state.journal.restore_cursor(cursor);
        state.requests.restore_pending(requests);
        state.children.restore(children);
        subagents.into_iter().for_each(|subagent| state.subagents.restore(subagent));
        let (tasks, log) = (Tasks::load(tasks), EventLog::after(seq));
        Self { state, tasks, log, committed, ..Self::new(record, binding, limits, ids, now) }
    }

    fn new(record: SessionRecord, binding: Binding, limits: Limits, ids: IdGenerator, now: u64) -> Self {
        let (host, state, tasks, wanted, timers, wake, slot, mask, log, next, committed) = Default::default();
        let mut machine = Self {
            binding,
            limits,
            host,
            now,
            ids,
            record,
            state,
            tasks,
            wanted,
            timers,
            wake,
            slot,
            needs_snapshot: false,
            checks_loan: true,
            mask,
            log,
            next,
            committed,
        };
        // An earlier release stored neither of these.
        let (stored, known) = (&mut machine.record.capabilities, machine.binding.agent.capabilities());
        stored.token_usage |= known.token_usage;
        stored.cost_usage |= known.cost_usage;
        machine.settings_changed();
        machine
    }

    /// Does whatever is due: timers, the next task, waiting operations. Never call it before the
    /// journal has been replayed to its head.
    pub(crate) fn advance(&mut self, now: Now) {
        self.now = now.unix_ms;
        self.fire_timers(now);
        self.follow_context_update();
        if self.is_open() {
            self.replace_unreadable_agent();
            self.grant_approvals();
            self.begin_next_task();
            self.send_operations();
            self.replace_stale_agent();
            self.send_prompt();
        }
        self.settle();
        self.give_way();
        self.arm_timers(now);
    }

    pub(crate) fn need(&self) -> Option<Need> {
        let State { journal, process, queue, requests, .. } = &self.state;
        if requests.next_to_judge().is_some() {
            Some(Need::Paths)
        } else if requests.next_preview().is_some() {
            Some(Need::Diffs)
        } else if process.is(|agent| agent.idle) {
            Some(Need::Commands)
        } else if self.needs_registry() {
            Some(Need::Registry)
        } else if self.needs_deliveries() {
            Some(Need::Deliveries)
        } else if self.output_to_judge().is_some() {
            Some(Need::Verdict)
        } else if self.needs_snapshot {
            Some(Need::Snapshot)
        } else if self.loan_to_check().is_some() {
            Some(Need::Loan)
        } else if self.wake == Wake::Due {
            Some(Need::Stagger)
        } else if !self.is_open() || !self.host.has_environment || journal.is_retiring() {
            None
        } else if self.needs_staging() {
            Some(Need::Context)
        } else if self.needs_slot_answer() {
            Some(Need::Slot)
        } else if !journal.has_keeper() {
            (self.may_launch() || (!queue.is_empty() && !self.waits_for_slot())).then_some(Need::Keeper)
        } else {
            (self.may_launch() && process.is_down() && !self.lacks_worktree()).then_some(Need::Launch)
        }
    }

    pub(crate) fn record(&self) -> &SessionRecord {
        &self.record
    }

    pub(crate) fn binding(&self) -> &Binding {
        &self.binding
    }

    pub(crate) fn setup(&self) -> &Setup {
        &self.wanted.setup
    }

    pub(crate) fn host_status(&mut self) -> &mut HostStatus {
        &mut self.host
    }

    pub(crate) fn take_unsaved(&mut self) -> Vec<Sealed> {
        std::mem::take(&mut self.record.unsaved)
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.committed.is_some()
    }

    fn is_open(&self) -> bool {
        self.state.desired == DesiredState::Open
    }

    /// It is being shut down, and takes no command until that is done.
    pub(crate) fn is_closing(&self) -> bool {
        !self.is_open() && !self.is_closed()
    }

    pub(crate) fn is_closed(&self) -> bool {
        !self.is_open() && !self.state.journal.has_keeper() && self.state.children.are_dismissed()
    }

    /// No agent runs, and nothing will happen until somebody asks for it.
    pub(crate) fn is_resting(&self) -> bool {
        self.state.process.is_down()
            && !self.is_closing()
            && !self.has_timers()
            && !self.is_lent()
            && !self.waits_for_slot()
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.state.process.is_listening()
    }

    fn is_idle(&self) -> bool {
        self.state.work.is_idle() && self.state.queue.is_empty()
    }

    fn current_task(&self) -> Option<&TaskRecord> {
        self.tasks.get(self.state.work.current_task()?)
    }

    fn require_open(&self) -> Result<()> {
        let id = &self.record.session_id;
        match &self.record.error {
            _ if self.is_open() => Ok(()),
            None => Err(Error::new(ErrorCode::SessionClosed, format!("session {id} is closed; resume it"))),
            Some(error) => {
                Err(Error::new(ErrorCode::SessionFailed, format!("session {id} failed ({error}); resume it")))
            }
        }
    }

    fn busy(&self) -> Error {
        super::busy(&self.record.session_id)
    }
}
