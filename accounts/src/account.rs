//! What is known about an account. None of it is secret, except in [`NewAccount`].

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

use crate::error::{Error, ErrorKind, Result};

/// One way to sign one agent in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Account {
    /// Its name.
    pub id: AccountId,
    /// The agent that it signs in.
    pub agent: String,
    /// Where its credential is.
    pub method: AccountMethod,
    /// A description, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Whose it is, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// It shares no history with the others, and no session moves to it or from it by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub isolated: bool,
    /// Whose key it is, for an agent with several providers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// In Unix milliseconds; 0 for an account that nobody added.
    pub created_at: u64,
}

impl Account {
    pub(crate) fn bare(id: AccountId, agent: &str, method: AccountMethod) -> Self {
        let (label, identity, provider) = Default::default();
        Self { id, agent: agent.to_owned(), method, label, identity, isolated: false, provider, created_at: 0 }
    }
}

/// Where an account's credential is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccountMethod {
    /// Wherever the agent finds it by itself. It is never moved, copied or changed.
    System,
    /// A key in the vault.
    ApiKey,
    /// A subscription's token in the vault.
    Token,
    /// The agent's own login, in a home that belongs to the account.
    Subscription,
    /// Where an access [`Connection`](crate::Connection) says.
    Connection,
}

/// Whose a login is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Identity {
    /// The user's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// The organization or team.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub org: Option<String>,
    /// The vendor's id for the user or the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account_id: Option<String>,
}

/// Names an account. An added one has 1 to 128 ASCII letters, digits, `_` or `-`. The others are
/// `AGENT:NAME`, such as `claude:system` or `codex:vercel-oidc`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AccountId(String);

impl AccountId {
    /// The account that stands for the agent's own login.
    pub fn system(agent: &str) -> Self {
        Self(format!("{agent}:system"))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The agent and the name of an account that nobody added.
    pub(crate) fn built_in(&self) -> Option<(&str, &str)> {
        self.0.rsplit_once(':')
    }

    pub(crate) fn check(&self) -> Result<&str> {
        if is_plain_name(&self.0) {
            return Ok(&self.0);
        }
        let message = format!("{:?} is not an account id: use 1 to 128 letters, digits, `_` or `-`", self.shown());
        Err(Error::new(ErrorKind::InvalidId, message))
    }

    pub(crate) fn unknown(&self) -> Error {
        Error::new(ErrorKind::UnknownAccount, format!("there is no account {:?}", self.shown()))
    }

    fn shown(&self) -> &str {
        &self.0[..self.0.floor_char_boundary(140)]
    }
}

impl From<&str> for AccountId {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// An account to be added. `Debug` hides the secret; `Serialize` does not, as it is for a private socket.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewAccount {
    /// The agent that it signs in.
    pub agent: String,
    /// `ApiKey`, `Token` or `Subscription`.
    pub method: AccountMethod,
    /// By default the agent's name and eight hex digits.
    pub id: Option<AccountId>,
    /// The key or the token. Blank space around it is dropped. A subscription has none.
    #[serde(default, serialize_with = "expose")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub secret: Option<SecretString>,
    /// See [`Account::label`].
    pub label: Option<String>,
    /// See [`Account::identity`].
    pub identity: Option<Identity>,
    /// See [`Account::isolated`].
    #[serde(default)]
    pub isolated: bool,
    /// See [`Account::provider`]. OpenCode needs one.
    pub provider: Option<String>,
    /// Adding again under the same key returns the first account.
    pub key: Option<String>,
}

impl NewAccount {
    /// An account with no secret yet.
    pub fn new(agent: impl Into<String>, method: AccountMethod) -> Self {
        let (id, secret, label, identity, provider, key) = Default::default();
        Self { agent: agent.into(), method, id, secret, label, identity, isolated: false, provider, key }
    }

    /// Sets the id.
    pub fn id(self, id: impl Into<AccountId>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Sets the key or the token.
    pub fn secret(self, secret: impl Into<SecretString>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }
}

fn expose<S: Serializer>(secret: &Option<SecretString>, serializer: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(ExposeSecret::expose_secret).serialize(serializer)
}

/// Safe as a file name and as an argument's value.
pub(crate) fn is_plain_name(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// One line that can be stored and shown.
pub(crate) fn is_short_line(text: &str) -> bool {
    (1..=256).contains(&text.len()) && !text.contains(char::is_control)
}

pub(crate) fn check_line(what: &str, text: Option<&str>) -> Result<()> {
    match text.is_none_or(is_short_line) {
        true => Ok(()),
        false => Err(Error::invalid_input(format!("{what} is one line of 1 to 256 bytes"))),
    }
}
