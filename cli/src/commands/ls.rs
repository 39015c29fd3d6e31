//! `supermux ls`: lists the sessions of the group, or all of them. It launches no agent.

use supermux_core::{SessionSnapshot, event::TaskState};

use super::shared::help;
use crate::{
    client::Context,
    failure::Result,
    terminal::{
        output::Output,
        sessions::{changes, session_state},
        table, text,
    },
};

/// List the sessions
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux ls --group nightly --json"]))]
pub(super) struct Args;

pub(super) async fn run(context: &mut Context, _: Args) -> Result {
    let sessions = context.sessions_of_group(&context.connect().await?).await?;
    print(&mut context.output, &sessions)
}

fn print(output: &mut Output, sessions: &[SessionSnapshot]) -> Result {
    let cells = |session: &SessionSnapshot| {
        [
            session.session_id.to_string(),
            session.definition.clone().unwrap_or_else(|| session.agent.clone()),
            session_state(session),
            session.queued.len().to_string(),
            session.group.clone().unwrap_or_default(),
            session.cwd.display().to_string(),
            outcome(session),
        ]
    };
    if sessions.iter().all(|session| session.worktree.is_none()) {
        let headings = ["SESSION", "AGENT", "STATE", "QUEUED", "GROUP", "DIRECTORY", "TASK"];
        return table::list(output, "session", sessions, headings, cells);
    }
    let headings = ["SESSION", "AGENT", "STATE", "QUEUED", "GROUP", "DIRECTORY", "CHANGES", "TASK"];
    table::list(output, "session", sessions, headings, |session| {
        let [id, agent, state, queued, group, directory, task] = cells(session);
        [id, agent, state, queued, group, directory, changes(session), task]
    })
}

/// How the running or newest task stands, with the cause of a failure.
fn outcome(session: &SessionSnapshot) -> String {
    let state = session.task.as_ref().map(|task| task.state.to_string());
    let of_task = session.task.as_ref().filter(|task| task.state == TaskState::Failed).and_then(|it| it.error.as_ref());
    let cause =
        of_task.or(session.error.as_ref()).map(|error| format!("{} ({})", text::brief(&error.message), error.code));
    Vec::from_iter([state, cause].into_iter().flatten()).join(": ")
}
