//! The parameters of the editor's calls, and their conversion to supermux's types.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use supermux_core::{Block, ContextPolicy, McpServer, NewSession, Prompt, SessionId};

use super::wire::{RpcError, parse};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct New {
    pub(super) cwd: PathBuf,
    #[serde(default)]
    pub(super) mcp_servers: Vec<Server>,
}

#[derive(Deserialize)]
pub(super) struct Server {
    name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl New {
    pub(super) fn session(self, mut session: NewSession) -> Result<NewSession, RpcError> {
        session.cwd = self.cwd;
        for Server { name, command, args, env } in self.mcp_servers {
            let not_stdio =
                || RpcError::invalid(&format!("the MCP server {name:.100} has no command, and only stdio is taken"));
            let words = [command.ok_or_else(not_stdio)?].into_iter().chain(args);
            // Editors allow any name.
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
            let with = |server: McpServer, variable: Variable| server.with_variable(variable.name, variable.value);
            session.context.mcp_servers.push(env.into_iter().fold(McpServer::external(name, words), with));
            // An editor offers its servers to every agent, also to one that takes none.
            session.context_policy.get_or_insert(ContextPolicy::Warn);
        }
        Ok(session)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SetMode {
    pub(super) session_id: String,
    pub(super) mode_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SetOption {
    pub(super) session_id: String,
    pub(super) config_id: String,
    pub(super) value: String,
}

#[derive(Default, Deserialize)]
pub(super) struct List {
    pub(super) cwd: Option<PathBuf>,
    pub(super) cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OfSession {
    session_id: String,
    #[serde(default)]
    prompt: Vec<Content>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Content {
    Text { text: String },
    Image { mime_type: String, data: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
struct Resource {
    uri: String,
    text: Option<String>,
}

impl OfSession {
    pub(super) fn id(&self) -> Result<SessionId, RpcError> {
        Ok(self.session_id.parse()?)
    }

    pub(super) fn prompt(self) -> Result<Prompt, RpcError> {
        let blocks = self.prompt.into_iter().map(|content| match content {
            Content::Text { text } => Block::Text { text },
            Content::Image { mime_type, data } => Block::Image { mime_type, data },
            Content::Resource { resource: Resource { uri, text: Some(text) } } => {
                Block::Text { text: format!("<context ref={uri:?}>\n{text}\n</context>") }
            }
            Content::ResourceLink { uri } | Content::Resource { resource: Resource { uri, .. } } => {
                Block::Text { text: uri }
            }
        });
        parse(json!(blocks.collect::<Vec<_>>()))
    }
}
