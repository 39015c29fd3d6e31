//! One host for a whole program, opened on first use.

use std::{fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;

use super::{Host, fence::closing};
use crate::{error::Result, model::CloseMode};

/// Opens a [`Host`] when it is first asked for one, and never again once it is closed.
pub struct HostProvider {
    open: Box<dyn Fn() -> BoxFuture<'static, Result<Host>> + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    host: Option<Arc<Host>>,
    closed: bool,
}

impl HostProvider {
    /// `open` runs at the first [`HostProvider::get`], and at the next if it failed.
    pub fn new<F>(open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Host>> + Send + 'static,
    {
        Self { open: Box::new(move || open().boxed()), state: Mutex::default() }
    }

    /// The one host.
    pub async fn get(&self) -> Result<Arc<Host>> {
        let mut state = self.state.lock().await;
        match &state.host {
            _ if state.closed => Err(closing()),
            Some(host) => Ok(host.clone()),
            None => Ok(state.host.insert(Arc::new((self.open)().await?)).clone()),
        }
    }

    /// Closes the host, if it was ever opened. If that fails, call it again.
    pub async fn close(&self, mode: CloseMode) -> Result<()> {
        let mut state = self.state.lock().await;
        state.closed = true;
        if let Some(host) = &state.host {
            host.close(mode).await?;
        }
        state.host = None;
        Ok(())
    }
}

impl fmt::Debug for HostProvider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HostProvider").finish_non_exhaustive()
    }
}
