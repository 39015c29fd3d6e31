//! Reviewing, merging, rewinding and removing a session's worktree.

mod held;
mod planning;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::held::{Held, require_files, require_rest, sessions_in, worktree_of};
pub(super) use self::planning::wanted;
pub(crate) use self::{
    held::finish_operations,
    planning::{Relative, with_worktree},
};
use super::{Backend, Method, keys};
use crate::{
    error::{Error, ErrorCode, Result},
    id::{SessionId, TaskId},
    model::{Diff, DiffOptions, Environment, MergeOptions, MergeResult, WorktreeInfo},
    session::{Key, SessionWorktree, TaskRecord, commands},
    store::blocking,
    worktree::{
        Abort, Snapshot, Worktree,
        merge::note_of,
        operation::{Change, Pending},
    },
};

const MAX_TEXT_BYTES: usize = 64 << 10;

/// What a session, or one of its tasks, has changed in its worktree.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct DiffWorktree {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) options: DiffOptions,
}

impl Method for DiffWorktree {
    const NAME: &str = "worktrees.diff";
    const READS: bool = true;
    type Output = Diff;

    async fn run(self, backend: &Arc<Backend>) -> Result<Diff> {
        let (id, with_patch) = (&self.session_id, !self.options.stat);
        let SessionWorktree { plan, state } = worktree_of(backend.engine.record(id).await?)?;
        require_files(id, &state)?;
        let Some(task) = self.options.task_id else { return blocking(move || plan.diff(with_patch)).await };
        let record = task_of(backend, id, &task).await?;
        let (before, after) = record.files.map(|files| (files.before, files.after)).unwrap_or_default();
        let before = before.ok_or_else(|| unrecorded("before", &task))?;
        let after =
            if record.state.is_terminal() { Some(after.ok_or_else(|| unrecorded("after", &task))?) } else { None };
        blocking(move || plan.diff_between(&before, after.as_ref(), with_patch)).await
    }
}

async fn task_of(backend: &Backend, session: &SessionId, id: &TaskId) -> Result<TaskRecord> {
    let task = Some(backend.engine.task_record(id).await?).filter(|task| task.session_id == *session);
    task.ok_or_else(|| Error::invalid_input(format!("{id} is not a task of session {session}")))
}

fn unrecorded(when: &str, task: &TaskId) -> Error {
    Error::new(ErrorCode::WorktreeFailed, format!("the files {when} task {task} have not been recorded"))
}

/// Lands a session's work, committed or not, on the branch that it began from.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct MergeWorktree {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) options: MergeOptions,
    pub(crate) key: Option<String>,
}

impl Method for MergeWorktree {
    const NAME: &str = "worktrees.merge";
    type Output = MergeResult;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<MergeResult> {
        let environment = self.options.environment.take().unwrap_or_else(Environment::inherited);
        let MergeOptions { check, message, .. } = &self.options;
        let texts = || check.iter().flatten().chain(message);
        if texts().any(|text| text.contains('\0')) || texts().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(Error::invalid_input("a check and a message have no NUL, and at most 64 KiB"));
        }
        if check.as_ref().is_some_and(|words| words.first().is_none_or(String::is_empty)) {
            return Err(Error::invalid_input("the check names no program"));
        }
        let key = keys::bind(self.key, Self::NAME, &self.options)?;
        held::run(backend, move |backend, abort| async move {
            match take_for_change(&backend, &self.session_id, key.as_ref(), Some(environment.clone()), &abort).await? {
                Taken::Held(held) => merge(*held, self.options, key, environment, abort).await,
                Taken::Done(landed) => landed.ok_or_else(|| Error::invalid_input("the key is that of another call")),
            }
        })
        .await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.options.environment)
    }
}

enum Taken {
    Held(Box<Held>),
    /// A call with that key has been carried out.
    Done(Option<MergeResult>),
}

async fn take_for_change(
    backend: &Arc<Backend>,
    id: &SessionId,
    key: Option<&Key>,
    environment: Option<Environment>,
    abort: &Abort,
) -> Result<Taken> {
    let worktree = worktree_of(backend.engine.record(id).await?)?.plan;
    if let Some(done) = backend.engine.stored_reply(id, key).await? {
        return Ok(Taken::Done(done));
    }
    // Also before the lock, which a task holds for as long as its setup command runs.
    let session = id.clone();
    if !backend.with_files(move |launcher| Pending::of(&launcher.state, &session)?.exists()).await? {
        require_rest(backend, &worktree).await?;
    }
    let held = Held::take(backend, id, environment, abort).await?;
    if let Some(done) = backend.engine.stored_reply(id, key).await? {
        return Ok(Taken::Done(done));
    }
    require_files(id, &held.state)?;
    require_rest(backend, &worktree).await.map(|()| Taken::Held(held.into()))
}

async fn merge(
    held: Held,
    options: MergeOptions,
    key: Option<Key>,
    environment: Environment,
    abort: Abort,
) -> Result<MergeResult> {
    let (state, waits) = (held.state.clone(), abort.clone());
    let plan = move |worktree: &Worktree, git: &_| {
        let one_at_a_time = worktree.lock_merges(&waits)?;
        let rebased = worktree.rebase(git, &state, options.message.as_deref())?;
        Ok((one_at_a_time, worktree.result_of(git, &rebased)?, rebased))
    };
    let (_one_at_a_time, result, rebased) = held.with_git(plan).await?;
    abort.check()?;
    if rebased.after != rebased.before {
        let (after, conflicts, message) = (rebased.after.clone(), rebased.conflicts.clone(), rebased.message.clone());
        held.change(
            Change::Rebase { before: rebased.before.clone(), after, conflicts, message, note: note_of(&rebased) },
            None,
        )
        .await?;
    }
    if !rebased.conflicts.is_empty() {
        return Err(held.worktree.unresolved(&rebased.conflicts));
    }
    if result.commits == 0 {
        return Ok(result);
    }
    if let Some(words) = options.check {
        let name = key.as_ref().map_or_else(|| uuid::Uuid::new_v4().to_string(), |key| key.name.clone());
        let (worktree, head, abort) = (held.worktree.clone(), result.commit.clone(), abort.clone());
        blocking(move || worktree.check(&words, &name, &head, &environment, &abort)).await?;
    }
    abort.check()?;
    held.change(Change::Land { onto: rebased.onto, result: result.clone() }, key).await.map(|_| result)
}

