//! `supermux open`: lends a conversation to the agent's own interface, and takes it back when that exits.

use std::process::Command;

use super::shared::help;
use crate::{
    client::Context,
    failure::{Exit, Failure, Result},
    terminal::{style, waiting::Waiting},
    tui,
};

/// Go on with a session in the agent's own interface; prompts wait meanwhile
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux open fix"]))]
pub(super) struct Args {
    /// The session, which must have no task
    session: String,
}

pub(super) const WAITS_FOR: &str = "the agent to stop";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    tui::require_terminal(&context.output, "open", "send SESSION PROMPT")?;
    let session = context.session(&args.session).await?;
    // The loan ends with this lock, however this process ends.
    let lock =
        tempfile::NamedTempFile::with_prefix("supermux-open-").and_then(|file| file.as_file().lock().map(|()| file));
    let lock = lock.map_err(|error| Failure::io("make a lock file", &error))?;
    let loan = session.lend(lock.path()).await?;
    let (program, arguments) = loan.command.split_first().ok_or_else(|| Failure::usage("the agent has no command"))?;
    let status = {
        let (_silence, _lent) = (Waiting::silently(), context.cancel_scope.leave_to_child());
        Command::new(program).args(arguments).current_dir(&loan.cwd).env("PWD", &loan.cwd).status()
    };
    session.take_back(lock.path()).await?;
    let status = status.map_err(|error| Failure::io(&format!("run {program:?}"), &error))?;
    context.output.note(style::QUIET, &format!("session {} has its conversation back", session.id()))?;
    Ok(if status.success() { Exit::Done } else { Exit::Failed })
}
