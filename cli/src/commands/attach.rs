//! `supermux attach`: opens the full-screen view of one session, which [`crate::tui`] draws.

use supermux_core::{Api, Session};

use super::shared::help;
use crate::{client::Context, failure::Result, terminal::style, tui};

/// Watch a session, type to it and answer it; leaving stops nothing
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux attach fix"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    tui::require_terminal(&context.output, "attach", "events SESSION --follow")?;
    let (client, session) = context.connect_to(&args.session).await?;
    show(context, &client, session).await
}

pub(super) async fn show(context: &mut Context, api: &Api, session: Session) -> Result {
    context.stop_reporting_trouble();
    let left = tui::attach(&mut context.output, api, session, context.global.group()).await?;
    context.output.advise(style::QUIET, &format!("{}; `supermux attach {}` returns", left.remark(), left.session))?;
    Ok(left.exit)
}
