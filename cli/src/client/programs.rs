//! Whether an agent's program is installed, where this command runs.

use std::{env, path::Path};

use supermux_core::{Api, Error, ErrorCode, NewSession};

pub(crate) fn is_installed(program: &str) -> bool {
    let on_path =
        || env::var_os("PATH").is_none_or(|path| env::split_paths(&path).any(|folder| folder.join(program).is_file()));
    if program.contains('/') { Path::new(program).is_file() } else { on_path() }
}

/// Before the session is stored, which would otherwise stay behind with a failed task.
pub(crate) async fn require_installed(api: &Api, session: &NewSession) -> Result<(), Error> {
    let command = match &session.command {
        Some(command) => command.clone(),
        // The usual case needs no call.
        None if is_installed(&session.agent) => return Ok(()),
        None => {
            let is_named = |name: &str| {
                name == session.agent || name.split_once(':').is_some_and(|(_, bare)| bare == session.agent)
            };
            let known = api.agents().list(&session.cwd).await.unwrap_or_default();
            known.into_iter().find(|agent| is_named(&agent.name) && agent.error.is_none()).unwrap_or_default().command
        }
    };
    // A relative path is found from wherever the session turns out to work.
    let is_missing = |program: &&String| (program.starts_with('/') || !program.contains('/')) && !is_installed(program);
    let Some(program) = command.first().filter(is_missing) else { return Ok(()) };
    // Whatever else is wrong with the session comes first. This call checks all that, and stores nothing.
    api.trust().question(session.clone()).await?;
    Err(Error::new(
        ErrorCode::AgentNotInstalled,
        format!("{program:?} could not be started: it was not found; install it, or name its command"),
    ))
}
