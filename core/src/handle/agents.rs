//! The agents that a host has, and signing them in.

use super::Api;
use crate::{
    api::{ListAgents, ListAuthMethods, LogIn, ParsePermissions},
    driver::AuthMethod,
    error::Result,
    model::{AgentSummary, NewSession},
    settings::Permissions,
};

/// Lists a host's agents.
#[derive(Clone, Debug)]
pub struct Agents(pub(super) Api);

impl Agents {
    /// The agents that sessions can be created for. It launches nothing.
    pub async fn list(&self) -> Result<Vec<AgentSummary>> {
        self.0.call(ListAgents {}).await
    }

    /// Reads an agent's permissions as a person types them, such as `plan` or `read-only`.
    pub async fn parse_permissions(&self, agent: &str, text: &str) -> Result<Permissions> {
        self.0.call(ParsePermissions { agent: agent.to_owned(), text: text.to_owned() }).await
    }
}

/// Signs agents in through their own protocol. Each call launches the agent as it would be launched
/// for the given session, opens no conversation, and leaves no session behind.
#[derive(Clone, Debug)]
pub struct Auth(pub(super) Api);

impl Auth {
    /// The agent's ways to sign in.
    pub async fn methods(&self, session: NewSession) -> Result<Vec<AuthMethod>> {
        self.0.call(ListAuthMethods { session }).await
    }

    /// Signs in one of those ways. It waits up to 30 minutes for a person.
    pub async fn login(&self, session: NewSession, method_id: &str) -> Result<()> {
        self.0.call(LogIn { session, method_id: method_id.to_owned() }).await
    }
}
