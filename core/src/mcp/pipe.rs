//! Joins one `rmcp` server to one connection.

use std::{borrow::Cow, convert::Infallible, sync::Arc};

use rmcp::{
    ErrorData, RoleServer, Service, ServiceExt,
    model::{
        ClientJsonRpcMessage, ClientNotification, ClientRequest, ProtocolVersion, ServerConfig, ServerJsonRpcMessage,
        ServerResult,
    },
    service::{NotificationContext, RequestContext},
    transport::Transport,
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use crate::methods::CallGuard;

/// The server's end.
pub(crate) struct Pipe {
    pub(super) from_agent: UnboundedReceiver<ClientJsonRpcMessage>,
    pub(super) to_agent: UnboundedSender<ServerJsonRpcMessage>,
    pub(super) ended: CancellationToken,
}

impl Pipe {
    pub(crate) async fn serve(self, server: impl Service<RoleServer>) {
        let ended = self.ended.child_token();
        if let Ok(running) = Guarded(server).serve_with_ct(self, ended).await {
            let _ = running.waiting().await;
        }
    }
}

/// Keeps a call's guard until its handler returns, whatever the handler does with its context.
struct Guarded<S>(S);

impl<S: Service<RoleServer>> Service<RoleServer> for Guarded<S> {
    async fn handle_request(
        &self,
        request: ClientRequest,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        match context.extensions.remove::<Arc<CallGuard>>() {
            Some(guard) => guard.run(self.0.handle_request(request, context)).await,
            None => self.0.handle_request(request, context).await,
        }
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        self.0.get_info()
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        self.0.supported_protocol_versions()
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
