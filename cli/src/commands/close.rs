//! `supermux close`: shuts sessions down or detaches from them, and reports the work that this cancelled.
//!
//! With no session and no group it closes them all, and the coordinator too. A shutdown works without a
//! coordinator, so that a broken one cannot keep agents running.

use clap::ArgGroup;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;
use supermux_core::{
    Client, CloseMode, ErrorCode, SessionId, SessionSnapshot, TaskId, WhenAbsent, event::TaskState, upkeep,
};

use super::shared::help;
use crate::{
    client::{Context, machine::Machine},
    failure::{Exit, Failure, Result},
    terminal::{ask::Keyboard, style, waiting::Waiting},
};

/// Shut sessions down, or let go of them
#[derive(clap::Args)]
#[command(after_help = help::examples(&[
    "supermux close fix --shutdown",
    "supermux close --shutdown  # every session, and then the coordinator",
]))]
#[command(group = ArgGroup::new("mode").required(true))]
pub(super) struct Args {
    /// With none: the group's sessions, or else every session and then the coordinator
    #[arg(value_name = "SESSION")]
    sessions: Vec<String>,
    /// Cancel all work, and end the agent and everything that it started
    #[arg(long, group = "mode")]
    shutdown: bool,
    /// Let go, and leave the agent working
    #[arg(long, group = "mode")]
    detach: bool,
}

pub(super) const WAITS_FOR: &str = "the sessions to close";

/// An agent may take seconds to end, so several are closed at a time.
const CONCURRENCY: usize = 32;

/// A running or queued task, or a turn that the agent began by itself.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Work {
    session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    #[serde(skip)]
    is_queued: bool,
}

/// The outcome of closing one session.
enum Closed {
    Unknown,
    Already,
    Now { cancelled: Vec<Work> },
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut exit = Exit::Done;
    let mut ids: Vec<SessionId> = Vec::new();
    for id in &args.sessions {
        match id.parse() {
            Ok(id) => ids.push(id),
            Err(error) => exit = context.output.report(error.into()),
        }
    }
    if exit != Exit::Done && ids.is_empty() {
        return Ok(exit);
    }
    match close(context, &args, ids.clone(), exit).await {
        // A group's sessions are known only to the store.
        Err(failure)
            if args.shutdown
                && is_damage(&failure)
                && context.machine().remote().is_none()
                && (!ids.is_empty() || context.global.group().is_none()) =>
        {
            stop_anyway(context, &ids, failure).map(|done| exit.and(done))
        }
        outcome => outcome,
    }
}

fn is_damage(failure: &Failure) -> bool {
    use ErrorCode::{
        CoordinatorUnavailable, InvalidConfig, InvalidSessionRecord, StateUnsafe, StorageFailed, StoreTooNew,
    };
    let codes = [StateUnsafe, StorageFailed, StoreTooNew, InvalidSessionRecord, InvalidConfig, CoordinatorUnavailable];
    codes.into_iter().any(|code| failure.is(code))
}

/// Ends the agents of a state directory that no host can serve. If there were none, the damage is all there is to say.
fn stop_anyway(context: &mut Context, ids: &[SessionId], damage: Failure) -> Result {
    let Ok(count @ 1..) = upkeep::stop_agents(&context.global.state_dir()?, ids) else { return Err(damage) };
    let why = damage.message();
    let line = json!({"mode": CloseMode::Shutdown, "cancelled": [], "unrecorded": why});
    context.output.done(
        "closed",
        &line,
        &format!("warning: {count} agents were ended, but that is not recorded: {why}"),
    )
}

async fn close(context: &mut Context, args: &Args, mut ids: Vec<SessionId>, mut exit: Exit) -> Result {
    let mode = if args.shutdown { CloseMode::Shutdown } else { CloseMode::Detach };
    let is_for_all = args.sessions.is_empty() && context.global.group().is_none();
    let Some(client) = connect(context, mode, is_for_all).await? else {
        return nothing_runs(context, &ids, mode).map(|()| exit);
    };
    if args.sessions.is_empty() {
        if mode == CloseMode::Shutdown {
            confirm(context, &client).await?;
        }
        let Some(group) = context.global.group() else { return close_host(context, client, mode).await };
        ids.extend(context.sessions_of_group(&client).await?.into_iter().map(|session| session.session_id));
        if ids.is_empty() && !context.output.is_json() {
            context.output.note(style::QUIET, &format!("the group {group} has no session; nothing was closed"))?;
        }
    }

    // All sessions are closed before anything is printed, so that a broken pipe cannot leave some of them open.
    let outcomes: Vec<_> =
        stream::iter(&ids).map(|id| close_one(&client, id, mode)).buffered(CONCURRENCY).collect().await;
    for (id, outcome) in ids.iter().zip(outcomes) {
        let printed = outcome.and_then(|closed| show(context, id, mode, closed));
        exit = exit.and(printed.unwrap_or_else(|failure| context.output.report(failure)));
    }
    Ok(exit)
}

/// `None` if there is nothing to close.
async fn connect(context: &mut Context, mode: CloseMode, is_for_all: bool) -> Result<Option<Client>> {
    match mode {
        CloseMode::Detach if is_for_all => context.find(WhenAbsent::KeepAway).await,
        CloseMode::Detach => context.find(WhenAbsent::GiveUp).await,
        _ if matches!(context.machine(), Machine::Here(state) if matches!(state.try_exists(), Ok(false))) => Ok(None),
        CloseMode::Shutdown => {
            context.give_stop_notice();
            context.find(WhenAbsent::StandIn).await
        }
    }
}

