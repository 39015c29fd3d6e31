//! How a prompt becomes a task, and how a task leaves the queue without running.

use super::{
    Machine,
    state::{End, Stop},
};
use crate::{
    error::{Error, ErrorCode, Result},
    event::{Body, TaskState},
    id::{TaskId, TurnId},
    model::{Delivery, Pause, PauseReason, Queued, Receipt, RetryPolicy, SendOptions, check_retry},
    prompt::{Prompt, title_of},
    session::records::{OutputCheck, Recovery, Spent, TaskRecord},
    store::Change,
    types::to_json,
};

impl Machine {
    pub(super) fn send(&mut self, prompt: Prompt, options: &SendOptions) -> Result<Receipt> {
        self.require_worktree()?;
        if !options.resume {
            self.require_open()?;
        }
        if prompt.images().next().is_some() && !self.record.capabilities.images {
            return Err(Error::unsupported("take images"));
        }
        check_retry(options.retry)?;
        self.check_budget(&options.budget())?;
        if options.max_parallel.is_some() && self.record.group.is_none() {
            return Err(Error::invalid_input("`max_parallel` counts the tasks of a group, and the session is in none"));
        }
        self.binding.agent.driver.check_prompt(&prompt, &self.wanted.setup)?;
        let mut delivery = options.delivery;
        match delivery {
            Delivery::Reject if !self.is_idle() => return Err(self.busy()),
            Delivery::Reject => delivery = Delivery::Queue,
            Delivery::Steer if self.record.capabilities.steer || self.state.work.waiting().is_some() => {
                let task = self.steerable_task()?;
                self.next.changes.push(Change::Message { task: Some(task.clone()), text: prompt.text() });
                self.steer(prompt);
                return Ok(self.receipt(task, options.delivery, delivery));
            }
            Delivery::Steer => delivery = self.steerable_task().map(|_| Delivery::Interrupt)?,
            Delivery::Queue | Delivery::Interrupt => {}
        }
        self.require_room(self.state.queue.len())?;

        self.reopen();
        let task = self.admit(prompt, options, delivery == Delivery::Interrupt);
        if delivery == Delivery::Interrupt {
            self.stop_turn(End::stopped(TaskState::Interrupted, "another prompt interrupted the task"), false);
        }
        Ok(self.receipt(task, options.delivery, delivery))
    }

    pub(super) fn steerable_task(&self) -> Result<TaskId> {
        if let Some(waiting) = self.state.work.waiting().filter(|_| !self.state.work.is_task_ending()) {
            return self.require_room(waiting.steers.len()).map(|()| waiting.task.clone());
        }
        let turn = self.state.work.open_turn().filter(|turn| turn.is_running());
        self.require_room(turn.map_or(0, |turn| turn.early_steers.len()))?;
        turn.and_then(|turn| turn.task.clone()).ok_or_else(|| {
            let message = format!("session {} has no running task to steer", self.record.session_id);
            Error::new(ErrorCode::SessionNotRunning, message)
        })
    }

    pub(super) fn require_room(&self, waiting: usize) -> Result<()> {
        if waiting < self.limits.max_pending {
            return Ok(());
        }
        let id = &self.record.session_id;
        Err(Error::new(
            ErrorCode::QueueFull,
            format!("session {id} has {waiting} waiting already, which is its limit (max_pending)"),
        ))
    }

    pub(super) fn admit(&mut self, prompt: Prompt, options: &SendOptions, goes_first: bool) -> TaskId {
        let id: TaskId = self.ids.id();
        let own_deadline = options.deadline_ms.map(|ms| self.now.saturating_add(ms));
        let inherited = options.lineage.as_ref().map(|lineage| lineage.policy).unwrap_or_default();
        let policy = RetryPolicy {
            retry: options.retry.or(self.record.retry).unwrap_or(inherited.retry),
            on_limit: options.on_limit.or(self.record.on_limit).unwrap_or(inherited.on_limit),
        };
        self.record.keeps_environment |= !policy.is_off();
        let task = TaskRecord {
            task_id: id.clone(),
            session_id: self.record.session_id.clone(),
            state: TaskState::Queued,
            parent_task_id: options
                .lineage
                .as_ref()
                .and_then(|lineage| lineage.ancestors.last())
                .map(|(_, task)| task.clone()),
            responses: 0,
            title: title_of(&prompt.text()),
            ordinal: self.state.queue.push(id.clone(), goes_first),
            after_seq: self.log.seq(),
            created_at: self.now,
            updated_at: self.now,
            dispatched_at: None,
            finished_at: None,
            unconfirmed_at: None,
            deadline_at: own_deadline.into_iter().chain(options.lineage.as_ref().and_then(|it| it.deadline_at)).min(),
            denied: 0,
            stop_reason: None,
            stop_unconfirmed: false,
            error: None,
            close: options.close,
            bookmark: None,
            lineage: options.lineage.clone(),
            recovery: Recovery { policy, unsent: true, ..Recovery::default() },
            spent: Spent::default(),
            budget: options.budget(),
            max_parallel: options.max_parallel.or(options.lineage.as_ref().and_then(|lineage| lineage.max_parallel)),
            output: options.output_schema.clone().map(|schema| OutputCheck { schema, repairs: 0, fits: false }),
            files: self.files_of_new_task(),
        };
        self.next.changes.push(Change::Prompt { task: id.clone(), json: to_json(&prompt) });
        self.tasks.insert(task, prompt);
        self.record.newest_task_id = Some(id.clone());
        self.emit_for_task(&id, &Body::MessageAccepted);
        id
    }

