//! The records of sessions that are made from definitions.

use std::path::PathBuf;

use super::creation::{Origin, plain_record};
use crate::{
    catalog::{Catalog, invalid, untrusted},
    context::Sealed,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    model::{Budget, Environment, Member, NewSession, Team},
    session::{Launcher, SessionRecord, SignIn},
    settings::Approve,
    trust::unit_of,
};

/// For an agent's name that is none of the host's own, or a session that brings definitions.
pub(super) fn defined_record(
    launcher: &Launcher,
    id: &SessionId,
    mut wanted: NewSession,
    environment: &Environment,
    mut origin: Origin,
) -> Result<SessionRecord> {
    // A definition may move the session elsewhere. Trust is about the place where it was found.
    wanted.cwd = wanted.cwd.canonicalize().unwrap_or(wanted.cwd);
    origin.trusted_folder = wanted.trust.then(|| unit_of(&wanted.cwd));
    let config = launcher.config(origin.config_file.as_ref())?;
    let catalog = Catalog::new(launcher, &config, &wanted.cwd, environment)?;
    let (name, mut team) = catalog.for_session(id, std::mem::take(&mut wanted.definitions))?.team(&wanted.agent)?;
    untrusted::check(launcher, id, &mut team, &wanted, environment, &config)?;
    if team.len() > 1 && !cfg!(feature = "mcp") {
        return Err(Error::not_built("a team", "mcp"));
    }
    let file = Sealed::new(&launcher.secrets, super::encode(&team)?.to_string());
    let record = member_record(launcher, id, &name, &team, &file, wanted, origin)?;
    // What is wrong with a child is refused now, and not when a model first delegates to it.
    for other in team.keys().filter(|other| **other != name) {
        let checked = as_child(launcher, &record, other, &team, &file, None);
        checked.map_err(|error| Error::new(error.code, format!("the definition {other}: {error}")))?;
    }
    Ok(record)
}

/// The session's own member, and its whole team. `None` if it cannot delegate.
pub(crate) fn read_team(launcher: &Launcher, record: &SessionRecord) -> Result<Option<(Member, Team)>> {
    Ok(team_file(launcher, record)?.map(|(own, team, _)| (own, team)))
}

fn team_file(launcher: &Launcher, record: &SessionRecord) -> Result<Option<(Member, Team, Sealed)>> {
    let (Some(file), Some(name)) = (&record.team, &record.definition) else { return Ok(None) };
    let unsaved = record.unsaved.iter().find(|unsaved| unsaved.name == *file).cloned();
    let file = unsaved.map_or_else(|| Sealed::read(&launcher.state, &record.session_id, file), Ok)?;
    let team: Team =
        serde_json::from_str(&file.text).map_err(|_| invalid("the session's stored team cannot be read"))?;
    Ok(team.get(name).cloned().map(|own| (own, team, file)))
}

/// Refuses a cap that an agent below this session gives no figures for.
pub(super) fn check_team(launcher: &Launcher, record: &SessionRecord, budget: &Budget) -> Result<()> {
    let Some((_, team)) = read_team(launcher, record)? else { return Ok(()) };
    let config = launcher.config(record.config_file.as_ref())?;
    let mut agents = config.with_own_agents(&launcher.agents);
    agents.extend(launcher.registrations.of(record).iter().flat_map(|owner| launcher.registrations.agents(owner)));
    let mut of_team = agents.iter().filter(|agent| team.values().any(|member| member.session.agent == agent.name()));
    of_team.try_for_each(|agent| budget.check_for(agent.name(), agent.capabilities()))
}

/// A new session for the subagent that `parent` knows as `key`.
pub(crate) fn child_record(
    launcher: &Launcher,
    parent: &SessionRecord,
    key: &str,
    cwd: Option<PathBuf>,
) -> Result<SessionRecord> {
    let (own, team, file) = team_file(launcher, parent)?.ok_or_else(|| Error::unsupported("delegate"))?;
    let name = own.subagents.get(key).ok_or_else(|| {
        let keys: Vec<_> = own.subagents.keys().map(String::as_str).collect();
        Error::new(
            ErrorCode::UnknownAgent,
            format!("there is no such agent to delegate to; there are: {}", keys.join(", ")),
        )
    })?;
    as_child(launcher, parent, name, &team, &file, cwd)
}

fn as_child(
    launcher: &Launcher,
    parent: &SessionRecord,
    name: &str,
    team: &Team,
    file: &Sealed,
    cwd: Option<PathBuf>,
) -> Result<SessionRecord> {
    let member = member(team, name)?;
    let own = member.session.approve.unwrap_or(parent.approve);
    // Only a definition that the user stands behind gives a child more, and never under a session that may not write.
    let is_capped = parent.policy_binds || member.untrusted || parent.approve.is_read_only();

    // Work that was given to one account or profile does not spill over to the host's own.
    let mut origin = Origin::of(launcher, parent);
    origin.ancestors_sign_ins.insert(parent.agent.clone(), parent.sign_in());
    let has_own = member.session.account.is_some() || member.session.auth_profile.is_some();
    let inherited = origin.ancestors_sign_ins.get(&member.session.agent).filter(|_| !has_own);
    let SignIn { account, auth_profile } = inherited.cloned().unwrap_or_default();

    // A demo agent is allowed around the state directory unasked, which says nothing for its children.
    let is_exempt = parent.command.is_none() && launcher.binding_of(parent)?.agent.touches_no_file;
    let wanted = NewSession {
        approve: Some(if is_capped { own.at_most(parent.approve) } else { own }),
        account,
        auth_profile,
        group: parent.group.clone(),
        metadata: if member.session.metadata.is_null() { &parent.metadata } else { &member.session.metadata }.clone(),
        all_frames: parent.all_frames,
        allow_state_in_cwd: parent.allow_state_in_cwd && cwd.is_none() && !is_exempt,
        ..NewSession::new(name, cwd.map_or_else(|| parent.cwd.clone(), |cwd| parent.cwd.join(cwd)))
    };
    let mut record = member_record(launcher, &SessionId::random(), name, team, file, wanted, origin)?;
    record.parent_session_id = Some(parent.session_id.clone());
    Ok(record)
}

fn member<'a>(team: &'a Team, name: &str) -> Result<&'a Member> {
    team.get(name).ok_or_else(|| invalid(format!("the team has no member {name}")))
}

fn member_record(
    launcher: &Launcher,
    id: &SessionId,
    name: &str,
    team: &Team,
    file: &Sealed,
    wanted: NewSession,
    mut origin: Origin,
) -> Result<SessionRecord> {
    let mut member = member(team, name)?.clone();
    origin.policy_binds |= member.untrusted;
    // The agent's own mode is no way around the policy.
    member.session.permissions.take_if(|permissions| match wanted.approve {
        Some(Approve::Reads | Approve::None) => true,
        Some(Approve::Ask) => origin.policy_binds && permissions.is_lax(),
        Some(Approve::All) | None => false,
    });
    let team = (!member.subagents.is_empty()).then(|| file.clone());
    let mut record = plain_record(launcher, id, member.session_for(wanted), team, origin)?;
    record.definition = Some(name.to_owned()).filter(|name| *name != record.agent);
    Ok(record)
}
