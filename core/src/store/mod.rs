//! The SQLite store. It knows rows and their order; what is in a row's JSON is its caller's business.

mod batch;
mod change;
mod erasure;
mod feed;
pub(crate) mod file;
#[cfg(any(test, fuzzing))]
mod memory;
mod packed;
mod reader;
mod schema;
mod search;
mod version_2;
mod writer;

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError, mpsc},
    time::{Duration, Instant},
};

use rusqlite::Connection;
use supermux_environment::{Lock, PrivateDir};
use tokio::sync::{RwLock, RwLockReadGuard, Semaphore, oneshot};

#[cfg(any(test, fuzzing))]
pub(crate) use self::memory::Memory;
use self::writer::{Job, Writer};
pub(crate) use self::{
    batch::Batch,
    change::{Change, Commit},
    reader::{Reader, Span},
};
use crate::{
    error::{Error, ErrorCode, Result},
    types::lock,
};

/// How long an erasure waits for other programs that read the store.
const ERASURE_PATIENCE: Duration = Duration::from_secs(15);
const ERASURE_PAUSE: Duration = Duration::from_millis(100);

/// How many reads can run at once.
const READERS: usize = 4;

tokio::task_local! {
    static READ_TURNS: Arc<Semaphore>;
}

/// Lets a set of tasks have only a few reads under way, so that results cannot pile up faster than they are taken.
///
/// It is for spawned tasks only: a future that its owner stops polling would keep its turn.
#[derive(Clone)]
pub(crate) struct ReadTurns(Arc<Semaphore>);

impl ReadTurns {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(READERS)))
    }

    pub(crate) fn scope<F: Future>(&self, task: F) -> impl Future<Output = F::Output> + use<F> {
        READ_TURNS.scope(self.0.clone(), task)
    }
}

/// One thread writes, with group commit. Reads use connections of their own, and never wait for it.
#[derive(Clone)]
pub(crate) struct Store {
    jobs: mpsc::Sender<Job>,
    readers: Arc<Readers>,
    deletions: Arc<RwLock<()>>,
    #[cfg(test)]
    simulated: Option<Arc<dyn Simulated>>,
}

#[derive(Default)]
struct Readers {
    free: Mutex<Vec<Connection>>,
    freed: Condvar,
}

/// Returns its connection also if the read panics.
struct Borrowed<'a>(&'a Readers, Option<Connection>);

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        lock(&self.0.free).extend(self.1.take());
        self.0.freed.notify_one();
    }
}

impl Readers {
    fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let free = self.freed.wait_while(lock(&self.free), |free| free.is_empty());
        let connection = free.unwrap_or_else(PoisonError::into_inner).pop();
        let mut borrowed = Borrowed(self, connection);
        let transaction = borrowed.1.as_mut().ok_or_else(closed)?.transaction()?;
        read(&Reader(&transaction))
    }
}

/// The disk of a simulation, which decides when each commit and each read happens.
#[cfg(test)]
pub(crate) trait Simulated: Send + Sync {
    fn commit(&self, commit: Commit) -> futures_util::future::BoxFuture<'_, ()>;
    fn memory(&self) -> futures_util::future::BoxFuture<'_, Arc<Mutex<Memory>>>;
}

impl Store {
    /// Blocks. The store keeps `lock` until its last write is done.
    pub(crate) fn open(directory: &PrivateDir, lock: Lock, max_event_bytes: u64) -> Result<Self> {
        let connection = schema::open(directory)?;
        let free = Mutex::new((0..READERS).map(|_| schema::connect(directory)).collect::<Result<_>>()?);
        let (jobs, inbox) = mpsc::channel();
        let writer = Writer::new(connection, directory.clone(), max_event_bytes);
        std::thread::Builder::new()
            .name("supermux-store".into())
            .spawn(move || writer.run(&inbox, lock))
            .map_err(|error| Error::new(ErrorCode::StorageFailed, format!("the store cannot start: {error}")))?;
        Ok(Self {
            jobs,
            readers: Arc::new(Readers { free, freed: Condvar::new() }),
            deletions: Arc::default(),
            #[cfg(test)]
            simulated: None,
        })
    }

