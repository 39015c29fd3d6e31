//! Listing and answering requests.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Method;
use crate::{
    error::{Error, ErrorCode, Result},
    event::{Answer, Request, RequestOutcome},
    id::{RequestId, SessionId},
    session::{Command, Engine, Outcome, RequestRecord},
};

/// The pending requests, oldest first. A session's are followed by those of its task's descendants.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListRequests {
    pub(crate) session_id: Option<SessionId>,
}

impl Method for ListRequests {
    const NAME: &str = "requests.list";
    type Output = Vec<Request>;

    async fn run(self, engine: &Arc<Engine>) -> Result<Vec<Request>> {
        let task = match &self.session_id {
            Some(id) => engine.snapshot(id).await?.active_task_id,
            None => None,
        };
        let read = engine.services.store.read(move |store| {
            let mut pending = store.pending_requests::<RequestRecord>(self.session_id.as_ref())?;
            pending.extend(task.map(|task| store.requests_below(&task)).transpose()?.unwrap_or_default());
            Ok(pending)
        });
        Ok(read.await?.into_iter().map(|pending| pending.request).collect())
    }
}

/// A request, pending or not.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetRequest {
    pub(crate) request_id: RequestId,
}

impl Method for GetRequest {
    const NAME: &str = "requests.get";
    type Output = Request;

    async fn run(self, engine: &Arc<Engine>) -> Result<Request> {
        Ok(stored(engine, &self.request_id).await?.request)
    }
}

/// Answers a request.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Respond {
    pub(crate) request_id: RequestId,
    pub(crate) answer: Answer,
}

impl Method for Respond {
    const NAME: &str = "requests.respond";
    type Output = ();

    async fn run(self, engine: &Arc<Engine>) -> Result<()> {
        let id = self.request_id;
        let mut record = stored(engine, &id).await?;
        let answer = record.request.canonical(&self.answer)?;
        if record.outcome.is_none() {
            let command = Command::Respond(id.clone(), answer.clone());
            if !matches!(engine.submit(&record.request.session_id, command).await?, Outcome::NotPending) {
                return Ok(());
            }
            record = stored(engine, &id).await?;
        }
        match record.outcome {
            Some(RequestOutcome::Answered) if record.answer == Some(answer) => Ok(()),
            Some(RequestOutcome::Answered) => {
                Err(Error::new(ErrorCode::InvalidApprovalResponse, format!("request {id} already has another answer")))
            }
            _ => Err(Error::new(
                ErrorCode::RequestExpired,
                format!("request {id} no longer waits; the answer reached nothing"),
            )),
        }
    }
}

async fn stored(engine: &Engine, id: &RequestId) -> Result<RequestRecord> {
    let id = id.clone();
    let read = engine.services.store.read(move |store| {
        let shown = id.as_str().escape_debug().to_string();
        store
            .request(&id)?
            .ok_or_else(|| Error::new(ErrorCode::RequestNotFound, format!("there is no request {shown:.140}")))
    });
    read.await
}
