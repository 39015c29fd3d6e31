//! Follows a task for `run`, `send` and `wait`, until it ends or needs an answer that nobody here can give.
//!
//! The task's snapshots decide when the command ends and with which code. Its events only feed the transcript.
//! On a terminal, the user is asked each request in place.

use std::{ops::ControlFlow, time::Duration};

use clap::Args;
use serde_json::json;
use supermux_core::{
    Error, ErrorCode, Pause, Requests, Subscription, Task, TaskSnapshot, TaskSummary,
    event::{Body, Event, Request, TaskState},
};
use tokio::time::Instant;

use super::{
    changes::{Backlog, Changes},
    values::time,
};
use crate::{
    failure::{Exit, Failure, Result},
    terminal::{
        ask::Keyboard,
        output::Output,
        progress::Progress,
        requests, style,
        tasks::{self, TaskView},
        transcript::{Transcript, View},
        waiting::{self, Waiting},
        writer::Channel,
    },
};

#[derive(Args)]
pub(crate) struct WatchOptions {
    /// Stop waiting after this long and exit 3; the task goes on
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) timeout: Option<Duration>,
    /// Print all text as it comes, as on a terminal; with --json, the task's events
    #[arg(long)]
    pub(crate) stream: bool,
}

/// However short `--timeout` is, a healthy coordinator gets this long to start and to answer.
const MIN_CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Makes `--timeout` hold for connecting too.
pub(crate) async fn within_timeout<T>(
    options: &WatchOptions,
    connecting: impl Future<Output = Result<T>>,
) -> Result<T> {
    let limit = options.timeout.map_or(Duration::MAX, |timeout| timeout.max(MIN_CONNECT_TIMEOUT));
    let late =
        |_| Failure::timeout("the timeout passed before the coordinator answered; nothing was sent to it".into());
    tokio::time::timeout(limit, connecting).await.map_err(late)?
}

pub(crate) struct Follower {
    stream: bool,
    /// For all the tasks of a command together.
    deadline: Option<Instant>,
    keyboard: Option<Keyboard>,
    /// This command gave the task, and so shows its work and its warnings even if it has ended already.
    is_sender: bool,
}

impl Follower {
    pub(crate) fn new(options: &WatchOptions, prompt_took_stdin: bool) -> Self {
        let deadline =
            options.timeout.map(|timeout| Instant::now() + timeout.min(Duration::from_secs(u32::MAX.into())));
        Self { stream: options.stream, deadline, keyboard: Keyboard::find(prompt_took_stdin), is_sender: false }
    }

    pub(super) fn of_sender(self) -> Self {
        Self { is_sender: true, ..self }
    }

    /// Shows the task's work and its result, or what it waits for.
    pub(crate) async fn follow(&self, output: &mut Output, requests: &Requests, task: &Task) -> Result {
        self.follow_first(output, requests, task, &mut Backlog::default()).await
    }

    /// The same for the next task of a backlog, whose other tasks' requests do not wait for its end.
    pub(crate) async fn follow_first(
        &self,
        output: &mut Output,
        requests: &Requests,
        task: &Task,
        later: &mut Backlog,
    ) -> Result {
        let _waiting = Waiting::on(format!("task {}", task.id()));
        match self.watch(output, requests, task, later).await {
            // Exit code 0 would claim that the task completed.
            Err(Failure::StdoutClosed) => Ok(Exit::BrokenPipe),
            outcome => outcome,
        }
    }

    /// Asks the user the task's first request. Returns false if nobody here can answer it.
    pub(crate) async fn attend(
        &self,
        output: &mut Output,
        requests: &Requests,
        task: &Task,
        now: &TaskSnapshot,
    ) -> Result<bool> {
        let keyboard = self.keyboard.as_ref().filter(|keyboard| !output.is_json() && keyboard.is_foreground());
        let Some((keyboard, request)) = keyboard.zip(now.requests.first()) else { return Ok(false) };
        output.note(style::STRONG, &format!("session {}:", now.summary.session_id))?;
        let mut none = Backlog::default();
        let mut changes = Changes::new(task, &mut none);
        Ok(self.in_time(task, ask(output, keyboard, requests, request, &mut changes)).await?.is_some())
    }

