//! Agent definitions as Rust values.

use std::{collections::BTreeMap, path::PathBuf};

use crate::{
    catalog::{inline, invalid},
    context::McpServer,
    driver::Agent,
    error::Result,
    mcp::{HostServer, Tool},
    model::{InlineDefinition, Member, NewSession, Team},
    types::to_json,
};

/// A role for an agent: its instructions, its tools, and whom it can delegate to. Give it to
/// [`CoreBuilder::definition`](crate::CoreBuilder::definition) or [`Core::define`](crate::Core::define), and name
/// it as a session's agent. A client sends it along with the session: see [`NewSession::of`].
///
/// A session keeps the definitions that it was created with. Only the tools, which cannot be
/// stored, are found again by their definition's name when the host restarts.
#[derive(Clone, Debug)]
pub struct Definition {
    name: String,
    description: String,
    session: NewSession,
    tools: Vec<Tool>,
    subagents: BTreeMap<String, Definition>,
    approves_for_subagents: bool,
}

impl Definition {
    /// `name` has 1 to 64 ASCII letters, digits, `_` or `-`. `harness` is the agent that runs it.
    pub fn new(name: impl Into<String>, harness: impl Into<String>) -> Self {
        let (description, tools, subagents, approves_for_subagents) = Default::default();
        Self {
            name: name.into(),
            description,
            session: NewSession::new(harness, ""),
            tools,
            subagents,
            approves_for_subagents,
        }
    }

    /// What it is good for. An agent that can delegate to it is told this.
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Adds a paragraph of instructions.
    pub fn with_instructions(mut self, text: impl Into<String>) -> Self {
        self.session.context.instructions.push(text.into());
        self
    }

    /// Sets any other option of its sessions, but their id and environment.
    pub fn with_options(mut self, change: impl FnOnce(&mut NewSession)) -> Self {
        change(&mut self.session);
        (self.session.id, self.session.environment) = (None, None);
        self
    }

    /// Adds a tool, on a host server that has the definition's name.
    pub fn with_tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Lets it delegate to `definition`, which its model then knows as `key`.
    pub fn with_subagent(mut self, key: impl Into<String>, definition: Definition) -> Self {
        self.subagents.insert(key.into(), definition);
        self
    }

    /// Lets its model allow what its descendants ask for, unless the session's caller gave a policy.
    pub fn approving_for_subagents(self) -> Self {
        Self { approves_for_subagents: true, ..self }
    }

    /// A server for each definition of its team that has tools, for [`Api::serve_tools`](crate::Api::serve_tools).
    pub fn servers(&self) -> Vec<HostServer> {
        let by_name: BTreeMap<_, _> = self.team().into_iter().map(|member| (&member.name, member)).collect();
        by_name.into_values().filter_map(Self::server).collect()
    }

    fn server(&self) -> Option<HostServer> {
        let server = self.tools.iter().cloned().fold(HostServer::new(&self.name), HostServer::with_tool);
        (!self.tools.is_empty()).then_some(server)
    }

    /// Itself, and all that it can delegate to.
    fn team(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.subagents.values().flat_map(Self::team)).collect()
    }

    /// `server` says how sessions name the server of its tools.
    fn inline(&self, server: fn(&HostServer) -> McpServer) -> InlineDefinition {
        let mut session = self.session.clone();
        session.context.mcp_servers.extend(self.server().as_ref().map(server));
        let subagents = self.subagents.iter().map(|(key, child)| (key.clone(), child.name.clone())).collect();
        let (description, approves_for_subagents) = (self.description.clone(), self.approves_for_subagents);
        InlineDefinition { description, session, subagents, approves_for_subagents }
    }

    fn member(&self) -> Member {
        self.inline(|server| McpServer::host(server.name())).into()
    }

    fn check_tools(&self) -> Result<()> {
        let refuse = |why: String| Err(invalid(format!("the definition {:?} {why}", self.name)));
        for (index, tool) in self.tools.iter().enumerate() {
            if crate::context::TEAM_TOOLS.contains(&tool.name())
                || self.tools[..index].iter().any(|other| other.name() == tool.name())
            {
                return refuse(format!("has a tool {}, whose name is reserved or given twice", tool.name()));
            }
            tool.check().or_else(|error| refuse(format!("has a bad tool: {error}")))?;
        }
        Ok(())
    }

    fn is_like(&self, other: &Self) -> bool {
        let same_tools =
            self.tools.len() == other.tools.len() && self.tools.iter().zip(&other.tools).all(|(a, b)| a.is(b));
        same_tools && to_json(&self.member()) == to_json(&other.member())
    }
}

impl NewSession {
    /// A session of that definition, which travels with it. So it needs no [`Core::define`](crate::Core::define),
    /// and works through a [`Client`](crate::Client). Serve its tools with [`Definition::servers`].
    pub fn of(definition: &Definition, cwd: impl Into<PathBuf>) -> Result<Self> {
        let mut known = Definitions::default();
        known.add(definition)?;
        let definitions = known.0.into_iter().map(|(name, member)| (name, member.inline(McpServer::served)));
        Ok(Self { definitions: definitions.collect(), ..Self::new(&definition.name, cwd) })
    }
}

/// Definitions and the members of their teams, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Definitions(BTreeMap<String, Definition>);

impl Definitions {
    /// Gives the servers of the members that are new. A name stands for one definition only.
    pub(crate) fn add(&mut self, root: &Definition) -> Result<Vec<HostServer>> {
        let mut servers = Vec::new();
        for member in root.team() {
            member.check_tools()?;
            match self.0.insert(member.name.clone(), member.clone()) {
                Some(known) if known.is_like(member) => {}
                Some(_) => return Err(invalid(format!("two different definitions are named {}", member.name))),
                None => servers.extend(member.server()),
            }
        }
        Ok(servers)
    }
}

impl Definition {
    /// Its name and its checked team. Without `has_all_agents`, each session brings the agents.
    pub(crate) fn gather(&self, agents: &[Agent], has_all_agents: bool) -> Result<(String, Team)> {
        let team: Team = self.team().into_iter().map(|member| (member.name.clone(), member.member())).collect();
        for (name, member) in &team {
            inline::check(name, member, agents)?;
            if has_all_agents {
                inline::require_agent(name, member, agents)?;
            }
        }
        Ok((self.name.clone(), team))
    }
}
