//! `subagents`.

use serde_json::json;
use supermux_core::event::SubagentDelivery;

use crate::{
    args::{OneSession, OneSubagent, PromptSource, SubagentCommand, Subagents},
    context::Context,
    failure::{Exit, Result},
    render::lists,
};

pub(super) async fn run(context: &mut Context, args: Subagents) -> Result {
    let session = args.session.unwrap_or_default();
    match args.command.unwrap_or(SubagentCommand::List(OneSession { session })) {
        SubagentCommand::List(args) => {
            let subagents = context.session(&args.session).await?.subagents().await?;
            lists::subagents(&mut context.output, &subagents)
        }
        SubagentCommand::Message { target, prompt } => message(context, target, &prompt).await,
        SubagentCommand::Stop(OneSubagent { session, subagent }) => {
            let session = context.session(&session).await?;
            session.stop_subagent(&subagent).await?;
            let line = json!({"sessionId": session.id(), "subagentId": subagent});
            context.output.done("stopping", &line, &format!("subagent {subagent} was told to stop"))
        }
    }
}

async fn message(context: &mut Context, target: OneSubagent, prompt: &PromptSource) -> Result {
    let prompt = prompt.read()?;
    let sent = context.session(&target.session).await?.message_subagent(&target.subagent, prompt).await?;
    let (remark, exit) = match &sent.delivery {
        SubagentDelivery::Delivered => ("the message was delivered".to_owned(), Exit::Done),
        SubagentDelivery::Refused { reason } => (format!("the message was refused: {reason}"), Exit::Failed),
        SubagentDelivery::Unconfirmed { reason } => {
            (format!("the message may not have arrived: {reason}"), Exit::Failed)
        }
        _ => ("the message may not have arrived".to_owned(), Exit::Failed),
    };
    context.output.done("delivery", &sent, &remark).map(|_| exit)
}
