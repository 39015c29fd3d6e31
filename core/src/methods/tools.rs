//! Tools that a client runs: it registers them with a session, takes each call, and replies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Method, context::replacement};
use crate::{
    context::{McpServer, invalid},
    error::{ErrorCode, Result},
    id::SessionId,
    methods::{Backend, peer},
    model::{Callers, ClientCall, ToolResult},
    session::commands::ReplaceServer,
    store,
};

/// Gives a session a client's tools, in place of those under that server's name. A running agent gets them by a
/// relaunch between turns, which this does not wait for. A new session takes the same server in its `context`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RegisterTools {
    pub(crate) session_id: SessionId,
    /// With its `name` and `tools`.
    pub(crate) server: McpServer,
}

impl Method for RegisterTools {
    const NAME: &str = "tools.register";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let (id, name) = (&self.session_id, self.server.name.clone());
        let before = backend.engine.record(id).await?.context;
        if !self.server.is_clients() || (before.has_server(&name) && before.client_server(&name).is_none()) {
            return Err(invalid(format!("the MCP server {name:.64} has no tools, or is not one that a client runs")));
        }
        let after = replacement(backend, id, before.clone().replacing(self.server)).await?;
        match after.client_server(&name).filter(|_| after != before) {
            Some(server) => backend.engine.submit(id, ReplaceServer(server.clone())).await,
            None => Ok(()),
        }
    }
}

/// Waits for a call of a client's tool, and gives it to this connection alone. It gives `null` when the session
/// that `callers` names is closed.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct NextCall {
    pub(crate) callers: Callers,
}

impl Method for NextCall {
    const NAME: &str = "tools.next";
    type Output = Option<ClientCall>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        tokio::select! {
            call = backend.client_calls.take(self.callers.clone(), peer().gone) => Ok(Some(call)),
            () = closed(backend, &self.callers) => backend.engine.require_open().map(|()| None),
            () = backend.engine.closed() => Err(store::closed()),
        }
    }
}

/// A session that is only stalled or detached will want its tools again.
async fn closed(backend: &Backend, callers: &Callers) {
    if let Callers::Session { session_id } = callers {
        let ended = backend.engine.wait_until(session_id, |now| !now.state.is_open()).await;
        if ended.err().is_none_or(|error| error.code == ErrorCode::SessionNotFound) {
            return;
        }
    }
    std::future::pending().await
}

/// Waits until a call is cancelled or has ended. After a reconnect, it tells the host that the call still runs here.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct WatchCall {
    pub(crate) call_id: String,
}

impl Method for WatchCall {
    const NAME: &str = "tools.watch";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        while_open(backend, backend.client_calls.watch(&self.call_id, peer().gone)).await
    }
}

/// Gives a call's result, also after its cancellation: a stop waits for that. Only the first result counts.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReplyToCall {
    pub(crate) call_id: String,
    pub(crate) result: ToolResult,
}

impl Method for ReplyToCall {
    const NAME: &str = "tools.reply";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        while_open(backend, backend.client_calls.reply(&self.call_id, self.result)).await
    }
}

/// A host that closes ends every call, and that is no news of the call itself.
async fn while_open(backend: &Backend, wait: impl Future<Output = ()>) -> Result<()> {
    tokio::select! {
        biased;
        () = backend.engine.closed() => Err(store::closed()),
        () = wait => Ok(()),
    }
}
