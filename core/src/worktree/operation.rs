//! The changes that a merge, a rewind and a discard make on the disk.
//!
//! One is written to the state directory first, and is deleted once its session has stored its outcome. A host
//! finishes those that it finds, and no task begins meanwhile.

use serde::{Deserialize, Serialize};
use supermux_environment::PrivateDir;

use super::{Abort, Git, Lock, Snapshot, Worktree, failed};
use crate::{
    crash_point::crash_point,
    error::{Error, Result},
    id::SessionId,
    model::{Diffstat, Environment, MergeResult},
    state_dir::{StateDir, WORKTREE_OPERATIONS, directory_name},
    types::to_json,
};

/// It is a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Operation {
    pub(crate) session: SessionId,
    pub(crate) worktree: Worktree,
    /// The name and the digest under which the session stores its outcome.
    pub(crate) key: (String, String),
    pub(crate) change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Change {
    Rewind { before: Snapshot, after: Snapshot, note: String },
    Rebase { before: Snapshot, after: Snapshot, conflicts: Vec<String>, message: String, note: Option<String> },
    Land { onto: String, result: MergeResult },
    Remove,
}

/// Where one session's unfinished operation is kept.
pub(crate) struct Pending {
    folder: PrivateDir,
    name: String,
}

impl Pending {
    pub(crate) fn of(state: &StateDir, session: &SessionId) -> Result<Self> {
        Ok(Self { folder: state.root.child(WORKTREE_OPERATIONS)?, name: directory_name(session) })
    }

    pub(crate) fn all(state: &StateDir) -> Result<Vec<Self>> {
        let Some(folder) = state.root.existing_child(WORKTREE_OPERATIONS)? else { return Ok(Vec::new()) };
        folder.remove_unfinished()?;
        Ok(folder.names()?.into_iter().map(|name| Self { folder: folder.clone(), name }).collect())
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(self.folder.existing_file(&self.name)?.is_some())
    }

    /// One that cannot be read is dropped. The snapshots from before it are still among the repository's references.
    pub(crate) fn read(&self) -> Result<Option<Operation>> {
        let operation = self.folder.read(&self.name)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if operation.is_none() { self.clear().map(|()| None) } else { Ok(operation) }
    }

    pub(crate) fn write(&self, operation: &Operation) -> Result<()> {
        self.folder.write(&self.name, to_json(operation).as_bytes())?;
        crash_point("worktree-intent");
        Ok(())
    }

    pub(crate) fn clear(&self) -> Result<()> {
        Ok(self.folder.remove(&self.name)?)
    }
}

impl Operation {
    /// Gives the diffstat of all that is unmerged afterwards. `is_repeat`: a host died while it did this.
    pub(crate) fn carry_out(
        &self,
        environment: Option<&Environment>,
        lock: &Lock,
        is_repeat: bool,
    ) -> Result<Option<Diffstat>> {
        let worktree = &self.worktree;
        let repository = || Ok::<_, Error>(worktree.repository(environment)?.holding(lock, &Abort::default()));
        let diffstat = match &self.change {
            Change::Rewind { before, after, .. } | Change::Rebase { before, after, .. } => {
                let git = worktree.inside(&repository()?)?;
                if is_repeat {
                    remove_stale_locks(&git);
                }
                // Someone may have edited it since the operation was planned.
                worktree.record()?;
                worktree.pin(&git, after)?;
                git.restore(&worktree.full_branch(), Some(before), after)?;
                Some(worktree.diffstat_of(&git, after)?)
            }
            Change::Land { onto, result: MergeResult { target, commit, .. } } => {
                if !is_repeat {
                    worktree.land(&repository()?, target, onto, commit)?;
                } else if !repository()?.is_ancestor(commit, &format!("refs/heads/{target}"))? {
                    // The user's checkout is not changed at a moment that they did not choose.
                    return Err(failed("the host died before the merge had landed"));
                }
                Some(Diffstat::default())
            }
            Change::Remove => worktree.remove(lock, &Abort::default()).map(|()| None)?,
        };
        crash_point("worktree-changed");
        Ok(diffstat)
    }
}

/// After a power cut. No Git of ours runs, since we hold the worktree's lock, and no task of its session either.
fn remove_stale_locks(git: &Git) {
    for name in ["index.lock", "HEAD.lock"] {
        git.git_dir().into_iter().for_each(|folder| drop(std::fs::remove_file(folder.join(name))));
    }
}
