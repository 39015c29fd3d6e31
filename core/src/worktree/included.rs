//! Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a new worktree.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use super::{
    Git,
    git::{joined, paths},
    io_failed,
};
use crate::error::Result;

const LIST: &str = ".worktreeinclude";

impl Git {
    /// From this checkout into that one.
    pub(super) fn copy_included(&self, worktree: &Self) -> Result<()> {
        if !self.folder().join(LIST).is_file() {
            return Ok(());
        }
        let named = self.run(&["ls-files", "-z", "--others", "--ignored", &format!("--exclude-from={LIST}")])?;
        // One that the worktree does not ignore would be committed with the agent's work.
        let ignored = worktree.ignored_among(&self.ignored_among(&named)?)?;
        for path in paths(&ignored) {
            copy(&self.folder().join(path), &worktree.folder().join(path)).map_err(io_failed("copy", path))?;
        }
        Ok(())
    }

    /// A link in the checkout could lead anywhere, and Git refuses a path that goes through one.
    pub(super) fn is_plain(&self, path: &Path) -> bool {
        !path.ancestors().skip(1).any(|above| self.folder().join(above).is_symlink())
    }

    /// Each begins with `./`.
    pub(super) fn ignored_among(&self, listed: &[u8]) -> Result<Vec<u8>> {
        // With "./" a name that begins with a colon is no pathspec.
        let plain: Vec<_> =
            paths(listed).filter(|path| self.is_plain(path)).map(|path| Path::new(".").join(path)).collect();
        let arguments = ["check-ignore", "-z", "--stdin"];
        let output = self.output(&arguments, Some(&joined(plain.iter().map(AsRef::as_ref))))?;
        if matches!(output.code, Some(0 | 1)) { Ok(output.stdout) } else { Err(output.error(&arguments)) }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() || to.symlink_metadata().is_ok() {
        return Ok(());
    }
    to.parent().into_iter().try_for_each(fs::create_dir_all)?;
    if kind.is_symlink() { symlink(fs::read_link(from)?, to) } else { fs::copy(from, to).map(drop) }
}
