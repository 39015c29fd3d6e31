//! `supermux dashboard`: opens the full-screen list of sessions, which [`crate::tui`] draws.

use super::shared::help;
use crate::{client::Context, failure::Result, tui};

/// Watch, start, answer and merge all sessions on one screen
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux dashboard --group nightly"]))]
pub(super) struct Args;

pub(super) async fn run(context: &mut Context, _: Args) -> Result {
    tui::require_terminal(&context.output, "dashboard", "ls")?;
    let client = context.connect().await?;
    tui::dashboard(&mut context.output, &client, context.global.group(), &context.global.state_dir()?).await
}
