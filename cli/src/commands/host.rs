//! `coordinator status` and `coordinator stop`.

use supermux_core::{Client, CloseMode};

use crate::{
    context::Context,
    failure::{Exit, Result},
    render,
};

pub(super) async fn status(context: &mut Context) -> Result {
    let info = context.running_host().await?.coordinator().await;
    render::coordinator(&mut context.output, &info)?;
    Ok(Exit::Done)
}

pub(super) async fn stop(context: &mut Context) -> Result {
    let Some(client) = Client::find(context.global.state_dir()?).await? else { return Ok(Exit::Done) };
    client.close_host(CloseMode::Detach).await?;
    context.output.done("stopped", &client.coordinator().await, "the coordinator has stopped; its agents keep running")
}
