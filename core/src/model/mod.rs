//! The values that hosts pass in and get back.

mod budget;
mod builders;
mod client_tool;
mod conversation;
mod environment;
mod ids;
mod limits;
mod login;
mod page;
mod session;
mod task;
mod team;
mod trust;
mod worktree;

pub(crate) use self::{budget::Budget, builders::builders, team::*};
pub use self::{
    client_tool::*, conversation::*, environment::*, ids::*, limits::*, login::*, page::*, session::*, task::*,
    trust::*, worktree::*,
};

pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, millis)
}

pub(crate) fn millis(duration: std::time::Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
