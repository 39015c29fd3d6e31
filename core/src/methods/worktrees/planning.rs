//! Gives a new session's record its worktree. The session makes that once it is stored.

use super::Backend;
use crate::{
    error::{Error, Result},
    model::Environment,
    session::{Launcher, SessionRecord, SessionWorktree, WantedWorktree, exists},
    worktree::{Request, Source, WorktreeState},
};

/// The session that a new one comes from.
#[derive(Clone)]
pub(crate) enum Relative {
    None,
    Parent(Option<Box<SessionWorktree>>),
    ForkSource(Option<Box<SessionWorktree>>),
}

pub(in crate::methods) fn wanted(worktree: bool, base: Option<String>) -> Result<Option<WantedWorktree>> {
    if base.is_some() && !worktree {
        return Err(Error::invalid_input("a `base` is where a worktree begins, and no worktree is asked for"));
    }
    Ok(worktree.then_some(WantedWorktree { base }))
}

pub(crate) async fn with_worktree(
    backend: &Backend,
    record: Result<SessionRecord>,
    relative: Relative,
    environment: Option<&Environment>,
) -> Result<SessionRecord> {
    let mut record = record?;
    let Some(wanted) = record.wanted_worktree.take() else { return Ok(record) };
    let (id, environment) = (record.session_id.clone(), environment.cloned().unwrap_or_else(Environment::inherited));
    match backend.with_files(move |launcher| plan(launcher, record, &wanted, &relative, &environment)).await {
        // That is why its branch exists.
        Err(_) if backend.engine.record(&id).await.is_ok() => Err(exists(&id)),
        planned => planned,
    }
}

fn plan(
    launcher: &Launcher,
    record: SessionRecord,
    wanted: &WantedWorktree,
    relative: &Relative,
    environment: &Environment,
) -> Result<SessionRecord> {
    let (around, is_forked) = match relative {
        Relative::None => (None, false),
        Relative::Parent(worktree) => (worktree.as_ref(), false),
        Relative::ForkSource(worktree) => (worktree.as_ref(), true),
    };
    let worktree = around.map(|worktree| &worktree.plan).filter(|plan| record.cwd.starts_with(&plan.path));
    let (binding, trusted_folder) = (launcher.binding_of(&record)?, record.trusted_folder.as_deref());
    let request = Request {
        session: &record.session_id,
        cwd: &record.cwd,
        base: wanted.base.as_deref(),
        source: Source { worktree, is_forked },
        environment,
        state_dir: launcher.state.path(),
        repository: record.repository.as_deref(),
        is_trusted: launcher.judge_workdir(&binding, &record.cwd, &environment.0, trusted_folder)?.trusted,
    };
    let plan = request.plan()?;
    let (cwd, old) = (plan.cwd(), &record.cwd);
    // The conversation is full of the source's paths.
    let note =
        is_forked.then(|| format!("You now work in {cwd:?}, which is your own checkout. Change nothing in {old:?}."));
    let state = WorktreeState { note, ..WorktreeState::default() };
    Ok(SessionRecord { cwd, worktree: Some(Box::new(SessionWorktree { plan, state })), ..record })
}
