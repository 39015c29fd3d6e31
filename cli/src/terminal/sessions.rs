//! The wording of a session's state, settings and context, where several commands and views need the same.

use anstyle::Style;
use serde::Serialize;
use serde_json::json;
use supermux_core::{
    Api, Applied, SessionId, SessionSnapshot, WorktreeInfo,
    event::{ChangeRoute, ChangedItem, DroppedItem, ItemOp, SessionState, TaskState},
};

use super::{output::Output, style, table::name};
use crate::failure::{Exit, Result};

pub(crate) fn session_state(session: &SessionSnapshot) -> String {
    format!(
        "{}{}",
        session.state,
        if session.detached {
            " (detached)"
        } else if session.lent {
            " (lent)"
        } else {
            ""
        }
    )
}

/// One word for how a session stands, or for how its newest task has ended.
pub(crate) fn standing(session: &SessionSnapshot) -> (Style, String) {
    let is_at_rest = matches!(session.state, SessionState::Idle | SessionState::Closed);
    let (style, word) = match session.task.as_ref().map(|task| (task.state, task.parked)) {
        _ if session.detached => (style::QUIET, "detached"),
        _ if session.lent => (style::QUIET, "lent"),
        Some((TaskState::Waiting, Some(_))) => (style::NOTICE, "parked"),
        Some((TaskState::Waiting, None)) if session.pending_requests == 0 => (style::ACTIVITY, "subtasks"),
        Some((TaskState::Failed, _)) if is_at_rest => (style::BAD, "failed"),
        Some((TaskState::Completed, _)) if session.state == SessionState::Idle => (style::GOOD, "done"),
        Some((TaskState::Cancelled | TaskState::Interrupted, _)) if session.state == SessionState::Idle => {
            (style::QUIET, "stopped")
        }
        _ => return (state_style(session.state), session.state.to_string()),
    };
    (style, word.into())
}

pub(crate) fn state_style(state: SessionState) -> Style {
    match state {
        SessionState::Waiting | SessionState::Paused => style::NOTICE,
        SessionState::Running | SessionState::Starting => style::ACTIVITY,
        SessionState::Failed => style::BAD,
        SessionState::Idle => style::GOOD,
        _ => style::QUIET,
    }
}

/// What its worktree holds that is not merged.
pub(crate) fn changes(session: &SessionSnapshot) -> String {
    match session.worktree.as_deref() {
        Some(worktree) if worktree.removed => "discarded".into(),
        worktree => worktree.and_then(|it| it.diffstat).map(|diffstat| diffstat.to_string()).unwrap_or_default(),
    }
}

/// One of a session's settings, and when its change takes effect.
pub(crate) fn setting(
    output: &mut Output,
    kind: &str,
    session: &SessionId,
    value: &impl Serialize,
    applied: Option<Applied>,
) -> Result {
    if output.is_json() {
        output.json(kind, &json!({"sessionId": session, kind: value, "applied": applied}))?;
        return Ok(Exit::Done);
    }
    let value = name(value);
    output.line(style::PLAIN, if value.is_empty() { "the agent's defaults" } else { &value })?;
    if applied == Some(Applied::NextTurn) {
        output.note(style::QUIET, "it applies from the next turn on")?;
    }
    Ok(Exit::Done)
}

pub(crate) fn context_change(ChangedItem { op, item, how, reason, .. }: &ChangedItem) -> String {
    let done = if *op == ItemOp::Add { "added" } else { "removed" };
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    match how {
        ChangeRoute::Live => format!("{item} was {done}, live"),
        ChangeRoute::Reload => format!("{item} was {done}, for the agent's next process{reason}"),
        _ => format!("{item} was not {done}{reason}"),
    }
}

pub(crate) fn dropped_context(items: &[DroppedItem]) -> String {
    let line = |DroppedItem { item, reason, .. }: &DroppedItem| format!("warning: {item} is left out: {reason}");
    items.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Reports a session as deleted, and its worktree if that has stayed.
pub(crate) async fn forgotten(
    output: &mut Output,
    api: &Api,
    id: &SessionId,
    worktree: Option<&WorktreeInfo>,
) -> Result {
    let kept = async {
        let path = &worktree.filter(|worktree| !worktree.removed)?.path;
        api.files(path, 0).await.ok().map(|_| path)
    };
    let Some(path) = kept.await else {
        return output.done("forgotten", &json!({"sessionId": id}), &format!("session {id} is deleted"));
    };
    let remark = format!("session {id} is deleted; its worktree {path:?} stays, as it holds work or is in use");
    output.done("forgotten", &json!({"sessionId": id, "keptWorktree": path}), &remark)
}
