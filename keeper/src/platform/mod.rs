//! All that differs between Linux and macOS.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use rustix::process::Pid;
pub(crate) use system::*;

/// A path by which others can run the program of a live process, even if its file has been replaced
/// or deleted. Only Linux has one.
pub fn program_of(pid: u32) -> Option<std::path::PathBuf> {
    cfg!(target_os = "linux").then(|| format!("/proc/{pid}/exe").into())
}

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

/// This process's open descriptors but for the three streams. The listing's own is among them.
pub(crate) fn extra_descriptors() -> std::io::Result<Vec<i32>> {
    let open =
        std::fs::read_dir(DESCRIPTOR_DIRECTORY)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(open.filter(|descriptor| *descriptor > 2).collect())
}
