//! A Git worktree for one session: making it, recording its files, merging, rewinding and removing it. All of it blocks.
//!
//! The host runs Git outside any sandbox, in a folder that the agent can write. So [`git`] never lets that folder say
//! where the repository is, and runs no hook. Merges are worked out among Git's objects, and files move only in
//! [`operation`], whose steps are stored first and are safe to repeat.

mod command;
mod create;
mod diff;
mod git;
mod included;
mod lock;
pub(crate) mod merge;
pub(crate) mod operation;
mod plan;
mod rebase;
mod removal;
mod restore;
mod snapshot;
mod submodules;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    create::Preparation,
    git::{CHECKOUT_VARIABLES, Git},
    lock::{Abort, Lock},
    plan::{Request, Source, root_of},
    snapshot::{Recorded, Snapshot},
};
use crate::{
    error::{Error, ErrorCode, Result},
    id::TaskId,
    model::{Diffstat, Environment, WorktreeInfo},
};

/// Where a worktree is, and what it began from. It never changes, and is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Worktree {
    pub(crate) path: PathBuf,
    pub(crate) branch: String,
    /// The commit that it began at.
    pub(crate) base: String,
    /// The branch that it is merged into. `None` if it began at a detached HEAD.
    pub(crate) target: Option<String>,
    /// The Git directory that the repository's checkouts share.
    common_dir: PathBuf,
    /// The checkout that it was made from.
    source: PathBuf,
    /// Where its session works, from its top.
    subdirectory: PathBuf,
    /// For a fork: the files that it begins with.
    seed: Option<Snapshot>,
    setup: Option<Vec<String>>,
    /// The file that would name a setup command, if the user trusted it.
    untrusted_setup: Option<PathBuf>,
    /// Tells it from another of the same path: a random word, a space and its state directory.
    owner: String,
    /// Those of the caller's variables that lead to Git and its settings. None is a secret.
    variables: BTreeMap<String, String>,
}

/// What a session knows of its worktree. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorktreeState {
    pub(crate) created: bool,
    pub(crate) removed: bool,
    /// Of all that is not merged, when it was last recorded.
    pub(crate) diffstat: Option<Diffstat>,
    /// What the agent is to be told with its next prompt.
    pub(crate) note: Option<String>,
    pub(crate) note_is_sent: bool,
    /// The message for a commit of what is uncommitted.
    pub(crate) message: Option<String>,
    /// What the newest rewind replaced.
    pub(crate) before_rewind: Option<Snapshot>,
    pub(crate) last_merge: Option<LastMerge>,
    /// The files as a merge with conflicts left them, until a task has run.
    pub(crate) conflict: Option<(Snapshot, Vec<String>)>,
}

/// No rewind goes back past it, since that could not take back what has landed. It is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastMerge {
    pub(crate) at: u64,
    pub(crate) commit: String,
    /// The newest task at the time.
    pub(crate) task: Option<TaskId>,
}

impl Worktree {
    pub(crate) fn info(&self, status: &WorktreeState) -> WorktreeInfo {
        let Self { path, branch, base, target, .. } = self.clone();
        WorktreeInfo { path, branch, base, target, diffstat: status.diffstat, removed: status.removed }
    }

    pub(crate) fn cwd(&self) -> PathBuf {
        self.path.components().chain(self.subdirectory.components()).collect()
    }

    fn full_branch(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// Where its snapshots are kept from Git's garbage collection.
    fn refs(&self) -> String {
        format!("refs/{}", self.branch)
    }

    /// Git for the repository as a whole. Without a caller's environment it has only the stored variables.
    pub(crate) fn repository(&self, environment: Option<&Environment>) -> Result<Git> {
        let stored = || self.variables.iter().collect();
        Ok(Git::new(&environment.cloned().unwrap_or_else(stored), "/".as_ref())?.with_git_dir(&self.common_dir))
    }

    /// The same Git inside the worktree.
    fn inside(&self, repository: &Git) -> Result<Git> {
        let git_dir = self.git_dirs().into_iter().next().filter(|_| self.path.is_dir() && self.is_ours());
        let missing = || failed(format!("the worktree {:?} or its repository has been deleted", self.path));
        Ok(repository.in_checkout(&self.path, &git_dir.ok_or_else(missing)?))
    }

    fn git_dirs(&self) -> Vec<PathBuf> {
        git_dirs_of(&self.common_dir, &self.path)
    }

    /// Our own files about it, beside it and out of its agent's reach.
    fn notes(&self) -> PathBuf {
        notes_of(&self.path)
    }

    fn is_ours(&self) -> bool {
        std::fs::read_to_string(self.notes().join(OWNER)).is_ok_and(|owner| owner == self.owner)
    }

    /// Keeps out every other change to it, by any host.
    pub(crate) fn lock(&self, abort: &Abort) -> Result<Lock> {
        Lock::make_and_wait(&self.notes(), abort)
    }

    /// Git cannot add or remove two worktrees of one repository at once.
    fn lock_repository(&self, abort: &Abort) -> Result<Lock> {
        Lock::wait(&self.common_dir, abort)
    }
}

const OWNER: &str = "owner";

fn notes_of(worktree: &Path) -> PathBuf {
    worktree.with_added_extension("supermux")
}

/// The state directory whose session made that worktree.
pub(crate) fn state_dir_of(worktree: &Path) -> Option<PathBuf> {
    Some(std::fs::read_to_string(notes_of(worktree).join(OWNER)).ok()?.split_once(' ')?.1.into())
}

/// The entries that the repository has for that checkout. The checkout's own `.git` is not asked.
fn git_dirs_of(common_dir: &Path, checkout: &Path) -> Vec<PathBuf> {
    let is_its = |entry: &PathBuf| {
        let Ok(link) = supermux_environment::read_text(&entry.join("gitdir"), 4096) else { return false };
        // The link may be relative, and the checkout may be gone, but its parent is there.
        let found = entry.join(link.trim_end_matches('\n'));
        let real = found.ancestors().nth(2).and_then(|parent| parent.canonicalize().ok());
        real.as_deref() == checkout.parent() && found.parent().and_then(Path::file_name) == checkout.file_name()
    };
    let entries = std::fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(is_its).collect()
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::WorktreeFailed, message)
}

fn io_failed(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| failed(format!("cannot {action} {path:?}: {error}"))
}