    #[cfg(test)]
    pub(crate) fn simulated(disk: Arc<dyn Simulated>) -> Self {
        Self { jobs: mpsc::channel().0, readers: Arc::default(), deletions: Arc::default(), simulated: Some(disk) }
    }

    /// Stores all of `commit` or none of it.
    pub(crate) async fn commit(&self, commit: Commit) -> Result<()> {
        #[cfg(test)]
        if let Some(disk) = &self.simulated {
            disk.commit(commit).await;
            return Ok(());
        }
        let (done, outcome) = oneshot::channel();
        self.jobs.send(Job::Commit(commit, done)).map_err(|_| closed())?;
        outcome.await.map_err(|_| closed())?
    }

    /// Erasures wait while this is held, so that deletions which run side by side share one.
    pub(crate) async fn begin_deletion(&self) -> RwLockReadGuard<'_, ()> {
        self.deletions.read().await
    }

    /// Returns once the files hold nothing of what was committed with [`Change::EraseLater`].
    pub(crate) async fn erase(&self) -> Result<()> {
        drop(self.deletions.write().await);
        let started = Instant::now();
        let (code, why) = loop {
            let (done, outcome) = oneshot::channel();
            self.jobs.send(Job::Erase(done)).map_err(|_| closed())?;
            match outcome.await.map_err(|_| closed())? {
                Ok(true) => return Ok(()),
                Ok(false) if started.elapsed() < ERASURE_PATIENCE => tokio::time::sleep(ERASURE_PAUSE).await,
                Ok(false) => break (ErrorCode::StorageFailed, "another program is reading store.db".to_owned()),
                Err(error) if error.code == ErrorCode::StorageFull => {
                    break (error.code, "there is no room to rewrite store.db".to_owned());
                }
                Err(error) => break (error.code, error.message),
            }
        };
        let message = format!("deleted sessions are not yet erased from the store's files: {why}; repeat this later");
        Err(Error::new(code, message))
    }

    /// Runs `read` on one consistent state of the store.
    pub(crate) async fn read<T, F>(&self, read: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&Reader<'_>) -> Result<T> + Send + 'static,
    {
        #[cfg(test)]
        if let Some(disk) = &self.simulated {
            return read(&lock(&*disk.memory().await).reader());
        }
        let _turn = match READ_TURNS.try_with(Arc::clone) {
            Ok(turns) => turns.acquire_owned().await.ok(),
            Err(_) => None,
        };
        let readers = self.readers.clone();
        blocking(move || readers.read(read)).await
    }

    /// Refuses all later commits. The future ends once the state directory's lock is released.
    pub(crate) fn close(&self) -> impl Future<Output = ()> + use<> {
        let (done, released) = oneshot::channel::<()>();
        let _ = self.jobs.send(Job::Close(done));
        async move { drop(released.await) }
    }
}

/// Runs `work` off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    joined(tokio::task::spawn_blocking(work)).await
}

pub(crate) async fn joined<T>(task: tokio::task::JoinHandle<Result<T>>) -> Result<T> {
    match task.await {
        Ok(result) => result,
        Err(error) => Err(error.try_into_panic().map_or_else(|_| closed(), |panic| std::panic::resume_unwind(panic))),
    }
}

pub(crate) fn closed() -> Error {
    Error::new(ErrorCode::CoreClosed, "the supermux host has been stopped")
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull) {
            let message =
                "the state directory's disk is full; what was accepted is kept, and goes on when there is room";
            return Self::new(ErrorCode::StorageFull, message);
        }
        Self::new(ErrorCode::StorageFailed, format!("the store failed: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn reads_run_side_by_side() {
        let temporary = tempfile::tempdir().unwrap();
        let directory = PrivateDir::open_root(temporary.path()).unwrap();
        let store = Store::open(&directory, directory.try_lock("lock").unwrap().unwrap(), u64::MAX).unwrap();
        let barrier = Arc::new(Barrier::new(READERS));
        let reads =
            vec![barrier; READERS].into_iter().map(|all| store.read(move |store| (all.wait(), store.identity()).1));
        let identities = futures_util::future::try_join_all(reads).await.unwrap();
        assert!(identities.iter().all(|identity| *identity == identities[0]));
    }
}
