//! Finds agent definitions by name: the session's own, the host's, the project's and the user's. It blocks, and
//! runs nothing.

mod file;
pub(crate) mod inline;
pub(crate) mod untrusted;

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::process::geteuid;

use crate::{
    config::{Config, file::Folders, user_folder},
    driver::Agent,
    error::{Error, ErrorCode, Result},
    id::SessionId,
    model::{AgentScope, AgentSummary, Environment, InlineDefinition, Member, NewSession, Team},
    repository::is_checkout,
    session::Launcher,
    types::lock,
};

pub(crate) const PROJECT_FOLDER: &str = ".supermux/agents";
const MAX_MEMBERS: usize = 256;

pub(crate) struct Catalog<'a> {
    launcher: &'a Launcher,
    agents: Vec<Agent>,
    /// Those that came with the session. They hide any others of their names.
    inline: Team,
    /// The team of each of the host's definitions.
    of_host: Arc<BTreeMap<String, Team>>,
    /// Each file under its qualified name.
    files: BTreeMap<String, Source>,
    home: Option<PathBuf>,
}

struct Source {
    scope: AgentScope,
    path: PathBuf,
    /// What the file's relative paths start from.
    base: PathBuf,
}

impl<'a> Catalog<'a> {
    /// As a caller in `cwd` with that environment sees it.
    pub(crate) fn new(launcher: &'a Launcher, config: &Config, cwd: &Path, environment: &Environment) -> Result<Self> {
        let (agents, home) = (config.with_own_agents(&launcher.agents), environment.get("HOME").map(PathBuf::from));
        let of_host = lock(&launcher.definitions).clone();
        let mut catalog = Self { launcher, agents, inline: Team::new(), of_host, files: BTreeMap::new(), home };
        // Anyone can put a folder into /tmp.
        let is_users_own = |folder: &Path| {
            folder == cwd || folder.join(".supermux").metadata().is_ok_and(|it| it.uid() == geteuid().as_raw())
        };
        if let Some(project) = project_of(cwd).filter(|project| is_users_own(project)) {
            catalog.add_folder(AgentScope::Repo, &project.join(PROJECT_FOLDER), project)?;
        }
        if let Some(agents) = user_folder(environment).map(|folder| folder.join("agents")) {
            catalog.add_folder(AgentScope::Global, &agents, &agents)?;
        }
        Ok(catalog)
    }

    /// The same as that session sees it, with the agents of its registration and the definitions that it brings.
    pub(crate) fn for_session(
        mut self,
        id: &SessionId,
        definitions: BTreeMap<String, InlineDefinition>,
    ) -> Result<Self> {
        self.agents.extend(self.launcher.registrations.agents(id));
        if definitions.len() > MAX_MEMBERS {
            return Err(too_large());
        }
        self.inline = definitions.into_iter().map(|(name, definition)| (name, definition.into())).collect();
        for (name, member) in &self.inline {
            inline::check(name, member, &self.agents)?;
            inline::require_agent(name, member, &self.agents)?;
        }
        Ok(self)
    }

