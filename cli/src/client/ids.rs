//! Resolves an id from the command line to a session, a task or a request.
//!
//! An exact match wins. Otherwise the id is taken as a prefix, which must match exactly one generated id in the
//! group.

use supermux_core::{
    Client, ErrorCode, Ids, RequestId, Session, SessionId, SessionSnapshot, Task, TaskId, event::Request,
};

use super::global::Global;
use crate::failure::{Failure, Result};

pub(crate) async fn session(client: &Client, global: &Global, id: &SessionId) -> Result<Session> {
    let missing = match client.sessions().get(id).await {
        Err(error) if error.code == ErrorCode::SessionNotFound => error,
        found => return Ok(found?),
    };
    let whole = only_one(id.as_str(), candidates(client, global, id.as_str()).await?.sessions)?.ok_or(missing)?;
    Ok(client.sessions().get(&whole).await?)
}

pub(crate) async fn request(client: &Client, global: &Global, id: &str) -> Result<Request> {
    let missing = match client.requests().get(&RequestId::from(given(id)?)).await {
        Err(error) if error.code == ErrorCode::RequestNotFound => error,
        found => return Ok(found?),
    };
    if let Ok(session) = async { client.sessions().get(&id.parse()?).await }.await {
        return only_request(&session).await;
    }
    let whole = only_one(id, candidates(client, global, id).await?.requests)?.ok_or(missing)?;
    Ok(client.requests().get(&whole).await?)
}

async fn only_request(session: &Session) -> Result<Request> {
    let (mut pending, id) = (session.requests().await?, session.id());
    if pending.len() > 1 {
        let names: Vec<_> = pending.iter().map(|request| request.id.as_str()).collect();
        return Err(Failure::ambiguous(format!("session {id} has the requests {}; name one", names.join(", "))));
    }
    pending
        .pop()
        .ok_or_else(|| Failure::new(ErrorCode::RequestNotFound, format!("session {id} has no pending request")))
}

pub(crate) async fn task(client: &Client, global: &Global, id: &str) -> Result<TaskId> {
    let fitting = candidates(client, global, given(id)?).await?.tasks;
    Ok(only_one(id, fitting)?.unwrap_or_else(|| id.into()))
}

pub(crate) enum Target {
    Task(Task),
    Session(Box<SessionSnapshot>),
}

impl Target {
    pub(crate) async fn find(client: &Client, global: &Global, id: &str) -> Result<Self> {
        if let Some(found) = Self::named(client, id).await? {
            return Ok(found);
        }
        let Ids { sessions, tasks, .. } = candidates(client, global, id).await?;
        let fitting = sessions.iter().map(SessionId::as_str).chain(tasks.iter().map(TaskId::as_str)).collect();
        Self::find_whole(client, only_one(id, fitting)?.unwrap_or(id)).await
    }

    /// Takes no prefix: a command that destroys something must not guess its target.
    pub(crate) async fn find_whole(client: &Client, id: &str) -> Result<Self> {
        let code = if looks_like_task_id(id) { ErrorCode::TaskNotFound } else { ErrorCode::SessionNotFound };
        Self::named(client, id)
            .await?
            .ok_or_else(|| Failure::new(code, format!("there is no session or task {id:.140}")))
    }

    async fn named(client: &Client, id: &str) -> Result<Option<Self>> {
        match client.tasks().get(&TaskId::from(given(id)?)).await {
            Err(error) if error.code == ErrorCode::TaskNotFound => {}
            task => return Ok(Some(Self::Task(task?))),
        }
        match async { client.sessions().get(&id.parse()?).await?.snapshot().await }.await {
            Err(error) if matches!(error.code, ErrorCode::SessionNotFound | ErrorCode::InvalidSessionId) => Ok(None),
            snapshot => Ok(Some(Self::Session(snapshot?.into()))),
        }
    }
}

async fn candidates(client: &Client, global: &Global, prefix: &str) -> Result<Ids> {
    Ok(match global.group() {
        Some(group) => client.ids_in_group(prefix, &group).await?,
        None => client.ids(prefix).await?,
    })
}

/// An unset variable in a script must not match everything.
fn given(id: &str) -> Result<&str> {
    if id.is_empty() { Err(Failure::usage("the id is empty")) } else { Ok(id) }
}

fn only_one<T: ToString>(prefix: &str, mut fitting: Vec<T>) -> Result<Option<T>> {
    if fitting.len() <= 1 {
        return Ok(fitting.pop());
    }
    let names: Vec<_> = fitting.iter().map(T::to_string).collect();
    let more = if names.len() < Ids::MAX { "" } else { ", and perhaps more" };
    Err(Failure::ambiguous(format!("{prefix} could be {}{more}; type more of it", names.join(", "))))
}

fn looks_like_task_id(id: &str) -> bool {
    id.strip_prefix('t').is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