/// Puts a worktree's files back. The present is recorded first, and ignored files stay as they are.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RewindWorktree {
    pub(crate) session_id: SessionId,
    /// To the end of this task. Without one, the newest rewind is undone.
    pub(crate) task_id: Option<TaskId>,
    pub(crate) key: Option<String>,
}

impl Method for RewindWorktree {
    const NAME: &str = "worktrees.rewind";
    type Output = WorktreeInfo;

    async fn run(self, backend: &Arc<Backend>) -> Result<WorktreeInfo> {
        let (id, key) = (self.session_id, keys::bind(self.key, Self::NAME, &self.task_id)?);
        held::run(backend, move |backend, abort| async move {
            if let Taken::Held(held) = take_for_change(&backend, &id, key.as_ref(), None, &abort).await? {
                let (after, note) = destination(&backend, &held, self.task_id).await?;
                let before = held.with_git(|worktree, git| worktree.record_own_branch(git)).await?;
                held.change(Change::Rewind { before, after, note }, key).await?;
            }
            worktree_of(backend.engine.record(&id).await?).map(|worktree| worktree.plan.info(&worktree.state))
        })
        .await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }
}

/// The files to go back to, and what the agent is told.
async fn destination(backend: &Backend, held: &Held, task: Option<TaskId>) -> Result<(Snapshot, String)> {
    const ADVICE: &str = "Read a file again before you rely on it.";
    let Some(task) = task else {
        let none = || Error::invalid_input(format!("session {} has no rewind to undo", held.id));
        let note = format!("The user has rewound your files, and then undone that. {ADVICE}");
        return Ok((held.state.before_rewind.clone().ok_or_else(none)?, note));
    };
    let TaskRecord { files, title, finished_at, .. } = task_of(backend, &held.id, &task).await?;
    let note = format!(
        "The user has put your files back as they were after the request that began {title:?}. All later changes are undone. {ADVICE}"
    );
    if let Some(merge) =
        held.state.last_merge.clone().filter(|merge| finished_at.is_some_and(|ended| ended <= merge.at))
    {
        if merge.task.as_ref() != Some(&task) {
            let advice =
                merge.task.map(|newest| format!("; a rewind to {newest} goes back to that merge")).unwrap_or_default();
            return Err(Error::invalid_input(format!("the session has been merged since task {task}{advice}")));
        }
        return Ok((held.with_git(move |worktree, git| worktree.snapshot_of(git, &merge.commit)).await?, note));
    }
    Ok((files.and_then(|files| files.after).ok_or_else(|| unrecorded("after", &task))?, note))
}

/// Shuts a session down, and removes its worktree and its branch. The session stays, with its tasks and events.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct DiscardWorktree {
    pub(crate) session_id: SessionId,
    /// Also if it holds work that exists nowhere else.
    #[serde(default)]
    pub(crate) force: bool,
}

impl Method for DiscardWorktree {
    const NAME: &str = "worktrees.discard";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let Self { session_id: id, force } = self;
        held::run(backend, move |backend, abort| async move {
            let record = backend.engine.record(&id).await?;
            let (is_open, SessionWorktree { plan, state }) = (record.state.is_open(), worktree_of(record)?);
            // A refusal is to leave the agent running.
            if is_open && !force && state.created {
                require_no_work(&id, plan).await?;
            }
            backend.engine.submit(&id, commands::ShutDown).await?;
            let held = Held::take(&backend, &id, None, &abort).await?;
            if held.state.removed {
                return Ok(());
            }
            require_rest(&backend, &held.worktree).await?;
            if !force && held.state.created {
                require_no_work(&id, held.worktree.clone()).await?;
            }
            held.change(Change::Remove, None).await.map(drop)
        })
        .await
    }
}

async fn require_no_work(id: &SessionId, worktree: Worktree) -> Result<()> {
    let Some(work) = blocking(move || worktree.unmerged_work()).await? else { return Ok(()) };
    let message = format!("the worktree of session {id} has {work}; merge it, or discard it by force (--force)");
    Err(Error::new(ErrorCode::UnmergedWork, message))
}

/// Before a closed session is forgotten. A worktree that holds work, or in which another session is open, stays.
pub(super) async fn remove_if_spent(backend: &Arc<Backend>, id: &SessionId) -> Result<()> {
    let record = backend.engine.record(id).await.ok().filter(|record| !record.state.is_open());
    if record.and_then(|record| record.worktree).is_none_or(|worktree| worktree.state.removed) {
        return Ok(());
    }
    let id = id.clone();
    let removed = held::run(backend, move |backend, abort| async move {
        let held = Held::take(&backend, &id, None, &abort).await?;
        if !held.state.removed && sessions_in(&backend, &held.worktree).await?.is_empty() {
            require_no_work(&id, held.worktree.clone()).await?;
            held.change(Change::Remove, None).await?;
        }
        Ok(())
    });
    match removed.await {
        Err(error) if matches!(error.code, ErrorCode::UnmergedWork | ErrorCode::WorktreeFailed) => Ok(()),
        other => other,
    }
}