    fn add_folder(&mut self, scope: AgentScope, folder: &Path, base: &Path) -> Result<()> {
        let entries = match fs::read_dir(folder) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(());
            }
            entries => entries.map_err(|error| invalid(format!("{folder:?} cannot be read: {error}")))?,
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
            // Editors keep hidden copies beside a file.
            let name = path.file_stem().and_then(|stem| stem.to_str()).filter(|name| is_toml && !name.starts_with('.'));
            let Some(name) =
                name.map(|name| format!("{}:{name}", if scope == AgentScope::Repo { "repo" } else { "global" }))
            else {
                continue;
            };
            if let Some(twin) = self.files.insert(name, Source { scope, path: path.clone(), base: base.to_owned() }) {
                return Err(invalid(format!("{path:?} and {:?} have the same name", twin.path)));
            }
        }
        Ok(())
    }

    /// A definition that cannot be used is listed with the reason.
    pub(crate) fn list(&self, config: &Config) -> Vec<AgentSummary> {
        let harnesses = self.agents.iter().map(|agent| (agent.name(), AgentScope::Harness));
        let of_host = self.of_host.keys().map(|name| (name.as_str(), AgentScope::Host));
        let of_files = self.files.iter().map(|(name, source)| (name.as_str(), source.scope));
        let summary = |(name, scope): (&str, AgentScope)| {
            let mut summary = AgentSummary { name: name.to_owned(), scope, ..AgentSummary::default() };
            summary.error = self.describe(&mut summary, config).err();
            summary
        };
        harnesses.chain(of_host).chain(of_files).map(summary).collect()
    }

    fn describe(&self, summary: &mut AgentSummary, config: &Config) -> Result<()> {
        let (name, mut team) = self.team(&summary.name)?;
        let Member { description, session, subagents, .. } = team.remove(&name).unwrap_or_default();
        let agent = self.agent(&session.agent).map_or_else(|| self.launcher.agent(&session.agent), Ok)?;
        summary.command = session.command.unwrap_or_else(|| config.command(agent));
        summary.modes = agent.driver.modes();
        summary.protocol = agent.description.protocol.to_owned();
        summary.capabilities = agent.capabilities().clone();
        (summary.harness, summary.description, summary.subagents) = (session.agent, description, subagents);
        Ok(())
    }

    /// The qualified name of what `reference` stands for, and its team.
    pub(crate) fn team(&self, reference: &str) -> Result<(String, Team)> {
        let (name, mut team) = (self.qualified(reference)?, Team::new());
        self.gather(&name, &mut team, &mut Vec::new())?;
        Ok((name, team))
    }

    fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name() == name)
    }

    fn qualified(&self, reference: &str) -> Result<String> {
        let is_the_hosts = self.agent(reference).is_some() || self.of_host.contains_key(reference);
        if is_the_hosts || self.inline.contains_key(reference) || self.files.contains_key(reference) {
            return Ok(reference.to_owned());
        }
        let is_its = |name: &&String| name.split_once(':').is_some_and(|(_, bare)| bare == reference);
        match &self.files.keys().filter(is_its).collect::<Vec<_>>()[..] {
            [name] => Ok((*name).clone()),
            [first, second, ..] => Err(Error::new(
                ErrorCode::AmbiguousAgent,
                format!("{reference:?} could be {first} or {second}; name one of those"),
            )),
            [] => {
                let own = self.agents.iter().map(|agent| agent.name());
                let known: Vec<_> = own
                    .chain(self.inline.keys().chain(self.of_host.keys()).chain(self.files.keys()).map(String::as_str))
                    .collect();
                let message =
                    format!("there is no agent {:.140}; there are: {}", format!("{reference:?}"), known.join(", "));
                Err(Error::new(ErrorCode::UnknownAgent, message))
            }
        }
    }

    /// `path` holds the definitions that led here.
    fn gather(&self, name: &str, team: &mut Team, path: &mut Vec<String>) -> Result<()> {
        if path.iter().any(|earlier| earlier == name) {
            return Err(invalid(format!("the definitions form a cycle: {} → {name}", path.join(" → "))));
        }
        if team.len() + path.len() >= MAX_MEMBERS {
            return Err(too_large());
        }
        if team.contains_key(name) {
            return Ok(());
        }
        if let Some(whole) = self.of_host.get(name).filter(|_| !self.inline.contains_key(name)) {
            if let Some(twin) = whole.keys().find(|name| self.inline.contains_key(*name)) {
                return Err(invalid(format!("two different definitions are named {twin}")));
            }
            team.extend(whole.clone());
            return Ok(());
        }
        let member = match self.files.get(name) {
            _ if let Some(member) = self.inline.get(name) => {
                let qualify = |(key, child): (&String, &String)| Ok((key.clone(), self.qualified(child)?));
                Member { subagents: member.subagents.iter().map(qualify).collect::<Result<_>>()?, ..member.clone() }
            }
            Some(source) => {
                let folders = Folders { base: &source.base, home: self.home.as_deref() };
                let member = file::read(&source.path, folders, &self.agents, |name| self.qualified(name))?;
                Member { repo_file: (source.scope == AgentScope::Repo).then(|| source.path.clone()), ..member }
            }
            None => Member { session: NewSession::new(name, ""), ..Member::default() },
        };
        path.push(name.to_owned());
        member.subagents.values().try_for_each(|child| self.gather(child, team, path))?;
        path.pop();
        team.insert(name.to_owned(), member);
        Ok(())
    }
}

/// The nearest folder that has definitions or is a checkout.
pub(crate) fn project_of(cwd: &Path) -> Option<&Path> {
    let is_project = |folder: &&Path| folder.join(PROJECT_FOLDER).is_dir() || is_checkout(folder);
    cwd.ancestors().filter(|folder| folder.is_absolute()).find(is_project)
}

fn too_large() -> Error {
    invalid(format!("a team has at most {MAX_MEMBERS} members"))
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidDefinition, message)
}
