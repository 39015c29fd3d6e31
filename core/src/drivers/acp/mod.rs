//! The Agent Client Protocol: one client, and a [`Vendor`](vendor::Vendor) for each agent that bends it.

mod client;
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

mod plain;

pub use self::plain::Acp;
use crate::Agent;

pub(super) fn agents() -> Vec<Agent> {
    vec![Agent::new("acp", Acp::default())]
}
