//! `supermux ls`: lists the sessions of the group, or all of them. It launches no agent.

use std::{cmp::Reverse, time::Duration};

use futures_util::TryStreamExt;
use supermux_core::{SessionFilter, SessionSnapshot, event::TaskState};

use super::shared::help;
use crate::{
    client::{Context, OnHost},
    failure::Result,
    platform,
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
    let is_for_people = context.output.is_terminal() && !context.output.is_json();
    let mut filter = SessionFilter::default();
    filter.group = context.global.group();
    filter.closed_limit = (is_for_people && !args.all).then_some(RECENT_CLOSED as u32 + 1);
    let (sessions, exit) =
        context.gather(async |client| client.sessions().list(filter.clone()).try_collect().await).await?;
    let host_heading = if context.machines.len() > 1 { "HOST" } else { "" };
    match is_for_people {
        true => print_for_people(&mut context.output, sessions, host_heading, args.all),
        false => print(&mut context.output, &sessions, host_heading),
    }
    .map(|_| exit)
}

fn print_for_people(
    output: &mut Output,
    mut sessions: Vec<OnHost<SessionSnapshot>>,
    host_heading: &str,
    all: bool,
) -> Result {
    sessions.sort_by_key(|session| Reverse(session.item.updated_at));
    let (found, mut closed) = (sessions.len(), 0);
    sessions.retain(|OnHost { item: session, .. }| {
        closed += usize::from(!session.state.is_open());
        all || session.state.is_open() || (closed <= RECENT_CLOSED && progress::since(session.updated_at) < RECENT)
    });
    let headings = [host_heading, "SESSION", "AGENT", "STATE", "AGE", "CHANGES", "TITLE"];
    let width = platform::terminal_width(rustix::stdio::stdout()).unwrap_or(usize::MAX);
    let exit = table::list_within(width, output, "session", &sessions, headings, |OnHost { host, item: session }| {
        let title = session.task.as_ref().map(|task| task.title.clone()).unwrap_or_default();
        let (agent, age) = (session.definition.as_ref().unwrap_or(&session.agent), progress::age(session.updated_at));
        let host = host.clone().unwrap_or_default();
        [host, session.session_id.to_string(), agent.clone(), standing(session).1, age, changes(session), title]
    })?;
    if sessions.len() < found {
        output.advise(style::QUIET, "`supermux ls --all` shows the older ones too")?;
    }
    Ok(exit)
}

fn print(output: &mut Output, sessions: &[OnHost<SessionSnapshot>], host_heading: &str) -> Result {
    let changes_heading = if sessions.iter().any(|session| session.item.worktree.is_some()) { "CHANGES" } else { "" };
    let headings = [host_heading, "SESSION", "AGENT", "STATE", "QUEUED", "GROUP", "DIRECTORY", changes_heading, "TASK"];
    table::list(output, "session", sessions, headings, |OnHost { host, item: session }| {
        [
            host.clone().unwrap_or_default(),
            session.session_id.to_string(),
            session.definition.clone().unwrap_or_else(|| session.agent.clone()),
            session_state(session),
            session.queued.len().to_string(),
            session.group.clone().unwrap_or_default(),
            session.cwd.display().to_string(),
            changes(session),
            outcome(session),
        ]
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
