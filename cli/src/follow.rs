//! Watches a task until it ends or needs somebody.

use std::{future::pending, ops::ControlFlow, time::Duration};

use supermux_core::{
    Error, ErrorCode, Requests, Subscription, Task, TaskSnapshot,
    event::{Body, Event, Request, TaskState},
};
use tokio::time::Instant;

use crate::{
    args::WatchOptions,
    ask::Keyboard,
    failure::{Exit, Failure, Result},
    output::Output,
    render::{
        Channel, requests, style, tasks,
        transcript::{Transcript, View},
    },
};

pub(crate) struct Follower {
    stream: bool,
    /// For all the tasks of a command together.
    deadline: Option<Instant>,
    keyboard: Option<Keyboard>,
}

impl Follower {
    pub(crate) fn new(options: &WatchOptions, prompt_took_stdin: bool) -> Self {
        let deadline =
            options.timeout.map(|timeout| Instant::now() + timeout.min(Duration::from_secs(u32::MAX.into())));
        Self { stream: options.stream, deadline, keyboard: Keyboard::find(prompt_took_stdin) }
    }

    /// Shows the task's work and its result, or what it waits for.
    pub(crate) async fn follow(&self, output: &mut Output, requests: &Requests, task: &Task) -> Result {
        match self.watch(output, requests, task).await {
            // For a task, 0 means that it completed.
            Err(Failure::ReaderLeft) => Ok(Exit::Unheard),
            outcome => outcome,
        }
    }

    async fn watch(&self, output: &mut Output, requests: &Requests, task: &Task) -> Result {
        let mut changes = Changes(task.watch());
        // However short the timeout, a task that has ended gives its result.
        let mut snapshot = output.wait_for(changes.next()).await??;
        let view = match output.is_json() {
            true => self.stream.then_some(View::Json),
            false if self.stream || output.is_terminal() => Some(View::Live),
            false => (!snapshot.summary.state.is_terminal()).then_some(View::Activity),
        };
        let mut feed = Feed::new(task, &snapshot, view);
        loop {
            if snapshot.summary.state.is_terminal() {
                let printed = feed.catch_up(output, &snapshot).await;
                return match printed.and_then(|()| tasks::result(output, &snapshot, view == Some(View::Live))) {
                    Ok(()) | Err(Failure::ReaderLeft) => Ok(Exit::of_task(snapshot.summary.state)),
                    Err(failure) => Err(failure),
                };
            }
            if !snapshot.requests.is_empty() || snapshot.pause.is_some() {
                feed.catch_up(output, &snapshot).await?;
            }
            let keyboard = self.keyboard.as_ref().filter(|keyboard| !output.is_json() && keyboard.is_ours());
            let next = async {
                match (snapshot.requests.first(), keyboard) {
                    (Some(request), Some(keyboard)) => ask(output, keyboard, requests, request, &mut changes).await,
                    (None, _) if snapshot.pause.is_none() => feed.until_change(output, &mut changes).await.map(Some),
                    _ => Ok(None),
                }
            };
            let next = match self.deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, next).await.map_err(|_| timed_out(task))?,
                None => next.await,
            };
            snapshot = match next? {
                Some(next) => next,
                None => return needs_you(output, &snapshot),
            };
        }
    }
}

pub(crate) fn timed_out(task: &Task) -> Failure {
    Failure::timeout(format!(
        "the timeout passed, and the task goes on; `supermux wait {}` gives its result",
        task.id()
    ))
}

pub(crate) fn needs_you(output: &mut Output, task: &TaskSnapshot) -> Result {
    match &task.pause {
        Some(pause) if task.requests.is_empty() => tasks::paused(output, &task.summary, pause)?,
        _ => task.requests.iter().try_for_each(|request| requests::pending(output, Channel::Stderr, request))?,
    }
    Ok(Exit::NeedsYou)
}

