//! The part of a session's context that goes through the protocol.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::vendor::Profile;
use crate::{
    context::TEAM_TOOLS,
    driver::{Launch, McpCommand},
    drivers::context::Instructions,
    event::{ToolCall, ToolCategory},
    program::find_program,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Given {
    pub(super) instructions: Instructions,
    /// Each conversation that is opened needs them, a subagent's too.
    servers: Vec<McpCommand>,
    trusted: Vec<String>,
}

/// How an agent gets its instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Instructed {
    /// In front of the first prompt.
    ByPrompt,
    /// Under this key of `session/new`'s `_meta`.
    ByMeta(&'static str),
    /// By its vendor, with every launch.
    AtLaunch,
}

impl Given {
    pub(super) fn new(profile: &Profile, launch: &mut Launch<'_>) -> Self {
        let context = launch.context();
        let servers = context.mcp_servers.iter().filter(|_| !profile.servers_at_launch);
        let servers = servers.map(|server| McpCommand { command: locate(&server.command, launch), ..server.clone() });
        let (servers, trusted) = (servers.collect(), context.trusted_servers());
        let instructions = if profile.instructed == Instructed::AtLaunch {
            Instructions::default()
        } else {
            Instructions::due(launch)
        };
        Self { instructions, servers, trusted }
    }

    pub(super) fn has_servers(&self) -> bool {
        !self.servers.is_empty()
    }

    pub(super) fn servers(&self) -> Value {
        let entry = |McpCommand { name, command, args, .. }: &McpCommand| json!({"name": name, "command": command, "args": args, "env": []});
        self.servers.iter().map(entry).collect()
    }

    /// Whether it is a call of a trusted server's tool. The protocol has no field for that, so where
    /// the vendor knows of none, the tool's name must be the server's and its own, joined somehow.
    pub(super) fn trusts(&self, call: &ToolCall, mcp: Option<&(String, String)>) -> bool {
        if let Some((server, tool)) = mcp {
            return self.trusted.contains(server) && TEAM_TOOLS.contains(&tool.as_str());
        }
        let is_tool_of = |server: &String| {
            let name = call.name.strip_prefix("mcp").map_or(&*call.name, |name| name.trim_start_matches('_'));
            let after = name.strip_prefix(server).unwrap_or_default();
            ["_", "__", "-"]
                .iter()
                .any(|joint| after.strip_prefix(joint).is_some_and(|tool| TEAM_TOOLS.contains(&tool)))
        };
        matches!(call.category, ToolCategory::Other | ToolCategory::Mcp) && self.trusted.iter().any(is_tool_of)
    }
}

/// The protocol wants an absolute path. A program that is not found is left for the agent to report.
fn locate(program: &str, launch: &Launch<'_>) -> String {
    let found = match program.contains('/') {
        true => Some(launch.setup().cwd.join(program)),
        false => find_program(program, launch.variable("PATH").unwrap_or_default()),
    };
    found.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or_else(|| program.to_owned())
}
