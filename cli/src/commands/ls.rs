//! `supermux ls`: lists the sessions of the group, or all of them. It launches no agent.

use std::{cmp::Reverse, time::Duration};

use futures_util::TryStreamExt;
use supermux_core::{SessionFilter, SessionSnapshot, event::TaskState};

use super::shared::help;
use crate::{
    client::Context,
    failure::Result,
    terminal::{
        output::Output,
        progress,
        sessions::{changes, session_state, standing},
        style, table, text,
    },
};

/// List the sessions
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux ls --group nightly --json"]))]
pub(super) struct Args {
    /// On a terminal, also the closed sessions that are not recent
    #[arg(long, short)]
    all: bool,
}

/// A terminal is shown this many closed sessions, if they have changed within [`RECENT`].
const RECENT_CLOSED: usize = 10;
const RECENT: Duration = Duration::from_secs(24 * 3600);

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    if context.output.is_terminal() && !context.output.is_json() {
        return print_for_people(context, args.all).await;
    }
    let sessions = context.sessions_of_group(&context.connect().await?).await?;
    print(&mut context.output, &sessions)
}

async fn print_for_people(context: &mut Context, all: bool) -> Result {
    let mut filter = SessionFilter::default();
    (filter.group, filter.closed_limit) = (context.global.group(), (!all).then_some(RECENT_CLOSED as u32 + 1));
    let mut sessions: Vec<_> = context.connect().await?.sessions().list(filter).try_collect().await?;
    sessions.sort_by_key(|session| Reverse(session.updated_at));
    let (found, mut closed) = (sessions.len(), 0);
    sessions.retain(|session| {
        closed += usize::from(!session.state.is_open());
        all || session.state.is_open() || (closed <= RECENT_CLOSED && progress::since(session.updated_at) < RECENT)
    });
    let (output, headings) = (&mut context.output, ["SESSION", "AGENT", "STATE", "AGE", "CHANGES", "TITLE"]);
    let exit = table::list(output, "session", &sessions, headings, |session| {
        let title = session.task.as_ref().map(|task| text::fit(&task.title, 60)).unwrap_or_default();
        let (agent, age) = (session.definition.as_ref().unwrap_or(&session.agent), progress::age(session.updated_at));
        [session.session_id.to_string(), agent.clone(), standing(session).1, age, changes(session), title]
    })?;
    if sessions.len() < found {
        output.note(style::QUIET, "`supermux ls --all` shows the older ones too")?;
    }
    Ok(exit)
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
