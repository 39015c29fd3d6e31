//! Records a checkout's files as a commit, through an index of its own. No index and no branch changes.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Git, Worktree, failed,
    git::{joined, names, paths},
    io_failed,
};
use crate::{error::Result, model::Diffstat, types::name_files};

/// Of the files that differ from the checkout's index.
const MAX_BYTES: u64 = 100 << 20;
const MAX_FILES: usize = 20_000;

/// A checkout at one moment. It is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// The commit that was checked out.
    pub(super) head: String,
    /// Its files, without those that are ignored.
    pub(super) tree: String,
}

/// The files after a task.
pub(crate) struct Recorded {
    pub(crate) after: Snapshot,
    pub(crate) of_task: Option<Diffstat>,
    pub(crate) of_session: Diffstat,
    /// What no diff or merge will show.
    pub(crate) warning: Option<String>,
}

/// An index that holds a snapshot.
pub(super) struct Scratch {
    pub(super) git: Git,
    /// The repositories inside the checkout, which it leaves out.
    nested: Vec<String>,
    _folder: TempDir,
}

impl Worktree {
    pub(crate) fn record_task(&self, before: Option<&Snapshot>) -> Result<Recorded> {
        let git = self.inside(&self.repository(None)?)?;
        let (after, Scratch { nested, .. }) = git.snapshot()?;
        self.pin(&git, &after)?;
        let of_task = before.map(|before| git.diffstat(&before.tree, &after.tree)).transpose()?;
        let warning = match &nested[..] {
            [] => self.require_own_branch(&git).err().map(|error| error.message),
            _ => Some(format!("diffs and merges leave out the repositories in {}", name_files(&nested))),
        };
        Ok(Recorded { of_session: self.diffstat_of(&git, &after)?, after, of_task, warning })
    }

    /// The present, before a rewind.
    pub(crate) fn record_own_branch(&self, repository: &Git) -> Result<Snapshot> {
        self.require_own_branch(&self.inside(repository)?).and_then(|()| self.record())
    }

    /// With nothing uncommitted.
    pub(crate) fn snapshot_of(&self, repository: &Git, commit: &str) -> Result<Snapshot> {
        Ok(Snapshot { head: commit.to_owned(), tree: repository.tree_of(commit)? })
    }

    pub(super) fn record(&self) -> Result<Snapshot> {
        let git = self.inside(&self.repository(None)?)?;
        let snapshot = git.snapshot()?.0;
        self.pin(&git, &snapshot).map(|()| snapshot)
    }

    /// The same files on the same commit make the same reference.
    pub(super) fn pin(&self, git: &Git, snapshot: &Snapshot) -> Result<()> {
        let commit = git.scratch_commit(&snapshot.tree, &snapshot.head)?;
        git.run(&["update-ref", &format!("{}/{commit}", self.refs()), &commit]).map(drop)
    }
}

impl Git {
    pub(super) fn snapshot(&self) -> Result<(Snapshot, Scratch)> {
        let (changed, mut scratch) = (self.changed_files()?, self.scratch_index()?);
        // A repository inside the checkout is listed as a folder, and cannot be recorded.
        let files: Vec<_> =
            paths(&changed).filter(|path| !path.as_os_str().as_encoded_bytes().ends_with(b"/")).collect();
        scratch.nested = names(&changed).into_iter().filter(|name| name.ends_with('/')).collect();
        self.check_size(&files)?;
        if !files.is_empty() {
            scratch
                .git
                .feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], Some(&joined(files)))?;
        }
        let head = self.commit_of("HEAD")?.ok_or_else(|| failed("the worktree is on a branch that has no commit"))?;
        Ok((Snapshot { head, tree: scratch.git.text(&["write-tree"])? }, scratch))
    }

    /// What is staged, changed or new.
    pub(super) fn uncommitted(&self) -> Result<Vec<String>> {
        // Refreshing tells a changed file from one that was only touched.
        let scratch = self.scratch_index()?;
        scratch.git.output(&["update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"], None)?;
        let staged =
            self.run(&["diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=dirty", "HEAD", "--"])?;
        let mut files = names(&[staged, scratch.git.changed_files()?].concat());
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Not `git add` or `git status`, which run Git in every repository that the agent may have put there.
    fn changed_files(&self) -> Result<Vec<u8>> {
        std::thread::scope(|scope| {
            let new = scope.spawn(|| self.run(&["ls-files", "-z", "--others", "--exclude-standard"]));
            let changed = self.run(&["diff-files", "-z", "--name-only", "--ignore-submodules=dirty"])?;
            Ok([changed, new.join().map_err(|_| failed("listing the new files panicked"))??].concat())
        })
    }

    fn check_size(&self, files: &[&Path]) -> Result<()> {
        let size = |path: &&Path| self.folder().join(path).symlink_metadata().map_or(0, |file| file.len());
        if files.len() <= MAX_FILES && files.iter().map(size).sum::<u64>() <= MAX_BYTES {
            return Ok(());
        }
        let largest = files.iter().copied().max_by_key(size).unwrap_or("".as_ref());
        Err(failed(format!(
            "the uncommitted changes are over the limit of 100 MiB and 20,000 files, and the largest is {largest:?}; \
             ignore or commit what is not needed"
        )))
    }

    /// A copy of the checkout's index, which knows what has not changed.
    fn scratch_index(&self) -> Result<Scratch> {
        let folder = tempfile::tempdir().map_err(io_failed("write in", &std::env::temp_dir()))?;
        let (real, copy) = (self.git_dir().unwrap_or(".git".as_ref()).join("index"), folder.path().join("index"));
        // Git trusts a file's times only if they are older than the index's.
        let copy_with_time = || {
            let mut source = fs::File::open(&real)?;
            let mut target = fs::File::create(&copy)?;
            std::io::copy(&mut source, &mut target).and_then(|_| target.set_modified(source.metadata()?.modified()?))
        };
        copy_with_time().map_err(io_failed("copy", &real))?;
        Ok(Scratch { git: self.with("GIT_INDEX_FILE", copy), nested: Vec::new(), _folder: folder })
    }

    /// A commit that only carries a tree. It has no time of its own.
    pub(super) fn scratch_commit(&self, tree: &str, parent: &str) -> Result<String> {
        let git = ["AUTHOR", "COMMITTER"].iter().fold(self.clone(), |git, role| {
            git.with_own_name(role).with(&format!("GIT_{role}_DATE"), "@1000000000 +0000")
        });
        git.text(&["commit-tree", "--no-gpg-sign", "-p", parent, "-m", "supermux snapshot", tree])
    }

    pub(super) fn with_own_name(&self, role: &str) -> Self {
        self.with(&format!("GIT_{role}_NAME"), "supermux").with(&format!("GIT_{role}_EMAIL"), "supermux@localhost")
    }
}
