//! Something that a view reads in the background, and no longer wants once it is dropped.

use std::future::pending;

use supermux_core::Error;
use tokio::task::JoinHandle;

pub(super) struct Loading<T>(Option<JoinHandle<Result<T, Error>>>);

impl<T> Default for Loading<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Loading<T> {
    pub(super) fn start(read: impl Future<Output = Result<T, Error>> + Send + 'static) -> Self {
        Self(Some(tokio::spawn(read)))
    }

    pub(super) fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Cancel safe. It returns once, and never if nothing was started.
    pub(super) async fn done(&mut self) -> Result<T, Error> {
        let Some(task) = &mut self.0 else { return pending().await };
        let joined = task.await;
        self.0 = None;
        let Ok(outcome) = joined else { return pending().await };
        outcome
    }
}

impl<T> Drop for Loading<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}
