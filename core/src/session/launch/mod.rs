//! The real [`System`](super::system::System): it starts keepers, and prepares each process of an agent with its
//! context, its credentials and its working directory.
//!
//! [`Launcher`] holds what the host was set up with. Most functions here block, and `system.rs` runs them off the
//! async threads.

mod accounts;
mod context;
mod credentials;
mod environments;
#[cfg(feature = "http")]
mod http;
mod keepers;
mod prepare;
mod preview;
mod registrations;
mod system;
mod trust;
mod workdir;

#[cfg(not(feature = "http"))]
mod http {
    pub(super) fn exchange<R, P, T>(_: R, _: P, _: T, _: usize) -> Result<crate::driver::HttpResponse, String> {
        Err(crate::Error::not_built("an agent's HTTP server", "http").message)
    }
}

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use secrecy::SecretString;
use supermux_accounts::Registry;
use supermux_keeper::Program;

pub(crate) use self::{environments::ENVIRONMENT_PREFIX, workdir::check_workdir};
use super::{
    binding::{Binding, overridden},
    records::SessionRecord,
    shared_context::SharedContext,
};
use crate::{
    config::{Config, ConfigFile},
    driver::{Agent, Workdir},
    drivers::NamedAcp,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    model::{AuthProfile, Environment, Limits, SavedConversation, Team},
    state_dir::{Secrets, StateDir},
    trust::TrustList,
};

pub(crate) struct Launcher {
    pub(crate) runtime: tokio::runtime::Handle,
    pub(crate) state: StateDir,
    pub(crate) secrets: Secrets,
    pub(crate) trust: TrustList,
    pub(crate) limits: Limits,
    pub(crate) keeper_program: Program,
    /// Without one, bridges run the keeper's program.
    pub(crate) bridge_program: Option<PathBuf>,
    pub(crate) context: Arc<SharedContext>,
    pub(crate) agents: Vec<Agent>,
    pub(crate) config_file: Option<ConfigFile>,
    pub(crate) follows_callers_config: bool,
    /// The team of each of the host's definitions.
    pub(crate) definitions: Mutex<Arc<BTreeMap<String, Team>>>,
    pub(crate) registrations: registrations::Registrations,
    pub(crate) profiles: BTreeMap<String, AuthProfile>,
    pub(crate) accounts: Registry,
}

impl Launcher {
    pub(crate) fn agent(&self, name: &str) -> Result<&Agent> {
        self.agents.iter().find(|agent| agent.name() == name).ok_or_else(|| {
            let known = self.agents.iter().map(Agent::name).collect::<Vec<_>>().join(", ");
            let hint = if known.is_empty() { "none is registered".into() } else { format!("it has: {known}") };
            Error::new(ErrorCode::UnknownAgent, format!("this host has no agent {name:?}; {hint}"))
        })
    }

    /// As the file is now, so that an edit holds for the next session.
    pub(crate) fn config(&self, callers: Option<&ConfigFile>) -> Result<Config> {
        Config::read(callers.or(self.config_file.as_ref()), &self.agents)
    }

    /// The config file of a caller with that environment, if it takes the place of the core's.
    pub(crate) fn config_file_of(&self, environment: &Environment) -> Option<ConfigFile> {
        ConfigFile::of(environment).filter(|_| self.follows_callers_config)
    }

    pub(crate) fn binding_of(&self, record: &SessionRecord) -> Result<Binding> {
        let owner = self.registrations.of(record);
        self.binding(
            owner.as_ref().unwrap_or(&record.session_id),
            &record.agent,
            record.named_acp,
            record.auth_profile.as_deref(),
        )
    }

    /// Refuses a session whose agent is sure not to be found, before it is stored with a task that can only fail.
    pub(crate) fn require_program(&self, record: &SessionRecord, environment: &Environment) -> Result<()> {
        let binding = self.binding_of(record)?;
        let mut environment = environment.clone();
        environment.0 = overridden(&binding, &environment.0);
        let program = record.command.as_ref().unwrap_or(&binding.agent.command).first();
        let Some(program) = program.filter(|it| binding.agent.link.is_none() && environment.lacks_program(it)) else {
            return Ok(());
        };
        let message = format!("{program:?} could not be started: it was not found; install it, or name its command");
        Err(Error::new(ErrorCode::AgentNotInstalled, message))
    }

    pub(crate) fn binding(
        &self,
        session: &SessionId,
        agent: &str,
        named: Option<NamedAcp>,
        profile: Option<&str>,
    ) -> Result<Binding> {
        let registered = || self.registrations.agents(session).into_iter().find(|own| own.name() == agent);
        let agent =
            named.map(|named| named.agent(agent)).or_else(registered).map_or_else(|| self.agent(agent).cloned(), Ok)?;
        let find = |name: &str| {
            self.profiles.get(name).filter(|profile| profile.agent == agent.name()).cloned().ok_or_else(|| {
                let message = format!("this host has no auth profile {name:?} for {}", agent.name());
                Error::new(ErrorCode::InvalidAuthProfile, message)
            })
        };
        let profile = profile.map(find).transpose()?;
        Ok(Binding { agent, profile, shared: self.context.clone() })
    }

    /// Those that the agent's own files have for that directory, newest first. It blocks.
    pub(crate) fn saved_conversations(
        &self,
        agent: &str,
        cwd: &Path,
        environment: &Environment,
    ) -> Result<Vec<SavedConversation>> {
        let binding = self.binding(&SessionId::random(), agent, None, None)?;
        let archive = binding.agent.description.archive.ok_or_else(|| Error::unsupported("list its conversations"))?;
        let cwd = check_workdir(cwd, self.state.path(), true)?;
        let mut found = (archive.list)(&Workdir { path: &cwd, environment: &overridden(&binding, &environment.0) });
        found.sort_by_key(|conversation| std::cmp::Reverse(conversation.updated_at));
        // Some agents begin another file when they resume.
        let mut seen = std::collections::BTreeSet::new();
        found.retain(|conversation| seen.insert(conversation.id.clone()));
        Ok(found)
    }

    pub(crate) fn bridge_token(&self, session: &SessionId, server: &str) -> SecretString {
        self.secrets.derive(&["bridge", session.as_str(), server])
    }
}
