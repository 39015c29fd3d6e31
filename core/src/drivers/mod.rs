//! The drivers that come with supermux.

mod acp;
mod antigravity;
mod claude;
mod codex;

pub use self::{acp::*, antigravity::*, claude::*, codex::*};
use crate::driver::Agent;

/// Every built-in agent under its usual name, with its defaults.
pub fn built_in() -> Vec<Agent> {
    [claude::agents(), codex::agents(), acp::agents(), antigravity::agents()].concat()
}
