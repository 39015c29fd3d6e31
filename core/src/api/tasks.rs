//! Tasks: one for each prompt that was queued.

use serde::de::DeserializeOwned;

use super::{Api, Session, Subscription};
use crate::{
    error::{Error, ErrorCode, Result},
    event::Event,
    id::{SessionId, TaskId},
    methods::{CancelTask, GetPrompt, GetTask, ListTasks, NextResponse, ReadTaskEvents, RetryTask, WaitAny},
    model::{Page, PageRequest, Receipt, Response, TaskDetails, TaskSnapshot, TaskSummary},
};

/// Finds tasks.
#[derive(Clone, Debug)]
pub struct Tasks(pub(super) Api);

impl Tasks {
    /// The stored task with that id.
    pub async fn get(&self, id: &TaskId) -> Result<Task> {
        let summary = self.0.call(GetTask { task_id: id.clone(), after_revision: None }).await?.summary;
        Ok(Task { api: self.0.clone(), id: summary.task_id, session_id: summary.session_id })
    }

    /// The tasks that exist now, of one session or of all, oldest first.
    pub fn list(&self, session: Option<&SessionId>) -> Subscription<TaskSummary> {
        let session_id = session.cloned();
        Subscription::paged(&self.0, PageRequest::default(), move |api, page| {
            let session_id = session_id.clone();
            async move { api.call(ListTasks { session_id, page }).await.map(Page::into_parts) }
        })
    }

    /// Waits until one of the tasks has ended, in whatever way. If several have, it gives the one that ended first.
    pub async fn wait_any(&self, ids: impl IntoIterator<Item = &TaskId>) -> Result<TaskSnapshot> {
        let task_ids = ids.into_iter().cloned().collect();
        self.0.call(WaitAny { task_ids }).await
    }

    /// One page of [`Tasks::list`].
    pub async fn page(&self, session: Option<&SessionId>, page: PageRequest) -> Result<Page<TaskSummary>> {
        self.0.call(ListTasks { session_id: session.cloned(), page }).await
    }
}

/// One prompt and what comes of it. Dropping the handle cancels nothing.
#[derive(Clone, Debug)]
pub struct Task {
    api: Api,
    id: TaskId,
    session_id: SessionId,
}

impl Task {
    /// The API that it was found through.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Its id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// Its session.
    pub fn session(&self) -> Session {
        Session::new(&self.api, self.session_id.clone())
    }

    /// How it stands.
    pub async fn snapshot(&self) -> Result<TaskSnapshot> {
        self.snapshot_after(None).await
    }

    /// How it stands, with the prompt that it was admitted with.
    pub async fn inspect(&self) -> Result<TaskDetails> {
        let prompt = self.api.call(GetPrompt { task_id: self.id.clone() }).await?;
        Ok(TaskDetails { snapshot: self.snapshot().await?, prompt })
    }

    /// Its responses after the one with that id, stored and to come, until it has ended.
    pub fn responses(&self, after: Option<&str>) -> Subscription<Response> {
        let task_id = self.id.clone();
        Subscription::paged(&self.api, after.map(str::to_owned), move |api, after| {
            let next = NextResponse { task_id: task_id.clone(), after };
            async move {
                let response = api.call(next).await?;
                let cursor = response.as_ref().map(|response| Some(response.response_id.clone()));
                Ok((response.into_iter().collect(), cursor))
            }
        })
    }

    /// Its own events, stored and to come, through the one that ends it. Its children have theirs.
    pub fn events(&self) -> Subscription<Event> {
        self.events_from(None, false)
    }

    /// The same after that `seq`, and with `native` with the frames that they were made from.
    pub fn events_from(&self, after: Option<u64>, native: bool) -> Subscription<Event> {
        let task_id = self.id.clone();
        Subscription::paged(&self.api, after, move |api, after| {
            let next = ReadTaskEvents { task_id: task_id.clone(), after, native };
            async move {
                let page = api.call(next).await?;
                Ok((page.events.parse()?, (!page.ended).then_some(Some(page.cursor))))
            }
        })
    }

    /// How it stands now, and again after changes, until it has ended.
    pub fn watch(&self) -> Subscription<TaskSnapshot> {
        let task = self.clone();
        Subscription::paged(&self.api, None, move |_, revision| {
            let task = task.clone();
            async move {
                let snapshot = task.snapshot_after(revision).await?;
                let next = (!snapshot.summary.state.is_terminal()).then_some(Some(snapshot.revision));
                Ok((vec![snapshot], next))
            }
        })
    }

    /// Waits until it has ended, in whatever way. Requests and a paused queue keep it waiting.
    pub async fn wait(&self) -> Result<TaskSnapshot> {
        let mut snapshot = self.snapshot().await?;
        while !snapshot.summary.state.is_terminal() {
            snapshot = self.snapshot_after(Some(snapshot.revision)).await?;
        }
        Ok(snapshot)
    }

    /// Waits for its answer. Any other end than `completed` is an error.
    pub async fn result(&self) -> Result<String> {
        let TaskSnapshot { summary, text, .. } = self.wait().await?;
        summary.error.map_or(Ok(text), Err)
    }

    /// Waits for the value of a task that was sent [`with_output`](crate::SendOptions::with_output).
    pub async fn output<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.result().await?)
            .map_err(|error| Error::new(ErrorCode::OutputInvalid, format!("the answer is not of that type: {error}")))
    }

    /// Stops it and its descendants, and waits until that is confirmed; an agent that does not obey is relaunched. On a
    /// failed task it releases the queue that the failure holds. An ended task stays as it is.
    pub async fn cancel(&self) -> Result<TaskSnapshot> {
        self.api.call(CancelTask { task_id: self.id.clone() }).await
    }

    /// Continues it now if it is parked, or ahead of its session's queue if it has failed. Its prompt is not sent
    /// again. With a `key`, repeating the call continues it only once.
    pub async fn retry(&self, key: Option<String>) -> Result<Submission> {
        let receipt = self.api.call(RetryTask { task_id: self.id.clone(), key, environment: None }).await?;
        Ok(Submission::new(&self.api, receipt))
    }

    async fn snapshot_after(&self, after_revision: Option<u64>) -> Result<TaskSnapshot> {
        self.api.call(GetTask { task_id: self.id.clone(), after_revision }).await
    }
}

/// A prompt has been stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Submission {
    /// The new task, or the one that was steered.
    pub task: Task,
    /// How it was admitted.
    pub receipt: Receipt,
}

impl Submission {
    pub(super) fn new(api: &Api, receipt: Receipt) -> Self {
        Self {
            task: Task { api: api.clone(), id: receipt.task_id.clone(), session_id: receipt.session_id.clone() },
            receipt,
        }
    }
}
