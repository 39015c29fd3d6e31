//! How an access connection is described.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
}

impl ConnectionKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Subscription => "subscription",
            Self::ApiKey => "api-key",
            Self::VercelApiKey => "vercel-api-key",
            Self::VercelOidc => "vercel-oidc",
        }
    }
}
