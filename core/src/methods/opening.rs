//! The ways in which a session comes to be, or is opened again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Method,
    context::replacement,
    creation::{Creation, Origin, launch, new_record, record_as_given, started},
    keys,
    tasks::checked,
    teams::check_team,
    worktrees::{self, Relative, with_worktree},
};
use crate::{
    context::{Context, Sealed},
    driver::{Conversation, ForkPoint},
    error::{Error, ErrorCode, Result},
    event::TaskState,
    id::{SessionId, TaskId},
    methods::Backend,
    model::{Environment, ForkOptions, NewSession, Receipt, ResumeOptions, SendOptions, SessionSnapshot},
    prompt::Prompt,
    repository::repository_of,
    session::{Envelope, Launcher, SessionRecord, SignIn, TaskRecord, WantedWorktree, busy, check_workdir, commands},
    settings::check_name,
};

/// Creates a session and waits until its agent takes prompts.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateSession {
    pub(crate) session: NewSession,
    pub(crate) key: Option<String>,
}

impl Method for CreateSession {
    const NAME: &str = "sessions.create";
    type Output = SessionSnapshot;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        let environment = self.session.environment.take();
        let key = keys::bind(self.key, Self::NAME, &self.session)?;
        let id = keys::session_id(self.session.id.clone(), key.as_ref())?;
        let record = new_record(backend, &id, self.session, environment.as_ref()).await;
        let record = with_worktree(backend, record, Relative::None, environment.as_ref()).await;
        launch(backend, Creation { id, record, key, environment }).await
    }

    fn leave_process(&mut self) {
        keys::ensure(&mut self.key);
        self.session.environment.get_or_insert_with(Environment::inherited).add_limits();
    }
}

/// Gives the session with that `id`, open and taking prompts, and creates it if there is none. One that is stored
/// keeps its options; it must be of the same agent or definition.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct GetOrCreateSession {
    pub(crate) session: NewSession,
}

impl Method for GetOrCreateSession {
    const NAME: &str = "sessions.getOrCreate";
    type Output = SessionSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        let NewSession { id, agent, environment, .. } = self.session.clone();
        let id = id.ok_or_else(|| Error::invalid_input("the session needs an `id` by which to find it again"))?;
        let stored = match backend.engine.snapshot(&id).await {
            Err(error) if error.code == ErrorCode::SessionNotFound => {
                match (CreateSession { session: self.session, key: None }).run(backend).await {
                    Err(error) if error.code == ErrorCode::SessionExists => backend.engine.snapshot(&id).await?,
                    created => return created,
                }
            }
            stored => stored?,
        };
        let name = stored.definition.as_ref().unwrap_or(&stored.agent);
        if *name != agent && name.split_once(':').is_none_or(|(_, bare)| bare != agent) {
            return Err(Error::new(ErrorCode::SessionExists, format!("session {id} exists, and is one of {name}")));
        }
        let options = ResumeOptions { environment, ..ResumeOptions::default() };
        ResumeSession { session_id: id, options }.run(backend).await
    }

    fn leave_process(&mut self) {
        self.session.environment.get_or_insert_with(Environment::inherited).add_limits();
    }
}

/// Stores a session together with its first task.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct RunSession {
    pub(crate) session: NewSession,
    pub(crate) prompt: Prompt,
    #[serde(default)]
    pub(crate) options: SendOptions,
}

impl Method for RunSession {
    const NAME: &str = "sessions.run";
    type Output = Receipt;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<Receipt> {
        self.prompt.check()?;
        let environment = self.session.environment.take().or(self.options.environment.take());
        let key = keys::bind(self.options.key.take(), Self::NAME, &self)?;
        let id = keys::session_id(self.session.id.clone(), key.as_ref())?;
        let options = checked(self.options).await?;
        let (budget, mut record) =
            (options.budget(), new_record(backend, &id, self.session, environment.as_ref()).await);
        if !budget.is_unlimited() {
            let check =
                move |launcher: &Launcher| record.and_then(|it| check_team(launcher, &it, &budget).map(|()| it));
            record = backend.with_files(check).await;
        }
        let record = with_worktree(backend, record, Relative::None, environment.as_ref()).await;
        let first = commands::SendPrompt(self.prompt, SendOptions { resume: true, ..options });
        Creation { id, record, key, environment }.submit(backend, first).await
    }

    fn leave_process(&mut self) {
        keys::ensure(&mut self.options.key);
        self.session.environment = self.session.environment.take().or(self.options.environment.take());
        self.session.environment.get_or_insert_with(Environment::inherited).add_limits();
    }
}

/// Stores a closed session for a conversation that the agent already has, with its turns as events.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AdoptSession {
    pub(crate) session: NewSession,
    pub(crate) agent_session_id: String,
    pub(crate) key: Option<String>,
}

