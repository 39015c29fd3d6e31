//! The files of a directory, for a caller who may be on another machine.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Backend, Method};
use crate::{
    error::{Error, ErrorCode, Result},
    store::blocking,
};

const MAX_FILES: usize = 50_000;
const SKIPPED_FOLDERS: [&str; 5] = [".venv", "__pycache__", "build", "node_modules", "target"];

/// The paths below a directory, relative to it, level by level. A folder's ends in a slash. Those of dependencies and
/// builds are not entered.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListFiles {
    /// An absolute path.
    pub(crate) directory: PathBuf,
    /// How many to give, up to 50,000, which is the default.
    pub(crate) limit: Option<u32>,
}

impl Method for ListFiles {
    const NAME: &str = "files.list";
    const READS: bool = true;
    type Output = Vec<String>;

    async fn run(self, _: &Arc<Backend>) -> Result<Vec<String>> {
        let limit = self.limit.map_or(MAX_FILES, |limit| MAX_FILES.min(limit as usize));
        blocking(move || match self.directory.is_absolute() && self.directory.is_dir() {
            true => Ok(files_in(&self.directory, limit)),
            false => Err(Error::new(ErrorCode::InvalidWorkdir, format!("there is no directory {:?}", self.directory))),
        })
        .await
    }
}

/// Git is not asked, since it would obey that folder's config.
fn files_in(root: &Path, limit: usize) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), VecDeque::from([String::new()]));
    while let Some(folder) = folders.pop_front().filter(|_| files.len() < limit) {
        let start = files.len();
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().take(limit - start) {
            let Some(name) = entry.file_name().into_string().ok().filter(|name| name != ".git") else { continue };
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            files.push(format!("{folder}{name}{}", if is_folder { "/" } else { "" }));
            folders.extend(files.last().filter(|_| is_folder && !SKIPPED_FOLDERS.contains(&&*name)).cloned());
        }
        files[start..].sort();
    }
    files
}
