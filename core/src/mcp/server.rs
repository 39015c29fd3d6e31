//! A named server: a set of tools, or any `rmcp` server.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fmt,
    sync::{Arc, Mutex, Weak},
};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};

use super::{Call, Pipe, Tool, registry::Registry};
use crate::{
    context::{check_server_name, invalid},
    error::Result,
    event::ItemOp,
    model::{ToolAccess, ToolSpec},
    types::lock,
};

type Tools = Arc<Mutex<BTreeMap<String, Tool>>>;
type Open = dyn Fn(Call, Pipe) -> BoxFuture<'static, ()> + Send + Sync;

/// An MCP server that runs in the host. Sessions name it with [`McpServer::host`](crate::McpServer::host).
/// Clones share their tools.
#[derive(Clone)]
pub struct HostServer {
    name: String,
    instructions: Option<String>,
    tools: Tools,
    custom: Option<Arc<Open>>,
    reloads: bool,
    /// For the tools that declare none.
    access: ToolAccess,
    /// Its calls commit what they do under their id, so running one again only gives its reply again.
    pub(super) replays: bool,
    /// Its tools pass their calls on to a client.
    pub(super) is_clients: bool,
    pub(super) registries: Arc<Mutex<Vec<Weak<Registry>>>>,
}

impl HostServer {
    /// A server with no tools yet.
    pub fn new(name: impl Into<String>) -> Self {
        let (tools, registries) = Default::default();
        Self {
            name: name.into(),
            instructions: None,
            tools,
            custom: None,
            reloads: true,
            access: ToolAccess::Writes,
            replays: false,
            is_clients: false,
            registries,
        }
    }

    /// A server that `create` builds for each connection. Its tool calls are recorded, and run at
    /// most once, like any other's.
    pub fn custom<S: ServerHandler>(
        name: impl Into<String>,
        create: impl Fn(Call) -> S + Send + Sync + 'static,
    ) -> Self {
        Self { custom: Some(Arc::new(move |call, pipe| pipe.serve(create(call)).boxed())), ..Self::new(name) }
    }

    pub(crate) fn replaying(
        name: &str,
        open: impl Fn(Call, Pipe) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        Self { custom: Some(Arc::new(open)), replays: true, access: ToolAccess::Free, ..Self::new(name) }
    }

    pub(super) fn of_client(name: &str) -> Self {
        Self { is_clients: true, ..Self::new(name) }
    }

    /// The same with a tool, before it is registered. Afterwards, use [`HostServer::add`].
    pub fn with_tool(self, tool: Tool) -> Self {
        lock(&self.tools).insert(tool.name().to_owned(), tool);
        self
    }

    /// The same with a word to the model on what it is for.
    pub fn with_instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// The same, but a change of its tools relaunches no agent. One that lists tools only once sees
    /// the change at its next launch.
    pub fn never_reloading(self) -> Self {
        Self { reloads: false, ..self }
    }

    /// The same with [`Tool::read_only`] for each tool that declares nothing itself.
    pub fn read_only(self) -> Self {
        Self { access: ToolAccess::Reads, ..self }
    }

    /// The same with [`Tool::without_approval`] for each tool that declares nothing itself.
    pub fn without_approval(self) -> Self {
        Self { access: ToolAccess::Free, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a tool for the next turn of every session that has this server. An agent that lists
    /// tools only once is relaunched between turns.
    pub async fn add(&self, tool: Tool) -> Result<()> {
        tool.check()?;
        let name = tool.name().to_owned();
        match lock(&self.tools).entry(name.clone()) {
            Entry::Vacant(place) if self.custom.is_none() => _ = place.insert(tool),
            _ => {
                return Err(invalid(format!("the server {} is a custom one, or has a tool {name} already", self.name)));
            }
        }
        self.announce(ItemOp::Add, &name).await;
        Ok(())
    }

    /// Removes a tool in the same way. Returns whether it was there.
    pub async fn remove(&self, tool: &str) -> bool {
        let removed = lock(&self.tools).remove(tool).is_some();
        if removed {
            self.announce(ItemOp::Remove, tool).await;
        }
        removed
    }

    async fn announce(&self, op: ItemOp, tool: &str) {
        let registries: Vec<_> = lock(&self.registries).iter().filter_map(Weak::upgrade).collect();
        for registry in registries {
            registry.tools_changed(self, op, tool).await;
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_server_name(&self.name)?;
        if self.custom.is_some() && !lock(&self.tools).is_empty() {
            return Err(invalid(format!("the server {} is a custom one, and takes no tools", self.name)));
        }
        lock(&self.tools).values().try_for_each(Tool::check)
    }

    /// A tool's access, and whether it is repeatable. `None` if the server is known to have no such tool.
    pub(super) fn terms_of(&self, tool: &str) -> Option<(ToolAccess, bool)> {
        match &self.custom {
            Some(_) => Some((self.access, false)),
            None => self.tool(tool).map(|tool| (tool.access.unwrap_or(self.access), tool.repeatable)),
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<Tool> {
        lock(&self.tools).get(name).cloned()
    }

    pub(super) fn specs(&self) -> Vec<ToolSpec> {
        lock(&self.tools).values().map(|tool| tool.spec(self.access)).collect()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tools, &other.tools)
    }

    /// The names whose change relaunches an agent. `None` if none does.
    pub(super) fn reloading_tools(&self) -> Option<Vec<String>> {
        self.reloads.then(|| lock(&self.tools).keys().cloned().collect())
    }

    pub(super) fn open(&self, caller: Call, pipe: Pipe) -> BoxFuture<'static, ()> {
        match &self.custom {
            Some(open) => open(caller, pipe),
            None => pipe
                .serve(ToolServer { tools: self.tools.clone(), instructions: self.instructions.clone(), caller })
                .boxed(),
        }
    }
}

impl fmt::Debug for HostServer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HostServer").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Serves a set of tools on one connection.
pub(crate) struct ToolServer {
    tools: Tools,
    instructions: Option<String>,
    caller: Call,
}

impl ToolServer {
    pub(crate) fn new(tools: Vec<Tool>, caller: Call) -> Self {
        let tools = tools.into_iter().map(|tool| (tool.name().to_owned(), tool)).collect();
        Self { tools: Arc::new(Mutex::new(tools)), instructions: None, caller }
    }
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        let mut info =
            ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build());
        info.instructions.clone_from(&self.instructions);
        info.with_server_info(Implementation::new(&self.caller.server, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(lock(&self.tools).values().map(|tool| tool.listing.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = lock(&self.tools).get(&*request.name).cloned();
        let tool =
            tool.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool {:.64}", request.name), None))?;
        let admitted: &Call = context.extensions.get().unwrap_or(&self.caller);
        let call = Call { cancel: context.ct.clone(), ..admitted.clone() };
        Ok(tool.call(request.arguments.unwrap_or_default(), call).await.into())
    }
}
