//! The list of built-in agents. Each one declares its [`BuiltIn`] in its own folder.

use super::{acp, antigravity, claude, codex};
use crate::driver::Agent;

/// What the core knows of a built-in agent, apart from its driver.
pub(super) struct BuiltIn {
    pub(super) name: &'static str,
    /// Makes the agent with its defaults, under the given name.
    pub(super) agent: fn(&str) -> Agent,
    /// The npm package and version that the driver is tested against, if it has met its real CLI.
    /// A test holds this equal to what the real-agent tests install, and to the docs.
    pub(super) tested_release: Option<(&'static str, &'static str)>,
    /// The variables that tell a process that it runs inside this agent.
    pub(super) parent_markers: &'static [&'static str],
}

fn all() -> impl Iterator<Item = &'static BuiltIn> {
    [&claude::BUILT_IN, &codex::BUILT_IN].into_iter().chain(acp::VENDORS).chain([&antigravity::BUILT_IN])
}

/// Every built-in agent under its usual name, with its defaults.
pub fn built_in() -> Vec<Agent> {
    all()
        .filter(|entry| cfg!(feature = "http") || entry.name != acp::NEEDS_HTTP)
        .map(|entry| (entry.agent)(entry.name))
        .collect()
}

/// The npm package and version that an agent's driver is tested against.
pub(crate) fn tested_release(agent: &str) -> Option<(&'static str, &'static str)> {
    all().find(|entry| entry.name == agent)?.tested_release
}

/// Whether a variable tells a process that it runs inside an agent. When that agent calls supermux,
/// the new agent is not its child, and must not get the variable.
pub(crate) fn marks_a_parent(name: &str) -> bool {
    all().any(|entry| entry.parent_markers.contains(&name)) || name.starts_with("SUPERMUX_MCP_")
}
