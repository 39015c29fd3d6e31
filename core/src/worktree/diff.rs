//! What has changed between two recorded trees.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Git, Snapshot, Worktree};
use crate::{
    error::Result,
    model::{ChangedFile, Diff, Diffstat},
};

impl Worktree {
    /// All that is not in the branch that it began from.
    pub(crate) fn diff(&self, with_patch: bool) -> Result<Diff> {
        let git = self.inside(&self.repository(None)?)?;
        let now = git.snapshot()?.0;
        git.diff(&self.upstream(&git, &now.head)?, &now.tree, with_patch)
    }

    /// Without `after`, it is up to now.
    pub(crate) fn diff_between(&self, before: &Snapshot, after: Option<&Snapshot>, with_patch: bool) -> Result<Diff> {
        let git = self.repository(None)?;
        let after = after.cloned().map_or_else(|| Ok::<_, crate::Error>(self.inside(&git)?.snapshot()?.0), Ok)?;
        git.diff(&before.tree, &after.tree, with_patch)
    }

    pub(super) fn diffstat_of(&self, git: &Git, snapshot: &Snapshot) -> Result<Diffstat> {
        git.diffstat(&self.upstream(git, &snapshot.head)?, &snapshot.tree)
    }

    /// The commit on which the session's own work begins. It is the base, until the work is put on a newer commit of
    /// the target. What others have added to the target is never the session's.
    pub(super) fn upstream(&self, git: &Git, head: &str) -> Result<String> {
        let target = self.target.as_ref().filter(|_| head != self.base);
        let tip = target.map(|target| git.commit_of(&format!("refs/heads/{target}"))).transpose()?.flatten();
        let Some(shared) = tip.map(|tip| git.maybe(&["merge-base", head, &tip])).transpose()?.flatten() else {
            return Ok(self.base.clone());
        };
        let is_before_base = !git.is_ancestor(&self.base, &shared)? && git.is_ancestor(&self.base, head)?;
        Ok(if is_before_base { self.base.clone() } else { shared })
    }
}

impl Git {
    pub(super) fn diffstat(&self, from: &str, to: &str) -> Result<Diffstat> {
        if from == to { Ok(Diffstat::default()) } else { Ok(self.diff(from, to, false)?.diffstat) }
    }

    fn diff(&self, from: &str, to: &str, with_patch: bool) -> Result<Diff> {
        let files = changed_files(&String::from_utf8_lossy(&self.run(&[
            "diff-tree",
            "-r",
            "-M",
            "-z",
            "--numstat",
            from,
            to,
        ])?));
        let diffstat = Diffstat {
            files: files.len() as u64,
            insertions: files.iter().map(|file| file.insertions).sum(),
            deletions: files.iter().map(|file| file.deletions).sum(),
        };
        let make_patch =
            || self.run(&["-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--patch", "--binary", from, to]);
        let (patch, is_base64) = match with_patch.then(make_patch).transpose()?.map(String::from_utf8).transpose() {
            Ok(text) => (text, false),
            Err(bytes) => (Some(BASE64_STANDARD.encode(bytes.as_bytes())), true),
        };
        Ok(Diff { diffstat, files, patch, is_base64 })
    }
}

/// A renamed file has no path after its counts, and then two fields with the old path and the new.
fn changed_files(numstat: &str) -> Vec<ChangedFile> {
    let mut fields = numstat.split('\0');
    let next = || {
        let mut parts = fields.next()?.splitn(3, '\t');
        let (insertions, deletions, path) = (parts.next()?, parts.next()?, parts.next()?);
        let renamed_from = if path.is_empty() { Some(fields.next()?.to_owned()) } else { None };
        Some(ChangedFile {
            path: if path.is_empty() { fields.next()? } else { path }.to_owned(),
            renamed_from,
            insertions: insertions.parse().unwrap_or(0),
            deletions: deletions.parse().unwrap_or(0),
            binary: insertions == "-",
        })
    };
    std::iter::from_fn(next).collect()
}
