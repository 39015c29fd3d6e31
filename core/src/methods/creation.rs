//! What all new sessions go through.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::{
    DiscardWorktree, Method, context::set_context, sessions::check_metadata, teams::defined_record, worktrees,
};
use crate::{
    config::ConfigFile,
    context::{Context, Sealed},
    driver::Conversation,
    drivers::NamedAcp,
    error::{Error, ErrorCode, Result},
    event::SessionState,
    id::SessionId,
    methods::Backend,
    model::{Environment, NewSession, SessionSnapshot, check_retry, now_ms},
    repository::repository_of,
    session::{
        Envelope, Key, Launcher, SessionRecord, SignIn, check_workdir,
        commands::{self, Command},
    },
    trust::{Verdict, unit_of},
};

pub(super) struct Creation {
    pub(super) id: SessionId,
    /// An error here gives way to what was answered under the key before, when the input was good.
    pub(super) record: Result<SessionRecord>,
    pub(super) key: Option<Key>,
    pub(super) environment: Option<Environment>,
}

impl Creation {
    pub(super) async fn submit<C: Command>(self, backend: &Backend, first: C) -> Result<C::Reply> {
        let Self { id, record, key, environment } = self;
        match record {
            Ok(record) => {
                let mail = Envelope::create(record, first);
                backend.engine.submit(&id, mail.with_key(key).with_environment(environment)).await
            }
            Err(error) => backend.engine.stored_reply(&id, key.as_ref()).await?.ok_or(error),
        }
    }
}

/// Creates a session and starts its agent. If that fails, nothing of the session is left.
pub(super) async fn launch(backend: &Arc<Backend>, creation: Creation) -> Result<SessionSnapshot> {
    let create = async move |backend: Arc<Backend>| {
        let id = creation.id.clone();
        creation.submit(&backend, commands::Resume::default()).await?;
        let outcome = started(&backend, &id).await?;
        // A task that someone has sent meanwhile is a reason to keep it.
        let snapshot = if outcome.is_err() { Some(backend.engine.snapshot(&id).await?) } else { None };
        if let Some(snapshot) = snapshot.filter(|snapshot| snapshot.newest_task_id.is_none()) {
            if snapshot.worktree.is_some() {
                DiscardWorktree { session_id: id.clone(), force: true }.run(&backend).await?;
            }
            backend.engine.discard(&id).await?;
        }
        outcome
    };
    backend.to_the_end(create).await
}

/// The inner error is the agent's failure to start; the outer one says nothing about the agent.
pub(super) async fn started(backend: &Backend, id: &SessionId) -> Result<Result<SessionSnapshot>> {
    let snapshot = backend.engine.wait_until(id, |now| now.state != SessionState::Starting && !now.reopening).await?;
    match (snapshot.state, &snapshot.error) {
        (_, Some(error)) => Ok(Err(error.clone())),
        (SessionState::Closed, _) => Err(Error::new(ErrorCode::SessionClosed, format!("session {id} was shut down"))),
        _ => Ok(Ok(snapshot)),
    }
}

/// What a session has from its first caller, and hands on to its children and forks.
#[derive(Default)]
pub(super) struct Origin {
    pub(super) trusted_folder: Option<PathBuf>,
    pub(super) policy_binds: bool,
    pub(super) ancestors_sign_ins: BTreeMap<String, SignIn>,
    pub(super) config_file: Option<ConfigFile>,
    pub(super) own_environment: bool,
    pub(super) registration: Option<SessionId>,
    /// Only a fork keeps this. A child has its own agent.
    pub(super) named_acp: Option<NamedAcp>,
}

impl Origin {
    pub(super) fn of(launcher: &Launcher, record: &SessionRecord) -> Self {
        Self {
            trusted_folder: record.trusted_folder.clone(),
            policy_binds: record.policy_binds,
            ancestors_sign_ins: record.ancestors_sign_ins.clone(),
            config_file: record.config_file.clone(),
            own_environment: record.own_environment,
            registration: launcher.registrations.of(record),
            named_acp: record.named_acp,
        }
    }
}

/// Checks all that can be checked before anything is stored or launched.
pub(super) async fn new_record(
    backend: &Backend,
    id: &SessionId,
    session: NewSession,
    environment: Option<&Environment>,
) -> Result<SessionRecord> {
    let (id, environment) = (id.clone(), environment.cloned());
    let judge = move |launcher: &Launcher| judged_record(launcher, &id, session, environment.as_ref());
    let (record, verdict) = backend.with_files(judge).await?;
    verdict.check(&record.agent).map(|()| record)
}

