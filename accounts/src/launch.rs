//! Turns an account into the credentials of one launch.

use std::{ffi::OsString, path::Path};

use secrecy::SecretString;

use crate::{
    account::{AccountId, AccountMethod},
    credentials::{Credentials, Occasion, SignIn},
    error::{Error, ErrorKind, Result},
    now_ms,
    refresh::LAUNCH_MARGIN,
    registry::{Registry, home_name},
    variables::Variables,
    vendor::Vendor,
};

impl Registry {
    /// The credentials of an account, for an agent with that environment and working directory. Those
    /// two matter only to a connection.
    pub fn credentials(
        &self,
        id: &AccountId,
        occasion: Occasion,
        environment: &[(OsString, OsString)],
        cwd: &Path,
    ) -> Result<Credentials> {
        let account = self.find(id)?;
        let vendor = || Vendor::offering(&account.agent, account.method);
        let home = |vendor| self.prepare_home(vendor, &home_name(&account), account.isolated);
        match account.method {
            AccountMethod::System => Ok(Credentials::default()),
            AccountMethod::Connection => self.connect(&account, Variables(environment), cwd),
            AccountMethod::Subscription => Credentials::without_keys(vendor()?).in_home(vendor()?, &home(vendor()?)?),
            AccountMethod::ApiKey => {
                Credentials::of_key(vendor()?, self.stored_secret(id)?, account.provider.as_deref(), home)
            }
            AccountMethod::Token if vendor()? == Vendor::Codex => self.codex_token(id, occasion),
            AccountMethod::Token => {
                Ok(Credentials::without_keys(vendor()?).secret_in("CLAUDE_CODE_OAUTH_TOKEN", self.stored_secret(id)?))
            }
        }
    }

    pub(crate) fn stored_secret(&self, id: &AccountId) -> Result<SecretString> {
        let missing = || format!("the vault has no secret for {id}; remove the account and add it again");
        self.vault.get(id)?.ok_or_else(|| Error::new(ErrorKind::SecretMissing, missing()))
    }

    fn codex_token(&self, id: &AccountId, occasion: Occasion) -> Result<Credentials> {
        let tokens = self.fresh_tokens(id, occasion)?;
        let sign_in = SignIn::Token { account_id: tokens.account_id().to_owned() };
        Ok(Credentials {
            renew_at: tokens.refresh_token().and(tokens.due_at(LAUNCH_MARGIN)).filter(|due| *due > now_ms()),
            ..Credentials::for_codex_handshake(tokens.access_token().into(), sign_in)
        })
    }
}