impl Method for AdoptSession {
    const NAME: &str = "sessions.adopt";
    type Output = SessionSnapshot;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        check_name("conversation's id", &self.agent_session_id)?;
        let environment = self.session.environment.take();
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let id = keys::session_id(self.session.id.clone(), key.as_ref())?;
        backend
            .to_the_end(async move |backend| {
                let one_at_a_time = backend.adopting.lock().await;
                let record =
                    adopted_record(&backend, &id, self.session, self.agent_session_id, environment.as_ref()).await;
                Creation { id: id.clone(), record, key, environment }
                    .submit(&backend, commands::Resume::default())
                    .await?;
                drop(one_at_a_time);
                // Only the agent can tell whether it has the conversation, and what that holds.
                let outcome = started(&backend, &id).await;
                let record = backend.engine.record(&id).await?;
                if record.newest_task_id.is_none() {
                    if record.adopted {
                        backend.engine.discard(&id).await?;
                        return outcome?;
                    }
                    backend.engine.submit(&id, commands::ShutDown).await?;
                }
                backend.engine.snapshot(&id).await
            })
            .await
    }

    fn leave_process(&mut self) {
        self.session.environment.get_or_insert_with(Environment::inherited).add_limits();
        keys::ensure(&mut self.key);
    }
}

async fn adopted_record(
    backend: &Backend,
    id: &SessionId,
    session: NewSession,
    conversation: String,
    environment: Option<&Environment>,
) -> Result<SessionRecord> {
    let record = new_record(backend, id, session, environment).await?;
    if record.wanted_worktree.is_some() {
        return Err(Error::invalid_input(
            "a conversation is adopted in its own directory; then fork it into a worktree",
        ));
    }
    if !record.capabilities.resume {
        return Err(Error::unsupported("take up a conversation"));
    }
    let (agent, wanted) = (record.agent.clone(), conversation.clone());
    if let Some(other) = backend.store.read(move |store| store.session_of_conversation(&agent, &wanted)).await? {
        let message = format!("session {other} has that conversation already; resume it, fork it, or forget it first");
        return Err(Error::new(ErrorCode::SessionExists, message));
    }
    let lacks_instructions = record.instructions.is_some();
    let conversation =
        Conversation { id: Some(conversation), saved: true, lacks_instructions, ..Conversation::default() };
    Ok(SessionRecord { conversation, adopted: true, ..record })
}

/// Creates a session on a copy of another's conversation.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ForkSession {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) options: ForkOptions,
    pub(crate) key: Option<String>,
}

impl Method for ForkSession {
    const NAME: &str = "sessions.fork";
    type Output = SessionSnapshot;

    async fn run(mut self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        let environment = self.options.environment.take();
        let key = keys::bind(self.key.take(), Self::NAME, &self)?;
        let id = keys::session_id(self.options.id.take(), key.as_ref())?;
        let record = forked_record(backend, &id, &self.session_id, self.options).await;
        let (record, environment) = match (record, environment) {
            (Ok(record), Some(chosen)) if chosen.is_chosen() => {
                (Ok(SessionRecord { own_environment: true, ..record }), Some(chosen))
            }
            (Ok(record), _) if record.own_environment => (Ok(record), backend.engine.environment_of(&self.session_id)),
            as_given => as_given,
        };
        let source = backend.engine.record(&self.session_id).await.ok().and_then(|source| source.worktree);
        let record = with_worktree(backend, record, Relative::ForkSource(source), environment.as_ref()).await;
        launch(backend, Creation { id, record, key, environment }).await
    }

    fn leave_process(&mut self) {
        keys::ensure(&mut self.key);
        self.options.environment.get_or_insert_with(Environment::inherited).add_limits();
    }
}

async fn forked_record(
    backend: &Backend,
    id: &SessionId,
    source: &SessionId,
    ForkOptions { at, context, cwd, worktree, base, .. }: ForkOptions,
) -> Result<SessionRecord> {
    // A detached source may have gone on since it was last stored.
    backend.engine.submit(source, commands::Attach).await?;
    let record = backend.engine.record(source).await?;
    context.iter().try_for_each(Context::refuse_instructions)?;
    if !record.capabilities.fork {
        return Err(Error::unsupported("fork a conversation"));
    }
    if at.is_some() && !record.capabilities.fork_at {
        return Err(Error::unsupported("fork at an earlier turn"));
    }
    if record.turn_id.is_some() || record.active_task_id.is_some() || !record.queued.is_empty() {
        return Err(busy(source));
    }
    let at = match at {
        Some(at) => Some(bookmark_of(backend, source, at).await?),
        None => None,
    };
    let (id, wanted) = (id.clone(), worktrees::wanted(worktree, base)?);
    backend.with_files(move |launcher| copy_of(launcher, &id, record, at, context, cwd, wanted)).await
}

