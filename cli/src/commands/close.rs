//! `close`.

use futures_util::{StreamExt, stream};
use serde_json::json;
use supermux_core::{Client, CloseMode, SessionId};

use super::inspect::sessions_of_group;
use crate::{
    args::Close,
    context::Context,
    failure::{Exit, Result},
};

/// An agent may take seconds to end, so several are closed at a time.
const AT_ONCE: usize = 32;

pub(super) async fn close(context: &mut Context, args: Close) -> Result {
    let mode = if args.shutdown { CloseMode::Shutdown } else { CloseMode::Detach };
    let mut exit = Exit::Done;
    let mut ids: Vec<SessionId> = Vec::new();
    for id in &args.sessions {
        match id.parse() {
            Ok(id) => ids.push(id),
            Err(error) => exit = context.output.report(error.into()),
        }
    }
    if exit != Exit::Done && ids.is_empty() {
        return Ok(exit);
    }
    let Some(client) = connect(context, mode).await? else { return Ok(exit) };
    if args.sessions.is_empty() {
        if context.global.group().is_none() {
            client.close_host(mode).await?;
            let remark = format!("every session is {}, and no coordinator runs", past(mode));
            return context.output.done("closed", &json!({"mode": mode}), &remark);
        }
        ids.extend(sessions_of_group(context, &client).await?.into_iter().map(|session| session.session_id));
    }

    // Nothing is printed before the last is closed, so that a closed pipe spares none of them.
    let sessions = client.sessions();
    let outcomes: Vec<_> = stream::iter(&ids).map(|id| sessions.close(id, mode)).buffered(AT_ONCE).collect().await;
    for (id, outcome) in ids.iter().zip(outcomes) {
        let (line, remark) = (json!({"sessionId": id, "mode": mode}), format!("session {id} is {}", past(mode)));
        let printed = outcome.map_err(Into::into).and_then(|()| context.output.done("closed", &line, &remark));
        exit = exit.and(printed.unwrap_or_else(|failure| context.output.report(failure)));
    }
    Ok(exit)
}

/// `None` if there is nothing to close.
async fn connect(context: &Context, mode: CloseMode) -> Result<Option<Client>> {
    let state = context.global.state_dir()?;
    Ok(match mode {
        CloseMode::Detach => Client::find(state).await?,
        CloseMode::Shutdown if matches!(state.try_exists(), Ok(false)) => None,
        CloseMode::Shutdown => Some(Client::for_shutdown(state).await?),
    })
}

fn past(mode: CloseMode) -> &'static str {
    match mode {
        CloseMode::Shutdown => "shut down",
        CloseMode::Detach => "detached",
    }
}