fn nothing_runs(context: &mut Context, ids: &[SessionId], mode: CloseMode) -> Result<()> {
    let remark = match mode {
        CloseMode::Shutdown if !ids.is_empty() => {
            return ids.iter().try_for_each(|id| show(context, id, mode, Closed::Unknown).map(drop));
        }
        CloseMode::Shutdown => "there is no session; nothing was closed",
        CloseMode::Detach => "no coordinator runs, so there is nothing to detach",
    };
    if context.output.is_json() { Ok(()) } else { context.output.note(style::QUIET, remark) }
}

/// Asks the user before cancelling work that they did not name. A script is never asked.
async fn confirm(context: &mut Context, client: &Client) -> Result<()> {
    let keyboard = Keyboard::find(false).filter(|keyboard| keyboard.is_foreground() && !context.output.is_json());
    let Some(keyboard) = keyboard else { return Ok(()) };
    let work = work_of_group(context, client).await;
    if work.is_empty() {
        return Ok(());
    }
    let _asking = Waiting::silently();
    work.iter().try_for_each(|work| context.output.note(style::NOTICE, &format!("this would cancel {work}")))?;
    match keyboard.confirm(&mut context.output, "Shut down?").await? {
        true => Ok(()),
        false => Err(Failure::new(ErrorCode::Cancelled, "nothing was shut down")),
    }
}

async fn close_host(context: &mut Context, client: Client, mode: CloseMode) -> Result {
    let mut work = if mode == CloseMode::Shutdown { work_of_group(context, &client).await } else { Vec::new() };
    client.close_host(mode).await?;
    // The host has gone, so this process reads how the tasks ended.
    if !work.is_empty()
        && let Ok(Some(reader)) = context.find(WhenAbsent::StandIn).await
    {
        work = only_cancelled(&reader, work).await;
    }
    let remark = listed(&work) + &format!("every session is {}, and no coordinator runs", past(mode));
    context.output.done("closed", &json!({"mode": mode, "cancelled": work}), &remark)
}

async fn close_one(client: &Client, id: &SessionId, mode: CloseMode) -> Result<Closed> {
    let before = async { client.sessions().get(id).await?.snapshot().await }.await;
    // A session that is unknown or unreadable is closed too, because its agent may still be running.
    client.sessions().close(id, mode).await?;
    Ok(match before {
        Err(error) if error.code == ErrorCode::SessionNotFound => Closed::Unknown,
        Ok(session) if !session.state.is_open() && session.keeper_pid.is_none() => Closed::Already,
        Ok(session) if mode == CloseMode::Shutdown => {
            Closed::Now { cancelled: only_cancelled(client, work_of(&session)).await }
        }
        _ => Closed::Now { cancelled: Vec::new() },
    })
}

fn show(context: &mut Context, id: &SessionId, mode: CloseMode, closed: Closed) -> Result {
    let found = !matches!(closed, Closed::Unknown);
    let (remark, cancelled) = match closed {
        Closed::Unknown => (format!("there is no session {id}; nothing was closed"), Vec::new()),
        Closed::Already => (format!("session {id} was closed already"), Vec::new()),
        Closed::Now { cancelled } => (listed(&cancelled) + &format!("session {id} is {}", past(mode)), cancelled),
    };
    let line = json!({"sessionId": id, "mode": mode, "found": found, "cancelled": cancelled});
    context.output.done("closed", &line, &remark)
}

/// A list that cannot be read must not keep the agents from being stopped.
async fn work_of_group(context: &Context, client: &Client) -> Vec<Work> {
    context.sessions_of_group(client).await.unwrap_or_default().iter().flat_map(work_of).collect()
}

fn work_of(session: &SessionSnapshot) -> Vec<Work> {
    let work = |task_id, is_queued| Work { session_id: session.session_id.clone(), task_id, is_queued };
    let is_working = session.active_task_id.is_some() || session.turn_id.is_some();
    let running = is_working.then(|| work(session.active_task_id.clone(), false));
    running.into_iter().chain(session.queued.iter().map(|task| work(Some(task.clone()), true))).collect()
}

/// Leaves out the tasks that ended by themselves, as they do while no host follows them.
async fn only_cancelled(client: &Client, all: Vec<Work>) -> Vec<Work> {
    let mut cancelled = Vec::new();
    for work in all {
        let task = async { client.tasks().get(work.task_id.as_ref()?).await.ok()?.snapshot().await.ok() }.await;
        if !task.is_some_and(|task| matches!(task.summary.state, TaskState::Completed | TaskState::Failed)) {
            cancelled.push(work);
        }
    }
    cancelled
}

fn listed(cancelled: &[Work]) -> String {
    cancelled.iter().map(|work| format!("cancelled {work}\n")).collect()
}

impl std::fmt::Display for Work {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (session, state) = (&self.session_id, if self.is_queued { "queued" } else { "running" });
        match &self.task_id {
            Some(task) => write!(formatter, "the {state} task {task} of session {session}"),
            None => write!(formatter, "the running turn of session {session}"),
        }
    }
}

fn past(mode: CloseMode) -> &'static str {
    match mode {
        CloseMode::Shutdown => "shut down",
        CloseMode::Detach => "detached",
    }
}
