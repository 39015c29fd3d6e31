//! A session's worktree under its lock, and the one way in which the host changes it.

use std::sync::Arc;

use super::Backend;
use crate::{
    crash_point::crash_point,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::{Peer, peer},
    model::{Environment, MergeResult},
    session::{Envelope, Key, Launcher, SessionRecord, SessionWorktree, busy, commands, discarded},
    store::{self, blocking},
    worktree::{
        Abort, Git, Lock, Worktree, WorktreeState,
        operation::{Change, Operation, Pending},
    },
};

/// While it lives, no task of the session begins.
pub(super) struct Held {
    backend: Arc<Backend>,
    pub(super) id: SessionId,
    pub(super) worktree: Worktree,
    pub(super) state: WorktreeState,
    lock: Arc<Lock>,
    environment: Option<Environment>,
}

/// Runs work that goes on if its caller leaves. It is then told to stop, wherever that loses nothing.
pub(super) async fn run<T, F>(
    backend: &Arc<Backend>,
    work: impl FnOnce(Arc<Backend>, Abort) -> F + Send + 'static,
) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    backend.engine.require_open()?;
    let abort = Abort::default();
    let _caller = Caller(peer(), abort.clone());
    let until_closed = async move |backend: Arc<Backend>| {
        let (_claim, _leave) = (backend.engine.claim(), abort.leave.clone().drop_guard());
        tokio::select! {
            outcome = work(backend.clone(), abort) => outcome,
            () = backend.engine.closed() => Err(store::closed()),
        }
    };
    backend.to_the_end(until_closed).await
}

/// Tells the work, by being dropped, that nobody waits for it any more.
struct Caller(Peer, Abort);

impl Drop for Caller {
    fn drop(&mut self) {
        let Self(peer, abort) = self;
        // After a dropped line the call comes again, and takes up the check that still runs.
        if peer.is_remote && peer.gone.is_cancelled() { abort.leave.cancel() } else { abort.stop.cancel() }
    }
}

pub(super) fn worktree_of(record: SessionRecord) -> Result<SessionWorktree> {
    let none = || Error::invalid_input(format!("session {} has no worktree", record.session_id));
    Ok(*record.worktree.clone().ok_or_else(none)?)
}

pub(super) fn require_files(id: &SessionId, state: &WorktreeState) -> Result<()> {
    match state {
        WorktreeState { removed: true, .. } => Err(discarded(id)),
        WorktreeState { created: false, .. } => {
            Err(Error::new(ErrorCode::WorktreeFailed, format!("the worktree of session {id} has not been made yet")))
        }
        _ => Ok(()),
    }
}

pub(super) fn is_running(record: &SessionRecord) -> bool {
    record.loan.is_some()
        || record.turn_id.is_some()
        || record.active_task_id.is_some()
        || (!record.queued.is_empty() && record.pause.is_none())
}

/// Refuses while an agent works in the worktree: its own session's, a child's or a fork's.
pub(super) async fn require_rest(backend: &Backend, worktree: &Worktree) -> Result<()> {
    for record in sessions_in(backend, worktree).await? {
        // A detached session may have finished since it was last stored.
        if is_running(&record) {
            backend.engine.submit(&record.session_id, commands::Attach).await?;
            if is_running(&backend.engine.record(&record.session_id).await?) {
                return Err(busy(&record.session_id));
            }
        }
    }
    Ok(())
}

/// Those that are open.
pub(super) async fn sessions_in(backend: &Backend, worktree: &Worktree) -> Result<Vec<SessionRecord>> {
    let path = worktree.path.to_string_lossy().into_owned();
    backend.store.read(move |store| store.open_sessions_in(&path)).await
}

impl Held {
    /// Waits for the lock, and finishes what a dead host has begun.
    pub(super) async fn take(
        backend: &Arc<Backend>,
        id: &SessionId,
        environment: Option<Environment>,
        abort: &Abort,
    ) -> Result<Self> {
        let worktree = worktree_of(backend.engine.record(id).await?)?.plan;
        let mut held = Self::lock(backend, id, worktree, environment, abort).await?;
        held.state = worktree_of(backend.engine.record(id).await?)?.state;
        Ok(held)
    }

