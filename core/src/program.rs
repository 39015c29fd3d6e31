//! Finds a program as a shell would.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use rustix::fs::{Access, access};

/// `program` is an absolute path, or a name to look for in the folders of `search_path`.
pub(crate) fn find_program(program: &str, search_path: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_absolute() && path.is_file() && access(path, Access::EXEC_OK).is_ok();
    env::split_paths(search_path).map(|folder| folder.join(Path::new(program))).find(runs)
}
