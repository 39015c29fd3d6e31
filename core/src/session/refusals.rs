//! The errors that several parts of a session raise.

use crate::{
    error::{Error, ErrorCode},
    id::{SessionId, TaskId},
};

pub(crate) fn not_found(id: &SessionId) -> Error {
    Error::new(ErrorCode::SessionNotFound, format!("there is no session {id}"))
}

pub(crate) fn no_task(id: &TaskId) -> Error {
    Error::new(ErrorCode::TaskNotFound, format!("there is no task {:.140}", id.as_str().escape_debug().to_string()))
}

pub(crate) fn busy(id: &SessionId) -> Error {
    Error::new(ErrorCode::SessionBusy, format!("session {id} is not idle"))
}

pub(super) fn driver_panicked() -> Error {
    Error::new(ErrorCode::AgentError, "the agent's driver panicked")
}

pub(crate) fn exists(id: &SessionId) -> Error {
    Error::new(ErrorCode::SessionExists, format!("session {id} exists; send to it, forget it, or choose another id"))
}

pub(super) fn still_open(id: &SessionId) -> Error {
    Error::new(ErrorCode::SessionBusy, format!("session {id} is open; shut it down first"))
}

pub(super) fn environment_required(id: &SessionId) -> Error {
    let message = format!(
        "session {id} was given an environment of its own, which no keeper holds any more; pass one again, or run \
         `supermux resume {id}` to give it your shell's"
    );
    Error::new(ErrorCode::EnvironmentRequired, message)
}

pub(super) fn set_aside(id: &SessionId) -> Error {
    let message = format!(
        "session {id} is set aside, because three hosts died while they read one large frame of its agent's; \
         resume it to try again, or cancel its task to skip the frame"
    );
    Error::new(ErrorCode::FrameTooLarge, message)
}

pub(super) fn store_outdated(id: &SessionId) -> Error {
    let message = format!(
        "the store is older than the keeper of session {id}, as after it was put back from a copy. The agent is left \
         running: put the newer store back, or end the agent with `supermux close {id} --shutdown`"
    );
    Error::new(ErrorCode::StoreOutdated, message)
}

pub(crate) fn discarded(id: &SessionId) -> Error {
    Error::new(ErrorCode::WorktreeFailed, format!("the worktree of session {id} was discarded"))
}
