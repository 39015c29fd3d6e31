//! A driver under a name, with the host's choices for it.

use std::{collections::BTreeMap, fmt, pin::Pin, sync::Arc, time::Duration};

use secrecy::SecretString;
use serde_json::value::RawValue;
use tokio::io::DuplexStream;

use super::{
    AgentContext, Capabilities, Description, Driver, Input, Launch, PrivateDir, ProjectSettings, Setup, Step, Workdir,
};
use crate::{
    error::{Error, ErrorCode, Result},
    event::{Body, Decision, Subagent, SubagentActions},
    model::Mode,
    prompt::Prompt,
    settings::{Configuration, Permissions},
};

/// An agent that sessions can be created for. Sessions store only its name, and find it again by
/// that name when the host restarts.
#[derive(Clone)]
pub struct Agent {
    pub(crate) name: Arc<str>,
    pub(crate) driver: Arc<dyn AnyDriver>,
    pub(crate) description: Description,
    pub(crate) command: Vec<String>,
    pub(crate) variables: BTreeMap<String, SecretString>,
    pub(crate) configuration: Configuration,
    pub(crate) permissions: Option<Permissions>,
    pub(crate) link: Option<Link>,
    /// Its own command can work anywhere, even around the state directory.
    pub(crate) touches_no_file: bool,
}

pub(crate) type Link = Arc<dyn Fn(DuplexStream) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

impl Agent {
    /// An agent whose process runs behind a keeper.
    pub fn new(name: &str, driver: impl Driver) -> Self {
        let mut description = driver.describe();
        description.capabilities.detach = true;
        Self {
            name: name.into(),
            command: description.program.into_iter().map(str::to_owned).collect(),
            description,
            driver: Arc::new(driver),
            variables: BTreeMap::new(),
            configuration: Configuration::default(),
            permissions: None,
            link: None,
            touches_no_file: false,
        }
    }

    /// An agent with no process. Each launch runs `link` with a stream that stands for stdin and
    /// stdout. Its queue and events are as durable as any, but a running turn dies with the host.
    pub fn linked<F>(name: &str, driver: impl Driver, link: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut agent = Self::new(name, driver);
        agent.description.capabilities.detach = false;
        agent.link = Some(Arc::new(move |stream| Box::pin(link(stream))));
        agent
    }

    /// Replaces the executable with a program and leading arguments. The driver adds its own.
    pub fn command<S: Into<String>>(mut self, words: impl IntoIterator<Item = S>) -> Self {
        self.command = words.into_iter().map(Into::into).collect();
        self.touches_no_file = false;
        self
    }

