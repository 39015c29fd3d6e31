//! How a guided login stands.

use serde::{Deserialize, Serialize};
use supermux_accounts::{Account, Instructions};

use crate::{error::Error, id::LoginId};

/// A guided login at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LoginState {
    /// Its id.
    pub login_id: LoginId,
    /// How far it has come.
    pub phase: LoginPhase,
    /// What the user has to do, while it awaits the user.
    #[serde(flatten)]
    pub instructions: Option<Instructions>,
    /// The account that it added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
    /// Why it added none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// Grows with each change.
    pub revision: u64,
}

impl LoginState {
    pub(crate) fn starting(login_id: LoginId) -> Self {
        Self { login_id, phase: LoginPhase::Starting, instructions: None, account: None, error: None, revision: 0 }
    }
}

/// The phases of a guided login.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LoginPhase {
    /// The agent's login command has shown no URL yet.
    Starting,
    /// The user has something to do.
    AwaitingUser,
    /// What the command saved is being checked. It is too late to cancel.
    Verifying,
    /// The account is stored.
    Done,
    /// It failed or timed out.
    Failed,
    /// It was cancelled.
    Cancelled,
}

impl LoginPhase {
    /// Whether the login has ended. Nothing of it is then left running.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}
