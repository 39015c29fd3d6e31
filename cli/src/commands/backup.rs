//! `supermux backup`: copies the state directory while its sessions run. It needs no coordinator.

use std::path::PathBuf;

use serde_json::json;
use supermux_core::upkeep;

use super::shared::help;
use crate::{client::Context, failure::Result};

/// Copy the state directory as it is at one moment, while sessions run
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux backup ~/supermux-backup"]))]
pub(super) struct Args {
    /// A directory that does not exist yet. It will hold your accounts' secrets
    #[arg(value_name = "DIR")]
    target: PathBuf,
}

pub(super) const WAITS_FOR: &str = "the copy";

pub(super) fn run(context: &mut Context, args: &Args) -> Result {
    let target = context.machine().absolute(&args.target)?;
    upkeep::back_up(&context.global.state_dir()?, &target)?;
    let path = target.to_string_lossy();
    context.output.done("backup", &json!({"path": path}), &format!("the backup is in {path}"))
}
