//! MCP servers whose tools run in the host, and keep working across its restarts.
//!
//! ```
//! use supermux_core::{Context, McpServer, mcp::{Call, HostServer, Tool}};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Lookup {
//!     id: String,
//! }
//!
//! let lookup = Tool::new("lookup", "Look up an order", async |input: Lookup, _: Call| {
//!     Ok(format!("order {} has shipped", input.id))
//! });
//! let orders = HostServer::new("orders").with_tool(lookup); // For `CoreBuilder::host_server`.
//! let context = Context::default().with_mcp_server(McpServer::host("orders")); // For a session.
//! ```

mod admission;
mod client_calls;
mod client_server;
mod connection;
mod listener;
mod pipe;
mod registry;
mod server;
mod tool;
mod toolbox;

pub use rmcp;

pub(crate) use self::{
    client_calls::ClientCalls,
    pipe::Pipe,
    server::ToolServer,
    tool::failure,
    toolbox::{Toolbox, ToolboxOptions},
};
pub use self::{
    registry::HostServers,
    server::HostServer,
    tool::{Call, Tool, ToolError},
};
