//! One machine's data: a copy of its open and the recently closed sessions, which [`Watcher`] keeps current.
//!
//! An event marks its session as stale, and stale sessions are read again in batches. A periodic listing finds the
//! changes that have no event.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use supermux_core::{
    Api, Error, ErrorCode, SessionFilter, SessionId, SessionSnapshot, TaskSummary,
    event::{Body, Request, SessionState, Subagent, SubagentStatus},
};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::Machines;
use crate::client::{
    live::{QUEUED_SHOWN, summaries},
    machine::Machine,
};

type Result<T> = std::result::Result<T, Error>;

/// Changes are gathered for this long before they are read.
const GATHER: Duration = Duration::from_millis(50);
/// Detaching a session leaves no event.
const RECOUNT: Duration = Duration::from_secs(5);
const CONCURRENCY: usize = 16;
/// A search finds the older ones.
const CLOSED_SESSIONS: u32 = 100;

/// A session among those of all machines: its board's place, and its id.
pub(super) type Key = (usize, SessionId);

pub(super) struct Board {
    pub(super) machine: Machine,
    /// `None` until it is connected.
    pub(super) api: Option<Api>,
    /// Why it is not connected.
    pub(super) failure: Option<Error>,
    /// Why its calls are waiting.
    pub(super) trouble: Option<String>,
    pub(super) was_stopped: bool,
    pub(super) is_loaded: bool,
    pub(super) sessions: BTreeMap<SessionId, Entry>,
    /// Oldest first.
    pub(super) requests: Vec<Request>,
    stale: BTreeSet<SessionId>,
}

impl Board {
    pub(super) fn new(machine: Machine, api: Option<Api>) -> Self {
        let (failure, trouble, was_stopped, is_loaded, sessions, requests, stale) = Default::default();
        Self { machine, api, failure, trouble, was_stopped, is_loaded, sessions, requests, stale }
    }

    /// Forgets its sessions, which nothing can be done about now.
    pub(super) fn fail(&mut self, error: Error) {
        let was_stopped = self.was_stopped || error.code == ErrorCode::CoreClosed;
        *self = Self { failure: Some(error), was_stopped, ..Self::new(self.machine.clone(), None) };
    }

    /// Its sessions have been read, or will not be soon.
    pub(super) fn is_settled(&self) -> bool {
        self.is_loaded || self.failure.is_some()
    }
}

pub(super) struct Entry {
    /// Its board's place.
    pub(super) machine: usize,
    pub(super) session: SessionSnapshot,
    /// The first few queued tasks.
    pub(super) queued: Vec<TaskSummary>,
    /// The subagents that are running.
    pub(super) subagents: Vec<Subagent>,
}

impl Entry {
    pub(super) fn key(&self) -> Key {
        (self.machine, self.session.session_id.clone())
    }
}

pub(super) struct Watcher<'a> {
    api: &'a Api,
    group: &'a Option<String>,
    boards: &'a watch::Sender<Vec<Board>>,
    at: usize,
    is_stale: Notify,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(api: &'a Api, machines: &'a Machines, at: usize) -> Self {
        Self { api, group: &machines.group, boards: &machines.boards, at, is_stale: Notify::new() }
    }

    fn change(&self, change: impl FnOnce(&mut Board)) {
        self.boards.send_modify(|boards| change(&mut boards[self.at]));
    }

    /// Ends only if the host is lost. It may be dropped and called again.
    pub(super) async fn run(&self) -> Result<Infallible> {
        // Before the first reading, so that no change falls between the two.
        let mut events = self.api.subscribe().await?;
        let listening = async {
            while let Some(event) = events.next().await? {
                use Body::{AssistantDelta, CommandOutput, ReasoningDelta, ToolCall};
                if !matches!(
                    event.body,
                    AssistantDelta { .. } | ReasoningDelta { .. } | CommandOutput { .. } | ToolCall(_)
                ) {
                    self.boards.send_if_modified(|boards| {
                        boards[self.at].stale.insert(event.session_id);
                        false
                    });
                    self.is_stale.notify_one();
                }
            }
            Err::<Infallible, _>(Error::new(ErrorCode::CoreClosed, "the events have ended"))
        };
        Ok(tokio::try_join!(listening, self.refresh())?.0)
    }

    async fn refresh(&self) -> Result<Infallible> {
        loop {
            self.recount().await?;
            let changes = async {
                loop {
                    self.is_stale.notified().await;
                    sleep(GATHER).await;
                    let mut stale = BTreeSet::new();
                    self.change(|board| stale = std::mem::take(&mut board.stale));
                    let fresh = snapshots(self.api, &stale).await?;
                    stale.retain(|id| fresh.iter().all(|session| session.session_id != *id));
                    self.change(|board| board.sessions.retain(|id, _| !stale.contains(id)));
                    self.store(fresh).await?;
                }
            };
            // The timeout may interrupt a read. That loses nothing, because a full listing follows.
            if let Ok(failure) = timeout(RECOUNT, changes).await {
                return failure;
            }
        }
    }

    async fn recount(&self) -> Result<()> {
        let mut filter = SessionFilter::default().with_closed_limit(CLOSED_SESSIONS);
        filter.group.clone_from(self.group);
        let mut sessions: Vec<_> = self.api.sessions().list(filter).try_collect().await?;
        let ids: BTreeSet<_> = sessions.iter().map(|session| session.session_id.clone()).collect();
        self.change(|board| {
            board.sessions.retain(|id, _| ids.contains(id));
            sessions.retain(|session| board.sessions.get(&session.session_id).is_none_or(|it| it.session != *session));
        });
        self.store(sessions).await
    }

    async fn store(&self, mut sessions: Vec<SessionSnapshot>) -> Result<()> {
        sessions.retain(|session| self.group.is_none() || session.group == *self.group);
        let readings = stream::iter(sessions).map(async |session| unless_forgotten(self.read(session).await));
        let entries: Vec<_> = readings.buffer_unordered(CONCURRENCY).try_collect().await?;
        let mut requests = self.api.requests().list(None).await?;
        self.change(|board| {
            board.sessions.extend(entries.into_iter().flatten().map(|entry| (entry.session.session_id.clone(), entry)));
            requests.retain(|request| board.sessions.contains_key(&request.session_id));
            (board.requests, board.is_loaded) = (requests, true);
        });
        Ok(())
    }

    async fn read(&self, session: SessionSnapshot) -> Result<Entry> {
        let queued = summaries(self.api, &session.queued[..session.queued.len().min(QUEUED_SHOWN)]).await?;
        let mut subagents = Vec::new();
        if session.capabilities.subagents && matches!(session.state, SessionState::Running | SessionState::Waiting) {
            subagents = self.api.sessions().handle(&session.session_id).subagents().await?;
            subagents.retain(|subagent| subagent.status == SubagentStatus::Running);
        }
        Ok(Entry { machine: self.at, session, queued, subagents })
    }
}

/// Of those that have not been forgotten.
pub(super) async fn snapshots(api: &Api, ids: &BTreeSet<SessionId>) -> Result<Vec<SessionSnapshot>> {
    let snapshot = |id: SessionId| async move { unless_forgotten(api.sessions().handle(&id).snapshot().await) };
    let mut all = Vec::new();
    for some in Vec::from_iter(ids.iter().cloned()).chunks(CONCURRENCY) {
        all.extend(try_join_all(some.iter().cloned().map(snapshot)).await?.into_iter().flatten());
    }
    Ok(all)
}

fn unless_forgotten<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code, ErrorCode::SessionNotFound | ErrorCode::TaskNotFound) => Ok(None),
        result => result.map(Some),
    }
}
