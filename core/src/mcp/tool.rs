//! One tool: a typed async closure.

use std::{any::Any, fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    handler::server::common::schema_for_type,
    model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations},
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use supermux_accounts::AccountId;
use tokio_util::sync::CancellationToken;

use super::client_calls::OpenCall;
use crate::{
    api::Api,
    context::invalid,
    error::Result,
    id::{SessionId, TaskId},
    model::{ClientCall, ToolAccess, ToolSpec, check_tool},
};

pub(super) const UNKNOWN_OUTCOME: &str =
    "The host restarted while this call ran, so its outcome is unknown. It was not run again.";

/// Why a tool failed. The model is told its message.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

/// Who calls a tool, or has connected to a server.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call {
    /// The session whose agent it is. Its subagents count as that agent.
    pub session_id: SessionId,
    /// That session's running task. `None` for a connection, and for work that the agent does by itself.
    pub task_id: Option<TaskId>,
    /// The session's [metadata](crate::NewSession::metadata), such as whose chat it is.
    pub metadata: Arc<Value>,
    /// The agent's name.
    pub agent: String,
    /// The session's account when the agent connected. `None` is the system's.
    pub account: Option<AccountId>,
    /// The server's name.
    pub server: String,
    /// The `callId` of its `tool.called` event. Empty for a connection. It stays the same when a
    /// [repeatable](Tool::repeatable) call is run again.
    pub call_id: String,
    pub(crate) cancel: CancellationToken,
    pub(super) api: Api,
    /// For a tool that a client runs.
    pub(super) open_call: Option<Arc<OpenCall>>,
}

impl fmt::Debug for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Call");
        fields.field("session_id", &self.session_id).field("task_id", &self.task_id).field("agent", &self.agent);
        fields.field("server", &self.server).field("call_id", &self.call_id).finish_non_exhaustive()
    }
}

impl Call {
    /// As a client gets it, with the tool's name and the input.
    pub(crate) fn of_client(api: Api, call: ClientCall) -> (Self, String, JsonObject) {
        let ClientCall { call_id, session_id, task_id, agent, account, metadata, server, tool, input } = call;
        let (cancel, open_call) = Default::default();
        (Self { session_id, task_id, metadata, agent, account, server, call_id, cancel, api, open_call }, tool, input)
    }

    /// The host's API, for a tool that starts or reads other sessions.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Waits until the agent cancels the call, its turn is stopped, or the connection ends. Nothing
    /// stops a tool by force, and what it returns after this reaches nobody.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Whether [`Call::cancelled`] has come.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }
}

type Run = dyn Fn(JsonObject, Call) -> Running + Send + Sync;
type Running = BoxFuture<'static, Result<CallToolResult, ToolError>>;

/// A tool of a [`HostServer`](super::HostServer). One call runs at most once: if the host dies
/// while it runs, the model is told that the outcome is unknown. See [`Tool::repeatable`] for the other choice.
#[derive(Clone)]
pub struct Tool {
    pub(crate) listing: rmcp::model::Tool,
    pub(super) access: Option<ToolAccess>,
    pub(super) repeatable: bool,
    run: Arc<Run>,
}

impl Tool {
    /// The input's schema comes from its type, which must be a struct. A string goes to the model as
    /// it is, an `rmcp` `CallToolResult` too, and anything else as JSON.
    pub fn new<I, O, F>(name: &str, description: &str, run: impl Fn(I, Call) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Serialize + 'static,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        Self::with_results(name, description, run, |output| {
            if let Some(result) = (&output as &dyn Any).downcast_ref::<CallToolResult>() {
                return Ok(result.clone());
            }
            let json = serde_json::to_string(&output)?;
            Ok(CallToolResult::success(vec![ContentBlock::text(serde_json::from_str::<String>(&json).unwrap_or(json))]))
        })
    }

    /// The same with a schema for the output, a struct that also goes out as structured content.
    pub fn structured<I, O, F>(
        name: &str,
        description: &str,
        run: impl Fn(I, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let mut tool = Self::with_results(name, description, run, |output| {
            Ok(CallToolResult::structured(serde_json::to_value(output)?))
        });
        tool.listing.output_schema = Some(schema_for_type::<O>());
        tool
    }

    fn with_results<I, O, F>(
        name: &str,
        description: &str,
        run: impl Fn(I, Call) -> F + Send + Sync + 'static,
        to_result: fn(O) -> Result<CallToolResult, ToolError>,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: 'static,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let run = move |arguments: JsonObject, call| {
            let running = serde_json::from_value(arguments.into()).map(|input| run(input, call));
            async move { to_result(running.map_err(|error| format!("Input validation error: {error}"))?.await?) }
                .boxed()
        };
        Self::untyped(name, description, JsonObject::clone(&schema_for_type::<I>()), Arc::new(run))
    }

    pub(super) fn from_spec(spec: ToolSpec, run: impl Fn(JsonObject, Call) -> Running + Send + Sync + 'static) -> Self {
        let mut tool = Self::untyped(&spec.name, &spec.description, spec.input_schema, Arc::new(run));
        tool.listing.output_schema = spec.output_schema.map(Arc::new);
        let tool = if spec.access == ToolAccess::Reads { tool.read_only() } else { tool };
        Self { access: Some(spec.access), repeatable: spec.repeatable, ..tool }
    }

    /// `access` holds if it declares none.
    pub(super) fn spec(&self, access: ToolAccess) -> ToolSpec {
        ToolSpec {
            name: self.name().to_owned(),
            description: self.listing.description.as_deref().unwrap_or_default().to_owned(),
            input_schema: JsonObject::clone(&self.listing.input_schema),
            output_schema: self.listing.output_schema.as_deref().cloned(),
            access: self.access.unwrap_or(access),
            repeatable: self.repeatable,
        }
    }

    fn untyped(name: &str, description: &str, mut schema: JsonObject, run: Arc<Run>) -> Self {
        // Some models' services refuse an object without this, which a struct with no fields gives.
        schema.entry("properties").or_insert_with(|| JsonObject::new().into());
        Self {
            listing: rmcp::model::Tool::new(name.to_owned(), description.to_owned(), schema),
            access: None,
            repeatable: false,
            run,
        }
    }

    /// Declares that it changes nothing and sends nothing out. It then runs without a request under
    /// every policy but [`Approve::None`](crate::Approve::None).
    pub fn read_only(mut self) -> Self {
        self.listing.annotations = Some(ToolAnnotations::new().read_only(true));
        Self { access: Some(ToolAccess::Reads), ..self }
    }

    /// Declares that it runs without a request under every policy.
    pub fn without_approval(self) -> Self {
        Self { access: Some(ToolAccess::Free), ..self }
    }

    /// Declares that running it twice for one call does no harm. A call that a crash cut short is then run again,
    /// under the same [`Call::call_id`].
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.listing.name
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let schemas = self.listing.output_schema.as_deref().into_iter().chain([&*self.listing.input_schema]);
        check_tool(self.name(), schemas).map_err(invalid)
    }

    pub(crate) async fn call(&self, arguments: JsonObject, call: Call) -> CallToolResult {
        let running = AssertUnwindSafe(async { (self.run)(arguments, call).await }).catch_unwind();
        running
            .await
            .unwrap_or_else(|_| Err("The tool panicked.".into()))
            .unwrap_or_else(|error| failure(error.to_string()))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tool").field(&self.name()).finish()
    }
}

pub(crate) fn failure(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}
