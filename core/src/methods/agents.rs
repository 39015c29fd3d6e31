//! The host's agents, and signing them in.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Method,
    creation::{Creation, launch, new_record},
};
use crate::{
    catalog::Catalog,
    driver::AuthMethod,
    error::{Error, Result},
    event::{Body, Event, Model},
    id::SessionId,
    methods::Backend,
    model::{AgentSummary, Environment, NewSession},
    session::{Launcher, SessionRecord, commands},
    settings::Permissions,
    store::blocking,
};

/// The agents and definitions that sessions can be created for.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListAgents {
    /// Where the project is looked for.
    #[serde(default)]
    pub(crate) cwd: PathBuf,
    /// Where the user's definitions are. Without it the host's own says so.
    pub(crate) environment: Option<Environment>,
}

impl Method for ListAgents {
    const NAME: &str = "agents.list";
    const READS: bool = true;
    type Output = Vec<AgentSummary>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let (launcher, environment) = (backend.launcher.clone(), self.environment.unwrap_or_else(Environment::current));
        let list = move || {
            let config = launcher.config(launcher.config_file_of(&environment).as_ref())?;
            let mut agents = Catalog::new(&launcher, &config, &self.cwd, &environment)?.list(&config);
            for agent in &mut agents {
                agent.missing = agent.command.first().is_some_and(|program| environment.lacks_program(program));
            }
            Ok(agents)
        };
        blocking(list).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}

/// Starts an agent as for that session, gives it no prompt, and shuts it down.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct CheckAgent {
    pub(crate) session: NewSession,
}

impl Method for CheckAgent {
    const NAME: &str = "agents.check";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        in_passing(backend, self.session, false, |_, _| async { Ok(()) }).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
    }
}

/// Starts an agent as for that session, and gives the models that it offers.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListModels {
    pub(crate) session: NewSession,
}

impl Method for ListModels {
    const NAME: &str = "agents.models";
    type Output = Vec<Model>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let read = async |backend: Arc<Backend>, id| {
            let batches = backend.store.read(move |store| store.events(&id, 0, false)).await?;
            let lines = batches.iter().flat_map(|batch| batch.after(0));
            let listed = lines.filter_map(|(line, _)| match serde_json::from_str::<Event>(line).ok()?.body {
                Body::ModelsUpdate { models } => Some(models),
                _ => None,
            });
            listed.last().ok_or_else(|| Error::unsupported("list its models"))
        };
        in_passing(backend, self.session, false, read).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
    }
}

/// Reads an agent's permissions as a person types them.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ParsePermissions {
    pub(crate) agent: String,
    pub(crate) text: String,
    /// Where the user's config file is, which may name the agent.
    pub(crate) environment: Option<Environment>,
}

impl Method for ParsePermissions {
    const NAME: &str = "agents.parsePermissions";
    type Output = Permissions;

    async fn run(self, backend: &Arc<Backend>) -> Result<Permissions> {
        let parse = move |launcher: &Launcher| {
            let named = || {
                let file = self.environment.and_then(|environment| launcher.config_file_of(&environment));
                Some(launcher.config(file.as_ref()).ok()?.named_acp(&self.agent)?.agent(&self.agent))
            };
            let agent = launcher.agent(&self.agent).cloned().or_else(|unknown| named().ok_or(unknown))?;
            agent.driver.parse_permissions(&self.text)
        };
        backend.with_files(parse).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}

/// An agent's ways to sign in.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListAuthMethods {
    pub(crate) session: NewSession,
}

impl Method for ListAuthMethods {
    const NAME: &str = "auth.methods";
    type Output = Vec<AuthMethod>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let list = async |backend: Arc<Backend>, id| backend.engine.submit(&id, commands::ListAuthMethods).await;
        in_passing(backend, self.session, true, list).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
    }
}

/// Signs an agent in.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LogIn {
    pub(crate) session: NewSession,
    pub(crate) method_id: String,
}

impl Method for LogIn {
    const NAME: &str = "auth.login";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let command = commands::Authenticate(self.method_id);
        let log_in = async |backend: Arc<Backend>, id| backend.engine.submit(&id, command).await;
        in_passing(backend, self.session, true, log_in).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
    }
}

/// Launches an unlisted session, which goes with its caller or at the next open. For an `auth`
/// operation it opens no conversation.
async fn in_passing<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
    backend: &Arc<Backend>,
    mut session: NewSession,
    auth_only: bool,
    work: impl FnOnce(Arc<Backend>, SessionId) -> F + Send + 'static,
) -> Result<T> {
    let (id, environment) = (SessionId::random(), session.environment.take());
    let record =
        SessionRecord { unlisted: true, auth_only, ..new_record(backend, &id, session, environment.as_ref()).await? };
    if record.auth_only && !record.capabilities.auth {
        return Err(Error::unsupported("be signed in this way"));
    }
    let (_caller, caller_left) = tokio::sync::oneshot::channel::<()>();
    let operate = async move |backend: Arc<Backend>| {
        launch(&backend, Creation { id: id.clone(), record: Ok(record), key: None, environment }).await?;
        let outcome = tokio::select! {
            outcome = work(backend.clone(), id.clone()) => outcome,
            _ = caller_left => Err(Error::new(crate::ErrorCode::Cancelled, "its caller has left")),
        };
        backend.engine.discard(&id).await.and(outcome)
    };
    backend.to_the_end(operate).await
}