    /// `task` is the one that a timeout names.
    pub(crate) async fn in_time<T>(&self, task: &Task, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, work).await.map_err(|_| timed_out(task))?,
            None => work.await,
        }
    }

    async fn watch(&self, output: &mut Output, requests: &Requests, task: &Task, later: &mut Backlog) -> Result {
        let mut changes = Changes::new(task, later);
        // However short the timeout, a task that has ended gives its result.
        let mut snapshot = output.wait_for(changes.next()).await??;
        let view = match output.is_json() {
            true => self.stream.then_some(View::Json),
            false if self.stream || (output.is_terminal() && snapshot.summary.repairs.is_none()) => Some(View::Live),
            false => (self.is_sender || !snapshot.summary.state.is_terminal()).then_some(View::Activity),
        };
        let mut feed = Feed::new(task, &snapshot, view);
        loop {
            if snapshot.summary.state.is_terminal() {
                let printed = feed.catch_up(output, &snapshot).await;
                return match printed.and_then(|()| print_result(output, &snapshot, view == Some(View::Live))) {
                    Ok(()) | Err(Failure::StdoutClosed) => Ok(Exit::of_task(snapshot.summary.state)),
                    Err(failure) => Err(failure),
                };
            }
            feed.state = snapshot.summary.state;
            feed.parked = snapshot.summary.parked.map(|reason| tasks::parked(reason, snapshot.summary.parked_until));
            feed.describe();
            if !snapshot.requests.is_empty() || snapshot.pause.is_some() {
                feed.catch_up(output, &snapshot).await?;
            }
            let keyboard = self.keyboard.as_ref().filter(|keyboard| !output.is_json() && keyboard.is_foreground());
            let next = async {
                match (snapshot.requests.first(), keyboard) {
                    (Some(request), Some(keyboard)) => ask(output, keyboard, requests, request, &mut changes).await,
                    (None, _) if snapshot.pause.is_none() => feed.until_change(output, &mut changes).await.map(Some),
                    _ => Ok(None),
                }
            };
            snapshot = match self.in_time(task, next).await? {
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
        Some(pause) if task.requests.is_empty() => print_pause(output, &task.summary, pause)?,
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
    changes: &mut Changes<'_>,
) -> Result<Option<TaskSnapshot>> {
    if request.session_id != changes.session {
        output.note(style::STRONG, &format!("session {} asks:", request.session_id))?;
    }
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

/// The events of one task, on their way to the output.
struct Feed<'a> {
    task: &'a Task,
    /// `None` once the task has no more, or if none are shown.
    events: Option<Subscription<Event>>,
    seq: u64,
    /// Why the events ended early. It is reported only if the task completes: a task's own failure says more.
    broken: Option<Error>,
    transcript: Transcript,
    progress: Progress,
    state: TaskState,
    parked: Option<String>,
}

impl<'a> Feed<'a> {
    fn new(task: &'a Task, snapshot: &TaskSnapshot, view: Option<View>) -> Self {
        let seq = snapshot.summary.after_seq;
        let events = view.map(|_| task.session().follow(seq));
        let transcript = Transcript::new(view.unwrap_or(View::Json));
        Self {
            task,
            events,
            seq,
            broken: None,
            transcript,
            progress: Progress::default(),
            state: snapshot.summary.state,
            parked: None,
        }
    }

    fn describe(&self) {
        let activity = match (self.state, self.progress.activity()) {
            (TaskState::Queued, _) => "waiting in the queue",
            (TaskState::Waiting, "") => "waiting for its subagents",
            (_, activity) => activity,
        };
        waiting::describe(self.parked.as_deref().unwrap_or(activity));
    }

    async fn until_change(&mut self, output: &mut Output, changes: &mut Changes<'_>) -> Result<TaskSnapshot> {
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
        if is_ours {
            self.progress.apply(&event);
            self.describe();
        }
        let is_for_all = event.task_id.is_none()
            && matches!(event.body, Body::Warning { .. } | Body::ContextDegraded { .. } | Body::Gap { .. });
        if is_ours || is_for_all { self.transcript.event(output, &event) } else { Ok(()) }
    }
}

fn print_result(output: &mut Output, task: &TaskSnapshot, text_was_shown: bool) -> Result<()> {
    let TaskSummary { task_id, state, error, denied, .. } = &task.summary;
    if output.is_json() {
        return output.json("result", &TaskView::full(task));
    }
    // Under an output schema, stdout has a value that fits or nothing.
    if !text_was_shown && task.summary.repairs.is_some() && task.output.is_none() {
        task.text.lines().try_for_each(|line| output.note(style::PLAIN, line))?;
    } else if !text_was_shown {
        output.text(&task.text)?;
    }
    output.end_line()?;
    if let Some(diffstat) = task.summary.diffstat {
        let advice = format!("; `supermux diff {}` shows the session's work", task.summary.session_id);
        output.advise(style::QUIET, &format!("{diffstat}{}", if diffstat.files > 0 { &advice } else { "" }))?;
    }
    if *denied > 0 {
        output.note(style::NOTICE, &format!("tool calls denied: {denied}"))?;
    }
    if *state != TaskState::Completed {
        let why = error.as_ref().map(|error| format!(": {} ({})", error.message, error.code)).unwrap_or_default();
        output.note(style::BAD, &format!("task {task_id} {state}{why}"))?;
    }
    Ok(())
}

fn print_pause(output: &mut Output, task: &TaskSummary, pause: &Pause) -> Result<()> {
    if !output.is_json() {
        return output.advise(style::NOTICE, &tasks::pause_advice(&task.session_id, pause));
    }
    let mut line = json!(pause);
    (line["sessionId"], line["taskId"]) = (json!(task.session_id), json!(task.task_id));
    output.json("paused", &line)
}
