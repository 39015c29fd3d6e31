//! The steps of a merge: commit and rebase, check, and fast-forward the target.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::{
    Abort, Git, Lock, Snapshot, Worktree, WorktreeState, command::Run, failed, git::names, io_failed, rebase::Merged,
};
use crate::{
    error::{Error, ErrorCode, Result},
    model::{Environment, MergeResult},
    types::name_files,
};

/// A session's work on top of its target, before any file has moved.
pub(crate) struct Rebased {
    pub(crate) before: Snapshot,
    pub(crate) after: Snapshot,
    /// With these, `after` is the target with all the work uncommitted.
    pub(crate) conflicts: Vec<String>,
    /// The message for a commit of that work.
    pub(crate) message: String,
    /// The target's branch, and its commit.
    pub(crate) target: String,
    pub(crate) onto: String,
}

impl Worktree {
    /// One merge at a time, or each would move the target from under the other's check.
    pub(crate) fn lock_merges(&self, abort: &Abort) -> Result<Lock> {
        Lock::wait(self.path.parent().unwrap_or(&self.path), abort)
    }

    pub(crate) fn rebase(&self, repository: &Git, state: &WorktreeState, message: Option<&str>) -> Result<Rebased> {
        let git = self.inside(repository)?;
        let (target, onto) = self.find_target(repository, &git)?;
        let (before, scratch) = git.snapshot()?;
        let from = self.upstream(&git, &before.head)?;
        self.refuse_unresolved(&git, state, &from, &before)?;

        let message = message.or(state.message.as_deref()).filter(|text| !text.trim().is_empty());
        let message = message.map_or_else(|| format!("Work of {}", self.branch), str::to_owned);
        let is_committed = before.tree == git.tree_of(&before.head)?;
        let head = if is_committed { before.head.clone() } else { git.commit(&before.tree, &before.head, &message)? };
        let replayed = if from == onto { Some(head.clone()) } else { git.replay(&from, &head, &onto)? };
        let (after, conflicts, message) = match replayed {
            Some(head) => (Snapshot { tree: git.tree_of(&head)?, head }, Vec::new(), message),
            None => {
                let Merged { tree, conflicts } = git.merge_trees(&from, &onto, &head, Some(&self.refs()))?;
                let message = git.messages(&from, &head)?;
                let lands = conflicts.is_empty() && tree != git.tree_of(&onto)?;
                let head = if lands { git.commit(&tree, &onto, &message)? } else { onto.clone() };
                (Snapshot { head, tree }, conflicts, message)
            }
        };
        let in_the_way = names(&scratch.ignored_in_the_way(&before.tree, &after.tree)?);
        if !in_the_way.is_empty() {
            let files = name_files(&in_the_way);
            return Err(conflict(format!("{target} has files that the worktree has too and ignores: {files}")));
        }
        Ok(Rebased { before, after, conflicts, message, target, onto })
    }

    /// Otherwise its snapshots say nothing of where its branch is.
    pub(super) fn require_own_branch(&self, git: &Git) -> Result<()> {
        self.require_settled(&self.branch)?;
        if git.current_branch()? == Some(self.full_branch()) {
            return Ok(());
        }
        let (path, branch) = (&self.path, &self.branch);
        Err(failed(format!("the worktree {path:?} has a detached HEAD or another branch; switch it to {branch}")))
    }

