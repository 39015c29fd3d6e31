//! `supermux discard`: shuts a session down, and removes its worktree and branch. It takes only a whole id.

use serde_json::json;

use super::shared::help;
use crate::{client::Context, failure::Result};

/// Shut a session down, and remove its worktree and branch
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux discard fix", "supermux discard other-way --force"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
    /// Also if that deletes work which is not merged
    #[arg(long)]
    force: bool,
}

pub(super) const WAITS_FOR: &str = "the worktree to be removed";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let id = args.session.parse()?;
    context.connect().await?.sessions().get(&id).await?.discard(args.force).await?;
    context.output.done("discarded", &json!({"sessionId": id}), &format!("the worktree of session {id} is removed"))
}
