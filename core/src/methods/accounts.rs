//! Accounts, their usage, and guided logins.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use supermux_accounts::{Account, AccountId, AccountUsage, LoginOptions, NewAccount, Registry, SwitchPolicy};

use super::Method;
use crate::{
    error::{Error, ErrorCode, Result},
    id::{LoginId, SessionId},
    methods::Backend,
    model::{Environment, LoginState},
    session::{SessionRecord, State},
    store::{self, blocking},
};

/// Runs a call on the registry, off the async threads.
async fn ask<T: Send + 'static>(
    backend: &Backend,
    call: impl FnOnce(&Registry) -> Result<T, supermux_accounts::Error> + Send + 'static,
) -> Result<T> {
    backend.engine.require_open()?;
    let registry = backend.launcher.accounts.clone();
    blocking(move || Ok(call(&registry)?)).await
}

/// The open sessions that have the account, or whose agent has yet to leave it.
fn sessions_on(store: &store::Reader<'_>, account: &AccountId) -> Result<Vec<crate::id::SessionId>> {
    // One that cannot be read launches nothing.
    let uses_it = |id: &_| {
        let record = store.session::<SessionRecord>(id).ok().flatten();
        record.is_some_and(|(record, _)| record.account.as_ref() == Some(account))
            || store.state::<State>(id).ok().flatten().is_some_and(|state| state.has_agent_on(account))
    };
    Ok(store.open_sessions()?.into_iter().map(|(id, _)| id).filter(uses_it).collect())
}

/// One agent's accounts, or every agent's.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListAccounts {
    pub(crate) agent: Option<String>,
}

impl Method for ListAccounts {
    const NAME: &str = "accounts.list";
    type Output = Vec<Account>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Vec<Account>> {
        if let Some(agent) = self.agent {
            backend.launcher.agent(&agent)?;
            return ask(backend, move |registry| registry.list(&agent)).await;
        }
        let ours: Vec<_> = backend.launcher.agents.iter().map(|agent| agent.name().to_owned()).collect();
        let list_all = move |registry: &Registry| {
            // Other hosts may share the registry.
            let others = registry.agents()?.into_iter().filter(|agent| !ours.contains(agent));
            let lists = ours.iter().cloned().chain(others).map(|agent| registry.list(&agent));
            Ok(lists.collect::<Result<Vec<_>, _>>()?.concat())
        };
        ask(backend, list_all).await
    }
}

/// One account.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct GetAccount {
    pub(crate) id: AccountId,
}

impl Method for GetAccount {
    const NAME: &str = "accounts.get";
    type Output = Account;

    async fn run(self, backend: &Arc<Backend>) -> Result<Account> {
        ask(backend, move |registry| registry.get(&self.id)).await
    }
}

/// Adds an account.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct AddAccount(pub(crate) NewAccount);

impl Method for AddAccount {
    const NAME: &str = "accounts.add";
    type Output = Account;

    async fn run(self, backend: &Arc<Backend>) -> Result<Account> {
        backend.launcher.agent(&self.0.agent)?;
        ask(backend, move |registry| registry.add(self.0)).await
    }

    fn key(&mut self) -> Option<&mut Option<String>> {
        Some(&mut self.0.key)
    }
}

/// Removes an account, unless an open session uses it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RemoveAccount {
    pub(crate) id: AccountId,
    #[serde(default)]
    pub(crate) delete_home: bool,
}

impl Method for RemoveAccount {
    const NAME: &str = "accounts.remove";
    const DONE_IF_REPEATED: Option<ErrorCode> = Some(ErrorCode::UnknownAccount);
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let account = self.id.clone();
        let users = backend.store.read(move |store| sessions_on(store, &account)).await?;
        if !users.is_empty() {
            let message = format!(
                "account {} is used by the open sessions {}; shut them down, or resume them on another account",
                self.id,
                users.iter().map(SessionId::as_str).collect::<Vec<_>>().join(", ")
            );
            return Err(Error::new(ErrorCode::SessionBusy, message));
        }
        ask(backend, move |registry| registry.remove(&self.id, self.delete_home)).await
    }
}

