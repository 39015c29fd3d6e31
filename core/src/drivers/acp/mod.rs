//! The Agent Client Protocol: one client, and a [`Vendor`](vendor::Vendor) for each agent that departs from it.
//!
//! A vendor's folder holds all that is known of it: its `BUILT_IN` entry, its [`Profile`](vendor::Profile) and its
//! quirks. To add one, copy `plain.rs`, declare the module, and name it in `vendors!` below.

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
mod usage;
mod vendor;
mod wire;

mod copilot;
mod cursor;
mod fx;
mod gemini;
mod grok;
mod opencode;
mod plain;

pub(crate) use self::plain::NamedAcp;

/// The agent that is driven through its HTTP server too.
pub(super) const NEEDS_HTTP: &str = opencode::BUILT_IN.name;

/// Exports each vendor's driver and registers its `BUILT_IN`. The `mod` lines stay outside, where rustfmt finds them.
macro_rules! vendors {
    ($($module:ident::$driver:ident),* $(,)?) => {
        pub use self::{$($module::$driver),*};
        pub(super) const VENDORS: &[super::registry::BuiltIn] = &[$($module::BUILT_IN),*];
    };
}

vendors![opencode::OpenCode, grok::Grok, copilot::Copilot, gemini::Gemini, cursor::Cursor, fx::Fx, plain::Acp];
