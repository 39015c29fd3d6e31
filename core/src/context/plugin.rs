//! Takes a plugin apart for an agent that has no plugins of that kind.

use std::{collections::BTreeMap, io, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::{McpServer, Resolved, invalid};
use crate::{
    error::Result,
    event::{DroppedItem, ItemKind},
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct StdioServer {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
}

pub(super) fn map(folder: &Path, resolved: &mut Resolved) -> Result<()> {
    let Resolved { context, dropped } = resolved;
    let mut leave_out = |part: &str, reason: &str| {
        let item = folder.join(part).display().to_string();
        dropped.push(DroppedItem { kind: ItemKind::Plugins, item, reason: reason.to_owned() });
    };
    let skills = folder.join("skills");
    if skills.is_dir() && !context.skills.contains(&skills) {
        context.skills.push(skills);
    }
    for part in ["hooks", "commands", "agents"].into_iter().filter(|part| folder.join(part).exists()) {
        leave_out(part, "this agent takes only a plugin's skills and MCP servers");
    }
    let manifest = read_json(&folder.join(MANIFEST))?;
    for key in
        ["skills", "mcpServers", "hooks", "commands", "agents"].into_iter().filter(|key| !manifest[key].is_null())
    {
        leave_out(&format!("{MANIFEST}#{key}"), "this agent takes only a plugin's `skills` folder and `.mcp.json`");
    }
    let expand = |text: String| text.replace("${CLAUDE_PLUGIN_ROOT}", &folder.to_string_lossy());
    for (name, entry) in servers(&folder.join(".mcp.json"))? {
        let part = format!(".mcp.json#{name}");
        let Ok(StdioServer { command, args, env }) = serde_json::from_value(entry) else {
            leave_out(&part, "this agent takes only a plugin's stdio servers");
            continue;
        };
        let mut server = McpServer::external(name, [command].into_iter().chain(args).map(expand));
        server.env = env.into_iter().map(|(name, value)| (name, expand(value))).collect();
        match server.check() {
            Err(error) => leave_out(&part, &error.message),
            Ok(()) if context.mcp_servers.iter().any(|other| other.name == server.name) => {
                leave_out(&part, "another MCP server has that name");
            }
            Ok(()) => context.mcp_servers.push(server),
        }
    }
    Ok(())
}

/// The file holds its servers either under `mcpServers` or at the top.
fn servers(path: &Path) -> Result<BTreeMap<String, Value>> {
    let mut file = read_json(path)?;
    match file.get_mut("mcpServers").map(Value::take).unwrap_or(file) {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(servers) => Ok(servers.into_iter().collect()),
        _ => Err(invalid(format!("{path:?} cannot be read: its servers are not an object"))),
    }
}

/// A file that is missing or blank is `null`.
fn read_json(path: &Path) -> Result<Value> {
    let refuse = |why: &dyn std::fmt::Display| invalid(format!("{path:?} cannot be read: {why}"));
    let text = match supermux_environment::read_text(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| refuse(&error))?,
    };
    match text.trim() {
        "" => Ok(Value::Null),
        json => serde_json::from_str(json).map_err(|error| refuse(&error)),
    }
}
