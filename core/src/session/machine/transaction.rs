//! Gathers all that has changed into one commit.

use std::sync::Arc;

use serde::Serialize;

use super::Machine;
use crate::{
    driver::{HttpRequest, OperationId, Reply},
    error::Result,
    event::{Body, SessionState},
    session::records::{Effect, Phase, Wish},
    store::{Batch, Change, to_json},
};

/// `changes` are committed first. Only then may anything else in here be acted on.
#[derive(Debug, Default)]
pub(crate) struct Transaction {
    pub(crate) changes: Vec<Change>,
    pub(crate) synced: bool,
    pub(crate) urgent: bool,

    pub(crate) events: Option<Arc<Batch>>,
    /// The session, a task or a request has changed.
    pub(crate) revised: bool,
    /// A turn was told to stop.
    pub(crate) stopped: bool,
    pub(crate) effects: Vec<Effect>,
    /// Each with its launch.
    pub(crate) http: Vec<(u64, HttpRequest)>,
    pub(crate) replies: Vec<(OperationId, Result<Reply>)>,
    pub(crate) ack: Option<u64>,
}

/// Where a transaction goes: to the store and the keeper, or to their stand-ins in the simulation.
pub(crate) trait Outlet {
    type Error;

    async fn store(&mut self, changes: Vec<Change>, synced: bool, urgent: bool) -> Result<(), Self::Error>;
    async fn send(&mut self, effects: Vec<Effect>);
    fn ack(&mut self, seq: u64);
}

impl Transaction {
    /// The order that the promise rests on. What is left in `self` may be published afterwards.
    pub(crate) async fn commit<O: Outlet>(&mut self, outlet: &mut O) -> Result<(), O::Error> {
        if !self.changes.is_empty() {
            outlet.store(std::mem::take(&mut self.changes), self.synced, self.urgent).await?;
        }
        outlet.send(std::mem::take(&mut self.effects)).await;
        if let Some(seq) = self.ack {
            outlet.ack(seq);
        }
        Ok(())
    }
}

impl Machine {
    pub(crate) fn take(&mut self) -> Result<Transaction> {
        self.refresh_snapshot();
        let mut next = std::mem::take(&mut self.next);
        for id in std::mem::take(&mut self.changed_tasks) {
            if let Some((task, _)) = self.tasks.get(&id) {
                next.changes.push(task.change());
                next.revised = true;
            }
        }

        let (mut record, committed_runtime) = match self.committed.take() {
            Some((record, runtime)) => (Some(record), runtime),
            None => (None, String::new()),
        };
        next.revised |= record.as_ref() != Some(&self.record);
        if next.revised {
            let open = !self.is_closed();
            let snapshot = &mut self.record.snapshot;
            snapshot.revision += 1;
            snapshot.updated_at = self.now;
            let (agent, group, listed) = (snapshot.agent.clone(), snapshot.group.clone(), !self.record.unlisted);
            next.changes.push(Change::Session { open, listed, agent, group, json: to_json(&self.record) });
            record = Some(self.record.clone());
        }

        if let Some(driver) = &self.driver {
            self.runtime.process.driver = Some(driver.save()?);
        }
        let runtime = to_json(&self.runtime);
        next.events = self.log.take().map(Arc::new);
        if next.events.is_some() || runtime != committed_runtime {
            next.changes.push(Change::Runtime { seq: self.log.seq(), json: runtime.clone() });
        }
        if let Some(batch) = next.events.clone() {
            let open_messages = self.runtime.open_messages.iter().map(|open| open.from_seq);
            next.changes.push(Change::Events { keep_from: open_messages.fold(batch.first_seq, u64::min), batch });
        }
        self.committed = record.map(|record| (record, runtime));
        next.ack = self.position().map(|position| position.seq);
        Ok(next)
    }

    pub(super) fn new_ticket(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    /// Stores the result that a caller waits for, here or in the next host.
    pub(super) fn redeem<T: Serialize>(&mut self, ticket: String, result: Result<T>) {
        self.next.changes.push(Change::Receipt { key: ticket, digest: String::new(), json: to_json(&result) });
        self.next.revised = true;
    }

    fn refresh_snapshot(&mut self) {
        let (state, pause, task) = (self.state(), self.pause(), self.current_task().cloned());
        let conversation = &mut self.record.conversation;
        if conversation.saved {
            conversation.fork_of = None;
        }
        let snapshot = &mut self.record.snapshot;
        if snapshot.agent_session_id != conversation.id && snapshot.agent_session_id.is_some() {
            self.record.bookmark = None;
        }
        snapshot.agent_session_id.clone_from(&conversation.id);
        snapshot.turn_id = self.runtime.turn.as_ref().map(|turn| turn.id.clone());
        snapshot.active_task_id = task;
        snapshot.queued = self.runtime.queue.iter().cloned().collect();
        snapshot.pending_requests = self.requests.len();
        snapshot.pause = pause;
        snapshot.updating_context = self.runtime.context_update.is_some();
        if std::mem::replace(&mut snapshot.state, state) != state {
            self.emit(None, &Body::SessionStateChanged { state });
        }
    }

    fn state(&self) -> SessionState {
        let snapshot = &self.record.snapshot;
        let launching = self.runtime.phase != Phase::Ready && self.wants_agent() && self.has_environment;
        match self.runtime.wish {
            Wish::Stop if self.is_closing() => snapshot.state,
            Wish::Stop if snapshot.error.is_some() => SessionState::Failed,
            Wish::Stop => SessionState::Closed,
            Wish::Run if !self.requests.is_empty() => SessionState::Waiting,
            Wish::Run if launching || self.runtime.phase == Phase::Starting => SessionState::Starting,
            Wish::Run if self.runtime.phase == Phase::Ready && self.runtime.process.unseen => SessionState::Starting,
            Wish::Run if self.pause().is_some() => SessionState::Paused,
            Wish::Run if self.is_idle() => SessionState::Idle,
            Wish::Run => SessionState::Running,
        }
    }
}