/// The same with what trust says of its working directory, which may be a refusal.
pub(super) fn judged_record(
    launcher: &Launcher,
    id: &SessionId,
    session: NewSession,
    environment: Option<&Environment>,
) -> Result<(SessionRecord, Verdict)> {
    let origin = Origin {
        policy_binds: session.approve.is_some(),
        config_file: environment.and_then(|environment| launcher.config_file_of(environment)),
        own_environment: environment.is_some_and(Environment::is_chosen),
        ..Origin::default()
    };
    let environment = environment.cloned().unwrap_or_else(Environment::inherited);
    let record = match launcher.binding(id, &session.agent, None, None) {
        Ok(_) if session.definitions.is_empty() => plain_record(launcher, id, session, None, origin),
        _ => defined_record(launcher, id, session, &environment, origin),
    }?;
    let binding = launcher.binding_of(&record)?;
    let verdict = launcher.judge_workdir(&binding, &record.cwd, &environment.0, record.trusted_folder.as_deref())?;
    Ok((record, verdict))
}

/// For one of the host's own agents.
pub(super) fn plain_record(
    launcher: &Launcher,
    id: &SessionId,
    session: NewSession,
    team: Option<Sealed>,
    origin: Origin,
) -> Result<SessionRecord> {
    let config = launcher.config(origin.config_file.as_ref())?;
    let origin = Origin { named_acp: config.named_acp(&session.agent), ..origin };
    let mut session = config.complete(session);
    session.context.instructions.splice(..0, launcher.context.instructions.iter().cloned());
    record_as_given(launcher, id, session, team, origin)
}

/// The same without the core's instructions and the user's defaults.
pub(super) fn record_as_given(
    launcher: &Launcher,
    id: &SessionId,
    session: NewSession,
    team: Option<Sealed>,
    origin: Origin,
) -> Result<SessionRecord> {
    let NewSession { agent, cwd, command, configuration, permissions, approve, auth_profile, group, metadata, .. } =
        session;
    let approve = approve.unwrap_or_default();
    let binding = launcher.binding(
        origin.registration.as_ref().unwrap_or(id),
        &agent,
        origin.named_acp,
        auth_profile.as_deref(),
    )?;
    let allow_state_in_cwd = session.allow_state_in_cwd || (binding.agent.touches_no_file && command.is_none());
    let cwd = check_workdir(&cwd, launcher.state.path(), allow_state_in_cwd)?;
    let words = command.as_ref().unwrap_or(&binding.agent.command);
    if binding.agent.link.is_none() && words.first().is_none_or(String::is_empty) {
        return Err(Error::invalid_input(format!("the agent {agent} needs a command (--command)")));
    }
    if words.iter().any(|word| word.contains('\0')) || words.iter().map(String::len).sum::<usize>() > 128 << 10 {
        return Err(Error::invalid_input("a command has no NUL, and at most 128 KiB"));
    }
    if group.as_ref().is_some_and(|group| group.is_empty() || group.len() > 256) {
        return Err(Error::invalid_input("a group's name has 1 to 256 bytes"));
    }
    check_metadata(&metadata)?;
    check_retry(session.retry)?;
    binding.check_configuration(&configuration)?;
    let Origin {
        trusted_folder,
        policy_binds,
        ancestors_sign_ins,
        config_file,
        own_environment,
        registration,
        named_acp,
    } = origin;
    let trusted_folder = trusted_folder.or_else(|| session.trust.then(|| unit_of(&cwd)));
    let mut record = SessionRecord {
        session_id: id.clone(),
        agent,
        state: SessionState::Closed,
        repository: repository_of(&cwd),
        trusted: false,
        left_out: Vec::new(),
        definition: None,
        parent_session_id: None,
        cwd,
        keeper_pid: None,
        agent_pid: None,
        agent_session_id: None,
        protocol: binding.agent.description.protocol.to_owned(),
        reopening: false,
        error: None,
        turn_id: None,
        active_task_id: None,
        newest_task_id: None,
        queued: Vec::new(),
        pause: None,
        pending_requests: 0,
        capabilities: binding.agent.capabilities().clone(),
        command,
        configuration,
        permissions: binding.permissions_under(approve, permissions)?,
        approve,
        context: Context::default(),
        context_policy: session.context_policy,
        updating_context: false,
        account: None,
        auth_profile,
        group,
        metadata,
        created_at: now_ms(),
        updated_at: 0,
        revision: 0,
        conversation: Conversation::default(),
        bookmark: None,
        allow_state_in_cwd,
        trusted_folder,
        policy_binds,
        ancestors_sign_ins,
        config_file,
        own_environment,
        retry: session.retry,
        on_limit: session.on_limit,
        keeps_environment: false,
        queues_in_vault: false,
        named_acp,
        registration,
        all_frames: session.all_frames,
        usage: None,
        after_seq: 0,
        auth_only: false,
        adopted: false,
        tries_connections: false,
        instructions: None,
        unlisted: false,
        worktree: None,
        loan: None,
        handover: None,
        wanted_worktree: worktrees::wanted(session.worktree, session.base)?,
        team: team.as_ref().map(|file| file.name.clone()),
        unsaved: team.into_iter().collect(),
    };
    launcher.assign_account(&mut record, session.account)?;
    set_context(launcher, &mut record, session.context).map(|()| record)
}
