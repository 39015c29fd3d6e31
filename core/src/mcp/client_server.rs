//! A server whose tools run in a client: as the host stands in for it, and as a Rust client declares it.

use futures_util::FutureExt;
use rmcp::model::CallToolResult;
use serde_json::Value;

use super::{
    Call, HostServer, Tool,
    client_calls::Outcome,
    tool::{UNKNOWN_OUTCOME, failure},
};
use crate::{
    context::{McpServer, Sealed, invalid},
    error::{Error, Result},
    id::SessionId,
    model::{ClientCall, ToolResult, ToolSpec},
    state_dir::StateDir,
};

/// The host's stand-in for that server of the session's context. It blocks.
pub(super) fn stand_in(state: &StateDir, session: &SessionId, server: &McpServer) -> Result<HostServer> {
    let file = Sealed::read(state, session, server.sealed.as_deref().unwrap_or_default())?;
    let specs: Vec<ToolSpec> = serde_json::from_str(&file.text).map_err(|_| invalid("stored tools cannot be read"))?;
    Ok(specs.into_iter().map(passed_on).fold(HostServer::of_client(&server.name), HostServer::with_tool))
}

fn passed_on(spec: ToolSpec) -> Tool {
    let (tool, repeatable) = (spec.name.clone(), spec.repeatable);
    Tool::from_spec(spec, move |input, call: Call| {
        let tool = tool.clone();
        async move {
            let Call { call_id, session_id, task_id, agent, account, metadata, server, cancel, open_call, .. } = call;
            let open_call = open_call.ok_or("the call was not admitted")?;
            let call = ClientCall { call_id, session_id, task_id, agent, account, metadata, server, tool, input };
            Ok(match open_call.run(call, repeatable, cancel.cancelled()).await {
                Outcome::Replied(result) => result.into_mcp()?,
                Outcome::Unknown => failure(UNKNOWN_OUTCOME),
                Outcome::NotRun => failure("The call was cancelled."),
            })
        }
        .boxed()
    })
}

impl ToolResult {
    pub(crate) fn into_mcp(self) -> Result<CallToolResult> {
        let block = |block| {
            serde_json::from_value(Value::Object(block))
                .map_err(|_| Error::invalid_input("the result has a block that is none of MCP's"))
        };
        let content = self.content.into_iter().map(block).collect::<Result<_>>()?;
        let mut result = if self.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
        result.structured_content = self.structured_content.map(Value::Object);
        Ok(result)
    }

    pub(crate) fn from_mcp(result: CallToolResult) -> Self {
        let object = |value| if let Value::Object(fields) = value { Some(fields) } else { None };
        Self {
            content: result.content.iter().filter_map(|block| object(serde_json::to_value(block).ok()?)).collect(),
            structured_content: result.structured_content.and_then(object),
            is_error: result.is_error == Some(true),
        }
    }
}

impl McpServer {
    /// The tools that `server` has now, to be run by whoever calls [`Api::serve_tools`](crate::Api::serve_tools).
    /// This is how a [`Client`](crate::Client) offers tools.
    pub fn served(server: &HostServer) -> Self {
        let mut declared = Self::host(server.name());
        declared.tools = server.specs();
        declared
    }
}
