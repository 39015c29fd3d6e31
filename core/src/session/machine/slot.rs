//! The session's side of the host's [slots](crate::session::slots): what it occupies, and what it asks for.

use super::Machine;
use crate::session::slots::{AgentUse, Occupancy, SlotRequest};

/// The request that the host has answered. It is not stored: a new host is asked again.
#[derive(Default)]
pub(super) enum Slot {
    #[default]
    Unasked,
    Waiting(SlotRequest),
    Granted(SlotRequest),
}

impl Slot {
    fn request(&self) -> Option<&SlotRequest> {
        match self {
            Self::Unasked => None,
            Self::Waiting(request) | Self::Granted(request) => Some(request),
        }
    }
}

impl Machine {
    /// What the session would begin now, if it had a slot. A task keeps its slot until it has ended.
    pub(crate) fn slot_request(&self) -> Option<SlotRequest> {
        if !self.is_open() || self.is_lent() || !self.host.has_environment || self.state.work.current_task().is_some() {
            return None;
        }
        // A lead also waits for what is queued ahead of its child.
        let lead =
            self.state.queue.ids().filter_map(|id| self.tasks.get(id)).find_map(|task| task.parent_task_id.clone());
        if self.wants_agent() && self.state.process.is_down() {
            return Some(SlotRequest { lead, ..SlotRequest::default() });
        }
        let next = self.tasks.get(self.state.queue.next()?).filter(|_| self.state.work.is_idle())?;
        Some(SlotRequest { task_since: Some(next.created_at), max_parallel: next.max_parallel, lead })
    }

    pub(super) fn needs_slot_answer(&self) -> bool {
        self.slot_request().is_some_and(|request| self.slot.request() != Some(&request))
    }

    pub(crate) fn slot_answered(&mut self, request: SlotRequest, granted: bool) {
        if granted {
            self.slot = Slot::Granted(request);
            return;
        }
        self.slot = Slot::Waiting(request);
        self.state.process.update(|agent| agent.gives_way = true);
        self.record.queues_in_vault |= !self.state.journal.has_keeper();
    }

    pub(super) fn has_slot(&self) -> bool {
        matches!(&self.slot, Slot::Granted(granted) if self.slot_request().as_ref() == Some(granted))
    }

    pub(super) fn has_slot_for_task(&self) -> bool {
        self.has_slot() && self.slot.request().is_some_and(|request| request.task_since.is_some())
    }

    pub(super) fn may_launch(&self) -> bool {
        self.wants_agent() && (self.state.work.current_task().is_some() || self.has_slot())
    }

    pub(super) fn waits_for_slot(&self) -> bool {
        matches!(self.slot, Slot::Waiting(_))
    }

    /// Forgets an answer to what is no longer asked.
    pub(super) fn forget_stale_slot(&mut self) {
        if self.slot.request().is_some_and(|asked| self.slot_request().as_ref() != Some(asked)) {
            self.slot = Slot::Unasked;
        }
    }

    /// Stops an agent whose slot is wanted, unless its session's next task keeps that slot.
    pub(super) fn give_way(&mut self) {
        self.forget_stale_slot();
        let is_free = self.state.work.current_task().is_none() && !self.needs_slot_answer() && !self.has_slot();
        if is_free && self.state.process.is(|agent| agent.gives_way) {
            self.state.process.update(|agent| agent.gives_way = false);
            self.stop_if_idle();
        }
    }

    pub(crate) fn occupancy(&self) -> Occupancy {
        let (process, task) = (&self.state.process, self.current_task());
        let agent = match () {
            () if process.is_down() => AgentUse::None,
            () if process.is_stopping() || process.is(|agent| agent.idle || agent.gives_way) => AgentUse::Leaving,
            () if self.is_dispensable() => AgentUse::Idle,
            () => AgentUse::Needed,
        };
        Occupancy {
            has_task: task.is_some(),
            agent,
            lead: task.and_then(|task| task.parent_task_id.clone()),
            request: self.slot.request().cloned(),
        }
    }
}
