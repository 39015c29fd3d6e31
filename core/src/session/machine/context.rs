//! Changes to the context. The new one is stored first, and reaches the agent between turns.

use super::Machine;
use crate::{
    context::{Context, ContextUpdate, Plan},
    driver::{AgentContext, Operation, OperationId, Reply},
    error::{ErrorCode, Result},
    event::{Body, ChangeRoute, ChangedItem},
    session::{
        command::Outcome,
        records::{PendingUpdate, Phase, UpdateStage, Wish},
    },
    settings::Applied,
};

/// A patch, planned against the context `before`.
#[derive(Debug)]
pub(crate) struct ContextChange {
    pub(crate) before: Context,
    pub(crate) plan: Plan,
    pub(crate) never_reload: bool,
    pub(crate) hold_on_cache_impact: bool,
}

impl Machine {
    pub(super) fn change_context(&mut self, change: ContextChange) -> Result<Outcome> {
        let ContextChange { before, plan, never_reload, hold_on_cache_impact } = change;
        if self.runtime.context_update.is_some() || before != self.record.snapshot.context {
            return Err(self.busy());
        }
        let routes = || plan.items.iter().map(|item| item.how);
        let live = routes().any(|how| how == ChangeRoute::Live) && routes().all(|how| how != ChangeRoute::Reload);
        let ticket = self.new_ticket();
        self.runtime.context_update = Some(PendingUpdate {
            ticket: ticket.clone(),
            stage: if live && self.has_current_context() { UpdateStage::Due } else { UpdateStage::Reload },
            items: plan.items,
            before,
            never_reload,
            hold_on_cache_impact,
            was_idle: self.runtime.turn.is_none(),
        });
        self.store_context(plan.own);
        Ok(Outcome::Pending(ticket))
    }

    pub(super) fn store_context(&mut self, own: Context) {
        self.record.snapshot.context = own;
        self.settings_changed();
    }

    pub(super) fn has_current_context(&self) -> bool {
        self.runtime.process.context == self.context_fingerprint
    }

    fn update_stage(&self) -> Option<UpdateStage> {
        self.runtime.context_update.as_ref().map(|update| update.stage)
    }

    /// A live change is under way, so other context is no reason to relaunch yet.
    pub(super) fn is_updating_live(&self) -> bool {
        self.update_stage().is_some_and(|stage| stage != UpdateStage::Reload)
    }

    /// The context's files are to be brought in line, for [`Machine::context_staged`].
    pub(super) fn needs_staging(&self) -> bool {
        match self.update_stage() {
            Some(UpdateStage::Due) => self.runtime.phase == Phase::Ready && self.is_between_turns(),
            stage => stage == Some(UpdateStage::Undone),
        }
    }

    pub(crate) fn context_staged(&mut self, staged: Result<AgentContext>) {
        let Some(update) = &self.runtime.context_update else { return };
        let stage = match staged {
            _ if update.stage == UpdateStage::Undone => return self.finish_update(ChangeRoute::Unsupported),
            Err(error) => return self.live_update_replied(Err(error)),
            Ok(context) => {
                let (context, hold_on_cache_impact) =
                    (AgentContext { instructions: None, ..context }, update.hold_on_cache_impact);
                UpdateStage::Sent(self.queue_operation(Operation::UpdateContext { context, hold_on_cache_impact }))
            }
        };
        self.runtime.context_update.iter_mut().for_each(|update| update.stage = stage);
    }

    pub(super) fn is_live_update(&self, id: OperationId) -> bool {
        self.update_stage() == Some(UpdateStage::Sent(id))
    }

    pub(super) fn live_update_replied(&mut self, reply: Result<Reply>) {
        let Some(update) = &mut self.runtime.context_update else { return };
        let (refused, reason) = match reply {
            Ok(Reply::Applied(_)) => {
                self.runtime.process.context.clone_from(&self.context_fingerprint);
                return self.finish_update(ChangeRoute::Live);
            }
            Ok(_) => (update.never_reload, "the running agent cannot take it".to_owned()),
            Err(error) => (update.never_reload || error.code == ErrorCode::ContextUnsupported, error.message),
        };
        for item in update.items.iter_mut().filter(|item| item.how == ChangeRoute::Live) {
            item.reason = Some(reason.clone());
        }
        update.stage = if refused { UpdateStage::Undone } else { UpdateStage::Reload };
        if refused {
            let before = std::mem::take(&mut update.before);
            self.store_context(before);
        }
    }

    /// Ends the update once no agent is left that has the old context.
    pub(super) fn follow_context_update(&mut self) {
        let Some(stage) = self.update_stage() else { return };
        let route = if stage == UpdateStage::Undone { ChangeRoute::Unsupported } else { ChangeRoute::Reload };
        let next_launch_has_it = self.runtime.phase == Phase::Down && !(self.wants_agent() && self.has_environment);
        let relaunched =
            self.runtime.phase == Phase::Ready && self.has_current_context() && route == ChangeRoute::Reload;
        if let Some(error) = self.record.snapshot.error.clone().filter(|_| self.is_closing()) {
            let Some(update) = self.runtime.context_update.take() else { return };
            self.redeem::<()>(update.ticket, Err(error));
        } else if self.runtime.wish == Wish::Stop || next_launch_has_it || relaunched {
            self.finish_update(route);
        }
    }

    fn finish_update(&mut self, route: ChangeRoute) {
        let Some(PendingUpdate { ticket, items: mut applied, was_idle, .. }) = self.runtime.context_update.take()
        else {
            return;
        };
        applied.iter_mut().filter(|item| item.how != ChangeRoute::Unsupported).for_each(|item| item.how = route);
        let waits =
            |item: &ChangedItem| item.how == ChangeRoute::Reload || (item.how == ChangeRoute::Live && !was_idle);
        let effective = if applied.iter().any(waits) { Applied::NextTurn } else { Applied::Now };
        if !applied.is_empty() {
            self.emit(None, &Body::ContextUpdated { applied: applied.clone() });
        }
        self.redeem(ticket, Ok(ContextUpdate { applied, effective }));
    }

    /// A host server has one tool more or less. `item` says what follows for an agent that lists once.
    pub(super) fn tools_changed(&mut self, server: &str, mut item: ChangedItem) -> Outcome {
        if self.binding.shared.merged_with(&self.record).host_servers().any(|name| name == server)
            && self.runtime.wish == Wish::Run
        {
            if self.record.snapshot.capabilities.context.live_tools {
                (item.how, item.reason) = (ChangeRoute::Live, None);
            } else if !self.record.snapshot.capabilities.resume {
                (item.how, item.reason) = (ChangeRoute::Unsupported, Some("it needs a relaunch".to_owned()));
            } else if let Some(update) = &mut self.runtime.context_update
                && item.how == ChangeRoute::Reload
                && update.stage != UpdateStage::Undone
            {
                // Its confirmation would pass for one of the new tools too.
                update.stage = UpdateStage::Reload;
            }
            self.settings_changed();
            self.emit(None, &Body::ContextUpdated { applied: vec![item] });
        }
        Outcome::Done
    }
}
