//! The Git worktree of one session.

use super::Session;
use crate::{
    error::Result,
    id::TaskId,
    methods::{DiffWorktree, DiscardWorktree, MergeWorktree, RewindWorktree},
    model::{Diff, DiffOptions, MergeOptions, MergeResult, WorktreeInfo},
};

/// For a session that was created with a [`worktree`](field@crate::NewSession::worktree).
impl Session {
    /// What it has changed and not yet merged, or what one task has changed.
    pub async fn diff(&self, options: DiffOptions) -> Result<Diff> {
        self.api.call(DiffWorktree { session_id: self.id().clone(), options }).await
    }

    /// Lands its work, committed or not, on the branch that it began from. It must have no task.
    ///
    /// After `merge_conflict` or `check_failed` nothing has landed. Send it a prompt to mend that, and merge again.
    pub async fn merge(&self, options: MergeOptions) -> Result<MergeResult> {
        self.api.call(MergeWorktree { session_id: self.id().clone(), options, key: None }).await
    }

    /// Puts its files back as they were when that task ended. Its agent is told with the next prompt.
    pub async fn rewind(&self, task: &TaskId) -> Result<WorktreeInfo> {
        self.api.call(RewindWorktree { session_id: self.id().clone(), task_id: Some(task.clone()), key: None }).await
    }

    /// Puts its files back as they were before the newest rewind.
    pub async fn undo_rewind(&self) -> Result<WorktreeInfo> {
        self.api.call(RewindWorktree { session_id: self.id().clone(), task_id: None, key: None }).await
    }

    /// Shuts it down, and removes its worktree and branch. Without `force`, work that exists nowhere else is refused
    /// with `unmerged_work`.
    pub async fn discard(&self, force: bool) -> Result<()> {
        self.api.call(DiscardWorktree { session_id: self.id().clone(), force }).await
    }
}