    pub(super) fn receipt(
        &self,
        task_id: TaskId,
        requested_delivery: Delivery,
        effective_delivery: Delivery,
    ) -> Receipt {
        let pause = self.pause().filter(|_| effective_delivery != Delivery::Steer);
        Receipt {
            session_id: self.record.session_id.clone(),
            task_id,
            requested_delivery,
            effective_delivery,
            paused: pause.is_some(),
            blocked_by_task_id: pause.and_then(|pause| pause.blocked_by_task_id),
        }
    }

    pub(super) fn finish_task(&mut self, id: &TaskId, end: End, bookmark: Option<String>) {
        let Some(mut task) = self.tasks.remove(id) else { return };
        self.emit_for_task(id, &Body::MessageCompleted { status: end.state, error: end.error.clone() });
        task.bookmark = bookmark;
        if self.state.work.current_task().is_none() {
            self.state.denial_reasons.clear();
        }
        (task.recovery.parked, task.recovery.parked_until) = (None, None);
        (task.state, task.stop_reason, task.error) = (end.state, end.stop_reason, end.error);
        (task.updated_at, task.finished_at, task.stop_unconfirmed) = (self.now, Some(self.now), false);
        self.next.changes.push(task.change());
        self.next.revised = true;
        // Or a thousand tasks, four at a time, would leave a thousand idle agents.
        if task.max_parallel.is_some() && task.dispatched_at.is_some() && self.state.work.current_task().is_none() {
            self.state.process.update(|agent| agent.gives_way = true);
        }
        if task.close && self.is_open() {
            self.shut_down();
        }
    }

    /// For a task that has ended, this releases the queue that it pauses.
    pub(super) fn cancel(&mut self, id: &TaskId, why: &str) {
        let end = End::stopped(TaskState::Cancelled, why);
        if self.state.work.current_task() == Some(id) {
            self.stop_turn(end, true);
        } else if self.state.queue.remove(id) {
            self.finish_task(id, end, None);
        } else {
            self.state.queue.release_if_blocked_by(id);
        }
    }

    pub(super) fn interrupt(&mut self, queued: Queued) -> Result<(Option<TurnId>, Option<TaskId>)> {
        self.require_open()?;
        match queued {
            Queued::Discard => self.clear_queue("an interrupt discarded the task"),
            Queued::Keep => self.hold_queue(PauseReason::Interrupted, None, None),
        }
        // An interrupt of a turn without a task has no task to cancel afterwards, so it is forced.
        let force = self.state.work.open_turn().is_some_and(|turn| turn.task.is_none());
        let (turn, task) =
            (self.state.work.turn().map(|turn| turn.id.clone()), self.state.work.current_task().cloned());
        self.stop_turn(End::stopped(TaskState::Interrupted, "the task was interrupted"), force);
        Ok((turn, task))
    }

    pub(super) fn clear_queue(&mut self, why: &str) {
        Vec::from_iter(self.state.queue.ids().cloned()).iter().for_each(|id| self.cancel(id, why));
    }

    pub(super) fn hold_queue(&mut self, reason: PauseReason, blocked_by_task_id: Option<TaskId>, error: Option<Error>) {
        self.state.queue.pause(Pause { reason, blocked_by_task_id, error });
    }

    /// Holds the queue if that task has failed.
    pub(super) fn hold_queue_after(&mut self, task: &TaskId, end: &End) {
        if end.state == TaskState::Failed {
            self.hold_queue(PauseReason::TaskFailed, Some(task.clone()), end.error.clone());
        }
    }

    pub(super) fn pause(&self) -> Option<Pause> {
        if self.state.work.stop() == Some(Stop::Unconfirmed) {
            return Some(Pause {
                reason: PauseReason::StopUnconfirmed,
                blocked_by_task_id: self.state.work.active_task().cloned(),
                error: None,
            });
        }
        let stranded = !self.state.journal.has_keeper() && !self.host.has_environment && !self.is_idle();
        let environment = stranded.then_some(Pause {
            reason: PauseReason::EnvironmentRequired,
            blocked_by_task_id: None,
            error: None,
        });
        self.state.queue.paused().cloned().or(environment)
    }
}
