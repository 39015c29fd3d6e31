//! A core whose sessions each bring their own agent, and a fence that gives each id one owner.

mod fence;
mod handle;
mod provider;
mod registration;

use std::sync::Arc;

use self::fence::Fence;
pub use self::{handle::HostHandle, provider::HostProvider, registration::Registration};
use crate::{
    core::{Core, CoreBuilder},
    error::Result,
    model::CloseMode,
};

/// A [`Core`] for a program that gives every session its own command and variables, such as one
/// sign-in for each user. Those are never stored, so register a session again after a restart.
///
/// Until then the session stays detached: its agent works on and its keeper holds the output, but
/// nothing is ever launched without its registration. Dropping the host is like being killed.
#[derive(Debug)]
pub struct Host {
    core: Core,
    fence: Arc<Fence>,
}

impl Host {
    /// Opens the core without any of the builder's agents.
    pub async fn open(core: CoreBuilder) -> Result<Self> {
        Ok(Self { core: core.with_registered_agents().open().await?, fence: Arc::default() })
    }

    /// The core, to list, subscribe, serve, or shut down a session that nobody has registered.
    pub fn core(&self) -> &Core {
        &self.core
    }

    /// A handle that can start the session. It launches nothing, and owns the id only once it starts.
    pub fn register(&self, registration: Registration) -> Result<HostHandle> {
        self.fence.check(&registration.id)?;
        Ok(HostHandle::new(self.core.backend.clone(), self.fence.clone(), registration))
    }

    /// Refuses every further start, and [closes the core](Core::close). If that fails, call it again.
    pub async fn close(&self, mode: CloseMode) -> Result<()> {
        self.fence.close();
        self.core.close(mode).await
    }
}
