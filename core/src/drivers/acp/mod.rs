//! The Agent Client Protocol: one client, and a [`Vendor`](vendor::Vendor) for each agent that bends it.

mod client;
mod context;
mod failure;
mod handshake;
mod policy;
mod requests;
mod settings;
mod subagents;
#[cfg(test)]
mod tests;
mod tools;
mod turn;
mod updates;
mod vendor;
mod wire;

mod copilot;
mod cursor;
mod fx;
mod gemini;
mod grok;
mod opencode;
mod plain;

pub use self::{copilot::Copilot, cursor::Cursor, fx::Fx, gemini::Gemini, grok::Grok, opencode::OpenCode, plain::Acp};
use crate::Agent;

pub(super) fn agents() -> Vec<Agent> {
    vec![
        Agent::new("opencode", OpenCode::default()),
        Agent::new("grok", Grok::default()),
        Agent::new("copilot", Copilot::default()),
        Agent::new("gemini", Gemini::default()),
        Agent::new("cursor", Cursor::default()),
        Agent::new("fx", Fx::default()),
        Agent::new("acp", Acp::default()),
    ]
}
