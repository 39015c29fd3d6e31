//! The host's agents, and signing them in.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Method,
    creation::{Creation, launch, new_record},
    unexpected,
};
use crate::{
    driver::{Agent, AuthMethod, Operation, Reply},
    error::{Error, Result},
    id::SessionId,
    model::{AgentSummary, Environment, NewSession},
    session::{Command, Engine, Outcome, SessionRecord},
    settings::Permissions,
};

/// The agents that sessions can be created for.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListAgents {}

impl Method for ListAgents {
    const NAME: &str = "agents.list";
    type Output = Vec<AgentSummary>;

    async fn run(self, engine: &Arc<Engine>) -> Result<Self::Output> {
        let summary = |agent: &Agent| AgentSummary {
            name: agent.name().to_owned(),
            protocol: agent.description.protocol.to_owned(),
            command: agent.command.clone(),
            capabilities: agent.capabilities().clone(),
        };
        Ok(engine.services.agents.iter().map(summary).collect())
    }
}

/// Reads an agent's permissions as a person types them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ParsePermissions {
    pub(crate) agent: String,
    pub(crate) text: String,
}

impl Method for ParsePermissions {
    const NAME: &str = "agents.parsePermissions";
    type Output = Permissions;

    async fn run(self, engine: &Arc<Engine>) -> Result<Permissions> {
        engine.services.agent(&self.agent)?.driver.parse_permissions(&self.text)
    }
}

/// An agent's ways to sign in.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListAuthMethods {
    pub(crate) session: NewSession,
}

impl Method for ListAuthMethods {
    const NAME: &str = "auth.methods";
    type Output = Vec<AuthMethod>;

    async fn run(self, engine: &Arc<Engine>) -> Result<Self::Output> {
        match without_conversation(engine, self.session, Operation::AuthMethods).await? {
            Outcome::Replied(Reply::AuthMethods(methods)) => Ok(methods),
            other => unexpected(other),
        }
    }

    fn leave_process(&mut self) {
        self.session.environment.get_or_insert_with(Environment::current);
    }
}

/// Signs an agent in.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LogIn {
    pub(crate) session: NewSession,
    pub(crate) method_id: String,
}

impl Method for LogIn {
    const NAME: &str = "auth.login";
    type Output = ();

    async fn run(self, engine: &Arc<Engine>) -> Result<()> {
        without_conversation(engine, self.session, Operation::Authenticate { method_id: self.method_id })
            .await
            .map(drop)
    }

    fn leave_process(&mut self) {
        self.session.environment.get_or_insert_with(Environment::current);
    }
}

/// Runs one operation in an unlisted session, which goes with its caller or at the next open.
async fn without_conversation(engine: &Arc<Engine>, mut session: NewSession, operation: Operation) -> Result<Outcome> {
    let (id, environment) = (SessionId::random(), session.environment.take());
    let record = SessionRecord { auth_only: true, ..new_record(engine, &id, session)? };
    if !record.snapshot.capabilities.auth {
        return Err(Error::unsupported("be signed in this way"));
    }
    let (_caller, caller_left) = tokio::sync::oneshot::channel::<()>();
    let operate = async move |engine: Arc<Engine>| {
        launch(&engine, Creation { id: id.clone(), record: Ok(record), key: None, environment }).await?;
        let outcome = tokio::select! {
            outcome = engine.submit(&id, Command::Operation(operation)) => outcome,
            _ = caller_left => Ok(Outcome::Done),
        };
        engine.discard(&id).await.and(outcome)
    };
    engine.to_the_end(operate).await
}
