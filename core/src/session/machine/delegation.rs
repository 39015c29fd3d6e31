//! The tasks that the running task has delegated. It ends only when each has ended and its result
//! has been delivered once: in the reply of a tool, or else in the prompt of a further turn.

use std::collections::BTreeSet;

use super::{
    Machine,
    commands::Ticket,
    recovery::Wake,
    state::{ChildSpec, DelegationJob, End, Waiting},
};
use crate::{
    error::{Error, ErrorCode, Result},
    event::{TaskState, UsageTotals},
    id::{SessionId, TaskId},
    model::{Delivery, Receipt},
    prompt::Prompt,
    session::records::Lineage,
    store::Change,
};

const MAX_DEPTH: usize = 8;

/// What came of a [`DelegationJob`].
pub(crate) enum DelegationReport {
    Admitted {
        ticket: String,
        outcome: Result<Receipt>,
    },
    Changed {
        task: TaskId,
        seen: String,
        usage: Option<UsageTotals>,
    },
    /// With what the parent's model is to be told.
    Ended {
        task: TaskId,
        result: String,
        usage: Option<UsageTotals>,
    },
    Dismissed(SessionId),
}

/// In a tool's reply with a child's result. The ticket is random, so a model cannot make it up.
pub(crate) fn delivery_mark(ticket: &str) -> String {
    format!("{}{ticket}", supermux_bridge::DELIVERY_MARK)
}

impl Machine {
    pub(super) fn delegate(&mut self, call_id: &str, mut spec: ChildSpec) -> Result<Ticket<Receipt>> {
        let refuse = |why: String| Error::new(ErrorCode::InvalidParent, why);
        let ancestors = self.ancestors_of_child().ok_or_else(|| refuse("only a running task can delegate".into()))?;
        // Or the call of an agent that has died would give a child to the next task.
        if !self.state.host_calls.iter().any(|call| call.call_id == call_id) {
            return Err(refuse("the agent no longer waits for this call".into()));
        }
        if ancestors.iter().any(|(session, _)| *session == spec.session) {
            return Err(refuse(format!("session {} is this one, or one that waits for it", spec.session)));
        }
        if ancestors.len() > MAX_DEPTH {
            return Err(Error::new(
                ErrorCode::DelegationTooDeep,
                format!("delegation goes at most {MAX_DEPTH} levels deep"),
            ));
        }
        self.require_room(self.state.children.len())?;
        // The child's files wait in this session's directory until it is admitted.
        self.record.unsaved.extend(spec.create.iter_mut().flat_map(|child| std::mem::take(&mut child.unsaved)));
        let ticket = self.ids.uuid();
        let inherited = self.current_task().map(|task| Lineage {
            ticket: ticket.clone(),
            ancestors,
            deadline_at: task.deadline_at,
            policy: task.recovery.policy,
            budget: task.budget.left_after(task.usage()),
            max_parallel: task.max_parallel,
        });
        self.state.children.request(spec, inherited.unwrap_or_default());
        Ok(Ticket::new(ticket))
    }

    /// `None` unless a task runs and is to go on.
    fn ancestors_of_child(&self) -> Option<Vec<(SessionId, TaskId)>> {
        let task = self.current_task().filter(|_| !self.state.work.is_task_ending())?;
        let above = task.lineage.iter().flat_map(|lineage| lineage.ancestors.iter().cloned());
        Some(above.chain([(task.session_id.clone(), task.task_id.clone())]).collect())
    }

    /// The open tasks that other sessions delegated to this one.
    pub(crate) fn delegated_tasks(&self) -> Vec<(TaskId, Lineage)> {
        self.tasks.iter().filter_map(|task| Some((task.task_id.clone(), task.lineage.clone()?))).collect()
    }

    pub(crate) fn delegation_jobs(&self) -> BTreeSet<DelegationJob> {
        self.state.children.jobs(!self.is_open())
    }

    pub(crate) fn requested_child(&self, ticket: &str) -> Option<(&ChildSpec, &Lineage)> {
        self.state.children.requested(ticket)
    }

    pub(crate) fn delegation_reported(&mut self, report: DelegationReport, now: u64) {
        self.now = now;
        let children = &mut self.state.children;
        match report {
            DelegationReport::Admitted { ticket, .. } if children.requested(&ticket).is_none() => return,
            DelegationReport::Admitted { ticket, outcome } => {
                // A correction joins a task, and makes none.
                match outcome.as_ref().ok().filter(|receipt| receipt.effective_delivery != Delivery::Steer) {
                    Some(receipt) => children.admitted(&ticket, receipt.session_id.clone(), receipt.task_id.clone()),
                    None => children.forget(|other| other == ticket),
                }
                self.store_result(ticket, outcome);
            }
            DelegationReport::Changed { task, seen, usage } => {
                children.changed(&task, seen, usage.unwrap_or_default());
                self.count_children(UsageTotals::default());
            }
            DelegationReport::Ended { task, result, usage } => {
                let usage = children.ended(&task, result, usage);
                self.count_children(usage);
            }
            DelegationReport::Dismissed(session) => children.dismissed(&session),
        }
        self.next.revised = true;
        self.settle();
    }

