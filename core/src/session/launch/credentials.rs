//! An account's credentials on their way to the agent. The store sees only a reference to the secret.

use std::{ffi::OsString, path::Path};

use secrecy::{ExposeSecret, SecretString};
use supermux_accounts::{AccountId, Change, Credentials, Occasion};
use supermux_bridge::Ticket;

use super::Launcher;
use crate::{
    context::Sealed,
    driver::{AccountSecret, EnvValue},
    error::{Error, ErrorCode, Result},
    session::{mask::holds_secret, records::SessionRecord},
};

/// The credentials for a launch, and its variables as they are stored. They are also applied to
/// `environment`, where the driver sees them. This may refresh a token.
pub(super) fn for_launch(
    launcher: &Launcher,
    session: &SessionRecord,
    environment: &mut Vec<(OsString, OsString)>,
) -> Result<(Credentials, Vec<(String, EnvValue)>)> {
    launcher.first_connection(&session.agent)?;
    let Some(account) = &session.account else { return Ok(Default::default()) };
    if launcher.accounts.get(account)?.agent != session.agent {
        return Err(Error::new(ErrorCode::UnknownAccount, format!("{account} is now an account of another agent")));
    }
    let credentials = launcher.accounts.credentials(account, Occasion::Launch, environment, &session.cwd)?;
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

impl Launcher {
    /// What a session's agent could come across, besides its own variables. It blocks.
    pub(super) fn secrets_near(&self, record: &SessionRecord) -> Vec<SecretString> {
        let mut secrets = self.accounts.secrets(record.account.as_ref().filter(|_| record.agent_pid.is_some()));
        secrets.push(self.secrets.coordinator_token());
        let profiles = self.profiles.values().flat_map(|profile| &profile.variables);
        let of_profiles = profiles.filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let of_host = of_profiles.chain(self.agents.iter().flat_map(|agent| &agent.variables));
        secrets.extend(
            of_host.filter(|(name, value)| holds_secret(name, value.expose_secret())).map(|(_, value)| value.clone()),
        );

        let (id, context) = (&record.session_id, &record.context);
        let own_files = context.sealed_names().filter_map(|name| Sealed::read(&self.state, id, name).ok());
        for file in own_files.chain(record.unsaved.iter().chain(&self.context.files).cloned()) {
            match serde_json::from_str(&file.text) {
                Ok(Ticket::Exec { variables, .. }) => {
                    let held = variables.into_iter().filter(|(name, value)| holds_secret(name, value));
                    secrets.extend(held.map(|(_, value)| value.into()));
                }
                Ok(Ticket::Remote(remote)) => secrets.extend(remote.headers.iter().filter_map(header_secret)),
                _ => {}
            }
        }
        secrets
    }
}

/// The token in a header, without a scheme such as `Bearer`. A project's name in one is no secret, and stays readable.
fn header_secret((name, value): (&String, &String)) -> Option<SecretString> {
    let (name, token) = (name.to_uppercase().replace('-', "_"), value.rsplit(' ').next()?);
    (name.contains("AUTH") || name == "COOKIE" || holds_secret(&name, token)).then(|| token.into())
}

pub(super) fn reveal(
    launcher: &Launcher,
    AccountSecret { account, occasion }: &AccountSecret,
    environment: &[(OsString, OsString)],
    cwd: &Path,
) -> Result<SecretString> {
    let credentials = launcher.accounts.credentials(account, *occasion, environment, cwd)?;
    credentials.secret.ok_or_else(|| no_secret(account))
}

fn no_secret(account: &AccountId) -> Error {
    Error::new(ErrorCode::AccountSecretMissing, format!("{account} has no secret to give the agent"))
}
