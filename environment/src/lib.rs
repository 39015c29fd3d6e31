//! Private directories for supermux.
//!
//! A sandboxed agent runs under our own user id, so file modes alone do not keep it from planting
//! a link where we are about to write. [`PrivateDir`] follows no link below its root and trusts
//! nothing that belongs to another user.

mod antigravity;
mod dir;
mod error;
mod file;
mod grok;
mod lock;
mod socket;

pub use antigravity::prepare_antigravity_home;
pub use dir::PrivateDir;
pub use error::Error;
pub use grok::prepare_grok_home;
pub use lock::Lock;
pub use socket::is_same_user;
