//! An account's credentials on their way to the agent. The store sees only a reference to the secret.

use std::{ffi::OsString, path::Path};

use secrecy::{ExposeSecret, SecretString};
use supermux_accounts::{AccountId, Change, Credentials, Occasion};

use super::{
    records::{Action, Effect},
    services::Services,
};
use crate::{
    driver::{AccountSecret, EnvValue},
    error::{Error, ErrorCode, Result},
    model::SessionSnapshot,
};

/// The credentials for a launch, and its variables as they are stored. They are also applied to
/// `environment`, where the driver sees them. This may refresh a token.
pub(super) fn for_launch(
    services: &Services,
    session: &SessionSnapshot,
    environment: &mut Vec<(OsString, OsString)>,
) -> Result<(Credentials, Vec<(String, EnvValue)>)> {
    services.first_connection(&session.agent)?;
    let Some(account) = &session.account else { return Ok(Default::default()) };
    if services.accounts.get(account)?.agent != session.agent {
        return Err(Error::new(ErrorCode::UnknownAccount, format!("{account} is now an account of another agent")));
    }
    let credentials = services.accounts.credentials(account, Occasion::Launch, environment, &session.cwd)?;
    let mut stored = Vec::new();
    for (&name, change) in &credentials.variables {
        let (reference, value) = match change {
            Change::Text(text) => (EnvValue::Text(text.clone()), Some(text.as_str())),
            Change::Secret => {
                let reference = AccountSecret { account: account.clone(), occasion: Occasion::Handover };
                (EnvValue::Account(reference), credentials.secret.as_ref().map(ExposeSecret::expose_secret))
            }
            Change::Unset => (EnvValue::Unset, None),
        };
        environment.retain(|(held, _)| held != name);
        environment.extend(value.map(|value| (name.into(), value.into())));
        stored.push((name.to_owned(), reference));
    }
    Ok((credentials, stored))
}

impl Effect {
    pub(super) fn account_secret(&self) -> Option<&AccountSecret> {
        match &self.action {
            Action::WriteSecret { secret, .. } => Some(secret),
            Action::Start(start) => start.variables.values().find_map(|value| match value {
                EnvValue::Account(secret) => Some(secret),
                _ => None,
            }),
            _ => None,
        }
    }

    /// Takes the effect's number when its secret cannot be had. Without it, the agent would run on
    /// whatever login it finds.
    pub(super) fn defused(mut self) -> Self {
        match &mut self.action {
            Action::Start(start) => (start.command, start.variables) = Default::default(),
            action => *action = Action::Stop,
        }
        self
    }
}

pub(super) fn reveal(
    services: &Services,
    AccountSecret { account, occasion }: &AccountSecret,
    environment: &[(OsString, OsString)],
    cwd: &Path,
) -> Result<SecretString> {
    let credentials = services.accounts.credentials(account, *occasion, environment, cwd)?;
    credentials.secret.ok_or_else(|| no_secret(account))
}

fn no_secret(account: &AccountId) -> Error {
    Error::new(ErrorCode::AccountSecretMissing, format!("{account} has no secret to give the agent"))
}
