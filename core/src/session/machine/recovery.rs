//! A task that goes on after its turn has failed: by itself after a wait, or because somebody asks.
//!
//! Its prompt is not sent again. The task is [`Parked`], and then gets one marked continuation in the same
//! conversation. That turn begins in the commit that counts it, so a crash can neither lose nor repeat it.

use std::time::Duration;

use super::{
    Machine,
    budget::over_budget,
    state::{End, Parked, PromptStage, Turn, Waiting},
};
use crate::{
    drivers::faults,
    error::{Error, ErrorCode, Result},
    event::{Body, ParkReason, TaskState},
    id::TaskId,
    model::{Delivery, OnLimit, Receipt, millis},
    prompt::Prompt,
    session::{
        records::{Recovery, SessionRecord, TaskRecord},
        refusals::no_task,
    },
    store::Change,
};

const MAX_LIMIT_WAITS: u32 = 5;
const FIRST_RETRY_MS: u64 = 1000;
const LAST_RETRY_MS: u64 = 60_000;
/// For a limit whose reset is not known. Each wait is six times the last, so the five cover four hours.
const FIRST_LIMIT_WAIT_MS: u64 = 10_000;
/// Resets are reported in whole seconds, and by another clock.
const RESET_MARGIN_MS: u64 = 1000;

/// How near a parked task is to its continuation. After a restart it begins anew.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Wake {
    #[default]
    Asleep,
    /// Its wait is over, and the host has yet to say when its turn comes.
    Due,
    Staggered(Duration),
    Now,
}

impl Machine {
    /// Why the current task would be parked if it ended that way. `None` if it would just end.
    pub(super) fn park_reason(&self, end: &End) -> Option<ParkReason> {
        let Recovery { policy, retries, limit_waits, forbidden, .. } = &self.current_task()?.recovery;
        let error = end.error.as_ref().filter(|_| end.state == TaskState::Failed)?;
        let keeps_conversation = self.can_be_replaced() || self.state.process.is_ready();
        if *forbidden || !keeps_conversation || !self.is_open() || self.record.error.is_some() {
            return None;
        }
        let may_pass = match error.code {
            ErrorCode::RateLimited if policy.on_limit == OnLimit::Wait => {
                return (*limit_waits < MAX_LIMIT_WAITS).then_some(ParkReason::Limit);
            }
            ErrorCode::RateLimited => self.reset_time(error).is_none(),
            ErrorCode::AgentLost => true,
            ErrorCode::TurnIncomplete => end.stop_reason.as_deref() == Some("stream_ended"),
            ErrorCode::AgentError => faults::may_pass(&error.message),
            _ => false,
        };
        (may_pass && *retries < policy.retry).then_some(ParkReason::Retry)
    }

    fn reset_time(&self, error: &Error) -> Option<u64> {
        let in_words = faults::resets_in(&error.message).map(|left| self.now.saturating_add(millis(left)));
        self.state.account.limit_resets_at().or(in_words).filter(|time| *time > self.now)
    }

    /// `turn` is the one that failed, unless the task was waiting for its subagents.
    pub(super) fn park(
        &mut self,
        task: TaskId,
        reason: ParkReason,
        error: Error,
        turn: Option<Turn>,
        mut steers: Vec<Prompt>,
    ) {
        let until = self.reset_time(&error).filter(|_| reason == ParkReason::Limit);
        let mut backoff_ms = 0;
        self.tasks.update(&task, self.now, |TaskRecord { recovery, .. }| {
            (recovery.parked, recovery.parked_until) = (Some(reason), until);
            if reason == ParkReason::Limit {
                backoff_ms = FIRST_LIMIT_WAIT_MS * 6u64.pow(recovery.limit_waits);
                recovery.limit_waits += 1;
            } else {
                backoff_ms = LAST_RETRY_MS.min(FIRST_RETRY_MS << recovery.retries.min(16));
                recovery.retries += 1;
            }
        });
        let mut unsent = None;
        if let Some(turn) = turn.filter(Turn::is_unsent) {
            unsent = turn.continuation.or_else(|| self.tasks.prompt(&task).cloned());
            steers.extend(turn.early_steers);
        }
        let parked = Parked {
            wake_at: until.map_or(self.now + backoff_ms, |reset| reset.saturating_add(RESET_MARGIN_MS)),
            backoff_ms: until.is_none().then_some(backoff_ms),
            cause: error.code,
            unsent,
        };
        self.emit_for_task(&task, &Body::MessageParked { reason, error, until });
        self.wake = Wake::Asleep;
        self.state.subagents.task_ended();
        self.state.children.uncheck_results();
        let (end, parked) = (End::completed(None), Some(parked));
        self.state.work.begin_waiting(Waiting { task, end, bookmark: None, steers, parked });
        self.follow_requests();
        self.next.synced = true;
        // This frees its memory, and keeps an agent from going on by itself at the reset.
        if reason == ParkReason::Limit && self.record.capabilities.resume {
            self.stop_agent();
        }
    }

    /// The parked task, unless it has been stopped since.
    pub(super) fn parked(&self) -> Option<&Parked> {
        self.state.work.waiting().filter(|_| !self.state.work.is_task_ending())?.parked.as_ref()
    }

    pub(crate) fn wake_after(&mut self, delay: Duration) {
        self.wake = Wake::Staggered(delay);
    }

    /// The prompt with which a parked task goes on.
    pub(super) fn unpark(&mut self, task: &TaskId, parked: Parked) -> Prompt {
        let number = self.count_continuation(task);
        parked.unsent.unwrap_or_else(|| self.continuation(task, number, parked.cause))
    }

