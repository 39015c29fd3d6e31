//! All that differs between Linux and macOS.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use rustix::process::Pid;
pub(crate) use system::*;

/// Names a process for good: a pid alone may pass to a stranger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProcessId {
    pub(crate) pid: Pid,
    pub(crate) started: u64,
}

pub(crate) struct ProcessInfo {
    pub(crate) id: ProcessId,
    pub(crate) parent: i32,
    pub(crate) is_zombie: bool,
}
