//! The agents that a host has, and signing them in.

use std::path::PathBuf;

use super::Api;
use crate::{
    driver::AuthMethod,
    error::Result,
    event::Model,
    methods::{CheckAgent, ListAgents, ListAuthMethods, ListConversations, ListModels, LogIn, ParsePermissions},
    model::{AgentSummary, NewSession, SavedConversation},
    settings::Permissions,
};

/// Lists a host's agents.
#[derive(Clone, Debug)]
pub struct Agents(pub(super) Api);

impl Agents {
    /// The agents and definitions that a session in `cwd` can be created for. It runs nothing.
    pub async fn list(&self, cwd: impl Into<PathBuf>) -> Result<Vec<AgentSummary>> {
        self.0.call(ListAgents { cwd: cwd.into(), environment: None }).await
    }

    /// The conversations that the agent's own files have for that directory, newest first. Each can be
    /// [adopted](crate::Sessions::adopt).
    pub async fn conversations(&self, agent: &str, cwd: impl Into<PathBuf>) -> Result<Vec<SavedConversation>> {
        self.0.call(ListConversations { agent: agent.to_owned(), cwd: cwd.into(), environment: None }).await
    }

    /// Starts the agent as for that session, gives it no prompt, and leaves nothing behind. Some
    /// agents show that they are signed out only when they get a prompt.
    pub async fn check(&self, session: NewSession) -> Result<()> {
        self.0.call(CheckAgent { session }).await
    }

    /// Starts the agent in the same way, and gives the models and efforts that it offers.
    pub async fn models(&self, session: NewSession) -> Result<Vec<Model>> {
        self.0.call(ListModels { session }).await
    }

    /// Reads an agent's permissions as a person types them, such as `plan` or `read-only`.
    pub async fn parse_permissions(&self, agent: &str, text: &str) -> Result<Permissions> {
        self.0.call(ParsePermissions { agent: agent.to_owned(), text: text.to_owned(), environment: None }).await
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
