//! Tells whether a worktree holds work that exists nowhere else, and removes one.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use super::{Abort, Git, Lock, Worktree, git::names, io_failed};
use crate::{crash_point::crash_point, error::Result, types::name_files};

/// How many of the target's commits are tried as the one that a squash merge has made.
const MAX_SQUASH_CANDIDATES: &str = "--max-count=32";

impl Worktree {
    /// What would be lost with it, in words. Ignored files do not count.
    pub(crate) fn unmerged_work(&self) -> Result<Option<String>> {
        let has_files = self.path.exists();
        if !self.is_ours() || (!has_files && !self.common_dir.exists()) {
            return Ok(None);
        }
        let repository = self.repository(None)?;
        let mut tips = Vec::new();
        if has_files {
            let Ok(git) = self.inside(&repository) else { return Ok(Some("files that Git no longer knows".into())) };
            let mut files = git.uncommitted()?;
            files.extend(git.submodules_with_work(&self.base)?.iter().map(|path| path.display().to_string()));
            if !files.is_empty() {
                return Ok(Some(format!("uncommitted changes in {}", name_files(&files))));
            }
            tips.extend(git.commit_of("HEAD")?);
        }
        tips.extend(repository.commit_of(&self.full_branch())?);
        tips.dedup();
        for tip in tips {
            let exclude = format!("--exclude={}", self.branch);
            let count = repository.text(&[
                "rev-list",
                "--count",
                &tip,
                "--not",
                &exclude,
                "--branches",
                "--remotes",
                "--tags",
            ])?;
            if count != "0" && !self.is_squashed(&repository, &tip)? {
                return Ok(Some(format!("commits that are on no other branch ({count})")));
            }
        }
        Ok(None)
    }

    /// Whether the target, or its remote branch, has had a commit to which merging this one would add nothing.
    fn is_squashed(&self, git: &Git, tip: &str) -> Result<bool> {
        let Some(target) = &self.target else { return Ok(false) };
        let from = self.upstream(git, tip)?;
        let changed = names(&git.run(&["diff-tree", "-r", "-z", "--name-only", &from, tip])?);
        let Some(file) = changed.first() else { return Ok(false) };
        let local = format!("refs/heads/{target}");
        let remote = git.text(&["for-each-ref", "--format=%(upstream)", &local])?;
        for branch in [local, remote].iter().filter(|branch| !branch.is_empty()) {
            let Some(newest) = git.commit_of(branch)? else { continue };
            let range = format!("{from}..{newest}");
            let touching = git.text(&["--literal-pathspecs", "rev-list", MAX_SQUASH_CANDIDATES, &range, "--", file])?;
            for commit in [&*newest].into_iter().chain(touching.lines()) {
                let merged = git.merge_trees(&from, commit, tip, None)?;
                if merged.conflicts.is_empty() && merged.tree == git.tree_of(commit)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Removes it with its branch, its snapshots and our notes. A repeat finishes what was begun.
    pub(super) fn remove(&self, lock: &Lock, abort: &Abort) -> Result<()> {
        let (notes, owner) = (self.notes(), self.notes().join(super::OWNER));
        if self.is_ours() {
            super::command::kill_all(&notes);
            self.remove_from(&self.repository(None)?.holding(lock, abort), abort)?;
        } else if owner.exists() {
            return Ok(());
        }
        remove_folder(&notes).map_err(io_failed("remove", &notes))
    }

    pub(super) fn remove_from(&self, repository: &Git, abort: &Abort) -> Result<()> {
        remove_folder(&self.path).map_err(io_failed("remove", &self.path))?;
        crash_point("worktree-files-removed");
        if !self.common_dir.exists() {
            return Ok(());
        }
        let lock = self.lock_repository(abort)?;
        // Not `git worktree prune`, which would also drop the user's own worktrees on a disk that is not mounted.
        self.git_dirs().iter().try_for_each(|entry| remove_folder(entry).map_err(io_failed("remove", entry)))?;
        crash_point("worktree-entry-removed");
        let git = repository.holding(&lock, abort);
        let mut refs = git.text(&["for-each-ref", "--format=delete %(refname)", &format!("{}/", self.refs())])?;
        // The user may have checked the branch out elsewhere.
        if git.text(&["for-each-ref", "--format=%(worktreepath)", &self.full_branch()])?.is_empty() {
            refs += &format!("\ndelete {}", self.full_branch());
        }
        let lines: String = refs.lines().filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect();
        git.feed(&["update-ref", "--stdin"], Some(lines.as_bytes()))?;
        crash_point("worktree-branch-removed");
        Ok(())
    }
}

/// Tools such as Go's leave folders that nobody may write to.
fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut folders = vec![folder.to_owned()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(folder)?.flatten();
                folders.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
            }
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}