    async fn lock(
        backend: &Arc<Backend>,
        id: &SessionId,
        worktree: Worktree,
        environment: Option<Environment>,
        abort: &Abort,
    ) -> Result<Self> {
        let (plan, abort, session) = (worktree.clone(), abort.clone(), id.clone());
        let take = move |launcher: &Launcher| {
            Ok((Arc::new(plan.lock(&abort)?), Pending::of(&launcher.state, &session)?.read()?))
        };
        let (lock, unfinished) = backend.with_files(take).await?;
        let state = WorktreeState::default();
        let held = Self { backend: backend.clone(), id: id.clone(), worktree, state, lock, environment };
        if let Some(operation) = unfinished {
            // Whoever asked for it asks again, and is told then what is wrong.
            let _ = held.finish(operation, true).await?;
        }
        Ok(held)
    }

    pub(super) async fn with_git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Worktree, &Git) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (worktree, lock, environment) = (self.worktree.clone(), self.lock.clone(), self.environment.clone());
        blocking(move || work(&worktree, &worktree.repository(environment.as_ref())?.holding(&lock, &Abort::default())))
            .await
    }

    /// Makes the change, and has the session store it under that key. Gives what has landed, if anything has.
    pub(super) async fn change(&self, change: Change, key: Option<Key>) -> Result<Option<MergeResult>> {
        let key = key.map_or_else(|| (uuid::Uuid::new_v4().to_string(), String::new()), |key| (key.name, key.digest));
        let operation = Operation { session: self.id.clone(), worktree: self.worktree.clone(), key, change };
        let written = operation.clone();
        self.backend
            .with_files(move |launcher| Pending::of(&launcher.state, &written.session)?.write(&written))
            .await?;
        self.finish(operation, false).await?
    }

    /// The inner error is the operation's own. After the outer one, the operation is still to be finished.
    async fn finish(&self, operation: Operation, is_repeat: bool) -> Result<Result<Option<MergeResult>>> {
        let (engine, id) = (&self.backend.engine, self.id.clone());
        let key = Key { name: operation.key.0.clone(), digest: operation.key.1.clone() };
        let outcome = match engine.stored_reply(&id, Some(&key)).await? {
            Some(landed) => Ok(landed),
            None => {
                let (lock, environment, change) =
                    (self.lock.clone(), self.environment.clone(), operation.change.clone());
                match blocking(move || operation.carry_out(environment.as_ref(), &lock, is_repeat)).await {
                    Ok(diffstat) => {
                        let mail = Envelope::from(commands::WorktreeChanged { change, diffstat }).with_key(Some(key));
                        match engine.submit(&id, mail).await {
                            Err(error) if error.code == ErrorCode::SessionNotFound => Err(error),
                            stored => Ok(stored?),
                        }
                    }
                    Err(error) => Err(error),
                }
            }
        };
        crash_point("worktree-stored");
        self.backend.with_files(move |launcher| Pending::of(&launcher.state, &id)?.clear()).await?;
        Ok(outcome)
    }
}

/// Finishes in the background the operations that a dead host has begun.
pub(crate) async fn finish_operations(backend: &Arc<Backend>) -> Result<()> {
    let read = |launcher: &Launcher| Pending::all(&launcher.state)?.iter().map(Pending::read).collect();
    let unfinished: Vec<Option<Operation>> = backend.with_files(read).await?;
    for Operation { session, worktree, .. } in unfinished.into_iter().flatten() {
        let finish = move |backend: Arc<Backend>, abort: Abort| async move {
            Held::lock(&backend, &session, worktree, None, &abort).await.map(drop)
        };
        let backend = backend.clone();
        backend.clone().spawn(async move {
            if let Err(error) = run(&backend, finish).await {
                tracing::warn!(code = %error.code, "a change to a worktree could not be finished");
            }
        });
    }
    Ok(())
}
