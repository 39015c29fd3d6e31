//! `supermux acp`: makes its options the template of new sessions, and starts the server in [`crate::acp`].

use super::shared::{
    help,
    session::{SessionDraft, SessionOptions},
};
use crate::{
    client::Context,
    failure::{Failure, Result},
};

/// Be an ACP agent on stdio, for an editor whose agents should outlive it
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux acp claude --approve reads"]))]
#[command(mut_arg("id", |id| id.hide(true)), mut_arg("cwd", |cwd| cwd.help("With --host: where sessions work there [default: the editor's path]")))]
pub(super) struct Args {
    /// The agent of new sessions; without one, it serves only the sessions that exist
    agent: Option<String>,
    #[command(flatten)]
    session: SessionOptions,
}

pub(super) async fn run(context: &mut Context, mut args: Args) -> Result {
    if args.session.id.is_some() || (args.session.cwd.is_some() && context.machine().remote().is_none()) {
        return Err(Failure::usage("`acp` takes no --id or --cwd: the editor says where each session works"));
    }
    let remote_cwd = match &args.session.cwd {
        Some(cwd) => Some(context.paths().await?.absolute(cwd)?),
        None => None,
    };
    args.session.cwd.get_or_insert(".".into());
    let template = match args.agent {
        Some(agent) => {
            Some(SessionDraft::new(context, agent, args.session).await?.complete(&context.connect().await?).await?)
        }
        None => None,
    };
    crate::acp::serve(context, template, remote_cwd).await
}
