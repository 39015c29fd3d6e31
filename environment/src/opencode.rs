//! An `XDG_CONFIG_HOME` of the session's own for OpenCode. Its logins are data, and stay the user's.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::dir::PrivateDir;
use crate::error::Error;
use crate::prepared::{McpServer, Prepared, Servers, existing};

/// What [`prepare_opencode`] gives a session.
#[derive(Clone)]
pub struct OpenCodeSpec {
    /// The session's MCP servers.
    pub mcp_servers: Vec<McpServer>,
    /// Folders of skills.
    pub skill_dirs: Vec<PathBuf>,
    /// OpenCode plugins.
    pub plugins: Vec<PathBuf>,
    /// OpenCode's own `provider` setting. It may hold a key.
    pub provider: Option<Value>,
}

/// Makes `config_home` an `XDG_CONFIG_HOME` with `opencode/opencode.json`.
pub fn prepare_opencode(config_home: &PrivateDir, spec: &OpenCodeSpec) -> Result<Prepared, Error> {
    let servers = Servers::check(&spec.mcp_servers)?.by_name(|server| {
        let command = Vec::from_iter([&server.command].into_iter().chain(&server.arguments));
        json!({"type": "local", "command": command, "environment": server.variables})
    });
    let mut config = json!({"$schema": "https://opencode.ai/config.json", "mcp": servers});
    if !spec.skill_dirs.is_empty() {
        config["skills"] = json!({"paths": existing(&spec.skill_dirs)?});
    }
    if !spec.plugins.is_empty() {
        config["plugin"] = json!(existing(&spec.plugins)?);
    }
    if let Some(provider) = &spec.provider {
        config["provider"] = provider.clone();
    }
    // OpenCode expands these in the file's text, before it parses that.
    let text = config.to_string().replace("{env:", "\\u007benv:").replace("{file:", "\\u007bfile:");

    let mut prepared = Prepared::default();
    prepared.write(&config_home.child("opencode")?, "opencode.json", text.as_bytes())?;
    prepared.point("XDG_CONFIG_HOME", config_home.path())?;
    Ok(prepared)
}
