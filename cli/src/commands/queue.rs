//! `supermux queue`: lists a session's unfinished tasks, after releasing or clearing its queue if asked to.

use futures_util::future::try_join_all;
use supermux_core::{Client, SessionSnapshot, TaskId, TaskSnapshot};

use super::shared::help;
use crate::{
    client::Context,
    failure::Result,
    terminal::{
        output::Output,
        style, table,
        tasks::{self, TaskView},
    },
};

/// List a session's running task and those that wait for their turn
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux queue fix --release"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
    /// First let a paused queue go on
    #[arg(long, conflicts_with = "clear")]
    release: bool,
    /// First cancel every queued task
    #[arg(long)]
    clear: bool,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    if args.clear {
        context.give_stop_notice();
    }
    let (client, session) = context.connect_to(&args.session).await?;
    if args.release {
        session.release_queue().await?;
    } else if args.clear {
        session.clear_queue().await?;
    }
    let session = session.snapshot().await?;
    let open = session.active_task_id.iter().chain(&session.queued);
    let queued = try_join_all(open.map(|id| task_snapshot(&client, id))).await?;
    print(&mut context.output, &session, &queued)
}

async fn task_snapshot(client: &Client, id: &TaskId) -> Result<TaskSnapshot> {
    Ok(client.tasks().get(id).await?.snapshot().await?)
}

fn print(output: &mut Output, session: &SessionSnapshot, queued: &[TaskSnapshot]) -> Result {
    if let Some(pause) = session.pause.as_ref().filter(|_| !output.is_json()) {
        output.advise(style::NOTICE, &tasks::pause_advice(&session.session_id, pause))?;
    }
    let queued: Vec<_> = queued.iter().map(TaskView::truncated).collect();
    table::list(output, "task", &queued, ["TASK", "STATE", "PROMPT"], |task| {
        [task.summary.task_id.to_string(), task.summary.state.to_string(), task.summary.title.clone()]
    })
}
