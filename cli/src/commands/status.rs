//! `supermux status`: shows one session or task in detail, with the tree of its subtasks. It launches no agent.

use futures_util::future::try_join_all;
use serde::Serialize;
use supermux_core::{Api, Pause, SessionId, SessionSnapshot, TaskSnapshot, TaskSummary};

use super::shared::help;
use crate::{
    client::{Context, ids::Target},
    failure::{Exit, Result},
    terminal::{
        output::Output,
        requests, sessions, style,
        table::{self, name},
        tasks::{self, TaskView},
        writer::Channel,
    },
};

/// Show a session or a task
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux status fix --full"]))]
pub(super) struct Args {
    /// A session or a task
    id: String,
    /// Do not cut the text at 4,000 characters
    #[arg(long)]
    full: bool,
}

/// A task with the tasks that it delegated.
#[derive(Serialize)]
struct TaskTree<'a> {
    #[serde(flatten)]
    task: TaskView<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Subtask>,
}

#[derive(Serialize)]
struct Subtask {
    #[serde(flatten)]
    task: TaskSummary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Subtask>,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let client = context.connect().await?;
    match Target::find(&client, &context.global, &args.id).await? {
        Target::Task(task) => {
            print_task(&mut context.output, &tree(&client, &task.snapshot().await?, args.full).await?)
        }
        Target::Session(session) => {
            let Some(id) = session.active_task_id.as_ref().or(session.newest_task_id.as_ref()) else {
                return print_session(&mut context.output, &session, None);
            };
            let task = client.tasks().get(id).await?.snapshot().await?;
            print_session(&mut context.output, &session, Some(tree(&client, &task, args.full).await?))
        }
    }
}

async fn tree<'a>(api: &Api, task: &'a TaskSnapshot, full: bool) -> Result<TaskTree<'a>> {
    let children = load_subtasks(api, &task.children).await?;
    Ok(TaskTree { task: if full { TaskView::full(task) } else { TaskView::truncated(task) }, children })
}

async fn load_subtasks(api: &Api, children: &[TaskSummary]) -> Result<Vec<Subtask>> {
    let subtask = async |child: &TaskSummary| {
        let task = api.tasks().get(&child.task_id).await?.snapshot().await?;
        Ok(Subtask { children: Box::pin(load_subtasks(api, &task.children)).await?, task: task.summary })
    };
    try_join_all(children.iter().map(subtask)).await
}

/// A session, with its running or else its newest task.
fn print_session(output: &mut Output, session: &SessionSnapshot, task: Option<TaskTree<'_>>) -> Result {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        session: SessionSnapshot,
        #[serde(skip_serializing_if = "Option::is_none")]
        task: Option<TaskTree<'a>>,
    }
    if output.is_json() {
        // The whole task takes the place of its summary.
        let mut session = session.clone();
        session.task = None;
        return output.json("session", &Line { session, task }).map(|()| Exit::Done);
    }
    let known = [
        ("session", session.session_id.to_string()),
        ("agent", session.agent.clone()),
        ("definition", name(&session.definition)),
        ("parent", name(&session.parent_session_id)),
        ("state", sessions::session_state(session)),
        ("directory", session.cwd.display().to_string()),
        ("branch", name(&session.worktree.as_ref().map(|worktree| &worktree.branch))),
        ("changes", sessions::changes(session)),
        ("account", name(&session.account)),
        ("group", name(&session.group)),
        ("configuration", name(&session.configuration)),
        ("permissions", name(&session.permissions)),
        ("approve", name(&session.approve)),
        ("conversation", name(&session.agent_session_id)),
        ("keeper pid", name(&session.keeper_pid)),
        ("agent pid", name(&session.agent_pid)),
        ("usage", session.usage.as_ref().map(tasks::usage).unwrap_or_default()),
        ("queued", session.queued.len().to_string()),
        ("pause", pause_advice(output, &session.session_id, session.pause.as_ref())),
        ("error", name(&session.error.as_ref().map(|error| &error.message))),
    ];
    table::fields(output, known)?;
    let Some(task) = task else { return Ok(Exit::Done) };
    output.line(style::PLAIN, "")?;
    print_task(output, &task)
}

fn print_task(output: &mut Output, task: &TaskTree<'_>) -> Result {
    if output.is_json() {
        return output.json("task", task).map(|()| Exit::Done);
    }
    let TaskTree { task, children } = task;
    let summary = task.summary;
    let known = [
        ("task", format!("{} of session {}", summary.task_id, summary.session_id)),
        ("state", summary.state.to_string()),
        ("prompt", summary.title.clone()),
        ("parked", summary.parked.map(|reason| tasks::parked(reason, summary.parked_until)).unwrap_or_default()),
        ("continuations", name(&Some(summary.continuations).filter(|count| *count > 0))),
        ("repairs", name(&summary.repairs.filter(|count| *count > 0))),
        ("usage", summary.usage.as_ref().map(tasks::usage).unwrap_or_default()),
        ("changed", summary.diffstat.map(|diffstat| diffstat.to_string()).unwrap_or_default()),
        ("denied", name(&Some(summary.denied).filter(|count| *count > 0))),
        ("pause", pause_advice(output, &summary.session_id, task.pause)),
        ("error", name(&summary.error.as_ref().map(|error| &error.message))),
    ];
    table::fields(output, known)?;
    for (lead, child) in outline(children) {
        let line = format!("{lead}{} of session {}  {}  {}", child.task_id, child.session_id, child.state, child.title);
        output.line(style::PLAIN, &line)?;
    }
    task.requests.iter().try_for_each(|request| requests::pending(output, Channel::Stdout, request))?;
    if !task.text.is_empty() {
        output.line(style::PLAIN, "")?;
        output.text(task.text)?;
    }
    if task.text_truncated {
        output.line(style::QUIET, "(the text is cut here; --full shows all of it)")?;
    }
    Ok(Exit::Done)
}

/// Each task with the lines that lead to it.
fn outline(subtasks: &[Subtask]) -> Vec<(String, &TaskSummary)> {
    let mut lines = Vec::new();
    for (index, subtask) in subtasks.iter().enumerate() {
        let (own, below) = if index + 1 == subtasks.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push((own.to_owned(), &subtask.task));
        lines.extend(outline(&subtask.children).into_iter().map(|(lead, task)| (below.to_owned() + &lead, task)));
    }
    lines
}

fn pause_advice(output: &Output, session: &SessionId, pause: Option<&Pause>) -> String {
    pause.map(|pause| output.aim_commands(&tasks::pause_advice(session, pause))).unwrap_or_default()
}
