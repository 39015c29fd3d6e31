//! Running the tools that sessions were given with [`McpServer::served`].

use tokio::task::JoinSet;

use super::{Api, Session};
use crate::{
    context::McpServer,
    error::Result,
    mcp::{Call, HostServer, failure},
    methods::{NextCall, RegisterTools, ReplyToCall, WatchCall},
    model::{Callers, ClientCall, ToolResult},
};

impl Api {
    /// Runs the calls that those sessions make of these servers, side by side, until the one session that `callers`
    /// names is closed. Calls wait while nobody serves them.
    ///
    /// Dropping the future drops the calls that run. The model then waits for them until this client has gone too.
    pub async fn serve_tools(&self, callers: Callers, servers: &[HostServer]) -> Result<()> {
        let mut running = JoinSet::new();
        while let Some(call) = self.call(NextCall { callers: callers.clone() }).await? {
            while running.try_join_next().is_some() {}
            let server = servers.iter().find(|server| server.name() == call.server).cloned();
            running.spawn(self.clone().run_call(call, server));
        }
        running.join_all().await;
        Ok(())
    }

    async fn run_call(self, call: ClientCall, server: Option<HostServer>) {
        let (call, name, input) = Call::of_client(self.clone(), call);
        let (call_id, cancel) = (call.call_id.clone(), call.cancel.clone());
        let watch = async {
            if self.call(WatchCall { call_id: call_id.clone() }).await.is_ok() {
                cancel.cancel();
            }
            std::future::pending().await
        };
        let result = match server.and_then(|server| server.tool(&name)) {
            Some(tool) => tokio::select! { biased; never = watch => never, result = tool.call(input, call) => result },
            None => failure(format!("The host no longer has the tool {name}.")),
        };
        // Any error but that of a result too large to send will be the next call's too.
        let reply = |result| self.call(ReplyToCall { call_id: call_id.clone(), result: ToolResult::from_mcp(result) });
        if let Err(error) = reply(result).await {
            let _ = reply(failure(format!("The tool ran, and its result cannot be sent: {error}"))).await;
        }
    }
}

impl Session {
    /// Gives it the tools that `server` has now, in place of those that it has under that name. A running agent gets
    /// them by a relaunch between turns.
    pub async fn register_tools(&self, server: &HostServer) -> Result<()> {
        self.api.call(RegisterTools { session_id: self.id().clone(), server: McpServer::served(server) }).await
    }

    /// [`Api::serve_tools`] for this session and those that it delegates to.
    pub async fn serve_tools(&self, servers: &[HostServer]) -> Result<()> {
        self.api.serve_tools(Callers::Session { session_id: self.id().clone() }, servers).await
    }
}
