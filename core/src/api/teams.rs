//! The records of sessions that are made from definitions.

use std::path::PathBuf;

use super::creation::plain_record;
use crate::{
    catalog::{Catalog, invalid},
    context::Sealed,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    model::{Environment, Member, NewSession, Team},
    session::{Engine, SessionRecord},
    settings::Approve,
};

/// For an agent's name that is none of the host's own.
pub(super) fn defined_record(
    engine: &Engine,
    id: &SessionId,
    wanted: NewSession,
    environment: Option<&Environment>,
) -> Result<SessionRecord> {
    let environment = environment.cloned().unwrap_or_else(Environment::current);
    let (name, team) = Catalog::new(&engine.services, &wanted.cwd, &environment)?.team(&wanted.agent)?;
    let file = Sealed::new(&engine.services.secrets, super::encode(&team)?.to_string());
    let record = member_record(engine, id, &name, &team, &file, wanted)?;
    // What is wrong with a child is refused now, and not when a model first delegates to it.
    for other in team.keys().filter(|other| **other != name) {
        let checked = as_child(engine, &record, other, &team, &file, None);
        checked.map_err(|error| Error::new(error.code, format!("the definition {other}: {error}")))?;
    }
    Ok(record)
}

/// The session's own member, and its whole team. `None` if it cannot delegate.
pub(crate) fn read_team(engine: &Engine, record: &SessionRecord) -> Result<Option<(Member, Team)>> {
    Ok(team_file(engine, record)?.map(|(own, team, _)| (own, team)))
}

fn team_file(engine: &Engine, record: &SessionRecord) -> Result<Option<(Member, Team, Sealed)>> {
    let (Some(file), Some(name)) = (&record.team, &record.snapshot.definition) else { return Ok(None) };
    let file = Sealed::read(&engine.services.state, &record.snapshot.session_id, file)?;
    let team: Team =
        serde_json::from_str(&file.text).map_err(|_| invalid("the session's stored team cannot be read"))?;
    Ok(team.get(name).cloned().map(|own| (own, team, file)))
}

/// A new session for the subagent that `parent` knows as `key`.
pub(crate) fn child_record(
    engine: &Engine,
    parent: &SessionRecord,
    key: &str,
    cwd: Option<PathBuf>,
) -> Result<SessionRecord> {
    let (own, team, file) = team_file(engine, parent)?.ok_or_else(|| Error::unsupported("delegate"))?;
    let name = own.subagents.get(key).ok_or_else(|| {
        let keys: Vec<_> = own.subagents.keys().map(String::as_str).collect();
        Error::new(
            ErrorCode::UnknownAgent,
            format!("there is no such agent to delegate to; there are: {}", keys.join(", ")),
        )
    })?;
    as_child(engine, parent, name, &team, &file, cwd)
}

fn as_child(
    engine: &Engine,
    parent: &SessionRecord,
    name: &str,
    team: &Team,
    file: &Sealed,
    cwd: Option<PathBuf>,
) -> Result<SessionRecord> {
    let (of_parent, own) = (&parent.snapshot, team.get(name).and_then(|member| member.session.approve));
    let approve = match (of_parent.approve, own) {
        // A session that may not write cannot have it done either.
        (Approve::None, _) | (_, Some(Approve::None)) => Approve::None,
        (Approve::Reads, _) => Approve::Reads,
        (inherited, own) => own.unwrap_or(inherited),
    };
    // Work that was given to one account does not spill over to the user's own.
    let inherits = team
        .get(name)
        .map(|member| &member.session)
        .is_some_and(|child| child.agent == of_parent.agent && child.account.is_none() && child.auth_profile.is_none());
    let wanted = NewSession {
        approve: Some(approve),
        account: of_parent.account.clone().filter(|_| inherits),
        group: of_parent.group.clone(),
        allow_state_in_cwd: parent.allow_state_in_cwd && cwd.is_none(),
        ..NewSession::new(name, cwd.unwrap_or_else(|| of_parent.cwd.clone()))
    };
    let mut record = member_record(engine, &SessionId::random(), name, team, file, wanted)?;
    record.snapshot.parent_session_id = Some(of_parent.session_id.clone());
    Ok(record)
}

fn member_record(
    engine: &Engine,
    id: &SessionId,
    name: &str,
    team: &Team,
    file: &Sealed,
    wanted: NewSession,
) -> Result<SessionRecord> {
    let member = team.get(name).ok_or_else(|| invalid(format!("the team has no member {name}")))?;
    let team = (!member.subagents.is_empty()).then(|| file.clone());
    let mut record = plain_record(engine, id, member.session_for(wanted), team)?;
    record.snapshot.definition = Some(name.to_owned()).filter(|name| *name != record.snapshot.agent);
    Ok(record)
}