fn copy_of(
    launcher: &Launcher,
    id: &SessionId,
    record: SessionRecord,
    at: Option<String>,
    context: Option<Context>,
    cwd: Option<std::path::PathBuf>,
    wanted_worktree: Option<WantedWorktree>,
) -> Result<SessionRecord> {
    let files = record.sealed_names().map(|name| Sealed::read(&launcher.state, &record.session_id, name));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    let (origin, SignIn { account, auth_profile }) = (Origin::of(launcher, &record), record.sign_in());
    let SessionRecord { conversation, bookmark, allow_state_in_cwd, instructions, team, .. } = record;
    let cwd = cwd.map(|cwd| check_workdir(&cwd, launcher.state.path(), allow_state_in_cwd)).transpose()?;
    let cwd = cwd.filter(|cwd| *cwd != record.cwd);
    let moves = cwd.is_some() || wanted_worktree.is_some();
    if moves && !record.capabilities.fork_cwd {
        return Err(Error::unsupported("fork a conversation into another directory"));
    }
    let source_cwd = moves.then(|| record.cwd.clone());
    let fork_of = match conversation.id.filter(|_| conversation.saved) {
        // Some agents copy only when the fork gets its first prompt. By then the source may have gone on.
        Some(id) => {
            Some(ForkPoint { id, at: at.or(bookmark.filter(|_| record.capabilities.fork_at)), cwd: source_cwd })
        }
        None => conversation.fork_of.map(|inherited| ForkPoint {
            at: at.or(inherited.at),
            id: inherited.id,
            cwd: inherited.cwd.or(source_cwd),
        }),
    };
    let like_source = NewSession {
        command: record.command,
        configuration: record.configuration,
        permissions: record.permissions,
        context: context.unwrap_or(record.context),
        context_policy: record.context_policy,
        approve: Some(record.approve),
        retry: record.retry,
        on_limit: record.on_limit,
        account,
        auth_profile,
        group: record.group,
        metadata: record.metadata,
        all_frames: record.all_frames,
        allow_state_in_cwd,
        ..NewSession::new(record.agent, cwd.unwrap_or(record.cwd))
    };
    let team = files.iter().find(|file| team.as_ref() == Some(&file.name)).cloned();
    let mut fork =
        SessionRecord { instructions, wanted_worktree, ..record_as_given(launcher, id, like_source, team, origin)? };
    fork.definition = record.definition;
    (fork.conversation.fork_of, fork.conversation.lacks_instructions) = (fork_of, conversation.lacks_instructions);
    files.retain(|file| fork.sealed_names().any(|name| name == file.name));
    fork.unsaved.extend(files);
    Ok(fork)
}

/// `at` is a task of the session, or else the agent's own name for a turn.
async fn bookmark_of(backend: &Backend, session: &SessionId, at: String) -> Result<String> {
    check_name("turn's id", &at)?;
    let id = TaskId::from(at.as_str());
    let Some(task) = backend.store.read(move |store| store.task::<TaskRecord>(&id)).await? else {
        return Ok(at);
    };
    let usable = task.session_id == *session && task.state == TaskState::Completed;
    let refusal = || Error::invalid_input(format!("{at} is not a task that session {session} has completed"));
    task.bookmark.filter(|_| usable).ok_or_else(refusal)
}

/// Opens a session again and waits until its agent takes prompts.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ResumeSession {
    pub(crate) session_id: SessionId,
    #[serde(default)]
    pub(crate) options: ResumeOptions,
}

impl Method for ResumeSession {
    const NAME: &str = "sessions.resume";
    type Output = SessionSnapshot;

    async fn run(self, backend: &Arc<Backend>) -> Result<SessionSnapshot> {
        let ResumeOptions { environment, configuration, permissions, context, account, cwd } = self.options;
        let mut place = None;
        if let Some(cwd) = cwd {
            let may_hold_state = backend.engine.record(&self.session_id).await?.allow_state_in_cwd;
            let check = backend.with_files(move |launcher| {
                let cwd = check_workdir(&cwd, launcher.state.path(), may_hold_state)?;
                Ok(commands::Place { repository: repository_of(&cwd), cwd })
            });
            place = Some(check.await?);
        }
        if let Some(account) = account.clone() {
            let record = backend.engine.record(&self.session_id).await?;
            backend.with_files(move |launcher| launcher.check_account(&record, &account)).await?;
        }
        let context = match context {
            Some(context) => Some(replacement(backend, &self.session_id, context).await?),
            None => None,
        };
        let mail = Envelope::from(commands::Resume { configuration, permissions, context, account, place })
            .with_environment(environment);
        backend.engine.submit(&self.session_id, mail).await?;
        started(backend, &self.session_id).await?
    }

    fn leave_process(&mut self) {
        self.options.environment.get_or_insert_with(Environment::inherited).add_limits();
    }
}
