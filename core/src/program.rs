//! Finds a program as a shell would, and runs it apart from the terminal.

use std::{
    env,
    ffi::OsStr,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::fs::{Access, access};

/// `program` is an absolute path, or a name to look for in the folders of `search_path`.
pub(crate) fn find_program(program: &str, search_path: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_absolute() && path.is_file() && access(path, Access::EXEC_OK).is_ok();
    env::split_paths(search_path).map(|folder| folder.join(Path::new(program))).find(runs)
}

/// In a session of its own: it has no terminal to ask on, and a signal to the host's group passes it by.
pub(crate) fn detached(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}