/// A subscription's home.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct GetAccountHome {
    pub(crate) id: AccountId,
}

impl Method for GetAccountHome {
    const NAME: &str = "accounts.home";
    type Output = PathBuf;

    async fn run(self, backend: &Arc<Backend>) -> Result<PathBuf> {
        ask(backend, move |registry| registry.home(&self.id)).await
    }
}

/// What is left of an account.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct GetAccountUsage {
    pub(crate) id: AccountId,
}

impl Method for GetAccountUsage {
    const NAME: &str = "accounts.usage";
    type Output = AccountUsage;

    async fn run(self, backend: &Arc<Backend>) -> Result<AccountUsage> {
        ask(backend, move |registry| registry.usage(&self.id)).await
    }
}

/// The best account of an agent.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct PickAccount {
    pub(crate) agent: String,
    #[serde(default)]
    pub(crate) exclude: Vec<AccountId>,
}

impl Method for PickAccount {
    const NAME: &str = "accounts.pick";
    type Output = Option<Account>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Option<Account>> {
        backend.launcher.agent(&self.agent)?;
        ask(backend, move |registry| registry.pick(&self.agent, &self.exclude)).await
    }
}

/// The policy of the automatic switch, after storing the given one.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct AccountPolicy {
    pub(crate) set: Option<SwitchPolicy>,
}

impl Method for AccountPolicy {
    const NAME: &str = "accounts.policy";
    type Output = SwitchPolicy;

    async fn run(self, backend: &Arc<Backend>) -> Result<SwitchPolicy> {
        ask(backend, |registry| {
            self.set.map_or(Ok(()), |new| registry.set_policy(new)).and_then(|()| registry.policy())
        })
        .await
    }
}

/// Starts a guided login. The caller chooses its id, so that repeating the call starts no second one.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct StartLogin {
    pub(crate) login_id: LoginId,
    pub(crate) options: LoginOptions,
    pub(crate) environment: Option<Environment>,
}

impl Method for StartLogin {
    const NAME: &str = "logins.start";
    type Output = LoginState;

    async fn run(self, backend: &Arc<Backend>) -> Result<LoginState> {
        let Self { login_id, mut options, environment } = self;
        backend.engine.require_open()?;
        let (host, environment) = (backend.clone(), environment.unwrap_or_else(Environment::current));
        let start = backend.with_files(move |launcher| {
            let config = launcher.config(launcher.config_file_of(&environment).as_ref())?;
            options.command.get_or_insert(config.command(launcher.agent(&options.agent)?));
            host.logins.start(&launcher.accounts, login_id, options, &environment, host.engine.claim())
        });
        let entry = start.await?;
        backend.engine.require_open().inspect_err(|_| entry.login.cancel())?;
        Ok(entry.after(None).await)
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}

/// A login's state: at once, or when it is past a revision or has ended.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GetLogin {
    pub(crate) login_id: LoginId,
    pub(crate) after_revision: Option<u64>,
}

impl Method for GetLogin {
    const NAME: &str = "logins.get";
    type Output = LoginState;

    async fn run(self, backend: &Arc<Backend>) -> Result<LoginState> {
        Ok(backend.logins.find(&self.login_id)?.after(self.after_revision).await)
    }
}

/// Types the code that the sign-in page gave.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SubmitLoginCode {
    pub(crate) login_id: LoginId,
    pub(crate) code: String,
}

impl Method for SubmitLoginCode {
    const NAME: &str = "logins.submitCode";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        Ok(backend.logins.find(&self.login_id)?.login.submit_code(&self.code.into())?)
    }
}

/// Cancels a login, and waits for its end.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CancelLogin {
    pub(crate) login_id: LoginId,
}

impl Method for CancelLogin {
    const NAME: &str = "logins.cancel";
    type Output = LoginState;

    async fn run(self, backend: &Arc<Backend>) -> Result<LoginState> {
        let entry = backend.logins.find(&self.login_id)?;
        entry.login.cancel();
        Ok(entry.after(Some(u64::MAX)).await)
    }
}
