//! `supermux fork`: creates a session on a copy of another's conversation, and prints the new id.

use std::path::PathBuf;

use supermux_core::ForkOptions;

use super::shared::{
    context::ReplacementContext,
    help,
    session::{WorktreeOptions, print_new_session},
};
use crate::{client::Context, failure::Result};

/// Create a session on a copy of another's conversation
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux fork fix --id other-way", "supermux fork fix --agent codex --worktree"]))]
pub(super) struct Args {
    /// The session to copy
    session: String,
    /// The new session's id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// Another agent takes over, and is given the conversation as text
    #[arg(long, conflicts_with = "at")]
    agent: Option<String>,
    /// The last turn to keep: a task, or a turn of `history` [default: the newest]
    #[arg(long, value_name = "TURN")]
    at: Option<String>,
    /// The new session's working directory [default: the source's]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    worktree: WorktreeOptions,
    #[command(flatten)]
    context: ReplacementContext,
}

pub(super) const WAITS_FOR: &str = "the agent to start";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut options = ForkOptions::default();
    (options.id, options.at) = (args.id.as_deref().map(str::parse).transpose()?, args.at);
    (options.worktree, options.base) = (args.worktree.worktree, args.worktree.base);
    options.agent = args.agent;
    let machine = context.paths().await?;
    options.context = args.context.read(machine)?;
    options.cwd = args.cwd.as_deref().map(|cwd| machine.absolute(cwd)).transpose()?;
    let fork = context.session(&args.session).await?.fork(options).await?;
    print_new_session(context, &fork).await
}
