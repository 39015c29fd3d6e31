//! The core that a host embeds.

use std::{
    collections::BTreeMap,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use supermux_accounts::{Connection, Registry};
use supermux_keeper::Program;

use crate::{
    api::Api,
    config::{Config, ConfigFile, Notify},
    context::{Context, ContextPolicy},
    driver::Agent,
    engine::Engine,
    error::{Error, ErrorCode, Result},
    methods::Backend,
    model::{AuthProfile, CloseMode, Limits},
    notifier,
    session::{Launcher, Shared, SharedContext},
    state_dir::{ACCOUNTS, Owner, StateDir},
    store::{Store, blocking},
    tenancy::{self, Tenancy},
    trust::TrustList,
};

/// Runs a keeper, a bridge or a watchdog and exits if this program was started as one, and otherwise returns at once.
///
/// Call it on the first line of `main`, before any thread, runtime or argument parser.
pub fn dispatch() {
    crate::coordinator::watchdog::dispatch();
    supermux_bridge::dispatch();
    supermux_keeper::dispatch();
    #[cfg(feature = "demo")]
    crate::demo::dispatch();
}

/// Owns a state directory and runs its sessions; see [`Api`] for what it can be asked.
///
/// Dropping it is like being killed: every turn, request and queued prompt is there for the next one.
#[derive(Debug)]
pub struct Core {
    api: Api,
    pub(crate) backend: Arc<Backend>,
    #[cfg(feature = "mcp")]
    pub(crate) toolbox: crate::mcp::Toolbox,
}

/// A [`Core`], where it is spoken of beside a [`Client`](crate::Client): it runs tasks in this process.
pub type Runner = Core;

impl Core {
    /// Opens a state directory with the built-in agents and the default limits, and reattaches to
    /// whatever still runs there.
    pub async fn open(state_dir: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(state_dir).open().await
    }

    /// The same defaults, to be changed before opening.
    pub fn builder(state_dir: impl Into<PathBuf>) -> CoreBuilder {
        CoreBuilder {
            state_dir: state_dir.into(),
            agents: crate::drivers::built_in(),
            limits: Limits::default(),
            profiles: BTreeMap::new(),
            keeper_program: Program::Host,
            bridge_program: None,
            context: Context::default(),
            context_policy: ContextPolicy::default(),
            #[cfg(feature = "mcp")]
            toolbox: Default::default(),
            accounts: None,
            access: BTreeMap::new(),
            config_file: None,
            notify: None,
            follows_callers_config: false,
            has_all_agents: true,
        }
    }

    /// Closes every session that way and releases the state directory. If a session cannot be shut
    /// down, the core stays open and the call can be repeated.
    pub async fn close(&self, mode: CloseMode) -> Result<()> {
        self.api.call(crate::methods::CloseHost { mode }).await
    }

    /// Waits until the core has been closed, by this program or by a client that it serves.
    pub async fn closed(&self) {
        self.backend.engine.closed().await;
    }
}

impl Deref for Core {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        self.backend.core_dropped();
    }
}

/// The choices of a [`Core`]. Sessions store the names of agents and profiles, so give the same ones
/// at every start; a session that lacks one stays detached and says why.
#[derive(Clone, Debug)]
#[must_use]
pub struct CoreBuilder {
    state_dir: PathBuf,
    agents: Vec<Agent>,
    limits: Limits,
    profiles: BTreeMap<String, AuthProfile>,
    keeper_program: Program,
    bridge_program: Option<PathBuf>,
    context: Context,
    context_policy: ContextPolicy,
    #[cfg(feature = "mcp")]
    pub(crate) toolbox: crate::mcp::ToolboxOptions,
    accounts: Option<Registry>,
    access: BTreeMap<String, Vec<Connection>>,
    config_file: Option<ConfigFile>,
    follows_callers_config: bool,
    has_all_agents: bool,
    notify: Option<Notify>,
}

/// Why a state directory is being opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Host(Owner),
    /// Only to shut sessions down, whoever's they are.
    Cleanup,
}