    /// Sets a variable for every launch, over the session's environment. It is never stored.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.insert(name.into(), value.into().into());
        self
    }

    /// The configuration for whatever a session leaves unset.
    pub fn configuration(mut self, configuration: Configuration) -> Self {
        self.configuration = configuration;
        self
    }

    /// The permissions of a session that has none of its own.
    pub fn permissions(mut self, permissions: Permissions) -> Self {
        self.permissions = Some(permissions);
        self
    }

    /// How long the agent may take to start.
    pub fn setup_timeout(mut self, timeout: Duration) -> Self {
        self.description.setup_timeout = timeout;
        self
    }

    /// How long a stop waits after closing stdin, and again after SIGTERM.
    pub fn shutdown_step(mut self, step: Duration) -> Self {
        self.description.shutdown_step = step;
        self
    }

    /// The name that sessions know it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it can do, as far as that is known before it runs.
    pub fn capabilities(&self) -> &Capabilities {
        &self.description.capabilities
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Agent").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A [`Driver`] whose state type is hidden.
pub(crate) trait AnyDriver: Send + Sync {
    fn prepare(self: Arc<Self>, launch: &mut Launch<'_>) -> Result<Box<dyn Running>>;
    fn restore(self: Arc<Self>, version: u32, state: &RawValue) -> Option<Box<dyn Running>>;
    fn check_configuration(&self, configuration: &Configuration) -> Result<()>;
    fn check_permissions(&self, permissions: &Permissions) -> Result<()>;
    fn check_prompt(&self, prompt: &Prompt, setup: &Setup) -> Result<()>;
    fn decide_host_tools(&self, setup: &Setup) -> Option<Decision>;
    fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings>;
    fn parse_permissions(&self, text: &str) -> Result<Permissions>;
    fn modes(&self) -> Vec<Mode>;
    fn turns_since(&self, workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body>;
    fn read_only_permissions(&self) -> Option<Permissions>;
    fn stage_images(&self, prompt: Prompt, directory: &PrivateDir) -> Result<Prompt>;
    fn stage_context(&self, context: &AgentContext, directory: &PrivateDir) -> Result<()>;
    fn relay_prompt(&self, subagent: &Subagent, message: &Prompt) -> Result<Prompt>;
    fn orphan_actions(&self, subagent: &Subagent) -> SubagentActions;
}

/// A driver together with its state for one launch.
pub(crate) trait Running: Send {
    fn handle(&mut self, input: Input<'_>, step: &mut Step<'_>);
    fn tick_interval(&self) -> Option<Duration>;
    /// The state's version and the state.
    fn save(&self) -> Result<(u32, Box<RawValue>)>;
}

struct WithState<D: Driver> {
    driver: Arc<D>,
    state: D::State,
}

impl<D: Driver> Running for WithState<D> {
    fn handle(&mut self, input: Input<'_>, step: &mut Step<'_>) {
        self.driver.handle(&mut self.state, input, step);
    }

    fn tick_interval(&self) -> Option<Duration> {
        self.driver.tick_interval(&self.state)
    }

    fn save(&self) -> Result<(u32, Box<RawValue>)> {
        let state = serde_json::value::to_raw_value(&self.state).map_err(|error| {
            Error::new(ErrorCode::InvalidSessionRecord, format!("the driver's state cannot be saved: {error}"))
        })?;
        Ok((D::STATE_VERSION, state))
    }
}

impl<D: Driver> AnyDriver for D {
    fn prepare(self: Arc<Self>, launch: &mut Launch<'_>) -> Result<Box<dyn Running>> {
        let state = Driver::prepare(&*self, launch)?;
        Ok(Box::new(WithState { driver: self, state }))
    }

    fn restore(self: Arc<Self>, version: u32, state: &RawValue) -> Option<Box<dyn Running>> {
        let state = if version == D::STATE_VERSION {
            serde_json::from_str(state.get()).ok()?
        } else {
            self.upgrade(version, serde_json::from_str(state.get()).ok()?)?
        };
        Some(Box::new(WithState { driver: self, state }))
    }

    fn check_configuration(&self, configuration: &Configuration) -> Result<()> {
        Driver::check_configuration(self, configuration)
    }

    fn check_permissions(&self, permissions: &Permissions) -> Result<()> {
        Driver::check_permissions(self, permissions)
    }

    fn check_prompt(&self, prompt: &Prompt, setup: &Setup) -> Result<()> {
        Driver::check_prompt(self, prompt, setup)
    }

    fn decide_host_tools(&self, setup: &Setup) -> Option<Decision> {
        Driver::decide_host_tools(self, setup)
    }

    fn project_settings(&self, workdir: &Workdir<'_>) -> Result<ProjectSettings> {
        Driver::project_settings(self, workdir)
    }

    fn parse_permissions(&self, text: &str) -> Result<Permissions> {
        Driver::parse_permissions(self, text)
    }

    fn modes(&self) -> Vec<Mode> {
        let mode = |name: String| {
            let permissions = Driver::parse_permissions(self, &name).ok()?;
            Driver::check_permissions(self, &permissions).ok().map(|()| Mode { name, permissions })
        };
        Driver::modes(self).into_iter().filter_map(mode).collect()
    }

    fn turns_since(&self, workdir: &Workdir<'_>, conversation: &str, since_ms: u64) -> Vec<Body> {
        Driver::turns_since(self, workdir, conversation, since_ms)
    }

    fn read_only_permissions(&self) -> Option<Permissions> {
        Driver::read_only_permissions(self)
    }

    fn stage_images(&self, prompt: Prompt, directory: &PrivateDir) -> Result<Prompt> {
        Driver::stage_images(self, prompt, directory)
    }

    fn stage_context(&self, context: &AgentContext, directory: &PrivateDir) -> Result<()> {
        Driver::stage_context(self, context, directory)
    }

    fn relay_prompt(&self, subagent: &Subagent, message: &Prompt) -> Result<Prompt> {
        Driver::relay_prompt(self, subagent, message)
    }

    fn orphan_actions(&self, subagent: &Subagent) -> SubagentActions {
        Driver::orphan_actions(self, subagent)
    }
}
