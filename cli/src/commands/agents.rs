//! `agents` and `agents check`.

use std::path::Path;

use serde_json::json;

use super::sessions::{Draft, absolute};
use crate::{
    args::{Agents, AgentsCommand},
    context::Context,
    failure::Result,
    render::lists,
};

pub(super) async fn run(context: &mut Context, args: Agents) -> Result {
    let Some(AgentsCommand::Check { agent, session }) = args.command else {
        let cwd = absolute(args.cwd.as_deref().unwrap_or(Path::new(".")))?;
        let agents = context.connect().await?.agents().list(cwd).await?;
        return lists::agents(&mut context.output, &agents);
    };
    let draft = Draft::new(context, agent.clone(), *session)?;
    let client = context.connect().await?;
    client.agents().check(draft.complete(&client).await?).await?;
    context.output.done("checked", &json!({"agent": agent}), &format!("{agent} starts"))
}
