//! Steering an open session: its turn, its queue and its settings.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Method, keys};
use crate::{
    driver::HistoryPage,
    error::Result,
    id::SessionId,
    methods::Backend,
    model::{Interruption, PageRequest, PauseReason, Queued, SessionSnapshot, now_ms},
    session::{Envelope, commands},
    settings::{Applied, Approve, ConfigurationPatch, Permissions},
};

/// Tells the agent to end its turn, and waits for that.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct InterruptSession {
    pub(crate) session_id: SessionId,
    pub(crate) queued: Queued,
    pub(crate) key: Option<String>,
}

impl Method for InterruptSession {
    const NAME: &str = "sessions.interrupt";
    const STOPS: bool = true;
    type Output = Interruption;

    async fn run(self, backend: &Arc<Backend>) -> Result<Interruption> {
        let mail =
            Envelope::from(commands::Interrupt(self.queued)).with_key(keys::bind(self.key, Self::NAME, &self.queued)?);
        let (turn, task) = backend.engine.submit(&self.session_id, mail).await?;
        if turn.is_none() && task.is_none() {
            return Ok(Interruption::AlreadyIdle);
        }
        let stopped_at = now_ms();
        let goes_on = |now: &SessionSnapshot| {
            (turn.is_some() && now.turn_id == turn) || (task.is_some() && now.active_task_id == task)
        };
        let unconfirmed =
            |now: &SessionSnapshot| now.pause.as_ref().is_some_and(|it| it.reason == PauseReason::StopUnconfirmed);
        let snapshot = backend.engine.wait_until(&self.session_id, |now| !goes_on(now) || unconfirmed(now)).await?;
        let calls =
            backend.wait_for_calls(|call| call.sessions.contains(&self.session_id) && call.began_at <= stopped_at);
        Ok(if goes_on(&snapshot) || calls.await.is_err() { Interruption::Unconfirmed } else { Interruption::Stopped })
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }
}

macro_rules! queue_method {
    ($(#[$doc:meta])* $method:ident, $name:literal, stops: $stops:literal) => {
        $(#[$doc])*
        #[derive(Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub(crate) struct $method {
            pub(crate) session_id: SessionId,
            pub(crate) key: Option<String>,
        }

        impl Method for $method {
            const NAME: &str = $name;
            const STOPS: bool = $stops;
            type Output = ();

            async fn run(self, backend: &Arc<Backend>) -> Result<()> {
                let mail = Envelope::from(commands::$method).with_key(keys::bind(self.key, Self::NAME, &())?);
                backend.engine.submit(&self.session_id, mail).await
            }

            fn key(&mut self) -> Option<&mut Option<String>> {
                Some(&mut self.key)
            }
        }
    };
}

queue_method!(
    /// Lets a held queue go on.
    ReleaseQueue, "sessions.releaseQueue", stops: false
);
queue_method!(
    /// Cancels every queued task.
    ClearQueue, "sessions.clearQueue", stops: true
);

/// Changes the model, effort or tier.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ConfigureSession {
    pub(crate) session_id: SessionId,
    pub(crate) patch: ConfigurationPatch,
}

impl Method for ConfigureSession {
    const NAME: &str = "sessions.configure";
    type Output = Applied;

    async fn run(self, backend: &Arc<Backend>) -> Result<Applied> {
        backend.engine.submit(&self.session_id, commands::Configure(self.patch)).await
    }
}

/// Changes the agent's own mode or sandbox.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetPermissions {
    pub(crate) session_id: SessionId,
    pub(crate) permissions: Permissions,
}

impl Method for SetPermissions {
    const NAME: &str = "sessions.setPermissions";
    type Output = Applied;

    async fn run(self, backend: &Arc<Backend>) -> Result<Applied> {
        backend.engine.submit(&self.session_id, commands::SetPermissions(self.permissions)).await
    }
}

/// Changes the approval policy: from `ask` to `all` at any time, and otherwise while the session has no task.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetPolicy {
    pub(crate) session_id: SessionId,
    pub(crate) approve: Approve,
}

impl Method for SetPolicy {
    const NAME: &str = "sessions.setPolicy";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        backend.engine.submit(&self.session_id, commands::SetPolicy(self.approve)).await
    }
}

/// A page of the conversation's turns, as the agent has them.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReadHistory {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) page: PageRequest,
}

impl Method for ReadHistory {
    const NAME: &str = "sessions.history";
    const READS: bool = true;
    type Output = HistoryPage;

    async fn run(self, backend: &Arc<Backend>) -> Result<HistoryPage> {
        let history = commands::ReadHistory { limit: self.page.checked_limit()?, cursor: self.page.cursor };
        backend.engine.submit(&self.session_id, history).await
    }
}
