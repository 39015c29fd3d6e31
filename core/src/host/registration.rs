//! What a program tells its host about one session.

use std::{fmt, sync::Arc};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};

use crate::{api::Session, context::Context, driver::Agent, error::Result, id::SessionId};

type Hook<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out>> + Send + Sync>;

/// One session's id and its own [`Agent`]. Of the agent, only the name is stored.
///
/// The session's children and forks run on the same registration, and are stopped with it.
#[derive(Clone)]
#[must_use]
pub struct Registration {
    pub(super) id: SessionId,
    pub(super) agent: Agent,
    pub(super) team_agents: Vec<Agent>,
    pub(super) conversation: Option<String>,
    pub(super) prepare: Option<Hook<Agent, (Agent, Context)>>,
    pub(super) on_opened: Option<Hook<Session, ()>>,
}

impl Registration {
    /// That session, run by that agent.
    pub fn new(id: SessionId, agent: Agent) -> Self {
        Self { id, agent, team_agents: Vec::new(), conversation: None, prepare: None, on_opened: None }
    }

    /// Adds an agent that members of the session's team run on, besides its own.
    pub fn with_agent(mut self, agent: Agent) -> Self {
        self.team_agents.push(agent);
        self
    }

    /// If the session is not stored yet, it takes up this conversation of the agent's.
    pub fn adopt(self, agent_session_id: impl Into<String>) -> Self {
        Self { conversation: Some(agent_session_id.into()), ..self }
    }

    /// Runs in each start, once the id is this handle's alone and any leftover has gone, and gives
    /// the agent to use. It is the place to write credentials, and the folders of the session's context.
    pub fn prepare<F>(self, prepare: impl Fn(Agent) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Agent>> + Send + 'static,
    {
        self.prepare_with_context(move |agent| prepare(agent).map_ok(|agent| (agent, Context::default())))
    }

    /// [`Registration::prepare`] that also gives a context, which follows that of the start.
    pub fn prepare_with_context<F>(self, prepare: impl Fn(Agent) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(Agent, Context)>> + Send + 'static,
    {
        Self { prepare: Some(Arc::new(move |agent| prepare(agent).boxed())), ..self }
    }

    /// Runs at the end of each start. Its error fails the start.
    pub fn on_opened<F>(self, on_opened: impl Fn(Session) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { on_opened: Some(Arc::new(move |session| on_opened(session).boxed())), ..self }
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Registration").field("id", &self.id).field("agent", &self.agent).finish_non_exhaustive()
    }
}
