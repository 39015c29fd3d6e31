//! Starts and stops one registered session.

use std::{
    panic::{AssertUnwindSafe, resume_unwind},
    sync::{Arc, Mutex},
};

use futures_util::{FutureExt, future::join_all};

use super::{
    Registration,
    fence::{Fence, Stage, Ticket},
};
use crate::{
    api::{Api, Session, Sessions},
    context::Context,
    error::{Error, ErrorCode, Result},
    methods::Backend,
    model::{CloseMode, NewSession, ResumeOptions},
    session::{Envelope, Life, commands},
    settings::ConfigurationPatch,
    types::lock,
};

/// The right to run one session of a [`Host`](super::Host). Clones share it, and their calls take
/// turns. A call goes on if its future is dropped, and dropping the handle stops nothing.
#[derive(Clone, Debug)]
pub struct HostHandle(Arc<Owner>);

#[derive(Debug)]
struct Owner {
    backend: Arc<Backend>,
    fence: Arc<Fence>,
    ticket: Arc<Ticket>,
    registration: Registration,
    turn: tokio::sync::Mutex<()>,
    /// What `prepare` last gave.
    prepared: Mutex<Context>,
}

impl HostHandle {
    pub(super) fn new(backend: Arc<Backend>, fence: Arc<Fence>, registration: Registration) -> Self {
        let ticket = Ticket::new(registration.id.clone());
        let (turn, prepared) = Default::default();
        Self(Arc::new(Owner { backend, fence, ticket, registration, turn, prepared }))
    }

    /// Creates the session, or resumes the stored one with the environment, configuration and
    /// permissions given here. `session` names the registered agent or a definition, and needs no id.
    /// A context that
    /// is not empty replaces a stored session's, which keeps the instructions that it was created with.
    ///
    /// If it fails, a session that was open before is detached again, and any other is shut down.
    pub async fn start(&self, session: NewSession) -> Result<Session> {
        let Registration { id, agent, .. } = &self.0.registration;
        let is_defined = session.definitions.contains_key(&session.agent)
            || lock(&self.0.backend.launcher.definitions).contains_key(&session.agent);
        if (session.agent != agent.name() && !is_defined) || session.id.as_ref().is_some_and(|given| given != id) {
            return Err(Error::invalid_input(format!("this handle starts session {id} of {}", agent.name())));
        }
        let options = ResumeOptions {
            account: session.account.clone(),
            cwd: None,
            environment: session.environment.clone(),
            configuration: ConfigurationPatch::setting(&session.configuration),
            permissions: session.permissions.clone(),
            context: None,
        };
        self.open(Some(session.with_id(id.clone())), options).await
    }

    /// [`HostHandle::start`] for a session that must be stored already.
    pub async fn resume(&self, options: ResumeOptions) -> Result<Session> {
        self.open(None, options).await
    }

    /// Closes the session and frees its id; this handle cannot start it again. It does nothing to a
    /// session that another handle owns. If it fails, call it again, or register the id anew.
    pub async fn stop(&self, mode: CloseMode) -> Result<()> {
        let owner = self.0.clone();
        if mode == CloseMode::Detach && !owner.registration.agent.capabilities().detach {
            return Err(Error::unsupported("be detached, as it has no process of its own"));
        }
        let stop = async move |_| {
            let _turn = owner.turn.lock().await;
            owner.ticket.spend();
            if owner.fence.set(&owner.ticket, Some(Stage::Busy)) { owner.release(mode, mode).await } else { Ok(()) }
        };
        self.0.backend.to_the_end(stop).await
    }

    async fn open(&self, new: Option<NewSession>, options: ResumeOptions) -> Result<Session> {
        let owner = self.0.clone();
        self.0.backend.to_the_end(async move |_| owner.open(new, options).await).await
    }
}

impl Owner {
    async fn open(&self, new: Option<NewSession>, options: ResumeOptions) -> Result<Session> {
        let _turn = self.turn.lock().await;
        match self.fence.admit(&self.ticket)? {
            Some(Stage::Live) => return self.resume(self.with_context(new.as_ref(), options)).await,
            Some(Stage::Leftover(mode)) => self.close(mode, CloseMode::Detach).await?,
            _ => {}
        }
        // Work that was running before is not this start's to cancel.
        let mut undo = CloseMode::Detach;
        // A hook that panics must not keep the id busy for ever.
        let opened = AssertUnwindSafe(self.open_admitted(new, options, &mut undo)).catch_unwind().await;
        if matches!(opened, Ok(Ok(_))) {
            self.fence.set(&self.ticket, Some(Stage::Live));
            // Its children and forks have waited for their agents.
            self.backend.engine.retry_stalled();
        } else if let Err(error) = self.release(undo, CloseMode::Detach).await {
            tracing::warn!(session = %self.registration.id, %error, "a failed start could not be undone");
        }
        opened.unwrap_or_else(|panic| resume_unwind(panic))
    }

