//! Access connections: accounts whose secret is in a session's environment or in a project's file.

mod routes;
mod source;

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    account::{Account, AccountId, AccountMethod},
    error::{Error, ErrorKind, Result},
    registry::Registry,
};

/// One way for an agent to reach its models. It names a secret and never holds one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Connection {
    /// What kind of credential it is.
    #[serde(rename = "type")]
    pub kind: ConnectionKind,
    /// The variable that holds the secret. By default it is the usual one.
    pub env: Option<String>,
    /// A dotenv file to read that variable from, in place of the session's environment. A relative
    /// path starts at the project's main checkout.
    pub env_file: Option<PathBuf>,
    /// For `vercel-oidc`: the linked project's directory. The token must be that project's, and is
    /// read from its `.env.local` unless `env_file` says otherwise.
    pub project: Option<PathBuf>,
    /// Whose key or subscription it is, for an agent with several providers.
    pub provider: Option<String>,
    /// For `api-key`: another endpoint than the vendor's.
    pub base_url: Option<String>,
    /// For `api-key`: what that endpoint speaks.
    pub wire_api: Option<WireApi>,
    /// For `api-key`: Azure's API version.
    pub api_version: Option<String>,
    /// For `api-key`: the model's name at that endpoint.
    pub wire_model: Option<String>,
}

/// The kinds of [`Connection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ConnectionKind {
    /// The agent's own login, with no key in its environment.
    Subscription,
    /// A key of the vendor's, or of another endpoint's.
    ApiKey,
    /// A key of Vercel's AI Gateway.
    VercelApiKey,
    /// A Vercel project's OIDC token, for the AI Gateway.
    VercelOidc,
}

/// The two APIs of OpenAI that other endpoints speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WireApi {
    /// Chat Completions.
    Completions,
    /// Responses.
    Responses,
}

impl Connection {
    /// A connection of that kind with every default.
    pub fn new(kind: ConnectionKind) -> Self {
        let (env, env_file, project, provider, base_url, wire_api, api_version, wire_model) = Default::default();
        Self { kind, env, env_file, project, provider, base_url, wire_api, api_version, wire_model }
    }

    /// Refuses a connection that the agent has no route for, or whose fields do not fit.
    pub fn check(&self, agent: &str) -> Result<()> {
        let invalid = |problem| format!("the connection {agent}:{}: {problem}", self.kind.name());
        routes::check(agent, self).map_err(|problem| Error::new(ErrorKind::InvalidConfig, invalid(problem)))
    }
}

impl ConnectionKind {
    fn name(self) -> &'static str {
        match self {
            Self::Subscription => "subscription",
            Self::ApiKey => "api-key",
            Self::VercelApiKey => "vercel-api-key",
            Self::VercelOidc => "vercel-oidc",
        }
    }
}

impl Registry {
    /// Gives an agent its connections, in the order to try them. They belong to this value and are
    /// not stored. Each is the account `AGENT:KIND`; a second of one kind is `AGENT:KIND-2`.
    pub fn with_access(mut self, agent: &str, connections: Vec<Connection>) -> Result<Self> {
        let mut named: Vec<(AccountId, Connection)> = Vec::new();
        for connection in connections {
            let id = match named.iter().filter(|(_, earlier)| earlier.kind == connection.kind).count() {
                0 => format!("{agent}:{}", connection.kind.name()),
                earlier => format!("{agent}:{}-{}", connection.kind.name(), earlier + 1),
            };
            connection.check(agent)?;
            named.push((id.as_str().into(), connection));
        }
        Arc::make_mut(&mut self.access).insert(agent.to_owned(), named);
        Ok(self)
    }

    /// The agent's connections in order, if it was given any list. An empty one disables the agent.
    pub fn connections(&self, agent: &str) -> Option<Vec<AccountId>> {
        Some(self.access.get(agent)?.iter().map(|(id, _)| id.clone()).collect())
    }

    pub(crate) fn connected_accounts(&self, agent: &str) -> impl Iterator<Item = Account> {
        self.access.get(agent).into_iter().flatten().map(move |(id, connection)| Account {
            provider: connection.provider.clone(),
            ..Account::bare(id.clone(), agent, AccountMethod::Connection)
        })
    }
}
