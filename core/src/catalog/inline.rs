//! Checks the definitions that a program gives, as values or with a session.

use super::invalid;
use crate::{
    context::TEAM_SERVER,
    driver::Agent,
    error::Result,
    id::is_plain_name,
    model::{Member, NewSession},
};

/// Whether its agent exists is left to the caller, since a `Host` has agents only for single sessions.
pub(crate) fn check(name: &str, member: &Member, agents: &[Agent]) -> Result<()> {
    let NewSession { id, environment, definitions, .. } = &member.session;
    let why = if !is_plain_name(name, 64) || !member.subagents.keys().all(|key| is_plain_name(key, 64)) {
        "needs a name and keys of 1 to 64 letters, digits, `_` or `-`"
    } else if name == TEAM_SERVER || agents.iter().any(|agent| agent.name() == name) {
        "has a name that is taken"
    } else if id.is_some() || environment.is_some() || !definitions.is_empty() {
        "has an id, an environment or definitions, which only a session can have"
    } else {
        return Ok(());
    };
    Err(invalid(format!("the definition {:.80} {why}", format!("{name:?}"))))
}

pub(crate) fn require_agent(name: &str, member: &Member, agents: &[Agent]) -> Result<()> {
    let wanted = &member.session.agent;
    if agents.iter().any(|agent| agent.name() == wanted) {
        return Ok(());
    }
    let wanted = format!("{wanted:?}");
    Err(invalid(format!("the definition {name:?} needs the agent {wanted:.80}, which this host does not have")))
}
