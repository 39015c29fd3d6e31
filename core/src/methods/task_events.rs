//! Pages of one task's events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Method, ReadEvents, decode, encode,
    splice::{Events, Head, Splice},
};
use crate::{error::Result, id::TaskId, methods::Backend, model::EventQuery};

/// The next events of a task. It waits until there is one, or the task has ended.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReadTaskEvents {
    pub(crate) task_id: TaskId,
    /// The `seq` of an event, or the `cursor` of a page. Without it, they begin with the task's newest attempt.
    pub(crate) after: Option<u64>,
    /// With the frames that they were made from.
    #[serde(default)]
    pub(crate) native: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct TaskEventPage {
    #[cfg_attr(test, schemars(with = "Vec<crate::event::Event>"))]
    pub(crate) events: Events,
    /// The `after` of the next call.
    pub(crate) cursor: u64,
    /// These were the last.
    pub(crate) ended: bool,
}

impl Method for ReadTaskEvents {
    const NAME: &str = "tasks.events";
    const READS: bool = true;
    type Output = TaskEventPage;

    async fn run(self, backend: &Arc<Backend>) -> Result<TaskEventPage> {
        let (mut after, native) = (self.after, self.native);
        loop {
            // Before the page, which then holds the end of a task that has ended.
            let task = backend.engine.task_record(&self.task_id).await?;
            let query =
                EventQuery { after: after.unwrap_or(task.after_seq), follow: !task.state.is_terminal(), native };
            let page = ReadEvents { session_id: task.session_id, query }.run(backend).await?;
            let (events, last) = of_task(&self.task_id, &page.events)?;
            let ended = last.is_some() || (!query.follow && page.cursor >= page.newest);
            if ended || !events.is_empty() {
                return Ok(TaskEventPage { events: events.finish()?, cursor: last.unwrap_or(page.cursor), ended });
            }
            // A closed session does not wait for events.
            if page.cursor == query.after {
                backend.engine.wait_for_task(&self.task_id, |now| now.seq > page.cursor).await?;
            }
            after = Some(page.cursor);
        }
    }
}

/// The task's events and any gaps, up to the one that ends it, and that one's `seq`.
fn of_task(task: &TaskId, all: &Events) -> Result<(Splice, Option<u64>)> {
    let mut events = Splice::default();
    for line in decode::<Vec<Box<RawValue>>>(encode(all)?.get())? {
        let Some(head) = Head::of(line.get()) else { continue };
        if head.kind == "gap" || head.task_id.as_deref() == Some(task.as_str()) {
            events.push(line.get());
            if head.kind == "message.completed" {
                return Ok((events, Some(head.seq)));
            }
        }
    }
    Ok((events, None))
}
