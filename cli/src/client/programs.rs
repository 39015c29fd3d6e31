//! Whether an agent's program is installed.

use supermux_core::{Api, Environment, Error, ErrorCode, NewSession};

/// Before the session is stored, which would otherwise stay behind with a failed task.
pub(crate) async fn require_installed(api: &Api, session: &NewSession) -> Result<(), Error> {
    let here = api.remote_host().is_none().then(Environment::current);
    let lacks = |program: &str| here.as_ref().map(|environment| environment.lacks_program(program));
    let missing = match &session.command {
        Some(command) => command.first().filter(|program| lacks(program) == Some(true)).cloned(),
        // The usual case needs no call.
        None if lacks(&session.agent) == Some(false) => None,
        None => {
            let is_named = |name: &str| {
                name == session.agent || name.split_once(':').is_some_and(|(_, bare)| bare == session.agent)
            };
            let known = api.agents().list(&session.cwd).await.unwrap_or_default();
            let found = known.into_iter().find(|agent| is_named(&agent.name) && agent.error.is_none());
            found.filter(|agent| agent.missing).and_then(|agent| agent.command.into_iter().next())
        }
    };
    let Some(program) = missing else { return Ok(()) };
    // Whatever else is wrong with the session comes first. This call checks all that, and stores nothing.
    api.trust().question(session.clone()).await?;
    Err(Error::new(
        ErrorCode::AgentNotInstalled,
        format!("{program:?} could not be started: it was not found; install it, or name its command"),
    ))
}
