//! What every method runs against: the parts of one open host.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::{sync::Mutex, task::JoinHandle};

use super::{
    logins::Logins,
    running_calls::{RunningCall, RunningCalls},
};
use crate::{
    engine::Engine,
    error::Result,
    model::CloseMode,
    session::{Launcher, Life},
    store::{self, Store},
    tenancy::Tenancy,
};

pub(crate) struct Backend {
    pub(crate) engine: Arc<Engine>,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) store: Store,
    /// The store's identity.
    pub(crate) store_id: String,
    pub(crate) tenancy: Tenancy,
    pub(crate) logins: Logins,
    pub(crate) running_calls: RunningCalls,
    #[cfg(feature = "mcp")]
    pub(crate) client_calls: crate::mcp::ClientCalls,
    /// Held from the search for a conversation's session until one is stored, so that there are never two.
    pub(super) adopting: Mutex<()>,
    closing: Mutex<()>,
    /// Its core was dropped while open, which clients are to take for a crash.
    dropped: AtomicBool,
}

impl Backend {
    pub(crate) fn new(
        engine: Arc<Engine>,
        launcher: Arc<Launcher>,
        store: Store,
        store_id: String,
        tenancy: Tenancy,
    ) -> Arc<Self> {
        let (logins, running_calls, adopting, closing, dropped) = Default::default();
        Arc::new(Self {
            engine,
            launcher,
            store,
            store_id,
            tenancy,
            logins,
            running_calls,
            #[cfg(feature = "mcp")]
            client_calls: Default::default(),
            adopting,
            closing,
            dropped,
        })
    }

    pub(crate) fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.launcher.runtime.spawn(task)
    }

    /// Runs work of several steps, which goes on even if its caller leaves.
    pub(crate) async fn to_the_end<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        store::joined(self.spawn(work(self.clone()))).await
    }

    /// Runs work that reads or writes files, off the async threads.
    pub(crate) async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Launcher) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let launcher = self.launcher.clone();
        store::blocking(move || work(&launcher)).await
    }

    /// After a stop, waits for the host tools that it cancelled.
    pub(super) async fn wait_for_calls(&self, matches: impl Fn(&RunningCall) -> bool) -> Result<()> {
        self.running_calls.wait(self.launcher.limits.interrupt_timeout, matches).await
    }

    /// Closes every session that way, then the store. If a shutdown fails, it can be tried again.
    pub(super) async fn close(&self, mode: CloseMode) -> Result<()> {
        let _one_at_a_time = self.closing.lock().await;
        if self.engine.life() == Life::Closed {
            return Ok(());
        }
        self.engine.close_sessions(mode).await?;
        let returned = self.wait_for_calls(|_| mode == CloseMode::Shutdown).await;
        let retracted = if self.tenancy.holds() { self.launcher.state.retract_endpoint() } else { Ok(()) };
        self.abandon().await;
        retracted.and(returned)
    }

    pub(crate) fn core_dropped(&self) {
        self.dropped.store(self.engine.life() != Life::Closed, Ordering::SeqCst);
        drop(self.abandon());
    }

    pub(crate) fn was_dropped(&self) -> bool {
        self.dropped.load(Ordering::SeqCst)
    }

    /// Lets go of everything at once, as a kill would. The future ends when the lock is released.
    fn abandon(&self) -> impl Future<Output = ()> + use<> {
        self.engine.abandon();
        let (logins, store) = (self.logins.cancel_all(), self.store.close());
        async {
            logins.await;
            store.await;
        }
    }
}

impl std::fmt::Debug for Backend {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Backend").field("state_dir", &self.launcher.state.path()).finish_non_exhaustive()
    }
}
