//! `supermux forget`: deletes one closed session. It takes only a whole id.

use super::shared::help;
use crate::{client::Context, failure::Result, terminal::sessions};

/// Delete a closed session, with its tasks and events
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux forget fix"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let id = args.session.parse()?;
    let client = context.connect().await?;
    let all = client.sessions();
    // A session whose record is damaged can be forgotten too.
    let worktree = async { all.get(&id).await.ok()?.snapshot().await.ok()?.worktree }.await;
    all.forget(&id).await?;
    sessions::forgotten(&mut context.output, &client, &id, worktree.as_deref()).await
}
