//! Reading, closing and deleting sessions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Method, paging, worktrees::remove_if_spent};
use crate::{
    engine::with_task,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::Backend,
    model::{CloseMode, Page, PageRequest, SessionFilter, SessionSnapshot},
    session::{Envelope, SessionRecord, commands},
    types::to_json,
};

const MAX_METADATA_BYTES: usize = 64 << 10;

/// A session's snapshot.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetSession {
    pub(crate) session_id: SessionId,
    /// Waits until the session is past this revision, closed or failed.
    pub(crate) after_revision: Option<u64>,
}

impl Method for GetSession {
    const NAME: &str = "sessions.get";
    const READS: bool = true;
    type Output = SessionSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        match self.after_revision {
            None => backend.engine.snapshot(&self.session_id).await,
            Some(seen) => {
                backend.engine.wait_until(&self.session_id, |now| now.revision > seen || !now.state.is_open()).await
            }
        }
    }
}

/// A page of sessions, oldest first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListSessions {
    #[serde(default)]
    pub(crate) filter: SessionFilter,
    #[serde(default)]
    pub(crate) page: PageRequest,
}

impl Method for ListSessions {
    const NAME: &str = "sessions.list";
    const READS: bool = true;
    type Output = Page<SessionSnapshot>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let Self { filter, page } = self;
        let read = backend.store.read(move |store| {
            paging::read(store, "sessions", &to_json(&filter), &page, |span| {
                let rows = store.sessions(
                    filter.agent.as_deref(),
                    filter.group.as_deref(),
                    filter.closed_limit,
                    span,
                    damaged,
                )?;
                Ok(rows.into_iter().map(|(key, (record, seq))| (key, with_task(store, record.snapshot(seq)))).collect())
            })
        });
        let Page { items, next_cursor } = read.await?;
        Ok(Page { items: items.into_iter().map(|snapshot| backend.engine.overlay(snapshot)).collect(), next_cursor })
    }
}

/// What a list shows of a session whose record cannot be read.
fn damaged(id: String, agent: String, error: Error) -> Result<SessionRecord> {
    let known = json!({"sessionId": id, "agent": agent, "state": "failed", "error": error, "cwd": "", "protocol": "", "capabilities": {}});
    serde_json::from_value(known).map_err(|_| error)
}

/// Replaces a session's metadata.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetMetadata {
    pub(crate) session_id: SessionId,
    pub(crate) metadata: Value,
}

impl Method for SetMetadata {
    const NAME: &str = "sessions.setMetadata";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        check_metadata(&self.metadata)?;
        backend.engine.submit(&self.session_id, commands::SetMetadata(self.metadata)).await
    }
}

pub(super) fn check_metadata(metadata: &Value) -> Result<()> {
    // The parser refuses what is nested too deeply, and the records around it add a few levels.
    let json = to_json(&[[[[[[[[metadata]]]]]]]]);
    if json.len() - 16 > MAX_METADATA_BYTES {
        return Err(Error::invalid_input("the metadata is over the limit of 64 KiB"));
    }
    serde_json::from_str::<Value>(&json)
        .map(drop)
        .map_err(|_| Error::invalid_input("the metadata is nested too deeply"))
}

/// Shuts a session down, or detaches from it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CloseSession {
    pub(crate) session_id: SessionId,
    pub(crate) mode: CloseMode,
}

impl Method for CloseSession {
    const NAME: &str = "sessions.close";
    const STOPS: bool = true;
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let job = match self.mode {
            CloseMode::Shutdown => commands::ShutDown.into(),
            CloseMode::Detach => Envelope::detach(false),
        };
        backend.engine.submit(&self.session_id, job).await?;
        backend
            .wait_for_calls(|call| self.mode == CloseMode::Shutdown && call.sessions.contains(&self.session_id))
            .await
    }
}

/// Deletes a closed session. Its worktree goes too, unless that holds work which exists nowhere else.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ForgetSession {
    pub(crate) session_id: SessionId,
}

impl Method for ForgetSession {
    const NAME: &str = "sessions.forget";
    const DONE_IF_REPEATED: Option<ErrorCode> = Some(ErrorCode::SessionNotFound);
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        remove_if_spent(backend, &self.session_id).await?;
        backend.engine.submit(&self.session_id, Envelope::forget()).await
    }
}

/// Closes every session, and then the host.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct CloseHost {
    pub(crate) mode: CloseMode,
}

impl Method for CloseHost {
    const NAME: &str = "host.close";
    const STOPS: bool = true;
    const DONE_IF_REPEATED: Option<ErrorCode> = Some(ErrorCode::CoreClosed);
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        backend.to_the_end(async move |backend| backend.close(self.mode).await).await
    }
}