impl CoreBuilder {
    /// Adds an agent, or replaces the one of its name.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.agents.retain(|known| known.name() != agent.name());
        self.agents.push(agent);
        self
    }

    /// Removes every agent so far, the built-in ones too.
    pub fn without_agents(mut self) -> Self {
        self.agents.clear();
        self
    }

    /// For a [`Host`](crate::Host), whose agents come with each session's registration.
    pub(crate) fn with_registered_agents(self) -> Self {
        Self { has_all_agents: false, ..self.without_agents() }
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Takes the limits, the access connections and the notifications of the user's config file. Its defaults are read again
    /// for each new session.
    pub fn config(mut self, config: Config) -> Self {
        self.access.extend(config.access);
        Self { limits: config.limits, config_file: config.file, notify: config.notify, ..self }
    }

    /// Takes each new session's defaults from the config file that its caller's environment leads to. It
    /// is for a host that many shells share. Limits and access connections stay those of [`config`](Self::config).
    pub fn callers_config(self) -> Self {
        Self { follows_callers_config: true, ..self }
    }

    /// Adds an auth profile that sessions can name.
    pub fn auth_profile(mut self, name: impl Into<String>, profile: AuthProfile) -> Self {
        self.profiles.insert(name.into(), profile);
        self
    }

    /// Uses that registry, in place of the one in the state directory. Cores and processes may share one.
    #[cfg(feature = "accounts")]
    pub fn accounts(self, registry: Registry) -> Self {
        Self { accounts: Some(registry), ..self }
    }

    /// The connections that an agent's new sessions try, in order, until one has taken a prompt. An
    /// empty list disables the agent.
    #[cfg(feature = "accounts")]
    pub fn access(mut self, agent: impl Into<String>, connections: Vec<Connection>) -> Self {
        self.access.insert(agent.into(), connections);
        self
    }

    /// Runs keepers from that program, such as `supermux-keeper`, instead of from this one.
    pub fn keeper_program(self, program: impl Into<PathBuf>) -> Self {
        Self { keeper_program: Program::Helper(program.into()), ..self }
    }

    /// Runs bridges from that program. By default they run from this one, or else from the
    /// `supermux-bridge` beside the [keeper's program](CoreBuilder::keeper_program).
    pub fn bridge_program(self, program: impl Into<PathBuf>) -> Self {
        Self { bridge_program: Some(program.into()), ..self }
    }

    /// What every session gets before its own context. Only new sessions get the instructions.
    pub fn context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// The policy of a session that has none of its own.
    pub fn context_policy(self, context_policy: ContextPolicy) -> Self {
        Self { context_policy, ..self }
    }

    /// Takes the state directory's lock, and reattaches to whatever still runs there.
    pub async fn open(self) -> Result<Core> {
        self.open_as(Role::Host(Owner::Embedder)).await
    }

    pub(crate) fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub(crate) fn notifies(&self) -> bool {
        self.notify.is_some()
    }

    pub(crate) async fn open_as(self, role: Role) -> Result<Core> {
        let Self { state_dir, agents, limits, profiles, keeper_program, mut context, .. } = self;
        context.check()?;
        limits.check()?;
        if agents.iter().any(|agent| agent.name().trim().is_empty()) {
            return Err(Error::new(ErrorCode::InvalidOptions, "an agent's name is empty"));
        }
        #[cfg(feature = "mcp")]
        self.toolbox.check(&agents, self.has_all_agents)?;
        let state = StateDir::open(&state_dir)?;
        let lock = state.lock().await?;
        if let Role::Host(owner) = role
            && (state.claim(owner)?, owner) == (Owner::Embedder, Owner::Cli)
        {
            return Err(state.embedder_refusal());
        }
        tracing::info!(pid = std::process::id(), version = env!("CARGO_PKG_VERSION"), "a host starts");
        let mut accounts = self.accounts.map_or_else(|| state.root.child(ACCOUNTS).map(Registry::new), Ok)?;
        for (agent, connections) in self.access {
            if agents.iter().all(|known| known.name() != agent) {
                return Err(Error::new(
                    ErrorCode::InvalidConfig,
                    format!("access is given for an unknown agent {agent:?}"),
                ));
            }
            accounts = accounts.with_access(&agent, connections)?;
        }
        if let Err(error) = accounts.sweep_logins() {
            tracing::warn!(%error, "what an unfinished login left could not be removed");
        }
        let tenancy = Tenancy::new(&state, &lock);
        let (directory, max_event_bytes) = (state.clone(), limits.max_event_bytes);
        let open = move || Ok((directory.secrets()?, Store::open(&directory.root, lock, max_event_bytes)?));
        let (secrets, store) = blocking(open).await?;
        let (files, instructions) = (context.seal(&secrets), std::mem::take(&mut context.instructions));
        let (policy, host_tools) = (self.context_policy, Default::default());
        let beside_keeper = match &keeper_program {
            Program::Helper(keeper) => Some(keeper.with_file_name("supermux-bridge")),
            Program::Host => None,
        };
        let (held, refusal) =
            (crate::stop_notice::hold(&state)?, (role == Role::Cleanup).then(|| state.embedder_refusal()));
        let launcher = Arc::new(Launcher {
            runtime: tokio::runtime::Handle::current(),
            definitions: Default::default(),
            context: Arc::new(SharedContext { instructions, items: context, files, policy, host_tools }),
            bridge_program: self.bridge_program.or(beside_keeper),
            trust: TrustList::new(state.root.clone()),
            state,
            secrets,
            limits: limits.clone(),
            keeper_program,
            agents,
            config_file: self.config_file,
            follows_callers_config: self.follows_callers_config,
            registrations: Default::default(),
            profiles,
            accounts,
        });
        let engine = Engine::new(Shared::new(store.clone(), limits, launcher.clone(), held), refusal);
        let store_id = store.read(|store| store.identity()).await?.to_lowercase();
        let backend = Backend::new(engine, launcher, store, store_id, tenancy);
        let core = Core {
            #[cfg(feature = "mcp")]
            toolbox: self.toolbox.open(&backend, self.has_all_agents)?,
            api: Api::local(backend.clone()),
            backend,
        };
        if role != Role::Cleanup {
            #[cfg(feature = "mcp")]
            core.toolbox.listen()?;
            tenancy::watch(&core.backend);
            notifier::start(&core.backend, self.notify).await?;
        }
        core.backend.engine.reconcile().await?;
        if role != Role::Cleanup {
            crate::methods::finish_operations(&core.backend).await?;
        }
        Ok(core)
    }
}
