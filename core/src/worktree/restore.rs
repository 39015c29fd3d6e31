//! Makes a checkout what a snapshot says. A repeat changes nothing.

use std::{collections::BTreeSet, fs, path::Path};

use super::{
    Git, Snapshot,
    git::{joined, paths},
    io_failed,
    snapshot::Scratch,
};
use crate::{crash_point::crash_point, error::Result};

impl Git {
    /// Puts `branch` at the snapshot's commit. Its other changes become uncommitted ones.
    ///
    /// A file that is ignored, now or afterwards, stays as it is. So does an untracked one that `from` lacks.
    pub(super) fn restore(&self, branch: &str, from: Option<&Snapshot>, to: &Snapshot) -> Result<()> {
        let (now, scratch) = self.snapshot()?;
        let blocked = scratch.ignored_in_the_way(&now.tree, &to.tree)?;
        let tree = if blocked.is_empty() { to.tree.clone() } else { self.without(&to.tree, &blocked)? };
        let deleted =
            |from: &Snapshot| self.run(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=D", &from.tree, &tree]);
        let (untracked, since_now) = (self.run(&["ls-files", "-z", "--others", "--exclude-standard"])?, deleted(&now)?);
        let untracked: BTreeSet<_> = paths(&untracked).filter(|path| !path.ends_with(".gitignore")).collect();
        // Whether these go can be told only under the ignore rules that are about to be restored.
        let undecided = joined(paths(&since_now).filter(|path| untracked.contains(path)));
        scratch.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], Some(&undecided))?;
        scratch.git.run(&["read-tree", "--reset", "-u", &tree])?;
        crash_point("worktree-files-moved");
        self.delete_unless_ignored(&undecided, &deleted(from.unwrap_or(&now))?)?;
        self.run(&["update-ref", "-m", "supermux", branch, &to.head])?;
        self.run(&["symbolic-ref", "HEAD", branch])?;
        crash_point("worktree-branch-moved");
        self.run(&["reset", "--quiet", "--mixed"]).map(drop)
    }

    /// Those of `files` that are also among `known`.
    fn delete_unless_ignored(&self, files: &[u8], known: &[u8]) -> Result<()> {
        let ignored = self.ignored_among(files)?;
        let ignored: BTreeSet<_> = paths(&ignored).filter_map(|path| path.strip_prefix(".").ok()).collect();
        let known: BTreeSet<_> = paths(known).collect();
        for path in paths(files).filter(|path| known.contains(path) && !ignored.contains(path) && self.is_plain(path)) {
            // Git may have put a folder in its place, or a file in that of its folder.
            let file = self.folder().join(path);
            if file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(&file).map_err(io_failed("remove", &file))?;
                let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
                let _ = folders.try_for_each(|folder| fs::remove_dir(self.folder().join(folder)));
            }
        }
        Ok(())
    }

    fn without(&self, tree: &str, files: &[u8]) -> Result<String> {
        let scratch = self.snapshot()?.1;
        scratch.git.run(&["read-tree", tree])?;
        scratch.git.feed(&["update-index", "--force-remove", "-z", "--stdin"], Some(files))?;
        scratch.git.text(&["write-tree"])
    }
}

impl Scratch {
    /// The files that `to` adds where something is that this snapshot lacks. Git would overwrite that.
    pub(super) fn ignored_in_the_way(&self, own: &str, to: &str) -> Result<Vec<u8>> {
        let added = self.git.run(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", own, to])?;
        let listed = self.git.run(&["ls-files", "-z", "--others", "--directory", "--no-empty-directory"])?;
        let unrecorded: BTreeSet<_> = paths(&listed).collect();
        let on_disk = |path: &Path| self.git.folder().join(path).symlink_metadata().ok();
        let is_blocked = |path: &&Path| {
            let holds_some = unrecorded.range(*path..).next().is_some_and(|next| next.starts_with(path));
            // A folder is listed for all that is in it.
            let is_inside = path.ancestors().any(|above| unrecorded.contains(above));
            let is_file = |above: &Path| on_disk(above).is_some_and(|found| !found.is_dir());
            holds_some || (is_inside && (on_disk(path).is_some() || path.ancestors().any(is_file)))
        };
        Ok(joined(paths(&added).filter(is_blocked)))
    }
}
