//! `supermux resume`: reopens a session, and can give it another account, directory or context.

use std::path::PathBuf;

use supermux_core::{Environment, ResumeOptions};

use super::shared::{context::ReplacementContext, help};
use crate::{client::Context, failure::Result};

/// Open a session again, without a prompt
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux resume fix --account spare"]))]
pub(super) struct Args {
    /// The session's id
    session: String,
    /// Move it to this account, on the same conversation; a running turn finishes first
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    /// Work in this directory from now on, as after its folder was moved
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    context: ReplacementContext,
}

pub(super) const WAITS_FOR: &str = "the agent to start";

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let mut options = ResumeOptions::default();
    options.environment = context.machine().remote().is_none().then(Environment::current);
    let machine = context.paths().await?;
    options.context = args.context.read(machine)?;
    options.account = args.account.as_deref().map(Into::into);
    options.cwd = args.cwd.as_deref().map(|cwd| machine.absolute(cwd)).transpose()?;
    let snapshot = context.session(&args.session).await?.resume(options).await?;
    context.output.done("session", &snapshot, &format!("session {} is {}", snapshot.session_id, snapshot.state))
}
