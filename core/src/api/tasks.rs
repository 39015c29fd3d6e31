//! Admitting, reading and cancelling tasks.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Method, keys, paging, unexpected};
use crate::{
    error::{Error, ErrorCode, Result},
    event::TaskState,
    id::{SessionId, TaskId},
    model::{Environment, Page, PageRequest, Pause, PauseReason, Receipt, SendOptions, TaskSnapshot, TaskSummary},
    prompt::Prompt,
    session::{Command, Engine, Letter, Outcome, RequestRecord, SessionRecord, TaskRecord, not_found},
    store::to_json,
};

/// What a cancel allows, after the interrupt timeout, for stopping an agent that did not obey.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

/// Admits a prompt.
#[derive(Serialize, Deserialize)]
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

    async fn run(mut self, engine: &Arc<Engine>) -> Result<Receipt> {
        self.prompt.check()?;
        let environment = self.options.environment.take();
        let key = keys::bind(self.options.key.take(), Self::NAME, &self)?;
        let letter = Letter::from(Command::Send(self.prompt, self.options)).with_key(key).with_environment(environment);
        match engine.submit(&self.session_id, letter).await? {
            Outcome::Admitted(receipt) => Ok(receipt),
            other => unexpected(other),
        }
    }

    fn leave_process(&mut self) {
        keys::ensure(&mut self.options.key);
        self.options.environment.get_or_insert_with(Environment::current);
    }
}

/// A task's snapshot.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetTask {
    pub(crate) task_id: TaskId,
    /// Waits until the task's session is past this revision, or the task has ended.
    pub(crate) after_revision: Option<u64>,
}

impl Method for GetTask {
    const NAME: &str = "tasks.get";
    type Output = TaskSnapshot;

    async fn run(self, engine: &Arc<Engine>) -> Result<TaskSnapshot> {
        let is_news = |task: &TaskSnapshot| self.after_revision.is_none_or(|seen| task.revision > seen);
        wait_for_task(engine, &self.task_id, is_news).await
    }
}

/// Waits until `holds`, or the task has ended.
pub(super) async fn wait_for_task(
    engine: &Engine,
    id: &TaskId,
    holds: impl Fn(&TaskSnapshot) -> bool,
) -> Result<TaskSnapshot> {
    let done = |task: &TaskSnapshot| task.summary.state.is_terminal() || holds(task);
    let first = task_snapshot(engine, id).await?;
    if done(&first) {
        return Ok(first);
    }
    engine
        .observe(&first.summary.session_id, false, |_| async {
            Ok(Some(task_snapshot(engine, id).await?).filter(done))
        })
        .await
}

async fn task_snapshot(engine: &Engine, id: &TaskId) -> Result<TaskSnapshot> {
    let id = id.clone();
    let read = engine.services.store.read(move |store| {
        let summary = store.task::<TaskRecord>(&id)?.ok_or_else(|| no_task(&id))?.summary;
        let session = &summary.session_id;
        let (record, seq) = store.session::<SessionRecord>(session)?.ok_or_else(|| not_found(session))?;
        let is_open = !summary.state.is_terminal();
        let pending = if is_open { store.pending_requests::<RequestRecord>(Some(session))? } else { Vec::new() };
        let holds_it_up = |pause: &Pause| match pause.reason {
            PauseReason::TaskFailed | PauseReason::Interrupted => summary.state == TaskState::Queued,
            PauseReason::StopUnconfirmed | PauseReason::EnvironmentRequired => is_open,
        };
        Ok(TaskSnapshot {
            revision: record.snapshot.revision,
            seq,
            requests: pending.into_iter().map(|pending| pending.request).collect(),
            pause: record.snapshot.pause.filter(holds_it_up),
            text: store.answer(&id)?,
            summary,
        })
    });
    read.await
}

fn no_task(id: &TaskId) -> Error {
    Error::new(ErrorCode::TaskNotFound, format!("there is no task {:.140}", id.as_str().escape_debug().to_string()))
}

/// The prompt that a task was admitted with.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetPrompt {
    pub(crate) task_id: TaskId,
}

impl Method for GetPrompt {
    const NAME: &str = "tasks.prompt";
    type Output = Prompt;

    async fn run(self, engine: &Arc<Engine>) -> Result<Prompt> {
        engine
            .services
            .store
            .read(move |store| store.prompt(&self.task_id)?.ok_or_else(|| no_task(&self.task_id)))
            .await
    }
}

/// A page of tasks, oldest first.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListTasks {
    pub(crate) session_id: Option<SessionId>,
    #[serde(default)]
    pub(crate) page: PageRequest,
}

impl Method for ListTasks {
    const NAME: &str = "tasks.list";
    type Output = Page<TaskSummary>;

    async fn run(self, engine: &Arc<Engine>) -> Result<Self::Output> {
        let Self { session_id, page } = self;
        if let Some(id) = &session_id {
            engine.record(id).await?;
        }
        let read = engine.services.store.read(move |store| {
            paging::read(store, "tasks", &to_json(&session_id), &page, |span| {
                let tasks = store.tasks::<TaskRecord>(session_id.as_ref(), span)?;
                Ok(tasks.into_iter().map(|(key, task)| (key, task.summary)).collect())
            })
        });
        read.await
    }
}

/// Stops a task and waits until it has ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CancelTask {
    pub(crate) task_id: TaskId,
}

impl Method for CancelTask {
    const NAME: &str = "tasks.cancel";
    type Output = TaskSnapshot;

    async fn run(self, engine: &Arc<Engine>) -> Result<TaskSnapshot> {
        let id = self.task_id;
        let session = task_snapshot(engine, &id).await?.summary.session_id;
        engine.submit(&session, Command::Cancel(id.clone())).await?;
        let patience = engine.services.limits.interrupt_timeout.saturating_add(STOP_PATIENCE);
        tokio::time::timeout(patience, wait_for_task(engine, &id, |_| false)).await.unwrap_or_else(|_| {
            let message = format!("task {id} has not stopped after {patience:?}; the cancel stays in force");
            Err(Error::new(ErrorCode::CancelFailed, message))
        })
    }
}
