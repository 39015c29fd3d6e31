//! What a session is given besides its prompts: instructions, skills, plugins and MCP servers.

mod patch;
mod plugin;
mod resolve;
mod sealed;
mod server;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

pub(crate) use self::{patch::Plan, resolve::Resolved, sealed::Sealed};
pub use self::{
    patch::{ContextPatch, ContextUpdate},
    server::McpServer,
};
use crate::error::{Error, ErrorCode, Result};

/// The host server through which an agent delegates to its team.
pub(crate) const TEAM_SERVER: &str = "supermux";
/// Its tools.
pub(crate) const TEAM_TOOLS: [&str; 7] =
    ["agent_run", "agent_send", "agent_wait", "agent_status", "agent_queue", "agent_cancel", "agent_respond"];

const MAX_INSTRUCTION_BYTES: usize = 256 << 10;
const MAX_ITEMS: usize = 256;

/// It reaches the agent by channels of that one session. Nothing is written into the working
/// directory or the user's agent homes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Context {
    /// Added to the agent's own system prompt, and fixed when the session is created. At most 256 KiB.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// Absolute folders that each hold `NAME/SKILL.md`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<PathBuf>,
    /// Absolute folders of plugins in Claude Code's layout.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<PathBuf>,
    /// MCP servers, each under a name of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<McpServer>,
}

impl Context {
    /// Adds a paragraph of instructions.
    pub fn with_instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions.push(text.into());
        self
    }

    /// Adds a folder of skills.
    pub fn with_skills(mut self, folder: impl Into<PathBuf>) -> Self {
        self.skills.push(folder.into());
        self
    }

    /// Adds a plugin.
    pub fn with_plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugins.push(folder.into());
        self
    }

    /// Adds an MCP server.
    pub fn with_mcp_server(mut self, server: McpServer) -> Self {
        self.mcp_servers.push(server);
        self
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Its items and then those of `more`, each folder once.
    pub(crate) fn followed_by(&self, more: &Self) -> Self {
        let once = |first: &[PathBuf], second: &[PathBuf]| {
            let mut seen = BTreeSet::new();
            first.iter().chain(second).filter(|path| seen.insert(*path)).cloned().collect()
        };
        Self {
            instructions: [&self.instructions[..], &more.instructions].concat(),
            skills: once(&self.skills, &more.skills),
            plugins: once(&self.plugins, &more.plugins),
            mcp_servers: [&self.mcp_servers[..], &more.mcp_servers].concat(),
        }
    }

    pub(crate) fn joined_instructions(&self) -> Option<String> {
        let paragraphs: Vec<_> =
            self.instructions.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        Some(paragraphs.join("\n\n")).filter(|text| !text.is_empty())
    }

    /// The names of the servers that the host must have registered.
    pub(crate) fn host_servers(&self) -> impl Iterator<Item = &str> {
        self.mcp_servers.iter().filter(|it| it.is_hosts() && !it.is_clients()).map(|server| server.name.as_str())
    }

    pub(crate) fn client_server(&self, name: &str) -> Option<&McpServer> {
        self.mcp_servers.iter().find(|server| server.name == name && server.is_clients())
    }

    /// The same with that server, in place of any of its name.
    pub(crate) fn replacing(mut self, server: McpServer) -> Self {
        match self.mcp_servers.iter_mut().find(|known| known.name == server.name) {
            Some(known) => *known = server,
            None => self.mcp_servers.push(server),
        }
        self
    }

    pub(crate) fn refuse_instructions(&self) -> Result<()> {
        if self.instructions.is_empty() {
            Ok(())
        } else {
            Err(invalid("instructions are fixed when the session is created"))
        }
    }

    /// All that is wrong with it whatever the agent.
    pub(crate) fn check(&self) -> Result<()> {
        if self.instructions.iter().map(String::len).sum::<usize>() > MAX_INSTRUCTION_BYTES {
            return Err(invalid("the instructions are over the limit of 256 KiB"));
        }
        if [self.skills.len(), self.plugins.len(), self.mcp_servers.len()].iter().any(|count| *count > MAX_ITEMS) {
            return Err(invalid(format!("a context has at most {MAX_ITEMS} items of each sort")));
        }
        self.skills.iter().try_for_each(|folder| check_folder("skills folder", folder))?;
        self.plugins.iter().try_for_each(|folder| check_folder("plugin", folder))?;
        let mut names = BTreeSet::new();
        for server in &self.mcp_servers {
            server.check()?;
            if !names.insert(&server.name) {
                return Err(invalid(format!("two MCP servers are named {}", server.name)));
            }
        }
        Ok(())
    }
}

/// What happens to an item that the agent cannot take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ContextPolicy {
    /// It is `context_unsupported`, and nothing is launched or changed.
    #[default]
    Error,
    /// The session goes without it, and a `context.degraded` event says so.
    Warn,
}

/// Which items of a context an agent takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContextCapabilities {
    /// Instructions.
    pub instructions: bool,
    /// Folders of skills.
    pub skills: Takes,
    /// Plugins.
    pub plugins: Takes,
    /// It takes only a plugin's skills and stdio MCP servers, which the core then adds to the others.
    pub maps_plugins: bool,
    /// MCP servers.
    pub mcp_servers: Takes,
    /// It lists a server's tools again when told that they have changed.
    pub live_tools: bool,
}

/// When an agent takes one sort of item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Takes {
    /// Never.
    #[default]
    No,
    /// When it starts, so a change needs a new process.
    AtLaunch,
    /// Also while it runs.
    Live,
}

pub(crate) fn check_server_name(name: &str) -> Result<()> {
    if crate::id::is_plain_name(name, 64) {
        return Ok(());
    }
    let shown: String = name.chars().take(80).collect();
    Err(invalid(format!("{shown:?} is not an MCP server's name: use 1 to 64 letters, digits, `_` or `-`")))
}

fn check_folder(what: &str, folder: &Path) -> Result<()> {
    let refuse = |why: &str| Err(invalid(format!("the {what} {folder:?} {why}")));
    match folder.metadata() {
        _ if !folder.is_absolute() || folder.to_str().is_none() => refuse("is not an absolute path in UTF-8"),
        Ok(metadata) if metadata.is_dir() => Ok(()),
        Ok(_) => refuse("is not a directory"),
        Err(error) => refuse(&format!("cannot be used: {error}")),
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidContext, message)
}