    /// A rebase or a bisection, in any checkout, expects to find its branch where it was.
    fn require_settled(&self, branch: &str) -> Result<()> {
        let linked = std::fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let git_dirs = linked.map(|entry| entry.path()).chain([self.common_dir.clone()]);
        let notes = git_dirs.flat_map(|dir| {
            ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].map(|it| dir.join(it))
        });
        let mut names = notes.filter_map(|file| supermux_environment::read_text(&file, 4096).ok());
        if names.any(|name| name.trim_end().trim_start_matches("refs/heads/") == branch) {
            return Err(failed(format!("{branch} is being rebased or bisected; finish or abort that first")));
        }
        Ok(())
    }

    fn find_target(&self, repository: &Git, git: &Git) -> Result<(String, String)> {
        self.require_own_branch(git)?;
        self.target.iter().try_for_each(|target| self.require_settled(target))?;
        let of_source = match self.source.is_dir() {
            true => Some(self.checkout(repository, &self.source).current_branch()?.ok_or_else(|| {
                failed(format!("{:?} has a detached HEAD; switch it to a branch, and merge again", self.source))
            })?),
            false => None,
        };
        let target = self.target.clone().or_else(|| Some(of_source?.strip_prefix("refs/heads/")?.to_owned()));
        let target =
            target.ok_or_else(|| failed("the worktree began at a detached HEAD, so it has no branch to land on"))?;
        let gone = || failed(format!("the branch {target}, which the worktree began from, no longer exists"));
        let onto = repository.commit_of(&format!("refs/heads/{target}"))?.ok_or_else(gone)?;
        Ok((target, onto))
    }

    /// A conflict in a file that has no markers, such as one that a side has deleted, counts as resolved by any work.
    fn refuse_unresolved(&self, git: &Git, state: &WorktreeState, from: &str, now: &Snapshot) -> Result<()> {
        let pattern = "^(<{7}|>{7}) refs/supermux/[^ ]*/(upstream|session)";
        let touched = names(&git.run(&["diff-tree", "-r", "-z", "--name-only", "-G", pattern, from, &now.tree])?);
        let has_markers = |file: &String| {
            let found = git.output(&["grep", "--quiet", "-E", "-e", pattern, &format!("{}:{file}", now.tree)], None);
            found.is_ok_and(|found| found.code == Some(0))
        };
        let mut files: Vec<_> = touched.into_iter().filter(has_markers).collect();
        files.extend(state.conflict.iter().filter(|(left, _)| left == now).flat_map(|(_, files)| files.clone()));
        files.extend(names(&git.run(&[
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--diff-filter=U",
            "HEAD",
            "--",
        ])?));
        files.sort();
        files.dedup();
        if files.is_empty() { Ok(()) } else { Err(self.unresolved(&files)) }
    }

    pub(crate) fn unresolved(&self, files: &[String]) -> Error {
        let advice = "send the agent a prompt to resolve them, or edit the worktree, and merge again";
        conflict(format!("the worktree {:?} has conflicts in {}; {advice}", self.path, name_files(files)))
    }

    /// A repeat under the same key takes the outcome of the check that has run on that commit.
    pub(crate) fn check(
        &self,
        words: &[String],
        key: &str,
        head: &str,
        environment: &Environment,
        abort: &Abort,
    ) -> Result<()> {
        let name = format!("check-{}", hex::encode(&Sha256::digest(format!("{head} {key}"))[..8]));
        let run = Run { stem: self.notes().join(name), words, folder: &self.cwd(), environment };
        let Err(how) = run.once(abort)? else { return Ok(()) };
        let left = self.repository(None).and_then(|git| self.inside(&git)?.uncommitted()).unwrap_or_default();
        let warning = format!("\nThe check has changed {}, which the next merge takes along.", name_files(&left));
        let message = format!("nothing was merged, because {how}{}", if left.is_empty() { "" } else { &warning });
        Err(Error::new(ErrorCode::CheckFailed, message))
    }

    pub(crate) fn result_of(&self, git: &Git, rebased: &Rebased) -> Result<MergeResult> {
        let Rebased { after, target, onto, .. } = rebased;
        let commits = git.text(&["rev-list", "--count", &format!("{onto}..{}", after.head)])?.parse().unwrap_or(0);
        let diffstat = git.diffstat(onto, &after.tree)?;
        Ok(MergeResult { target: target.clone(), commit: after.head.clone(), commits, diffstat })
    }

    /// Fast-forwards the target, and the files of the checkout that has it.
    pub(super) fn land(&self, repository: &Git, target: &str, onto: &str, commit: &str) -> Result<()> {
        let branch = format!("refs/heads/{target}");
        if repository.commit_of(&branch)?.as_deref() != Some(onto) {
            return Err(conflict(format!("{target} has moved meanwhile, so nothing was merged; merge again")));
        }
        self.require_settled(target)?;
        let Some(top) = self.checkout_of(repository, &branch)? else {
            return repository.run(&["update-ref", "-m", "supermux merge", &branch, commit, onto]).map(drop);
        };
        let git = self.checkout(repository, &top).with("GIT_REFLOG_ACTION", format!("merge {}", self.branch));
        let flags = ["--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash"];
        // These take the place of the branch's own options, which could make it another kind of merge.
        let output = git.output(&[&["merge", "--quiet"], &flags[..], &[commit]].concat(), None)?;
        if output.code == Some(0) {
            return Ok(());
        }
        Err(conflict(format!(
            "nothing was merged, and {top:?} is as it was: {}",
            output.stderr.trim_start_matches("error: ")
        )))
    }

    fn checkout_of(&self, repository: &Git, branch: &str) -> Result<Option<PathBuf>> {
        let top = repository.text(&["for-each-ref", "--format=%(worktreepath)", branch])?;
        if top.is_empty() {
            return Ok(None);
        }
        let top = Path::new(&top).canonicalize().map_err(io_failed("find the checkout", top.as_ref()))?;
        // Where the Git directory is apart from its main checkout, Git names the directory.
        let is_apart = top == self.common_dir || top.join(".git").symlink_metadata().is_err();
        let has_it =
            || Ok::<_, Error>(self.checkout(repository, &self.source).current_branch()?.as_deref() == Some(branch));
        Ok(if is_apart { has_it()?.then(|| self.source.clone()) } else { Some(top) })
    }
}

fn conflict(message: String) -> Error {
    Error::new(ErrorCode::MergeConflict, message)
}

/// What the agent is told of a merge that has changed its files.
pub(crate) fn note_of(Rebased { before, after, conflicts, target, .. }: &Rebased) -> Option<String> {
    let moved = format!("Your work was put on top of the newest {target}, so files have changed since your last turn.");
    match &conflicts[..] {
        [] => (before.tree != after.tree).then_some(moved),
        files => Some(format!(
            "{moved} All of it is uncommitted now. These files conflict: {}. Text has markers, and a binary file is your version. To resolve \
             a conflict, edit the file. You need not commit.",
            name_files(files)
        )),
    }
}
