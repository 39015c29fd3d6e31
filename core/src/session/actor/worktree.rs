//! Gets the session's worktree ready in the background. A setup command can take minutes, and must hold up no stop.

use tokio_util::sync::{CancellationToken, DropGuard};

use super::Actor;
use crate::{
    error::Result,
    session::{machine::WorktreeJob, system::Pending},
    worktree::{Abort, Preparation},
};

pub(super) struct Preparing {
    job: WorktreeJob,
    outcome: Pending<Preparation>,
    stop: CancellationToken,
    _leave: DropGuard,
}

impl Actor {
    /// Only after a commit, so that whatever a job makes has a stored session.
    pub(super) fn follow_worktree(&mut self) {
        let may_begin = !self.machine.host_status().held;
        match (self.machine.worktree_job(), &self.preparing, &self.environment) {
            (None, Some(preparing), _) => preparing.stop.cancel(),
            (Some(job), None, Some(environment)) if may_begin => {
                let abort = Abort::default();
                let outcome =
                    self.system().prepare_worktree(self.machine.record(), job.is_new, environment, abort.clone());
                self.preparing = Some(Preparing { job, outcome, stop: abort.stop, _leave: abort.leave.drop_guard() });
            }
            _ => {}
        }
    }
}

/// Cancel-safe. It never returns while there is no job.
pub(super) async fn prepared(preparing: &mut Option<Preparing>) -> (WorktreeJob, Result<Preparation>) {
    let Some(running) = preparing else { return std::future::pending().await };
    let done = (running.job.clone(), (&mut running.outcome).await);
    *preparing = None;
    done
}
