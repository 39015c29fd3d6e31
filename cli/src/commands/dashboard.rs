//! `supermux dashboard`: opens the full-screen list of sessions, which [`crate::tui`] draws.

use supermux_core::default_state_dir;

use super::shared::help;
use crate::{
    client::Context,
    failure::Result,
    tui::{self, Machines},
};

/// Watch, start, answer and merge all sessions on one screen
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux dashboard --group nightly", "supermux dashboard --host .,box,gpu"]))]
pub(super) struct Args;

pub(super) async fn run(context: &mut Context, _: Args) -> Result {
    tui::require_terminal(&context.output, "dashboard", "ls")?;
    // Several are connected to behind the screen, so that one that is down holds up no other.
    let only = if context.machines.len() == 1 { Some(context.connect().await?) } else { None };
    context.stop_reporting_trouble();
    let machines = Machines::new(&context.machines, only, context.global.group(), !context.global.no_start);
    let here = context.machines.iter().find(|machine| machine.remote().is_none());
    let state_dir = here.map_or_else(default_state_dir, |here| Ok(here.state_dir()))?;
    tui::dashboard(&mut context.output, machines, &state_dir).await
}