    fn count_continuation(&mut self, task: &TaskId) -> u32 {
        let mut continuation = 0;
        self.tasks.update(task, self.now, |TaskRecord { recovery, .. }| {
            recovery.continuations += 1;
            (recovery.parked, recovery.parked_until, continuation) = (None, None, recovery.continuations);
        });
        self.emit_for_task(task, &Body::MessageContinued { continuation });
        self.next.synced = true;
        continuation
    }

    fn continuation(&mut self, task: &TaskId, number: u32, cause: ErrorCode) -> Prompt {
        // Until the model answers we cannot tell whether the agent has kept the conversation, so it is asked for it.
        let conversation = &mut self.record.conversation;
        if !conversation.saved && conversation.fork_of.is_none() && self.record.capabilities.resume {
            conversation.saved = conversation.id.is_some();
            self.state.last_turn.assumed_saved = true;
        }
        let why = match cause {
            ErrorCode::RateLimited => "by a usage limit",
            ErrorCode::AgentLost => "when your process ended",
            _ => "by an error",
        };
        let is_newest = self.state.last_turn.task.as_ref().is_none_or(|newest| newest == task);
        let request = match self.tasks.get(task).filter(|_| !is_newest) {
            Some(task) => format!("the earlier request that began {:?}", task.title),
            None => "the last request".to_owned(),
        };
        Prompt::from(format!(
            "[supermux: continuation {number}] Your work on {request} was cut off {why}. Continue from where you \
             stopped. Some steps may be done already, so check before you repeat one. If you find no unfinished \
             request, say so and do nothing. Your reply is the request's final answer."
        ))
    }

    /// A continuation is about to go to an agent that has no conversation. Returns whether that is mended.
    ///
    /// If the service refused the task's first request, nothing has happened and nobody has its prompt, so the task
    /// starts over. An agent that was lost may have acted, and then the task fails.
    pub(super) fn start_over(&mut self) -> bool {
        let conversation = &mut self.record.conversation;
        (conversation.id, conversation.saved, self.state.last_turn.assumed_saved) = (None, false, false);
        let turn = self.state.work.open_turn_mut().filter(|turn| turn.prompt == PromptStage::Unsent);
        turn.filter(|_| !self.state.last_turn.was_lost).map(|turn| turn.continuation = None).is_some()
    }

    /// Continues a parked task now, or puts a failed one at the head of the queue. `stored` is the task if it has ended.
    pub(super) fn retry(&mut self, id: TaskId, stored: Option<(TaskRecord, Prompt)>) -> Result<Receipt> {
        let refusal =
            |state| Error::invalid_input(format!("task {id} is {state}; only a failed or parked task can be retried"));
        if let Some(open) = self.tasks.get(&id) {
            if self.parked().is_none() || self.state.work.current_task() != Some(&id) {
                return Err(refusal(open.state));
            }
            self.state.work.waiting_mut().and_then(|it| it.parked.as_mut()).into_iter().for_each(|it| it.wake_at = 0);
            self.wake = Wake::Now;
            return Ok(self.receipt(id, Delivery::Queue, Delivery::Queue));
        }
        let (mut task, prompt) = stored.ok_or_else(|| no_task(&id))?;
        let Some(error) = task.error.take().filter(|_| task.state == TaskState::Failed) else {
            return Err(refusal(task.state));
        };
        if !task.recovery.unsent && !self.can_be_replaced() && !self.state.process.is_ready() {
            return Err(Error::unsupported("take up its conversation again"));
        }
        self.require_worktree()?;
        self.reset_files(&mut task);
        (task.spent.unpriced, task.spent.stopped) = (false, false);
        over_budget(&task).map_or(Ok(()), Err)?;
        task.output.iter_mut().for_each(|check| (check.repairs, check.fits) = (0, false));
        self.require_room(self.state.queue.len())?;
        self.reopen();
        self.state.queue.release_if_blocked_by(&id);
        self.state.queue.push_again(id.clone());
        let Recovery { policy, continuations, unsent, .. } = task.recovery;
        task.recovery = Recovery { policy, continuations, unsent, ..Recovery::default() };
        (task.state, task.finished_at, task.stop_reason, task.after_seq) =
            (TaskState::Queued, None, None, self.log.seq());
        task.unconfirmed_at = None;
        task.deadline_at.take_if(|deadline| *deadline <= self.now);
        self.record.keeps_environment |= !policy.is_off();
        self.record.newest_task_id = Some(id.clone());
        self.tasks.insert(task, prompt);
        self.next.changes.push(Change::Answer { task: id.clone(), text: String::new() });
        let number = self.count_continuation(&id);
        let next_prompt = (!unsent).then(|| self.continuation(&id, number, error.code));
        self.tasks.update(&id, self.now, |task| task.recovery.next_prompt = next_prompt);
        Ok(self.receipt(id, Delivery::Queue, Delivery::Queue))
    }

    pub(super) fn forbid_recovery(&mut self) {
        if let Some(id) = self.state.work.current_task() {
            self.tasks.update(id, self.now, |task| task.recovery.forbidden = true);
        }
    }

    /// Whether the vault should hold the environment. It is `None` if the vault has nothing to do with the session.
    pub(crate) fn wants_environment_kept(&self) -> Option<bool> {
        let SessionRecord { keeps_environment, queues_in_vault, .. } = self.record;
        let is_needed = keeps_environment || !self.state.journal.has_keeper();
        (keeps_environment || queues_in_vault).then(|| self.is_open() && is_needed)
    }

    pub(crate) fn environment_dropped(&mut self) {
        (self.record.keeps_environment, self.record.queues_in_vault) = (false, false);
    }
}
