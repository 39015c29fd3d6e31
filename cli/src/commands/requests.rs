//! `supermux requests`: lists the pending permission requests and questions, with the commands that answer them.

use super::shared::help;
use crate::{
    client::{Context, OnHost},
    failure::{Exit, Failure, Result},
    terminal::{requests, writer::Channel},
};

/// List the requests that wait for an answer
#[derive(clap::Args)]
#[command(after_help = help::examples(&["supermux requests fix"]))]
pub(super) struct Args {
    /// Only this session's
    session: Option<String>,
}

pub(super) async fn run(context: &mut Context, args: Args) -> Result {
    let (pending, exit) = match args.session {
        Some(_) if context.machines.len() > 1 => return Err(Failure::usage("a session is on one host; name that one")),
        Some(id) => {
            let session = context.session(&id).await?;
            let pending = session.requests().await?.into_iter();
            (pending.map(|item| OnHost { host: context.output.host.clone(), item }).collect(), Exit::Done)
        }
        None => context.gather(async |client| client.requests().list(None).await).await?,
    };
    let output = &mut context.output;
    for request in pending {
        output.host.clone_from(&request.host);
        match output.is_json() {
            true => output.json("request", &request)?,
            false => requests::pending(output, Channel::Stdout, &request.item)?,
        }
    }
    Ok(exit)
}
