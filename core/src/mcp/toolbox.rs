//! The part of a core that has tools: its host servers, and the definitions that a program gives as values.

use std::sync::{Arc, Mutex};

use super::{HostServer, HostServers};
use crate::{
    core::{Core, CoreBuilder},
    driver::Agent,
    error::{Error, ErrorCode, Result},
    methods::Backend,
    team::{self, Definition, Definitions},
    types::lock,
};

/// What a [`CoreBuilder`] was given.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolboxOptions {
    servers: Vec<HostServer>,
    definitions: Vec<Definition>,
}

#[derive(Debug)]
pub(crate) struct Toolbox {
    servers: HostServers,
    definitions: Mutex<Definitions>,
    /// False for a `Host`, whose agents come with each session.
    has_all_agents: bool,
}

impl ToolboxOptions {
    /// Refuses a bad definition before anything is created.
    pub(crate) fn check(&self, agents: &[Agent], has_all_agents: bool) -> Result<()> {
        let mut known = Definitions::default();
        self.definitions.iter().try_for_each(|it| it.gather(agents, has_all_agents).and(known.add(it)).map(drop))
    }

    pub(crate) fn open(self, backend: &Arc<Backend>, has_all_agents: bool) -> Result<Toolbox> {
        let servers = HostServers::new(backend.clone());
        for server in [team::server(backend)].into_iter().chain(self.servers) {
            servers.register(server).map_err(|error| Error::new(ErrorCode::InvalidOptions, error.message))?;
        }
        let toolbox = Toolbox { servers, definitions: Mutex::default(), has_all_agents };
        self.definitions.iter().try_for_each(|definition| toolbox.define(definition)).map(|()| toolbox)
    }
}

impl Toolbox {
    /// Serves bridges until the core is closed.
    pub(crate) fn listen(&self) -> Result<()> {
        super::listener::listen(&self.servers)
    }

    fn define(&self, definition: &Definition) -> Result<()> {
        let launcher = &self.servers.0.backend.launcher;
        let (name, team) = definition.gather(&launcher.agents, self.has_all_agents)?;
        let mut known = lock(&self.definitions);
        let mut with_it = known.clone();
        let servers = with_it.add(definition)?;
        if let Some(taken) = servers.iter().find(|server| self.servers.get(server.name()).is_some()) {
            return Err(Error::new(
                ErrorCode::InvalidOptions,
                format!("another host server is named {}", taken.name()),
            ));
        }
        servers.into_iter().try_for_each(|server| self.servers.register(server))?;
        Arc::make_mut(&mut lock(&launcher.definitions)).insert(name, team);
        *known = with_it;
        Ok(())
    }
}

impl Core {
    /// The MCP servers that run in this program.
    pub fn host_servers(&self) -> &HostServers {
        &self.toolbox.servers
    }

    /// Adds a definition that sessions can name as their agent, and reattaches those that were waiting for its tools.
    /// The same one again changes nothing. Another of a name that is taken is `invalid_definition`.
    pub fn define(&self, definition: &Definition) -> Result<()> {
        self.toolbox.define(definition)
    }
}

impl CoreBuilder {
    /// Registers an MCP server that runs in this program.
    pub fn host_server(mut self, server: HostServer) -> Self {
        self.toolbox.servers.push(server);
        self
    }

    /// Adds a definition that sessions can name as their agent.
    pub fn definition(mut self, definition: Definition) -> Self {
        self.toolbox.definitions.push(definition);
        self
    }
}
