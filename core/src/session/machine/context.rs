//! Changes to the context. The new one is stored first, and reaches the agent between turns.

use serde::{Deserialize, Serialize};

use super::{Machine, commands::Ticket};
use crate::{
    context::{Context, ContextUpdate, McpServer, Plan},
    driver::{AgentContext, Operation, OperationId, Reply},
    error::{ErrorCode, Result},
    event::{Body, ChangeRoute, ChangedItem},
    settings::Applied,
};

/// A patch, planned against the context `before`.
#[derive(Debug)]
pub(crate) struct ChangeContext {
    pub(crate) before: Context,
    pub(crate) plan: Plan,
    pub(crate) never_reload: bool,
    pub(crate) hold_on_cache_impact: bool,
}

/// A change of the context that is stored and has not reached the agent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PendingUpdate {
    ticket: String,
    stage: UpdateStage,
    items: Vec<ChangedItem>,
    /// What comes back if the agent refuses.
    before: Context,
    never_reload: bool,
    hold_on_cache_impact: bool,
    was_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum UpdateStage {
    /// The running agent is to be offered it between turns.
    Due,
    Sent(OperationId),
    /// It waits for a new process.
    Reload,
    /// It was refused and taken back, and the agent's files are to follow.
    Undone,
}

impl Machine {
    pub(super) fn change_context(&mut self, change: ChangeContext) -> Result<Ticket<ContextUpdate>> {
        let ChangeContext { before, plan, never_reload, hold_on_cache_impact } = change;
        if self.state.context_update.is_some() || before != self.record.context {
            return Err(self.busy());
        }
        let routes = || plan.items.iter().map(|item| item.how);
        let live = routes().any(|how| how == ChangeRoute::Live) && routes().all(|how| how != ChangeRoute::Reload);
        let ticket = self.ids.uuid();
        self.state.context_update = Some(PendingUpdate {
            ticket: ticket.clone(),
            stage: if live && self.has_current_context() { UpdateStage::Due } else { UpdateStage::Reload },
            items: plan.items,
            before,
            never_reload,
            hold_on_cache_impact,
            was_idle: self.state.work.turn().is_none(),
        });
        self.store_context(plan.own);
        Ok(Ticket::new(ticket))
    }

    pub(super) fn store_context(&mut self, own: Context) {
        self.record.context = own;
        self.settings_changed();
    }

    /// The agent is relaunched with it between turns.
    pub(super) fn replace_server(&mut self, server: McpServer) {
        // A live update that is under way would count as this change too, or take it back.
        if let Some(update) = &mut self.state.context_update {
            update.before = std::mem::take(&mut update.before).replacing(server.clone());
            if update.stage != UpdateStage::Undone {
                update.stage = UpdateStage::Reload;
            }
        }
        self.store_context(self.record.context.clone().replacing(server));
    }

    pub(super) fn has_current_context(&self) -> bool {
        self.state.process.is(|agent| agent.context == self.wanted.context)
    }

    fn update_stage(&self) -> Option<UpdateStage> {
        self.state.context_update.as_ref().map(|update| update.stage)
    }

    /// A live change is under way, so other context is no reason to relaunch yet.
    pub(super) fn is_updating_live(&self) -> bool {
        self.update_stage().is_some_and(|stage| stage != UpdateStage::Reload)
    }

    /// The context's files are to be brought in line, for [`Machine::context_staged`].
    pub(super) fn needs_staging(&self) -> bool {
        match self.update_stage() {
            Some(UpdateStage::Due) => self.state.process.is_ready() && self.is_between_turns(),
            stage => stage == Some(UpdateStage::Undone),
        }
    }

    pub(crate) fn context_staged(&mut self, staged: Result<AgentContext>) {
        let Some(update) = &self.state.context_update else { return };
        let stage = match staged {
            _ if update.stage == UpdateStage::Undone => return self.finish_update(ChangeRoute::Unsupported),
            Err(error) => return self.live_update_replied(Err(error)),
            Ok(context) => {
                let (context, hold_on_cache_impact) =
                    (AgentContext { instructions: None, ..context }, update.hold_on_cache_impact);
                UpdateStage::Sent(
                    self.state.operations.push(Operation::UpdateContext { context, hold_on_cache_impact }),
                )
            }
        };
        self.state.context_update.iter_mut().for_each(|update| update.stage = stage);
    }

    pub(super) fn is_live_update(&self, id: OperationId) -> bool {
        self.update_stage() == Some(UpdateStage::Sent(id))
    }

    pub(super) fn live_update_replied(&mut self, reply: Result<Reply>) {
        let Some(update) = &mut self.state.context_update else { return };
        let (refused, reason) = match reply {
            Ok(Reply::Applied(_)) => {
                self.state.process.update(|agent| agent.context.clone_from(&self.wanted.context));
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
        let next_launch_has_it = self.state.process.is_down() && !(self.wants_agent() && self.host.has_environment);
        let relaunched = self.state.process.is_ready() && self.has_current_context() && route == ChangeRoute::Reload;
        if let Some(error) = self.record.error.clone().filter(|_| self.is_closing()) {
            let Some(update) = self.state.context_update.take() else { return };
            self.store_result::<()>(update.ticket, Err(error));
        } else if !self.is_open() || next_launch_has_it || relaunched {
            self.finish_update(route);
        }
    }

    fn finish_update(&mut self, route: ChangeRoute) {
        let Some(PendingUpdate { ticket, items: mut applied, was_idle, .. }) = self.state.context_update.take() else {
            return;
        };
        applied.iter_mut().filter(|item| item.how != ChangeRoute::Unsupported).for_each(|item| item.how = route);
        let waits =
            |item: &ChangedItem| item.how == ChangeRoute::Reload || (item.how == ChangeRoute::Live && !was_idle);
        let effective = if applied.iter().any(waits) { Applied::NextTurn } else { Applied::Now };
        if !applied.is_empty() {
            self.emit(None, &Body::ContextUpdated { applied: applied.clone() });
        }
        self.store_result(ticket, Ok(ContextUpdate { applied, effective }));
    }

    pub(super) fn tools_changed(&mut self, server: &str, mut item: ChangedItem) {
        if self.binding.shared.merged_with(&self.record).host_servers().any(|name| name == server) && self.is_open() {
            if self.record.capabilities.context.live_tools {
                (item.how, item.reason) = (ChangeRoute::Live, None);
            } else if !self.record.capabilities.resume {
                (item.how, item.reason) = (ChangeRoute::Unsupported, Some("it needs a relaunch".to_owned()));
            } else if let Some(update) = &mut self.state.context_update
                && item.how == ChangeRoute::Reload
                && update.stage != UpdateStage::Undone
            {
                // If the pending live update succeeded, the agent would count as having the current context,
                // new tools included. It would then never be relaunched to list them.
                update.stage = UpdateStage::Reload;
            }
            self.settings_changed();
            self.emit(None, &Body::ContextUpdated { applied: vec![item] });
        }
    }
}
