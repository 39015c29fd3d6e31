//! Coding-agent sessions that survive the death of their host.
#![allow(dead_code, unused_imports)]

pub mod driver;
pub mod drivers;
mod error;
pub mod event;
mod id;
mod prompt;
mod settings;

pub use self::{driver::Agent, error::*, id::*, prompt::*, settings::*};