    pub(super) fn dismiss(&mut self, parent: &SessionId) -> bool {
        let closes = self.is_idle() && self.record.parent_session_id.as_ref() == Some(parent);
        if closes {
            self.shut_down();
        }
        closes
    }

    /// Takes a tool's output, as the host sends it or as the agent's frames show it. A result whose mark is in it has been delivered.
    pub(super) fn note_deliveries(&mut self, output: &str) {
        self.state.children.mark_delivered(|ticket| output.contains(&delivery_mark(ticket)));
    }

    /// Before a result goes into a prompt, the bridge's notes must show that no tool's reply has carried it.
    pub(super) fn needs_deliveries(&self) -> bool {
        let is_due = self.state.work.waiting().is_some() && self.state.work.turn().is_none();
        is_due && self.state.children.has_unchecked_results()
    }

    pub(crate) fn undelivered_marks(&self) -> Vec<String> {
        self.state.children.tickets_with_results().map(delivery_mark).collect()
    }

    /// Takes those of the marks that the bridge has passed on to the agent.
    pub(crate) fn deliveries_checked(&mut self, delivered: &[String]) {
        self.state.children.check_results(|ticket| delivered.contains(&delivery_mark(ticket)));
        self.settle();
    }

    /// The task is not to complete, so its children are cancelled and nobody wants their results.
    pub(super) fn abandon_children(&mut self, end: &End) {
        if self.state.work.waiting().is_some() || !self.state.children.is_empty() || self.awaits_subagents() {
            self.state.work.overrule_completion(end);
        }
        self.state.children.cancel_all();
    }

    /// The task's turn has ended that way.
    pub(super) fn conclude(&mut self, task: TaskId, end: End, bookmark: Option<String>) {
        if end.state != TaskState::Completed {
            self.abandon_children(&end);
        }
        let mut steers = std::mem::take(&mut self.state.denial_reasons);
        steers.retain(|_| end.state == TaskState::Completed);
        let (mut ordinal, mut awaits_verdict) = (0, false);
        self.tasks.update(&task, self.now, |task| {
            awaits_verdict = task.output.is_some() && end.state == TaskState::Completed;
            task.responses += u32::from(end.state == TaskState::Completed);
            ordinal = task.responses;
        });
        if steers.is_empty()
            && self.state.children.is_empty()
            && !self.is_held_by_subagents(&end)
            && !awaits_verdict
            && !self.awaits_snapshot(&task)
        {
            self.state.subagents.task_ended();
            return self.finish_task(&task, end, bookmark);
        }
        if end.state == TaskState::Completed {
            self.next.changes.push(Change::Response { task: task.clone(), ordinal });
        }
        self.state.children.uncheck_results();
        self.state.work.begin_waiting(Waiting { task, end, bookmark, steers, parked: None });
        self.follow_requests();
    }

    pub(super) fn finish_waiting_task(&mut self) {
        self.needs_snapshot = false;
        let Some(Waiting { task, end, steers, .. }) = self.state.work.waiting() else { return };
        if self.is_held_by_subagents(end) {
            // Not every agent can stop one subagent, or be kept from taking up its result.
            if end.state != TaskState::Completed {
                self.stop_agent();
            }
            return;
        }
        if !self.state.children.is_empty()
            || (end.state == TaskState::Completed && !steers.is_empty())
            || self.parked().is_some()
            || self.awaits_verdict(end)
        {
            return;
        }
        let awaits_snapshot = self.awaits_snapshot(task);
        if self.tasks.get(task).is_some_and(|task| task.close) {
            self.end_keeper();
        }
        if self.is_closing() {
            return;
        }
        if awaits_snapshot {
            self.needs_snapshot = true;
        } else {
            self.end_waiting_task();
        }
    }

    pub(super) fn end_waiting_task(&mut self) {
        let Some(Waiting { task, end, bookmark, .. }) = self.state.work.take_waiting() else { return };
        self.state.subagents.task_ended();
        self.hold_queue_after(&task, &end);
        self.finish_task(&task, end, bookmark);
    }

    /// The waiting task's next prompt, if there is anything to tell it. Its results count as delivered.
    pub(super) fn take_continuation(&mut self) -> Option<(TaskId, Prompt)> {
        let waiting = self.state.work.waiting().filter(|_| !self.state.work.is_task_ending())?;
        if self.needs_deliveries() || (waiting.parked.is_some() && self.wake != Wake::Now) {
            return None;
        }
        let results = self.state.children.take_results(Prompt::MAX_TEXT_BYTES);
        if results.is_empty() && waiting.steers.is_empty() && waiting.parked.is_none() {
            return None;
        }
        let Waiting { task, steers, parked, .. } = self.state.work.take_waiting()?;
        let mut prompt = parked.map(|parked| self.unpark(&task, parked)).unwrap_or_default();
        if !results.is_empty() {
            let still_open = self.state.children.len();
            prompt = prompt.with_text(format!(
                "Tasks that you delegated have ended. Their results follow, one JSON object each; {still_open} more are to come.\n\
                 {}\nGo on with your own task. When none is to come, your reply is its final answer.",
                results.join("\n")
            ));
        }
        self.next.changes.push(Change::Answer { task: task.clone(), text: String::new() });
        Some((task, steers.into_iter().fold(prompt, Prompt::followed_by)))
    }
}
