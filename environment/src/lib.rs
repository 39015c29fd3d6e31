//! Private directories for supermux, and agents' homes prepared in them.
//!
//! A sandboxed agent runs under our own user id, so file modes alone do not keep it from planting
//! a link where we are about to write. [`PrivateDir`] follows no link below its root and trusts
//! nothing that belongs to another user.
//!
//! Each `prepare_*` writes one agent's settings into such a directory, and says how to launch the agent
//! there. `docs/environments.md` lists what they write.

mod antigravity;
mod claude;
mod codex;
mod credential;
mod cursor;
mod dir;
mod error;
mod file;
mod gemini;
mod grok;
#[cfg(feature = "https")]
pub mod https;
mod lock;
mod opencode;
mod overlay;
mod prepared;
mod socket;
mod text;

pub use antigravity::{prepare_antigravity, prepare_antigravity_home, rescue_from_shadow};
pub use claude::{ClaudeSpec, prepare_claude};
pub use codex::{CodexSpec, prepare_codex};
pub use credential::{Freshness, Login, SessionCredential, jwt_claims};
pub use cursor::{CursorSpec, prepare_cursor};
pub use dir::PrivateDir;
pub use error::Error;
pub use gemini::prepare_gemini_home;
pub use grok::{GrokRules, GrokSpec, prepare_grok, prepare_grok_home};
pub use lock::Lock;
pub use opencode::{OpenCodeSpec, prepare_opencode};
pub use overlay::prepare_overlay;
pub use prepared::{Credentials, McpServer, Prepared};
pub use socket::is_same_user;
pub use text::read_text;

/// The variables that choose a proxy for HTTPS. Each is also read in lower case.
pub const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
