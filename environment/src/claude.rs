//! Claude Code takes everything as arguments, so it keeps the user's home and login.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::dir::PrivateDir;
use crate::error::{At, Error};
use crate::prepared::{McpServer, Prepared, Servers, absolute, existing};

/// What [`prepare_claude`] gives a session.
#[derive(Clone, Debug)]
pub struct ClaudeSpec {
    /// The session's MCP servers.
    pub mcp_servers: Vec<McpServer>,
    /// Whether those are its only ones.
    pub strict_mcp: bool,
    /// Files whose text is added to the system prompt, in order.
    pub system_prompt_files: Vec<PathBuf>,
    /// Plugins, or folders of them.
    pub plugin_dirs: Vec<PathBuf>,
    /// Directories that it may use besides the working directory.
    pub extra_dirs: Vec<PathBuf>,
    /// Whether Claude Code keeps its own notes between sessions.
    pub native_memory: bool,
}

/// Writes `mcp.json` in `home`, and gives the arguments that apply `spec`.
pub fn prepare_claude(home: &PrivateDir, spec: &ClaudeSpec) -> Result<Prepared, Error> {
    let config = json!({"mcpServers": Servers::check(&spec.mcp_servers)?.to_json()});
    let prompts = spec.system_prompt_files.iter().map(|path| fs::read_to_string(path).at(path));
    let prompts = prompts.collect::<Result<Vec<_>, _>>()?;
    let directories = [("--plugin-dir", existing(&spec.plugin_dirs)?), ("--add-dir", existing(&spec.extra_dirs)?)];

    // Some flags take any number of words, so each is joined to its value.
    let mut prepared = Prepared::default();
    if !prompts.is_empty() {
        // Of several such flags only the last counts.
        let texts = Vec::from_iter(prompts.iter().map(|text| text.trim_start_matches('\u{feff}')));
        let file = prepared.write(home, "system-prompt.md", texts.join("\n\n").as_bytes())?;
        prepared.arguments.push(format!("--append-system-prompt-file={}", absolute(&file)?));
    }
    for (flag, paths) in directories {
        prepared.arguments.extend(paths.iter().map(|path| format!("{flag}={path}")));
    }
    prepared.arguments.extend(spec.strict_mcp.then(|| "--strict-mcp-config".into()));
    let file = prepared.write(home, "mcp.json", config.to_string().as_bytes())?;
    prepared.arguments.push(format!("--mcp-config={}", absolute(&file)?));
    if !spec.native_memory {
        prepared.variables.insert("CLAUDE_CODE_DISABLE_AUTO_MEMORY".into(), "1".into());
    }
    Ok(prepared)
}
