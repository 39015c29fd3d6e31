//! The ways in which a session comes to be, or is opened again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Method,
    context::replacement,
    creation::{Creation, launch, new_record, started},
    keys,
    tasks::checked,
    teams::check_team,
    worktrees::{Relative, with_worktree},
};
use crate::{
    driver::Conversation,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::Backend,
    model::{Environment, NewSession, Receipt, ResumeOptions, SendOptions, SessionSnapshot},
    prompt::Prompt,
    repository::repository_of,
    session::{Envelope, Launcher, SessionRecord, check_workdir, commands},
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

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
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

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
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
        let (budget, record) = (options.budget(), new_record(backend, &id, self.session, environment.as_ref()).await);
        let variables = environment.clone().unwrap_or_else(Environment::inherited);
        let check = move |launcher: &Launcher| {
            let record = record?;
            if !budget.is_unlimited() {
                check_team(launcher, &record, &budget)?;
            }
            launcher.require_program(&record, &variables).map(|()| record)
        };
        let record = backend.with_files(check).await;
        let record = with_worktree(backend, record, Relative::None, environment.as_ref()).await;
        let first = commands::SendPrompt(self.prompt, SendOptions { resume: true, ..options });
        Creation { id, record, key, environment }.submit(backend, first).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.options.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        self.session.environment = self.session.environment.take().or(self.options.environment.take());
        Some(&mut self.session.environment)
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

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.key)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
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

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.options.environment)
    }
}