    async fn open_admitted(
        &self,
        new: Option<NewSession>,
        options: ResumeOptions,
        undo: &mut CloseMode,
    ) -> Result<Session> {
        let Registration { id, agent, team_agents, conversation, prepare, on_opened } = &self.registration;
        let stored = match self.backend.engine.snapshot(id).await {
            Err(error) if error.code == ErrorCode::SessionNotFound && new.is_some() => None,
            stored => Some(stored?),
        };
        let (agent, context) = match prepare {
            Some(prepare) => prepare(agent.clone()).await?,
            None => (agent.clone(), Context::default()),
        };
        self.fence.require_open()?;
        self.backend.launcher.registrations.insert(id, [&[agent], &team_agents[..]].concat());
        lock(&self.prepared).clone_from(&context);
        let options = self.with_context(new.as_ref(), options);
        let was_open = stored.as_ref().is_some_and(|stored| stored.state.is_open());
        let new = new.filter(|_| stored.is_none());
        let new = new.map(|new| NewSession { context: new.context.followed_by(&context), ..new });
        if !was_open {
            *undo = CloseMode::Shutdown;
        }
        let session = match (new, conversation) {
            (Some(new), None) => self.sessions().create(new).await?,
            (Some(new), Some(conversation)) => {
                self.sessions().adopt(new, conversation).await?;
                self.resume(options).await?
            }
            (None, _) => self.resume(options).await?,
        };
        if let Some(on_opened) = on_opened {
            on_opened(session.clone()).await?;
        }
        Ok(session)
    }

    /// The options with the context that is to replace a stored session's, if the start or `prepare` gives one.
    fn with_context(&self, new: Option<&NewSession>, options: ResumeOptions) -> ResumeOptions {
        let given = new.map(|new| &new.context).or(options.context.as_ref()).cloned().unwrap_or_default();
        let all = given.followed_by(&lock(&self.prepared));
        if all.is_empty() {
            return options;
        }
        // Only a resume's own instructions are an error. The others are those of every start.
        let instructions = options.context.as_ref().map(|own| own.instructions.clone()).unwrap_or_default();
        let mut context = Context { instructions, ..all };
        // A definition's tools are part of the stored context too.
        let defined = new.and_then(|new| new.definitions.get(&new.agent).map(|own| own.session.context.clone()));
        let defined = defined.or_else(|| {
            let name = &new?.agent;
            Some(lock(&self.backend.launcher.definitions).get(name)?.get(name)?.session.context.clone())
        });
        if let Some(defined) = defined {
            context = Context { instructions: Vec::new(), ..defined }.followed_by(&context);
        }
        ResumeOptions { context: Some(context), ..options }
    }

    async fn resume(&self, options: ResumeOptions) -> Result<Session> {
        let session = self.sessions().get(&self.registration.id).await?;
        session.resume(options).await?;
        Ok(session)
    }

    async fn release(&self, mode: CloseMode, of_dependents: CloseMode) -> Result<()> {
        self.close(mode, of_dependents).await?;
        self.fence.set(&self.ticket, None);
        Ok(())
    }

    /// Closes the session, and the children and forks that run on its agents. A failure makes the id a leftover.
    async fn close(&self, mode: CloseMode, of_dependents: CloseMode) -> Result<()> {
        let (id, engine) = (&self.registration.id, &self.backend.engine);
        // First, so that nobody who follows the session can attach it again.
        let dependents = self.backend.launcher.registrations.remove(id);
        let close = |id, mode| match mode {
            CloseMode::Shutdown => engine.submit(id, Envelope::from(commands::ShutDown)),
            CloseMode::Detach => engine.submit(id, Envelope::detach(true)),
        };
        let own = close(id, mode).await;
        let others = join_all(dependents.iter().map(|id| close(id, of_dependents))).await;
        match others.into_iter().fold(own, Result::and) {
            Err(error) if engine.life() != Life::Closed => {
                self.fence.set(&self.ticket, Some(Stage::Leftover(mode)));
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn sessions(&self) -> Sessions {
        Api::local(self.backend.clone()).sessions()
    }
}
