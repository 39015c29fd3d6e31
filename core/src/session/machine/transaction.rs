//! Gathers all that has changed into one commit.

use std::sync::Arc;

use serde::Serialize;

use super::Machine;
use crate::{
    driver::{HttpRequest, OperationId, Reply},
    error::Result,
    event::{Body, SessionState},
    session::{
        framing::Cursor,
        records::{Effect, SessionRecord},
    },
    store::{Batch, Change},
    types::to_json,
};

/// After this many bytes of events, the state is written even if it is the same. Only then are they counted
/// towards the session's limit.
const MAX_UNCOUNTED_BYTES: u64 = 64 << 10;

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

/// What the store holds, so that a commit can leave out what has not changed.
pub(super) struct Committed {
    record: SessionRecord,
    state: String,
    cursor: Cursor,
    has_keeper: bool,
    /// Of the events that were stored after `state`.
    uncounted_bytes: u64,
}

impl Committed {
    pub(super) fn new(record: SessionRecord, state: String, cursor: Cursor, has_keeper: bool) -> Self {
        Self { record, state, cursor, has_keeper, uncounted_bytes: 0 }
    }

    /// Has the next commit write the state, with the newest `seq`.
    pub(super) fn outdate(&mut self) {
        self.state.clear();
    }
}

impl Machine {
    pub(crate) fn take(&mut self) -> Result<Transaction> {
        self.forget_stale_slot();
        self.refresh_record();
        #[cfg(debug_assertions)]
        self.check_invariants();
        self.state.process.save_driver()?;
        let mut next = std::mem::take(&mut self.next);
        let tasks = self.tasks.take_changes();
        next.revised |= !tasks.is_empty() || self.committed.as_ref().is_none_or(|it| it.record != self.record);
        next.changes.extend(tasks);
        next.changes.extend(self.state.subagents.take_changes());
        next.changes.extend(self.state.children.take_changes());

        let (is_new, cursor) = (self.committed.is_none(), self.state.journal.cursor());
        let (open, has_keeper) = (!self.is_closed(), self.position().is_some());
        let committed =
            self.committed.get_or_insert_with(|| Committed::new(self.record.clone(), String::new(), cursor, false));
        if next.revised {
            let record = &mut self.record;
            (record.revision, record.updated_at) = (record.revision + 1, self.now);
            let (agent, group, listed) = (record.agent.clone(), record.group.clone(), !record.unlisted);
            next.changes.push(Change::Session { open, listed, agent, group, json: to_json(record) });
            committed.record.clone_from(record);
        }

        // Most commits are a little text and the cursor after it. Those are one row, and leave the state's alone.
        next.events = self.log.take().map(Arc::new);
        if let Some(batch) = next.events.clone() {
            committed.uncounted_bytes += batch.bytes() as u64;
            next.changes.push(Change::Events { batch, cursor: to_json(&cursor) });
        }
        // A power cut is noticed by the keeper that it took. Without one, no event may be lost to it.
        let had_keeper = std::mem::replace(&mut committed.has_keeper, has_keeper);
        next.synced |= if has_keeper { !had_keeper } else { next.events.is_some() };
        let state = to_json(&self.state);
        let must_count = committed.uncounted_bytes > MAX_UNCOUNTED_BYTES.min(self.limits.max_event_bytes / 16);
        let is_same = state == committed.state && (next.events.is_some() || cursor == committed.cursor);
        if is_new || must_count || !is_same {
            let newest = next.events.as_ref().map_or(self.log.seq(), |batch| batch.first_seq);
            let keep_from = self.state.open.first_seq().map_or(newest, |first| first.min(newest));
            let (seq, cursor, json) = (self.log.seq(), to_json(&cursor), state.clone());
            next.changes.push(Change::State { seq, cursor, json, keep_from });
            (committed.state, committed.uncounted_bytes) = (state, 0);
        }
        committed.cursor = cursor;
        next.ack = self.position().map(|position| position.seq);
        Ok(next)
    }

    /// Stores the result that a caller waits for, here or in the next host.
    pub(super) fn store_result<T: Serialize>(&mut self, ticket: String, result: Result<T>) {
        self.next.changes.push(Change::Receipt { key: ticket, digest: String::new(), json: to_json(&result) });
        self.next.revised = true;
    }

    /// Copies into the record what callers are shown of the state.
    fn refresh_record(&mut self) {
        let (visible, pause) = (self.visible_state(), self.pause());
        let (record, state) = (&mut self.record, &self.state);
        if record.conversation.saved {
            record.conversation.fork_of = None;
        }
        if record.agent_session_id != record.conversation.id && record.agent_session_id.is_some() {
            record.bookmark = None;
        }
        record.agent_session_id.clone_from(&record.conversation.id);
        record.turn_id = state.work.turn().map(|turn| turn.id.clone());
        record.active_task_id = state.work.current_task().cloned();
        record.queued = state.queue.ids().cloned().collect();
        record.pending_requests = state.requests.pending().len();
        record.pause = pause;
        record.updating_context = state.context_update.is_some();
        if std::mem::replace(&mut record.state, visible) != visible {
            self.emit(None, &Body::SessionStateChanged { state: visible });
        }
    }

    fn visible_state(&self) -> SessionState {
        let process = &self.state.process;
        let is_launching = match process.is_ready() {
            true => process.is(|agent| agent.unseen),
            false => process.is_starting() || (self.wants_agent() && self.host.has_environment),
        };
        match self.is_open() {
            false if self.is_closing() => self.record.state,
            false if self.record.error.is_some() => SessionState::Failed,
            false => SessionState::Closed,
            true if !self.state.requests.pending().is_empty() => SessionState::Waiting,
            true if is_launching => SessionState::Starting,
            true if self.pause().is_some() => SessionState::Paused,
            true if self.waits_for_slot() || (self.is_lent() && !self.is_idle()) => SessionState::Queued,
            true if self.is_idle() => SessionState::Idle,
            true => SessionState::Running,
        }
    }
}