/// Gives the task as it stands once the request is settled, here or elsewhere, or `None` if the
/// user has ended the input.
async fn ask(
    output: &mut Output,
    keyboard: &Keyboard,
    requests: &Requests,
    request: &Request,
    changes: &mut Changes,
) -> Result<Option<TaskSnapshot>> {
    let answer = tokio::select! {
        answer = keyboard.ask(output, request) => answer?,
        settled = changes.without(request) => {
            output.note(style::QUIET, "(it no longer waits)")?;
            return settled.map(Some);
        }
    };
    let Some(answer) = answer else { return Ok(None) };
    match requests.respond(&request.id, answer).await {
        Err(error) if matches!(error.code, ErrorCode::RequestExpired | ErrorCode::InvalidApprovalResponse) => {
            output.note(style::NOTICE, &error.message)?;
        }
        answered => answered?,
    }
    changes.without(request).await.map(Some)
}

struct Changes(Subscription<TaskSnapshot>);

impl Changes {
    async fn next(&mut self) -> Result<TaskSnapshot> {
        match self.0.next().await? {
            Some(snapshot) => Ok(snapshot),
            // Only after the task's end, which nobody reads past.
            None => pending().await,
        }
    }

    async fn without(&mut self, request: &Request) -> Result<TaskSnapshot> {
        loop {
            let snapshot = self.next().await?;
            if snapshot.summary.state.is_terminal() || snapshot.requests.iter().all(|other| other.id != request.id) {
                return Ok(snapshot);
            }
        }
    }
}

/// The events of one task, on their way to the output.
struct Feed<'a> {
    task: &'a Task,
    /// `None` once the task has no more, or if none are shown.
    events: Option<Subscription<Event>>,
    seq: u64,
    /// Why the events ended early. The task's own fate may still be had, and says more.
    broken: Option<Error>,
    transcript: Transcript,
}

impl<'a> Feed<'a> {
    fn new(task: &'a Task, snapshot: &TaskSnapshot, view: Option<View>) -> Self {
        let seq = snapshot.summary.after_seq;
        let events = view.map(|_| task.session().follow(seq));
        Self { task, events, seq, broken: None, transcript: Transcript::new(view.unwrap_or(View::Json)) }
    }

    async fn until_change(&mut self, output: &mut Output, changes: &mut Changes) -> Result<TaskSnapshot> {
        loop {
            let next = async {
                tokio::select! {
                    biased;
                    event = self.next(), if self.events.is_some() => ControlFlow::Continue(event),
                    snapshot = changes.next() => ControlFlow::Break(snapshot),
                }
            };
            match output.wait_for(next).await? {
                ControlFlow::Continue(event) => self.show(output, event)?,
                ControlFlow::Break(snapshot) => return snapshot,
            }
        }
    }

    /// Shows all that happened before the snapshot.
    async fn catch_up(&mut self, output: &mut Output, snapshot: &TaskSnapshot) -> Result<()> {
        while self.events.is_some() && self.seq < snapshot.seq {
            let event = output.wait_for(self.next()).await?;
            self.show(output, event)?;
        }
        match self.broken.take() {
            Some(error) if snapshot.summary.state == TaskState::Completed => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn next(&mut self) -> Option<Event> {
        let next = self.events.as_mut()?.next().await;
        next.map_err(|error| self.broken = Some(error)).ok()?
    }

    fn show(&mut self, output: &mut Output, event: Option<Event>) -> Result<()> {
        let Some(event) = event else {
            self.events = None;
            return Ok(());
        };
        self.seq = event.seq;
        let is_ours = event.task_id.as_ref() == Some(self.task.id());
        if is_ours && matches!(event.body, Body::MessageCompleted { .. }) {
            self.events = None;
        }
        let is_for_all = event.task_id.is_none() && matches!(event.body, Body::Warning { .. } | Body::Gap { .. });
        if is_ours || is_for_all { self.transcript.event(output, &event) } else { Ok(()) }
    }
}
