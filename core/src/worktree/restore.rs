//! Makes a checkout what a snapshot says. A repeat changes nothing.

use std::{collections::BTreeSet, path::Path};

use super::{
    Git, Snapshot,
    git::{joined, paths},
    snapshot::Scratch,
};
use crate::{crash_point::crash_point, error::Result};

impl Git {
    /// Puts `branch` at the snapshot's commit. Its other changes become uncommitted ones. Ignored files stay as they are.
    pub(super) fn restore(&self, branch: &str, to: &Snapshot) -> Result<()> {
        let (now, scratch) = self.snapshot()?;
        let blocked = scratch.ignored_in_the_way(&now.tree, &to.tree)?;
        let tree = if blocked.is_empty() { to.tree.clone() } else { self.without(&to.tree, &blocked)? };
        scratch.git.run(&["read-tree", "--reset", "-u", &tree])?;
        crash_point("worktree-files-moved");
        self.run(&["update-ref", "-m", "supermux", branch, &to.head])?;
        self.run(&["symbolic-ref", "HEAD", branch])?;
        crash_point("worktree-branch-moved");
        self.run(&["reset", "--quiet", "--mixed"]).map(drop)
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
