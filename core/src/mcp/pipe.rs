//! Joins one `rmcp` server to one connection.

use std::convert::Infallible;

use rmcp::{
    RoleServer, Service, ServiceExt,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

/// The server's end.
pub(crate) struct Pipe {
    pub(super) from_agent: UnboundedReceiver<ClientJsonRpcMessage>,
    pub(super) to_agent: UnboundedSender<ServerJsonRpcMessage>,
    pub(super) ended: CancellationToken,
}

/// Travels with a `tools/call` request.
#[derive(Clone)]
pub(super) struct CallId(pub(super) String);

impl Pipe {
    pub(crate) async fn serve(self, server: impl Service<RoleServer>) {
        let ended = self.ended.child_token();
        if let Ok(running) = server.serve_with_ct(self, ended).await {
            let _ = running.waiting().await;
        }
    }
}

impl Transport<RoleServer> for Pipe {
    type Error = Infallible;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let _ = self.to_agent.send(message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.from_agent.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
