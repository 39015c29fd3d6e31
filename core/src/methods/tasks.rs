//! Admitting, reading and cancelling tasks.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Method, keys, paging, teams::check_team};
use crate::{
    error::{Error, ErrorCode, Result},
    id::{SessionId, TaskId},
    methods::Backend,
    model::{Environment, Page, PageRequest, Receipt, Response, SendOptions, TaskSnapshot, TaskSummary},
    prompt::Prompt,
    session::{Envelope, TaskRecord, commands, no_task},
    store::blocking,
    types::to_json,
};

/// Admits a prompt.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SendPrompt {
    pub(crate) session_id: SessionId,
    pub(crate) prompt: Prompt,
    #[serde(default)]
    pub(crate) options: SendOptions,
}

impl Method for SendPrompt {
    const NAME: &str = "tasks.send";
    type Output = Receipt;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<Receipt> {
        self.prompt.check()?;
        let environment = self.options.environment.take();
        let key = keys::bind(self.options.key.take(), Self::NAME, &self)?;
        let mut options = checked(self.options).await?;
        if !options.budget().is_unlimited() {
            let record = backend.engine.record(&self.session_id).await?;
            options = backend
                .with_files(move |launcher| check_team(launcher, &record, &options.budget()).map(|()| options))
                .await?;
        }
        let mail =
            Envelope::from(commands::SendPrompt(self.prompt, options)).with_key(key).with_environment(environment);
        backend.engine.submit(&self.session_id, mail).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.options.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.options.environment)
    }
}

/// A schema is compiled off the async threads.
pub(super) async fn checked(options: SendOptions) -> Result<SendOptions> {
    match options.output_schema {
        Some(_) => blocking(move || options.check().map(|()| options)).await,
        None => options.check().map(|()| options),
    }
}

/// Continues a parked task now, or a failed one ahead of its session's queue.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RetryTask {
    pub(crate) task_id: TaskId,
    pub(crate) key: Option<String>,
    /// The agent's variables, if its keeper no longer holds any.
    pub(crate) environment: Option<Environment>,
}

impl Method for RetryTask {
    const NAME: &str = "tasks.retry";
    type Output = Receipt;

    async fn run(self, backend: &Arc<Backend>) -> Result<Receipt> {
        let key = keys::bind(self.key, Self::NAME, &self.task_id)?;
        let session = backend.engine.task_record(&self.task_id).await?.session_id;
        let mail = Envelope::from(commands::Retry::new(self.task_id)).with_key(key).with_environment(self.environment);
        backend.engine.submit(&session, mail).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}

/// A task's snapshot.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetTask {
    pub(crate) task_id: TaskId,
    /// Waits until the task's session is past this revision, or the task has ended.
    pub(crate) after_revision: Option<u64>,
}

impl Method for GetTask {
    const NAME: &str = "tasks.get";
    const READS: bool = true;
    type Output = TaskSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<TaskSnapshot> {
        let is_news = |task: &TaskSnapshot| self.after_revision.is_none_or(|seen| task.revision > seen);
        backend.engine.wait_for_task(&self.task_id, is_news).await
    }
}

/// Waits until one of the tasks has ended, and gives it. If several have, it gives the one that ended first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct WaitAny {
    pub(crate) task_ids: Vec<TaskId>,
}

impl Method for WaitAny {
    const NAME: &str = "tasks.waitAny";
    const READS: bool = true;
    type Output = TaskSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<TaskSnapshot> {
        backend.engine.wait_for_any(&self.task_ids).await
    }
}

/// A task's next response. It waits for one, and gives none once the task has ended without.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct NextResponse {
    pub(crate) task_id: TaskId,
    /// The id of the response before it. Without one, it is the first.
    pub(crate) after: Option<String>,
}

impl Method for NextResponse {
    const NAME: &str = "tasks.nextResponse";
    const READS: bool = true;
    type Output = Option<Response>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let next = next_response(&backend.engine.task_record(&self.task_id).await?.summary(), self.after.as_deref())?;
        let task = backend.engine.wait_for_task(&self.task_id, |task| task.summary.responses >= next).await?.summary;
        if task.responses < next { Ok(None) } else { backend.engine.response(&task, next).await.map(Some) }
    }
}

/// The ordinal of the response that follows the one with the id `after`.
pub(crate) fn next_response(task: &TaskSummary, after: Option<&str>) -> Result<u32> {
    let Some(after) = after else { return Ok(1) };
    let ordinal = after.rsplit('.').next().and_then(|ordinal| ordinal.parse().ok());
    let known = ordinal.filter(|ordinal| (1..=task.responses).contains(ordinal) && task.response_id(*ordinal) == after);
    let unknown =
        || Error::new(ErrorCode::UnknownResponse, format!("task {} has given no such response", task.task_id));
    known.map(|ordinal| ordinal + 1).ok_or_else(unknown)
}

/// The prompt that a task was admitted with.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetPrompt {
    pub(crate) task_id: TaskId,
}

impl Method for GetPrompt {
    const NAME: &str = "tasks.prompt";
    const READS: bool = true;
    type Output = Prompt;

    async fn run(self, backend: &Arc<Backend>) -> Result<Prompt> {
        backend.store.read(move |store| store.prompt(&self.task_id)?.ok_or_else(|| no_task(&self.task_id))).await
    }
}

/// A page of tasks, oldest first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListTasks {
    pub(crate) session_id: Option<SessionId>,
    #[serde(default)]
    pub(crate) page: PageRequest,
}

impl Method for ListTasks {
    const NAME: &str = "tasks.list";
    const READS: bool = true;
    type Output = Page<TaskSummary>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let Self { session_id, page } = self;
        if let Some(id) = &session_id {
            backend.engine.record(id).await?;
        }
        let read = backend.store.read(move |store| {
            paging::read(store, "tasks", &to_json(&session_id), &page, |span| {
                let tasks = store.tasks::<TaskRecord>(session_id.as_ref(), span)?;
                Ok(tasks.into_iter().map(|(key, task)| (key, task.summary())).collect())
            })
        });
        read.await
    }
}

/// Stops a task and waits until it has ended.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CancelTask {
    pub(crate) task_id: TaskId,
}

impl Method for CancelTask {
    const NAME: &str = "tasks.cancel";
    const STOPS: bool = true;
    type Output = TaskSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<TaskSnapshot> {
        let id = self.task_id;
        let session = backend.engine.task_record(&id).await?.session_id;
        backend.engine.submit(&session, commands::Cancel(id.clone())).await?;
        let (launcher, record) = (&backend.launcher, backend.engine.record(&session).await?);
        let step = launcher.binding_of(&record).map_or(Duration::ZERO, |it| it.agent.description.shutdown_step);
        // An agent that does not obey is stopped, in two steps.
        let waits = [launcher.limits.interrupt_timeout, step, step, launcher.limits.keeper_timeout];
        let patience = waits.into_iter().fold(Duration::ZERO, Duration::saturating_add);
        let task = tokio::time::timeout(patience, backend.engine.wait_for_task(&id, |_| false)).await.unwrap_or_else(
            |_| {
                let message = format!("task {id} has not stopped after {patience:?}; the cancel stays in force");
                Err(Error::new(ErrorCode::CancelFailed, message))
            },
        )?;
        if let (Some(start), Some(end)) = (task.summary.dispatched_at, task.summary.finished_at) {
            backend
                .wait_for_calls(|call| call.sessions.contains(&session) && (start..=end).contains(&call.began_at))
                .await?;
        }
        Ok(task)
    }
}
